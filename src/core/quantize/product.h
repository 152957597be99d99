// Product quantization: a vector is cut into subvectors, and each is stored as the number of the nearest of
// its 16 or 256 codewords. Subvectors differ in width by at most one dimension.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/simd/codebook.h"
#include "core/vector/matrix.h"

namespace braid {

struct ProductShape {
    uint32_t dims = 0;
    uint32_t subvectors = 0;  // from 1 to dims
    uint32_t bits = 4;        // 4 or 8

    size_t codewords() const { return size_t{1} << bits; }
    size_t code_bytes() const { return (size_t{subvectors} * bits + 7) / 8; }
    size_t first_dim(size_t subvector) const { return subvector * dims / subvectors; }
};

class ProductQuantizer {
public:
    ProductQuantizer() = default;
    // Restores a quantizer from what shape() and codebook() gave. Throws if they do not fit each other.
    ProductQuantizer(ProductShape shape, std::vector<float> codebook);
    // Needs at least one row; 100 for each codeword are plenty. Cancellable.
    static ProductQuantizer train(MatrixView rows, ProductShape shape, int iterations);

    const ProductShape& shape() const { return shape_; }
    std::span<const float> codebook() const { return codebook_; }
    size_t code_bytes() const { return shape_.code_bytes(); }

    // With a unit direction, lowers the anisotropic loss of Guo et al. (ScaNN):
    // |error|^2 + parallel_weight * <error, direction>^2.
    void encode(const float* vector, uint8_t* code, const float* direction = nullptr,
                float parallel_weight = 0) const;
    void decode(const uint8_t* code, float* vector) const;

    // A query's table holds its inner product with every codeword.
    size_t table_size() const { return shape_.subvectors * shape_.codewords(); }
    void fill_table(const float* query, float* table) const;
    // The inner product of the table's query with the decoded vector, for codes of 8 bits. Those of 4 are
    // scanned in groups.
    float inner_product(const float* table, const uint8_t* code) const;

    simd::Codebook kernel_view() const {
        return {codebook_.data(), bounds_.data(), shape_.subvectors, shape_.codewords()};
    }

private:
    void choose(const float* vector, const float* direction, float parallel_weight, uint8_t* choices) const;
    void move_codewords(MatrixView rows, std::span<const uint8_t> choices, uint64_t seed);

    ProductShape shape_;
    std::vector<float> codebook_;
    std::vector<uint32_t> bounds_;
};

}  // namespace braid
