#include "core/graph/prune.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/graph/query.h"
#include "core/simd/threshold.h"

namespace braid::graph {
namespace {

// How much nearer is clearly nearer. At 1, a link to the node's near double would reject half of the rest.
constexpr float kSlack = 1.03F;

float distance_in(uint64_t key) {
    return std::bit_cast<float>(static_cast<uint32_t>(key >> 32));
}

}  // namespace

void Pruner::measure(std::span<const std::byte> candidates, const std::byte* node, const PruneRule& rule) {
    open_codes_.clear();
    for (size_t offset = rule.kept * code_size_; offset < candidates.size(); offset += code_size_)
        open_codes_.push_back(&candidates[offset]);
    distances_.resize(open_codes_.size());
    probe_->aim_at_code(node);
    probe_->distances(open_codes_, distances_.data());

    sorted_.resize(distances_.size());
    for (size_t i = 0; i < sorted_.size(); ++i) {
        const float distance = std::isnan(distances_[i]) ? kUnreachable : std::max(0.0F, distances_[i]);
        sorted_[i] = uint64_t{std::bit_cast<uint32_t>(distance)} << 32 | (rule.kept + i);
    }
    simd::sort_distinct(sorted_);
    sorted_.resize(std::min(sorted_.size(), rule.considered));
    open_.assign(sorted_.rbegin(), sorted_.rend());
    open_codes_.resize(open_.size());
    for (size_t i = 0; i < open_.size(); ++i)
        open_codes_[i] = &candidates[static_cast<uint32_t>(open_[i]) * code_size_];
}

void Pruner::reject_near(const std::byte* taken) {
    probe_->aim_at_code(taken);
    probe_->distances(open_codes_, distances_.data());
    const std::span<uint64_t> open = open_;
    const std::span<const std::byte*> codes = open_codes_;
    const std::span<const float> distances = distances_;
    size_t left = 0;
    for (size_t i = 0; i < open.size(); ++i) {
        const uint64_t key = open[i];
        open[left] = key;
        codes[left] = codes[i];
        left += static_cast<size_t>(!(kSlack * distances[i] <= distance_in(key)));
    }
    open_.resize(left);
    open_codes_.resize(left);
}

std::span<const uint32_t> Pruner::select(const std::byte* node, std::span<const std::byte> candidates,
                                         const PruneRule& rule) {
    measure(candidates, node, rule);
    taken_.clear();
    const auto take = [&](uint32_t position) {
        taken_.push_back(position);
        if (!open_.empty() && taken_.size() < rule.most)
            reject_near(&candidates[position * code_size_]);
    };
    for (uint32_t position = 0; position < rule.kept; ++position)
        take(position);
    while (!open_.empty() && taken_.size() < rule.most) {
        const auto position = static_cast<uint32_t>(open_.back());
        open_.pop_back();
        open_codes_.pop_back();
        take(position);
    }

    for (size_t i = 0; i < sorted_.size() && taken_.size() < rule.least; ++i)
        if (const auto position = static_cast<uint32_t>(sorted_[i]);
            std::ranges::find(taken_, position) == taken_.end())
            taken_.push_back(position);
    return taken_;
}

}  // namespace braid::graph
