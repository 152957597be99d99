#include "core/quantize/opq.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <bit>
#include <numbers>

#include "core/base/random.h"
#include "core/error.h"

namespace braid {
namespace {

size_t block_width(size_t dims) {
    return dims <= kMaxWholeRotation ? dims : 256;
}

Matrix columns_of(MatrixView rows, size_t first, size_t count) {
    Matrix part(rows.rows, count);
    for (size_t row = 0; row < rows.rows; ++row)
        std::copy_n(&rows[row][first], count, part[row].begin());
    return part;
}

Matrix transposed(MatrixView rows) {
    Matrix result(rows.dims, rows.rows);
    for (size_t row = 0; row < rows.rows; ++row) {
        for (size_t dim = 0; dim < rows.dims; ++dim)
            result[dim][row] = rows[row][dim];
    }
    return result;
}

// The principal axes, as rows, from the greatest variance to the least.
Matrix principal_axes(MatrixView rows) {
    constexpr size_t kBlockRows = 256;
    const auto dims = static_cast<Eigen::Index>(rows.dims);
    Eigen::MatrixXf moments = Eigen::MatrixXf::Zero(dims, dims);
    Eigen::MatrixXf part(dims, dims);
    for (size_t first = 0; first < rows.rows; first += kBlockRows) {
        check_interrupts();
        const Matrix columns = transposed(rows.slice(first, kBlockRows));
        simd::inner_products(columns, simd::PackedMatrix(columns), part.data());
        moments += part;
    }
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(moments);
    Matrix axes(rows.dims, rows.dims);
    for (Eigen::Index axis = 0; axis < dims; ++axis) {
        if (solver.info() == Eigen::Success)
            std::copy_n(solver.eigenvectors().col(dims - 1 - axis).data(), dims, axes[axis].begin());
        else
            axes[axis][axis] = 1;
    }
    return axes;
}

// Evens out the variance along the given rows, by turning random pairs of them through 45 degrees.
void mix(Matrix& basis, std::vector<size_t> rows, Random& random) {
    constexpr float kHalfRoot = std::numbers::sqrt2_v<float> / 2;
    for (size_t round = 0; round < 3 * std::bit_width(rows.size()); ++round) {
        for (size_t i = 0; i < rows.size(); ++i)
            std::swap(rows[i], rows[i + random.below(rows.size() - i)]);
        for (size_t i = 0; i + 1 < rows.size(); i += 2) {
            const std::span<float> a = basis[rows[i]];
            const std::span<float> b = basis[rows[i + 1]];
            simd::scale(a, kHalfRoot);
            simd::add_scaled(a, kHalfRoot, b.data(), b.data());
            simd::scale(a, 2);
            simd::add_scaled(a, -1, b.data(), a.data());
        }
    }
}

}  // namespace

// The strongest axes go to the first elements of all subvectors, the next to their second elements, and so
// on. Codewords then spend their bits on the first elements, where the variance is.
std::vector<float> learn_rotation(MatrixView rows, ProductShape shape) {
    std::vector<size_t> place_in_subvector;
    for (size_t s = 0; s < shape.subvectors; ++s) {
        for (size_t dim = shape.first_dim(s); dim < shape.first_dim(s + 1); ++dim)
            place_in_subvector.push_back(dim - shape.first_dim(s));
    }

    std::vector<float> values;
    Random random(1);
    for (size_t first = 0; first < rows.dims; first += block_width(rows.dims)) {
        const size_t width = std::min(block_width(rows.dims), rows.dims - first);
        const Matrix axes = principal_axes(columns_of(rows, first, width));
        Matrix basis(width, width);
        for (size_t place = 0, axis = 0; axis < width; ++place) {
            std::vector<size_t> peers;
            for (size_t dim = 0; dim < width; ++dim) {
                if (place_in_subvector[first + dim] == place) {
                    std::ranges::copy(axes[axis++], basis[dim].begin());
                    peers.push_back(dim);
                }
            }
            mix(basis, std::move(peers), random);
        }
        values.insert(values.end(), basis.values().begin(), basis.values().end());
    }
    return values;
}

LearnedRotation::LearnedRotation(size_t dims, std::span<const float> values) {
    for (size_t first = 0; first < dims; first += block_width(dims)) {
        const size_t width = std::min(block_width(dims), dims - first);
        if (values.size() < width * width)
            throw Error(kIndexCorrupted, "learned rotation is too short").with_hint("REINDEX the index.");
        blocks_.emplace_back(MatrixView{values.data(), width, width});
        values = values.subspan(width * width);
    }
}

Matrix LearnedRotation::apply(MatrixView rows) const {
    Matrix result(rows.rows, rows.dims);
    if (blocks_.size() == 1) {
        simd::inner_products(rows, blocks_[0], result.values().data());
        return result;
    }
    size_t first = 0;
    for (const simd::PackedMatrix& block : blocks_) {
        Matrix part(rows.rows, block.dims());
        simd::inner_products(columns_of(rows, first, block.dims()), block, part.values().data());
        for (size_t row = 0; row < rows.rows; ++row)
            std::ranges::copy(part[row], &result[row][first]);
        first += block.dims();
    }
    return result;
}

}  // namespace braid
