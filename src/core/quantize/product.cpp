#include "core/quantize/product.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/random.h"

namespace braid {
namespace {

constexpr int kDescentRounds = 2;

}  // namespace

ProductQuantizer::ProductQuantizer(ProductShape shape, std::vector<float> codebook)
    : shape_(shape), codebook_(std::move(codebook)) {
    if ((shape.bits != 4 && shape.bits != 8) || shape.subvectors == 0 || shape.subvectors > shape.dims ||
        codebook_.size() != shape.dims * shape.codewords())
        throw Error(kIndexCorrupted, "product quantizer has an invalid shape");
    for (size_t s = 0; s <= shape.subvectors; ++s)
        bounds_.push_back(static_cast<uint32_t>(shape.first_dim(s)));
}

ProductQuantizer ProductQuantizer::train(MatrixView rows, ProductShape shape,
                                         const ProductTraining& training) {
    const size_t codewords = shape.codewords();
    ProductQuantizer quantizer(shape, std::vector<float>(shape.dims * codewords));
    Random random(training.seed);
    for (size_t s = 0; s < shape.subvectors; ++s) {
        for (size_t c = 0; c < codewords; ++c) {
            const auto row = rows[rows.rows <= codewords ? c % rows.rows : random.below(rows.rows)];
            for (size_t dim = quantizer.bounds_[s]; dim < quantizer.bounds_[s + 1]; ++dim)
                quantizer.codebook_[dim * codewords + c] = row[dim];
        }
    }

    std::vector<uint8_t> choices(rows.rows * shape.subvectors);
    for (int iteration = 0; iteration < training.iterations; ++iteration) {
        // The anisotropic loss costs more, and only needs to adjust codewords that have settled.
        ProductTraining round = training;
        round.seed = random.next();
        if (3 * iteration < 2 * training.iterations)
            round.parallel_weight = 0;
        for (size_t row = 0; row < rows.rows; ++row) {
            check_interrupts();
            const float* direction = round.parallel_weight > 0 ? round.directions[row].data() : nullptr;
            quantizer.choose(rows[row].data(), direction, round.parallel_weight,
                             &choices[row * shape.subvectors]);
        }
        quantizer.move_codewords(rows, choices, round);
    }
    return quantizer;
}

// Moves each element of each codeword by one Newton step on the loss. With no parallel weight, that takes
// the codeword to the mean of its rows.
void ProductQuantizer::move_codewords(MatrixView rows, std::span<const uint8_t> choices,
                                      const ProductTraining& training) {
    const size_t codewords = shape_.codewords();
    const float weight = training.parallel_weight;
    std::vector<float> slopes(codebook_.size());
    std::vector<float> curvatures(codebook_.size());
    std::vector<uint32_t> places(shape_.dims);
    for (size_t row = 0; row < rows.rows; ++row) {
        check_interrupts();
        for (size_t s = 0; s < shape_.subvectors; ++s) {
            for (size_t dim = bounds_[s]; dim < bounds_[s + 1]; ++dim) {
                const size_t place = places[dim] = dim * codewords + choices[row * shape_.subvectors + s];
                slopes[place] += rows[row][dim] - codebook_[place];
                curvatures[place] += 1;
            }
        }
        if (weight == 0)
            continue;
        const auto direction = training.directions[row];
        float along = 0;
        for (size_t dim = 0; dim < shape_.dims; ++dim)
            along += (rows[row][dim] - codebook_[places[dim]]) * direction[dim];
        // All elements move at once and share this term, so each takes the curvature of their joint move.
        for (size_t dim = 0; dim < shape_.dims; ++dim) {
            slopes[places[dim]] += weight * along * direction[dim];
            curvatures[places[dim]] += weight;
        }
    }

    Random random(training.seed);
    for (size_t s = 0; s < shape_.subvectors; ++s) {
        for (size_t c = 0; c < codewords; ++c) {
            const auto fresh_start = rows[random.below(rows.rows)];
            for (size_t dim = bounds_[s]; dim < bounds_[s + 1]; ++dim) {
                const size_t place = dim * codewords + c;
                const float moved = codebook_[place] + slopes[place] / curvatures[place];
                codebook_[place] = std::isfinite(moved) ? moved : fresh_start[dim];
            }
        }
    }
}

void ProductQuantizer::choose(const float* vector, const float* direction, float parallel_weight,
                              uint8_t* choices) const {
    simd::choose_codewords(kernel_view(), vector, choices);
    for (int round = 0; direction != nullptr && round < kDescentRounds; ++round)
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
    if (shape_.bits == 8) {
        for (; s + 4 <= count; s += 4) {
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; ++i)
                sums[i] += table[(s + i) * 256 + code[s + i]];
        }
        for (; s < count; ++s)
            sums[0] += table[s * 256 + code[s]];
    } else {
        for (; s + 4 <= count; s += 4) {
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; ++i)
                sums[i] += table[(s + i) * 16 + (code[(s + i) / 2] >> (i % 2 * 4) & 0x0F)];
        }
        for (; s < count; ++s)
            sums[0] += table[s * 16 + (code[s / 2] >> (s % 2 * 4) & 0x0F)];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace braid
