// Codecs: how a row's residual, its offset from its list's origin, is stored and compared with a query.
#pragma once

#include <memory>
#include <span>

#include "core/quantize/product.h"
#include "core/simd/lists.h"

namespace braid::lists {

// One search's use of a codec.
class CodeScanner {
public:
    virtual ~CodeScanner() = default;

    // Sets the terms' sum_factor and sum_offset, and returns the most that rounding can then take off a
    // product. The query must outlive the calls of sum().
    virtual float aim(std::span<const float> query, simd::ListTerms& terms) = 0;
    // `codes` starts a group, and `sums` has room for whole groups. Prefetches `ahead` of what it reads.
    virtual void sum(const std::byte* codes, size_t count, ptrdiff_t ahead, float* sums) const = 0;
};

class Codec {
public:
    // The residual is `scale` times what the code decodes to, but for a vector no longer than `error`.
    struct Fit {
        float scale;
        float error;
    };

    virtual ~Codec() = default;

    virtual size_t code_bytes() const = 0;
    virtual size_t group_rows() const { return 1; }
    // `length` is the residual's. `row` is the residual plus the origin. The residual is overwritten:
    // by a product codec, with what the code decodes to.
    virtual Fit encode(std::span<float> residual, float length, std::span<const float> row,
                       std::byte* code) const = 0;
    virtual std::unique_ptr<CodeScanner> scanner() const = 0;
};

// Every element, in 16 bits. Sums are inner products.
std::unique_ptr<Codec> make_word_codec(size_t dims);

// Elements that are 0 or 1, whatever the origin. Sums are Hamming distances.
std::unique_ptr<Codec> make_bit_codec(size_t dims);

// The residual's direction, product quantized. Sums are inner products. With a parallel weight, codes are
// chosen by the anisotropic loss along the row.
std::unique_ptr<Codec> make_product_codec(ProductQuantizer quantizer, float parallel_weight);

// Needs no training: each subvector of four elements or fewer is stored as their signs.
ProductQuantizer sign_quantizer(size_t dims, size_t subvectors);

// The factor that gives a vector of this length the length 1; 0 if there is none.
inline float unit_factor(double length) {
    return length > 1e-30 && length < 1e30 ? static_cast<float>(1 / length) : 0;
}

}  // namespace braid::lists
