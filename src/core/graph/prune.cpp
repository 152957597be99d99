#include "core/graph/prune.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/graph/query.h"

namespace braid::graph {
namespace {

// How much nearer is clearly nearer. Over 1, it keeps some longer links, which shorten searches.
const float kSlack = getenv("B_SLACK") ? atof(getenv("B_SLACK")) : 1.1F;

}  // namespace

std::span<const uint32_t> Pruner::select(const std::byte* node, std::span<const std::byte> candidates,
                                         const PruneRule& rule) {
    const auto code = [&](uint32_t position) { return &candidates[position * code_size_]; };
    probe_->aim_at_code(node);
    sorted_.clear();
    for (auto position = static_cast<uint32_t>(rule.kept); position < candidates.size() / code_size_;
         ++position) {
        const float distance = probe_->distance(code(position));
        sorted_.push_back({std::isnan(distance) ? kUnreachable : std::max(distance, 0.0F), position});
    }
    std::sort(sorted_.begin(), sorted_.end(),
              [](Candidate a, Candidate b) { return a.distance < b.distance; });
    sorted_.resize(std::min(sorted_.size(), rule.considered));

    // Nearest last, so that taking one is a pop.
    open_.assign(sorted_.rbegin(), sorted_.rend());
    taken_.clear();
    const auto take = [&](uint32_t position) {
        taken_.push_back(position);
        if (open_.empty() || taken_.size() >= rule.most)
            return;
        probe_->aim_at_code(code(position));
        size_t left = 0;
        for (const Candidate candidate : open_) {
            open_[left] = candidate;
            left += kSlack * probe_->distance(code(candidate.position)) <= candidate.distance ? 0 : 1;
        }
        open_.resize(left);
    };
    for (uint32_t position = 0; position < rule.kept; ++position)
        take(position);
    while (!open_.empty() && taken_.size() < rule.most) {
        const uint32_t position = open_.back().position;
        open_.pop_back();
        take(position);
    }

    for (size_t i = 0; i < sorted_.size() && taken_.size() < rule.least; ++i)
        if (std::find(taken_.begin(), taken_.end(), sorted_[i].position) == taken_.end())
            taken_.push_back(sorted_[i].position);
    return taken_;
}

}  // namespace braid::graph
