#pragma once

#include <cmath>
#include <limits>

#include "core/graph/codec.h"

namespace braid::graph {

// Farther than any node that can be measured.
inline constexpr float kUnreachable = std::numeric_limits<float>::max();

// What a search heads for, measured against the codes of one codec.
class Query {
public:
    // To link a point, its neighbours are those of the space. To answer a query, they are the metric's.
    enum class Purpose { link, answer };

    Query(const SpaceShape& shape, const Codec& codec, const Point& point, Purpose purpose);

    // Lower is nearer. Always finite.
    float rank(const std::byte* code, float squared_length) const {
        float value = probe_->distance(code);
        if (is_product_) {
            const float inverse = squared_length > 0 ? 1 / squared_length : 0;
            value = ((value - squared_query_length_) * inverse - 1) * inverse * rank_scale_;
        }
        return std::abs(value) < kOverflowed ? value : kOverflowed;
    }

    // How far the rank may be too high, unless the code errs by more than `deviations`.
    float margin(const std::byte* code, float squared_length, float rank, float deviations) const;
    // The same, for a row of this rank that lies near the query.
    float margin_nearby(float rank, float deviations) const {
        return margin(nullptr, squared_query_length_, rank, deviations);
    }
    // What the operator's value (squared, for L2) is then over.
    float bound(float rank, float margin) const;

private:
    static constexpr float kOverflowed = 0x1p126F;

    SpaceShape shape_;
    std::unique_ptr<Probe> probe_;
    bool is_product_;
    float squared_query_length_;
    float rank_scale_ = 0;
    float product_scale_ = 0;
};

}  // namespace braid::graph
