#include "core/text/scorer.h"

#include <charconv>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace braid::text {
namespace {

constexpr uint32_t kWeightSteps = 1000;
constexpr size_t kMaxWeights = 64;

std::string_view trim(std::string_view text, std::string_view unwanted) {
    text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
    return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

uint32_t parse_weight(std::string_view text) {
    double weight = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), weight);
    const double steps = std::round(weight * kWeightSteps);
    if (error != std::errc() || end != text.data() + text.size() || !(steps >= 1) ||
        weight > FieldWeights::kMax || std::abs(steps - weight * kWeightSteps) > 1e-6)
        throw Error(kInvalidParameter, "invalid value for option \"field_weights\"")
            .with_detail(
                "Weights are numbers from 0.001 to 1000, with up to three decimals, separated by commas.");
    return static_cast<uint32_t>(steps);
}

}  // namespace

FieldWeights::FieldWeights(std::string_view list) {
    list = trim(list, " {}[]");
    for (size_t start = 0; !list.empty() && start <= list.size();) {
        const size_t end = std::min(list.find(',', start), list.size());
        if (weights_.size() == kMaxWeights)
            throw Error(kLimitExceeded,
                        strformat("option \"field_weights\" takes at most %zu weights", kMaxWeights));
        weights_.push_back(parse_weight(trim(list.substr(start, end - start), " ")));
        start = end + 1;
    }
    while (!weights_.empty() && weights_.back() == kWeightSteps)
        weights_.pop_back();
    const uint32_t step =
        std::accumulate(weights_.begin(), weights_.end(), kWeightSteps, std::gcd<uint32_t, uint32_t>);
    for (uint32_t& weight : weights_)
        weight /= step;
    one_ = kWeightSteps / step;
}

std::string FieldWeights::to_string() const {
    std::string list;
    for (const uint32_t weight : weights_)
        list += strformat("%s%.7g", list.empty() ? "" : ",", weight * unit());
    return list;
}

Statistics& Statistics::operator+=(const Statistics& other) {
    rows += other.rows;
    total_length += other.total_length;
    frequencies.resize(std::max(frequencies.size(), other.frequencies.size()));
    for (size_t term = 0; term < other.frequencies.size(); ++term)
        frequencies[term] += other.frequencies[term];
    return *this;
}

Scorer::Scorer(const Query& query, const Statistics& statistics, double k1, double b, double unit) {
    const auto rows = static_cast<double>(statistics.rows);
    double total = 0;
    weights_.reserve(query.terms.size());
    for (size_t term = 0; term < query.terms.size(); ++term) {
        const auto frequency = static_cast<double>(statistics.frequencies[term]);
        const double idf = std::log1p((rows - frequency + 0.5) / (frequency + 0.5));
        weights_.push_back(query.terms[term].repeats * idf * (k1 + 1));
        total += weights_.back();
    }
    point_ = total > 0 ? std::ldexp(1.0, std::ilogb(total) + 1 - kPointBits) : 1;
    for (double& weight : weights_)
        weight /= point_;

    // With no terms in the corpus there is no average, and every row counts as being of average length.
    const bool has_average = statistics.total_length > 0;
    fixed_norm_ = k1 * (has_average ? 1 - b : 1) / unit;
    norm_per_length_ = has_average ? k1 * b * rows / static_cast<double>(statistics.total_length) / unit : 0;
}

double Scorer::norm(uint64_t length) const {
    return fixed_norm_ + norm_per_length_ * static_cast<double>(length);
}

}  // namespace braid::text
