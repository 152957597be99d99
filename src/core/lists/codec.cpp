#include "core/lists/codec.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/simd/distance.h"
#include "core/simd/elementwise.h"
#include "core/simd/matrix.h"

namespace braid::lists {
namespace {

class WordCodec final : public Codec {
public:
    explicit WordCodec(size_t dims) : dims_(dims) {}

    size_t code_bytes() const override { return dims_ * sizeof(int16_t); }

    Fit encode(std::span<float> residual, float length, std::span<const float>,
               std::byte* code) const override {
        const float factor =
            unit_factor(simd::largest_magnitude(residual)) * std::numeric_limits<int16_t>::max();
        words_.resize(dims_);
        simd::round_to_words(residual, factor, words_.data());
        std::ranges::copy(std::as_bytes(std::span(words_)), code);
        if (factor == 0)
            return {0, length};
        return {1 / factor, std::sqrt(static_cast<float>(dims_)) / factor};
    }

    std::unique_ptr<CodeScanner> scanner() const override { return std::make_unique<Scanner>(); }

private:
    class Scanner final : public CodeScanner {
    public:
        float aim(std::span<const float> query, simd::ListTerms&) override {
            query_ = query;
            return 0;
        }
        void sum(const std::byte* codes, size_t count, ptrdiff_t ahead, float* sums) const override {
            simd::word_products(query_, reinterpret_cast<const int16_t*>(codes), count, ahead, sums);
        }

    private:
        std::span<const float> query_;
    };

    size_t dims_;
    mutable std::vector<int16_t> words_;
};

class BitCodec final : public Codec {
public:
    explicit BitCodec(size_t dims) : bytes_((dims + 7) / 8) {}

    size_t code_bytes() const override { return bytes_; }

    Fit encode(std::span<float>, float, std::span<const float> row, std::byte* code) const override {
        simd::elementwise<float>().mark_positive(row, reinterpret_cast<uint8_t*>(code));
        return {1, 0};
    }

    std::unique_ptr<CodeScanner> scanner() const override { return std::make_unique<Scanner>(); }

private:
    class Scanner final : public CodeScanner {
    public:
        float aim(std::span<const float> query, simd::ListTerms&) override {
            bits_.resize((query.size() + 7) / 8);
            simd::elementwise<float>().mark_positive(query, bits_.data());
            return 0;
        }
        void sum(const std::byte* codes, size_t count, ptrdiff_t ahead, float* sums) const override {
            for (size_t row = 0; row < count; ++row, codes += bits_.size()) {
                __builtin_prefetch(codes + ahead);
                sums[row] = static_cast<float>(simd::hamming_distance(bits_, {codes, bits_.size()}));
            }
        }

    private:
        std::vector<uint8_t> bits_;
    };

    size_t bytes_;
};

class ProductCodec final : public Codec {
public:
    ProductCodec(ProductQuantizer quantizer, float parallel_weight)
        : quantizer_(std::move(quantizer)), parallel_weight_(parallel_weight) {
        const ProductShape& shape = quantizer_.shape();
        for (size_t s = 0; s < shape.subvectors; ++s) {
            const size_t width = shape.first_dim(s + 1) - shape.first_dim(s);
            for (size_t dim = shape.first_dim(s); dim < shape.first_dim(s + 1); ++dim) {
                const auto elements =
                    quantizer_.codebook().subspan(dim * shape.codewords(), shape.codewords());
                product_bounds_.push_back(static_cast<float>(width) * simd::largest_magnitude(elements));
            }
        }
    }

    size_t code_bytes() const override { return quantizer_.code_bytes(); }
    size_t group_rows() const override { return quantizer_.shape().bits == 4 ? simd::kGroupRows : 1; }

    Fit encode(std::span<float> residual, float length, std::span<const float> row,
               std::byte* code) const override {
        simd::scale(residual, unit_factor(length));
        scratch_.resize(row.size());
        const float* direction = nullptr;
        if (parallel_weight_ > 0) {
            // The stretch below takes out the error along the residual, so the loss weighs the rest of the
            // row.
            simd::add_scaled(row, -static_cast<float>(simd::inner_product(row, residual)), residual.data(),
                             scratch_.data());
            simd::scale(scratch_, unit_factor(std::sqrt(simd::squared_norm(scratch_))));
            direction = scratch_.data();
        }
        auto* bytes = reinterpret_cast<uint8_t*>(code);
        quantizer_.encode(residual.data(), bytes, direction, parallel_weight_);
        quantizer_.decode(bytes, scratch_.data());

        // Codewords are means, so they fall short of what they stand for. Stretching the decoded vector until
        // its error is at right angles to the residual takes that bias out of the estimates.
        const auto overlap = static_cast<float>(simd::inner_product(scratch_, residual));
        const auto squares = static_cast<float>(simd::inner_product(scratch_, scratch_));
        const float stretch = overlap > kLeastOverlap ? 1 / overlap : 0;
        const float loss = std::max(0.0F, 1 - 2 * stretch * overlap + stretch * stretch * squares);
        std::ranges::copy(scratch_, residual.begin());
        return {length * stretch, length * std::sqrt(loss + kTableLoss)};
    }

    std::unique_ptr<CodeScanner> scanner() const override {
        if (quantizer_.shape().bits == 4)
            return std::make_unique<GroupScanner>(*this);
        return std::make_unique<RowScanner>(quantizer_);
    }

private:
    static constexpr float kLeastOverlap = 1e-3F;
    // What rounding the query's table to bytes adds to a unit vector's squared error.
    static constexpr float kTableLoss = 0.002F;

    class GroupScanner final : public CodeScanner {
    public:
        explicit GroupScanner(const ProductCodec& codec)
            : codec_(codec), code_bytes_(codec.code_bytes()), table_(simd::byte_table_size(code_bytes_)) {}

        float aim(std::span<const float> query, simd::ListTerms& terms) override {
            const float step =
                simd::largest_magnitude(query, codec_.product_bounds_.data()) / (simd::kByteTableZero - 1);
            simd::fill_byte_table(codec_.quantizer_.kernel_view(), query.data(), unit_factor(step),
                                  table_.data());
            terms.sum_factor = step;
            const auto entries = static_cast<float>(codec_.quantizer_.shape().subvectors);
            terms.sum_offset = -step * entries * simd::kByteTableZero;
            // No table can be made from a query of such a length, so no row has an estimate.
            if (unit_factor(step) == 0 && simd::largest_magnitude(query) > 0)
                terms.sum_offset = std::numeric_limits<float>::quiet_NaN();
            return step * entries / 2;
        }
        void sum(const std::byte* codes, size_t count, ptrdiff_t ahead, float* sums) const override {
            simd::scan_groups(table_.data(), code_bytes_, reinterpret_cast<const uint8_t*>(codes),
                              (count + simd::kGroupRows - 1) / simd::kGroupRows, ahead, sums);
        }

    private:
        const ProductCodec& codec_;
        size_t code_bytes_;
        std::vector<uint8_t> table_;
    };

    class RowScanner final : public CodeScanner {
    public:
        explicit RowScanner(const ProductQuantizer& quantizer)
            : quantizer_(quantizer), table_(quantizer.table_size()) {}

        float aim(std::span<const float> query, simd::ListTerms&) override {
            quantizer_.fill_table(query.data(), table_.data());
            return 0;
        }
        void sum(const std::byte* codes, size_t count, ptrdiff_t, float* sums) const override {
            for (size_t row = 0; row < count; ++row, codes += quantizer_.code_bytes())
                sums[row] = quantizer_.inner_product(table_.data(), reinterpret_cast<const uint8_t*>(codes));
        }

    private:
        const ProductQuantizer& quantizer_;
        std::vector<float> table_;
    };

    ProductQuantizer quantizer_;
    float parallel_weight_;
    // No table entry exceeds the largest |query[dim]| * product_bounds_[dim].
    std::vector<float> product_bounds_;
    mutable std::vector<float> scratch_;
};

}  // namespace

std::unique_ptr<Codec> make_word_codec(size_t dims) {
    return std::make_unique<WordCodec>(dims);
}

std::unique_ptr<Codec> make_bit_codec(size_t dims) {
    return std::make_unique<BitCodec>(dims);
}

std::unique_ptr<Codec> make_product_codec(ProductQuantizer quantizer, float parallel_weight) {
    return std::make_unique<ProductCodec>(std::move(quantizer), parallel_weight);
}

ProductQuantizer sign_quantizer(size_t dims, size_t subvectors) {
    const ProductShape shape{static_cast<uint32_t>(dims), static_cast<uint32_t>(subvectors), 4};
    const float element = 1 / std::sqrt(static_cast<float>(dims));
    std::vector<float> codebook(dims * shape.codewords());
    for (size_t s = 0; s < subvectors; ++s) {
        const size_t width = std::min<size_t>(shape.bits, shape.first_dim(s + 1) - shape.first_dim(s));
        for (size_t bit = 0; bit < width; ++bit) {
            for (size_t c = 0; c < shape.codewords(); ++c)
                codebook[(shape.first_dim(s) + bit) * shape.codewords() + c] =
                    (c >> bit & 1) != 0 ? element : -element;
        }
    }
    return {shape, std::move(codebook)};
}

}  // namespace braid::lists
