#include "core/quantize/product.h"

#include <algorithm>
#include <cmath>

#include "core/base/random.h"
#include "core/error.h"

namespace braid {
ProductQuantizer::ProductQuantizer(ProductShape shape, std::vector<float> codebook)
    : shape_(shape), codebook_(std::move(codebook)) {
    if ((shape.bits != 4 && shape.bits != 8) || shape.subvectors == 0 || shape.subvectors > shape.dims ||
        codebook_.size() != shape.dims * shape.codewords())
        throw Error(kIndexCorrupted, "product quantizer has an invalid shape")
            .with_hint("REINDEX the index.");
    for (size_t s = 0; s <= shape.subvectors; ++s)
        bounds_.push_back(static_cast<uint32_t>(shape.first_dim(s)));
}

ProductQuantizer ProductQuantizer::train(MatrixView rows, ProductShape shape, int iterations) {
    const size_t codewords = shape.codewords();
    ProductQuantizer quantizer(shape, std::vector<float>(shape.dims * codewords));
    Random random(1);
    for (size_t s = 0; s < shape.subvectors; ++s) {
        for (size_t c = 0; c < codewords; ++c) {
            const auto row = rows[rows.rows <= codewords ? c % rows.rows : random.below(rows.rows)];
            for (size_t dim = quantizer.bounds_[s]; dim < quantizer.bounds_[s + 1]; ++dim)
                quantizer.codebook_[dim * codewords + c] = row[dim];
        }
    }

    std::vector<uint8_t> choices(rows.rows * shape.subvectors);
    for (int iteration = 0; iteration < iterations; ++iteration) {
        for (size_t row = 0; row < rows.rows; ++row) {
            check_interrupts();
            simd::choose_codewords(quantizer.kernel_view(), rows[row].data(),
                                   &choices[row * shape.subvectors]);
        }
        quantizer.move_codewords(rows, choices, random.next());
    }
    return quantizer;
}

// Moves each codeword to the mean of its rows. One that has none starts afresh from a row.
void ProductQuantizer::move_codewords(MatrixView rows, std::span<const uint8_t> choices, uint64_t seed) {
    const size_t codewords = shape_.codewords();
    std::vector<float> sums(codebook_.size());
    std::vector<float> counts(table_size());
    for (size_t row = 0; row < rows.rows; ++row) {
        check_interrupts();
        for (size_t s = 0; s < shape_.subvectors; ++s) {
            const size_t choice = choices[row * shape_.subvectors + s];
            counts[s * codewords + choice] += 1;
            for (size_t dim = bounds_[s]; dim < bounds_[s + 1]; ++dim)
                sums[dim * codewords + choice] += rows[row][dim];
        }
    }

    Random random(seed);
    for (size_t s = 0; s < shape_.subvectors; ++s) {
        for (size_t c = 0; c < codewords; ++c) {
            const auto fresh_start = rows[random.below(rows.rows)];
            for (size_t dim = bounds_[s]; dim < bounds_[s + 1]; ++dim) {
                const float mean = sums[dim * codewords + c] / counts[s * codewords + c];
                codebook_[dim * codewords + c] = std::isfinite(mean) ? mean : fresh_start[dim];
            }
        }
    }
}

void ProductQuantizer::choose(const float* vector, const float* direction, float parallel_weight,
                              uint8_t* choices) const {
    simd::choose_codewords(kernel_view(), vector, choices);
    if (direction != nullptr)
        simd::refine_codewords(kernel_view(), vector, direction, parallel_weight, choices);
}

void ProductQuantizer::encode(const float* vector, uint8_t* code, const float* direction,
                              float parallel_weight) const {
    if (shape_.bits == 8) {
        choose(vector, direction, parallel_weight, code);
        return;
    }
    const size_t bytes = code_bytes();
    std::vector<uint8_t> choices(2 * bytes);
    choose(vector, direction, parallel_weight, choices.data());
    for (size_t i = 0; i < bytes; ++i)
        code[i] = choices[2 * i] | choices[2 * i + 1] << 4;
}

void ProductQuantizer::decode(const uint8_t* code, float* vector) const {
    const simd::Codebook book = kernel_view();
    const bool is_packed = shape_.bits == 4;
    for (size_t s = 0; s < book.subvectors; ++s) {
        const float* codeword = book.values + (is_packed ? code[s / 2] >> (s % 2 * 4) & 0x0F : code[s]);
        for (size_t dim = book.bounds[s]; dim < book.bounds[s + 1]; ++dim)
            vector[dim] = codeword[dim * book.codewords];
    }
}

void ProductQuantizer::fill_table(const float* query, float* table) const {
    simd::fill_products(kernel_view(), query, table);
}

float ProductQuantizer::inner_product(const float* table, const uint8_t* code) const {
    // Separate sums let the additions overlap.
    const size_t count = shape_.subvectors;
    float sums[4] = {};
    size_t s = 0;
    for (; s + 4 <= count; s += 4) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i)
            sums[i] += table[(s + i) * 256 + code[s + i]];
    }
    for (; s < count; ++s)
        sums[0] += table[s * 256 + code[s]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace braid
