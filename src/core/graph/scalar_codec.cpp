// Codes of 4 or 8 bits an element, or of one byte for four elements (a product code).
//
// A point is centred, and its residual r is stored as levels times a step. The step is not the one used for
// rounding: it is set so that <r, decoded r> = |r|^2, as in RaBitQ. The error is then at right angles to r,
// so estimates are unbiased, and are best for the nearest queries.
//
// A product code is a dictionary-compressed 8-bit code, and is expanded to one to be measured.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/graph/codec_kinds.h"
#include "core/simd/distance.h"
#include "core/simd/int8.h"

namespace braid::graph {
namespace {

// The steps that round a normal variable best, in standard deviations.
constexpr float kBestStep4 = 0.3352F;
constexpr float kBestStep8 = 0.0308F;
// Covers the rounding of floats in measuring an error.
constexpr float kLeastSquaredError = 1e-5F;

float product(std::span<const float> a, std::span<const float> b) {
    return static_cast<float>(simd::inner_product(a, b));
}

// 0 if the quotient is not a number to compute with.
float ratio(float a, float b) {
    const float quotient = a / b;
    return std::isfinite(quotient) ? quotient : 0;
}

// The squared tangent of the angle between a vector and its levels, whose product `step` brings to the
// vector's square.
float squared_error_of(std::span<const float> levels, float step, float squared_radius) {
    const float stretch = ratio(step, std::sqrt(squared_radius));
    return std::max(stretch * stretch * product(levels, levels) - 1, 0.0F) + kLeastSquaredError;
}

// Rounds down into [0, top]. NaN gives 0.
int level_of(float value, float top) {
    return static_cast<int>(std::min(top, std::max(0.0F, value)));
}

const CodeScale& scale_of(const std::byte* code) {
    return *reinterpret_cast<const CodeScale*>(code);
}

class ScalarCodec final : public Codec {
public:
    ScalarCodec(const SpaceShape& shape, CodecModel trained)
        : Codec(trained, shape.kept, code_size_of(shape, trained.header.quantizer)),
          bits_(trained.header.quantizer == Quantizer::sq4 ? 4 : 8),
          top_(static_cast<float>((1 << bits_) - 1)),
          levels_(shape.kept),
          residual_(shape.kept),
          decoded_(shape.kept) {
        if (trained.header.quantizer == Quantizer::pq)
            make_dictionary(ProductQuantizer(product_shape(shape), std::move(trained.codebook)));
    }

    int bits() const { return bits_; }
    bool has_dictionary() const { return !dictionary_.empty(); }
    float zero_level() const { return top_ / 2; }

    // In the form that simd::code_products reads. Valid until the next call.
    const uint8_t* levels(const std::byte* code) const {
        const auto* stored = reinterpret_cast<const uint8_t*>(code + sizeof(CodeScale));
        if (dictionary_.empty())
            return stored;
        const uint32_t* words = dictionary_.data();
        uint8_t* out = levels_.data();
        for (size_t part = 0, parts = dimensions() / 4; part < parts; ++part)
            std::memcpy(out + 4 * part, &words[256 * part + stored[part]], 4);
        return out;
    }

    // Valid until the next call.
    std::span<float> residual(std::span<const float> point) const {
        std::transform(point.begin(), point.end(), model().centre.begin(), residual_.begin(), std::minus());
        return residual_;
    }

    void pack(std::span<const float> point, std::byte* code) const override {
        const std::span<const float> r = residual(point);
        const float squared_radius = product(r, r);
        const float to_unit_variance = ratio(1, std::sqrt(squared_radius / static_cast<float>(r.size())));
        auto* stored = reinterpret_cast<uint8_t*>(code + sizeof(CodeScale));
        if (dictionary_.empty()) {
            round_to_levels(r, to_unit_variance / (bits_ == 4 ? kBestStep4 : kBestStep8), stored);
        } else {
            std::transform(r.begin(), r.end(), decoded_.begin(),
                           [&](float x) { return x * to_unit_variance; });
            quantizer_.encode(decoded_.data(), stored);
        }
        decode_levels(code, decoded_);
        const float step = ratio(squared_radius, product(r, decoded_));
        CodeScale scale{step, squared_radius, squared_error_of(decoded_, step, squared_radius)};
        // A codebook's errors point the same few ways, and so cancel less than random ones would, above all
        // on rows unlike its sample.
        if (const float usual = model().header.error; has_dictionary()) {
            const float error = std::max(usual, scale.squared_error / usual);
            scale.squared_error = error * error;
        }
        std::memcpy(code, &scale, sizeof scale);
    }

    void unpack(const std::byte* code, std::span<float> point) const override {
        decode_levels(code, point);
        const float step = ratio(std::sqrt(scale_of(code).squared_radius), std::sqrt(product(point, point)));
        std::transform(point.begin(), point.end(), model().centre.begin(), point.begin(),
                       [&](float level, float centre) { return centre + step * level; });
    }

    std::unique_ptr<Probe> make_probe() const override;

    simd::WordSum fill_panel(std::span<const std::byte> codes, simd::Panel& panel) const override {
        panel.reset(codes.size() / code_size(), dimensions() / 4);
        for (size_t i = 0; i < codes.size() / code_size(); ++i) {
            const std::byte* code = &codes[i * code_size()];
            panel.set_column(i, wide_levels(code), scale_of(code).squared_radius, scale_of(code).step);
        }
        return simd::WordSum::byte_products;
    }

private:
    void make_dictionary(ProductQuantizer quantizer) {
        quantizer_ = std::move(quantizer);
        dictionary_.resize(256 * dimensions() / 4);
        std::vector<uint8_t> code(quantizer_.code_bytes());
        for (size_t word = 0; word < 256; ++word) {
            std::fill(code.begin(), code.end(), word);
            quantizer_.decode(code.data(), decoded_.data());
            round_to_levels(decoded_, 1 / kBestStep8, levels_.data());
            for (size_t part = 0; part < code.size(); ++part)
                std::memcpy(&dictionary_[256 * part + word], &levels_[4 * part], 4);
        }
    }

    void round_to_levels(std::span<const float> values, float per_step, uint8_t* out) const {
        const float top = top_;
        const auto level = [=](float value) { return level_of(value * per_step + (top + 1) / 2, top); };
        const size_t half = values.size() / 2;
        if (bits_ == 8)
            std::transform(values.begin(), values.end(), out, level);
        else
            for (size_t i = 0; i < half; ++i)
                out[i] = static_cast<uint8_t>(level(values[i]) | level(values[half + i]) << 4);
    }

    const uint8_t* wide_levels(const std::byte* code) const {
        if (bits_ == 8)
            return levels(code);
        simd::widen_code(bits_, levels(code), dimensions(), levels_.data());
        return levels_.data();
    }

    void decode_levels(const std::byte* code, std::span<float> out) const {
        const uint8_t* wide = wide_levels(code);
        std::transform(wide, wide + out.size(), out.begin(),
                       [zero = zero_level()](uint8_t level) { return static_cast<float>(level) - zero; });
    }

    int bits_;
    float top_;
    ProductQuantizer quantizer_;
    std::vector<uint32_t> dictionary_;
    // Scratch space.
    mutable std::vector<uint8_t> levels_;
    mutable std::vector<float> residual_;
    mutable std::vector<float> decoded_;
};

class ScalarProbe final : public Probe {
public:
    explicit ScalarProbe(const ScalarCodec& codec)
        : codec_(codec), products_(simd::code_products(codec.bits())), levels_(codec.dimensions()) {}

    void aim_at_point(std::span<const float> point) override {
        const std::span<const float> r = codec_.residual(point);
        squared_radius_ = product(r, r);
        constexpr float kTop = simd::kMaxLevelFor8Bits;
        const float per_step = ratio(kTop / 4, std::sqrt(squared_radius_ / static_cast<float>(r.size())));
        std::vector<float> rounded(r.size());
        int32_t sum = 0;
        for (size_t i = 0; i < r.size(); ++i) {
            const int level = level_of(r[i] * per_step + kTop + 0.5F, 2 * kTop) - simd::kMaxLevelFor8Bits;
            levels_[i] = static_cast<int8_t>(level);
            rounded[i] = static_cast<float>(level);
            sum += level;
        }
        bias_ = codec_.zero_level() * static_cast<float>(sum);
        twice_step_ = 2 * ratio(squared_radius_, product(r, rounded));
        squared_error_ = squared_error_of(rounded, twice_step_ / 2, squared_radius_);
    }

    void aim_at_code(const std::byte* code) override {
        const int32_t sum =
            simd::centre_code(codec_.bits(), codec_.levels(code), levels_.size(), levels_.data());
        bias_ = codec_.zero_level() * static_cast<float>(sum);
        squared_radius_ = scale_of(code).squared_radius;
        twice_step_ = 2 * ratio(squared_radius_,
                                scale_of(code).step * (static_cast<float>(product_with(code)) - bias_));
    }

    float distance(const std::byte* code) const override { return distance_from(code, product_with(code)); }

    void distances(std::span<const std::byte* const> codes, float* out) const override {
        if (codec_.has_dictionary())
            return Probe::distances(codes, out);
        constexpr size_t kAtOnce = 64;
        std::array<const uint8_t*, kAtOnce> levels;
        std::array<int32_t, kAtOnce> sums;
        for (size_t first = 0; first < codes.size(); first += kAtOnce) {
            const size_t count = std::min(kAtOnce, codes.size() - first);
            for (size_t i = 0; i < count; ++i)
                levels[i] = reinterpret_cast<const uint8_t*>(codes[first + i] + sizeof(CodeScale));
            products_.many({levels.data(), count}, levels_.data(), levels_.size(), sums.data());
            for (size_t i = 0; i < count; ++i)
                out[first + i] = distance_from(codes[first + i], sums[i]);
        }
    }

    // Each side's error meets only the part of the other side that is at right angles to it.
    // The variance is a fourth power of lengths, too small or too large for a float.
    float error(const std::byte* code, float distance) const override {
        const double usual_error = codec_.model().header.error;
        const double row_error = code != nullptr ? scale_of(code).squared_error : usual_error * usual_error;
        const double query = squared_radius_;
        const double row = code != nullptr ? scale_of(code).squared_radius : query;
        const double apart = std::max(distance, 0.0F);
        const double query_noise = squared_error_ * query;
        const double variance =
            row_error * row * (std::min(query, apart) + query_noise) + query_noise * std::min(row, apart);
        return static_cast<float>(2 * std::sqrt(variance / static_cast<double>(levels_.size())));
    }

    simd::PanelRow panel_row() const override {
        return {levels_.data(), squared_radius_, twice_step_, static_cast<int32_t>(bias_)};
    }

private:
    int32_t product_with(const std::byte* code) const {
        return products_.one(codec_.levels(code), levels_.data(), levels_.size());
    }
    float distance_from(const std::byte* code, int32_t product) const {
        const CodeScale& scale = scale_of(code);
        return squared_radius_ + scale.squared_radius -
               twice_step_ * scale.step * (static_cast<float>(product) - bias_);
    }

    const ScalarCodec& codec_;
    simd::CodeProducts products_;
    std::vector<int8_t> levels_;
    float squared_radius_ = 0;
    float squared_error_ = 0;
    float twice_step_ = 0;
    float bias_ = 0;
};

std::unique_ptr<Probe> ScalarCodec::make_probe() const {
    return std::make_unique<ScalarProbe>(*this);
}

}  // namespace

std::unique_ptr<Codec> make_scalar_codec(const SpaceShape& shape, CodecModel model) {
    return std::make_unique<ScalarCodec>(shape, std::move(model));
}

}  // namespace braid::graph
