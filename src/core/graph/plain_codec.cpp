// Codes that lose nothing: floats, and bits.
#include <cstring>

#include "core/graph/codec_kinds.h"
#include "core/simd/distance.h"

namespace braid::graph {
namespace {

// The probe of a codec whose codes are the points themselves. `Kind` has measure() and panel_row().
template <class Kind>
class PlainProbe final : public Probe {
public:
    explicit PlainProbe(const Kind& codec) : codec_(codec), code_(codec.code_size()) {}

    void aim_at_point(std::span<const float> point) override { codec_.pack(point, code_.data()); }
    void aim_at_code(const std::byte* code) override { std::memcpy(code_.data(), code, code_.size()); }
    float distance(const std::byte* code) const override { return codec_.measure(code_.data(), code); }
    float error(const std::byte*, float) const override { return 0; }
    simd::PanelRow panel_row() const override { return codec_.panel_row(code_.data()); }

private:
    const Kind& codec_;
    std::vector<std::byte> code_;
};

class FloatCodec final : public Codec {
public:
    FloatCodec(const SpaceShape& shape, CodecModel model)
        : Codec(std::move(model), shape.kept, code_size_of(shape, Quantizer::none)),
          is_l1_(shape.metric == Metric::l1) {}

    void pack(std::span<const float> point, std::byte* code) const override {
        std::memcpy(code, point.data(), code_size());
    }
    void unpack(const std::byte* code, std::span<float> point) const override {
        std::memcpy(point.data(), code, code_size());
    }
    std::unique_ptr<Probe> make_probe() const override {
        return std::make_unique<PlainProbe<FloatCodec>>(*this);
    }

    simd::WordSum fill_panel(std::span<const std::byte> codes, simd::Panel& panel) const override {
        panel.reset(codes.size() / code_size(), dimensions());
        for (size_t i = 0; i < codes.size() / code_size(); ++i)
            panel.set_column(i, &codes[i * code_size()], 0, 1);
        return is_l1_ ? simd::WordSum::absolute_differences : simd::WordSum::squared_differences;
    }

    float measure(const std::byte* a, const std::byte* b) const {
        const UnalignedSpan<float> x(a, dimensions());
        const UnalignedSpan<float> y(b, dimensions());
        return static_cast<float>(is_l1_ ? simd::l1_distance(x, y) : simd::squared_l2(x, y));
    }
    static simd::PanelRow panel_row(const std::byte* code) { return {code, 0, -1, 0}; }

private:
    bool is_l1_;
};

// Panels give the Hamming distance under both metrics: they only propose neighbours.
class BitCodec final : public Codec {
public:
    BitCodec(const SpaceShape& shape, CodecModel model)
        : Codec(std::move(model), shape.kept, code_size_of(shape, Quantizer::none)),
          is_jaccard_(shape.metric == Metric::jaccard) {}

    void pack(std::span<const float> point, std::byte* code) const override {
        for (size_t byte = 0; byte < code_size(); ++byte) {
            unsigned bits = 0;
            for (size_t bit = 0; bit < 8; ++bit)
                bits |= (point[8 * byte + bit] > 0.5F ? 1U : 0U) << bit;
            code[byte] = static_cast<std::byte>(bits);
        }
    }
    void unpack(const std::byte* code, std::span<float> point) const override {
        for (size_t i = 0; i < point.size(); ++i)
            point[i] = static_cast<float>(std::to_integer<int>(code[i / 8]) >> i % 8 & 1);
    }
    std::unique_ptr<Probe> make_probe() const override {
        return std::make_unique<PlainProbe<BitCodec>>(*this);
    }

    simd::WordSum fill_panel(std::span<const std::byte> codes, simd::Panel& panel) const override {
        panel.reset(codes.size() / code_size(), code_size() / 4);
        for (size_t i = 0; i < codes.size() / code_size(); ++i)
            panel.set_column(i, &codes[i * code_size()], ones(&codes[i * code_size()]), 1);
        return simd::WordSum::shared_bits;
    }

    float measure(const std::byte* a, const std::byte* b) const {
        const UnalignedSpan<uint8_t> x(a, code_size());
        const UnalignedSpan<uint8_t> y(b, code_size());
        return is_jaccard_ ? static_cast<float>(simd::jaccard_distance(x, y))
                           : static_cast<float>(simd::hamming_distance(x, y));
    }
    simd::PanelRow panel_row(const std::byte* code) const { return {code, ones(code), 2, 0}; }

private:
    float ones(const std::byte* code) const {
        return static_cast<float>(simd::hamming_distance({code, code_size()}, zeros_));
    }

    bool is_jaccard_;
    std::vector<uint8_t> zeros_ = std::vector<uint8_t>(code_size());
};

}  // namespace

std::unique_ptr<Codec> make_float_codec(const SpaceShape& shape, CodecModel model) {
    return std::make_unique<FloatCodec>(shape, std::move(model));
}

std::unique_ptr<Codec> make_bit_codec(const SpaceShape& shape, CodecModel model) {
    return std::make_unique<BitCodec>(shape, std::move(model));
}

}  // namespace braid::graph
