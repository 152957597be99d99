// Optimized product quantization, in the closed form of Ge et al.: a rotation that makes the elements of a
// subvector uncorrelated, and gives all subvectors the same variances.
#pragma once

#include <span>
#include <vector>

#include "core/quantize/product.h"
#include "core/simd/matrix.h"

namespace braid {

// Wider vectors are rotated in blocks, so that time and size grow only as the dimensions do.
inline constexpr size_t kMaxWholeRotation = 800;

// Returns the rows of each block's square matrix, block after block. Cancellable.
std::vector<float> learn_rotation(MatrixView rows, ProductShape shape);

class LearnedRotation {
public:
    // Throws if `values` is not what learn_rotation returns for this many dimensions.
    LearnedRotation(size_t dims, std::span<const float> values);

    Matrix apply(MatrixView rows) const;

private:
    std::vector<simd::PackedMatrix> blocks_;
};

}  // namespace braid
