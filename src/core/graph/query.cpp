// Under inner product, with y = x / |x|^(4/3) and the query q scaled to length t,
//
//     -<q, x> = |q| / 2t * ((|q - y|^2 - t^2) / |y|^2 - 1) / |y|^2
//
// so the same distances serve. The rank leaves out only |q|: each codec has its own t, and ranks must
// compare.
#include "core/graph/query.h"

#include <algorithm>

#include "core/simd/distance.h"

namespace braid::graph {
namespace {

// Covers the rounding of floats in placing a point and in summing over it, ours and the operator's.
constexpr float kRounding = 4e-6F;
constexpr float kTiny = 1e-30F;

}  // namespace

Query::Query(const SpaceShape& shape, const Codec& codec, const Point& point, Purpose purpose)
    : shape_(shape),
      probe_(codec.make_probe()),
      is_product_(purpose == Purpose::answer && shape.metric == Metric::inner_product),
      squared_query_length_(point.squared_length) {
    if (!is_product_) {
        probe_->aim_at_point(point.values);
        return;
    }
    const float length = codec.model().header.query_length;
    const double own_length = std::sqrt(simd::squared_norm(point.values));
    std::vector<float> scaled(point.values.size());
    if (own_length > 0)
        std::transform(point.values.begin(), point.values.end(), scaled.begin(),
                       [&](float x) { return x / own_length * length; });
    probe_->aim_at_point(scaled);
    squared_query_length_ = length * length;
    rank_scale_ = 0.5F / length;
    // A length that a float cannot hold leaves every row to the rerank.
    product_scale_ = static_cast<float>(point.vector_length);
    if (!std::isnormal(product_scale_) && point.vector_length != 0)
        product_scale_ = NAN;
}

float Query::margin(const std::byte* code, float squared_length, float rank, float deviations) const {
    const float distance = std::max(
        0.0F, is_product_ ? (rank / rank_scale_ * squared_length + 1) * squared_length + squared_query_length_
                          : rank);
    float margin = deviations * probe_->error(code, distance) + kRounding * distance;
    if (shape_.is_rotated || shape_.metric == Metric::cosine || is_product_) {
        // Placing moved both points a little, in proportion to their lengths.
        const float lengths = squared_query_length_ + squared_length;
        margin +=
            kRounding *
            (shape_.metric == Metric::l2 ? std::sqrt(distance * lengths) + kRounding * lengths : lengths);
    }
    // Cutting or folding only shortens an L1 or Hamming distance. For the others it is a random projection.
    if (shape_.is_sketch() && shape_.metric != Metric::l1 && shape_.metric != Metric::hamming)
        margin += deviations * distance * std::sqrt(2.0F / static_cast<float>(shape_.kept));

    return is_product_ ? margin / squared_length / squared_length * rank_scale_ : margin;
}

float Query::bound(float rank, float margin) const {
    float value = rank - margin;
    if (is_product_)
        value = (value - kTiny) * product_scale_;
    else if (shape_.metric == Metric::cosine)
        value /= 2;
    // Ties, and values too small for a float, go to the rerank too.
    return std::isfinite(value) && rank != kOverflowed ? value - kTiny : -kUnreachable;
}

}  // namespace braid::graph
