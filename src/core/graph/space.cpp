#include "core/graph/space.h"

#include <algorithm>
#include <cmath>

#include "core/base/random.h"
#include "core/graph/codec_kinds.h"
#include "core/simd/distance.h"

namespace braid::graph {
namespace {

constexpr uint64_t kRotationSeed = 0x6272616964;
// Below this, floats take no more room than padded codes, and tell near neighbours apart better.
constexpr size_t kFewestRotated = 17;
constexpr size_t kFoldedDimensions = 1024;

}  // namespace

SpaceShape SpaceShape::choose(Metric metric, size_t dimensions, bool is_sparse, size_t room,
                              bool wants_floats) {
    SpaceShape shape{static_cast<uint32_t>(dimensions), 0, 0, metric, false, 0};
    shape.folded = is_sparse ? std::min(dimensions, kFoldedDimensions) : dimensions;
    if (shape.is_bits()) {
        shape.kept = std::min<size_t>((shape.folded + 31) / 32, room / 4) * 32;
    } else if (metric == Metric::l1 || shape.folded < kFewestRotated) {
        shape.kept = std::min<size_t>(shape.folded, room / sizeof(float));
    } else {
        constexpr size_t kStep = Rotation::kMultiple;
        const size_t most = wants_floats ? room / sizeof(float) : room - sizeof(CodeScale);
        shape.kept = std::min((shape.folded + kStep - 1) / kStep, most / kStep) * kStep;
        shape.is_rotated = true;
    }
    return shape;
}

Space::Space(const SpaceShape& shape) : shape_(shape) {
    if (shape.is_rotated)
        rotation_.emplace(shape.folded, kRotationSeed);
}

// Random signs make collisions cancel on average, so products stay unbiased.
void Space::fold(const SparseView& vector, std::vector<float>& values) const {
    values.assign(shape_.folded, 0);
    for (size_t i = 0; i < vector.size(); ++i) {
        const uint64_t hash = shape_.folded == shape_.dimensions
                                  ? 2 * static_cast<uint64_t>(vector.indices[i])
                                  : Random(vector.indices[i]).next();
        values[hash / 2 % shape_.folded] += hash % 2 == 0 ? vector.values[i] : -vector.values[i];
    }
}

void Space::place(Point& point) const {
    std::vector<float>& values = point.values;
    const double squared = simd::squared_norm(values);
    point.vector_length = std::sqrt(squared);
    double factor = 1;
    if (squared > 0 && shape_.metric == Metric::cosine)
        factor = 1 / point.vector_length;
    else if (squared > 0 && shape_.metric == Metric::inner_product)
        factor = std::cbrt(squared) / squared;
    point.squared_length = static_cast<float>(squared * factor * factor);

    // The kept part of a rotated vector stands for all of it.
    if (rotation_)
        factor *= std::sqrt(static_cast<double>(rotation_->padded_dimensions()) / shape_.kept);
    if (factor != 1)
        for (float& value : values)
            value = static_cast<float>(value * factor);
    if (rotation_)
        rotation_->apply(values);
    else if (shape_.metric == Metric::l1)
        for (size_t i = shape_.kept; i < values.size(); ++i)
            values[i % shape_.kept] += values[i];
    values.resize(shape_.kept);
}

}  // namespace braid::graph
