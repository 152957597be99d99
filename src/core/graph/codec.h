// How points are stored in a graph's nodes, and measured there.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/graph/space.h"
#include "core/simd/panel.h"

namespace braid::graph {

// Stored in metapages.
enum class Quantizer : uint8_t { automatic, none, sq8, sq4, pq };

// Measures from one point, or one code, to the codes of one codec. Codes are aligned to 4 bytes.
class Probe {
public:
    virtual ~Probe() = default;

    virtual void aim_at_point(std::span<const float> point) = 0;
    virtual void aim_at_code(const std::byte* code) = 0;
    // Safe on any bytes. It may be NaN or infinite, if the vectors' squares overflow.
    virtual float distance(const std::byte* code) const = 0;
    virtual void distances(std::span<const std::byte* const> codes, float* out) const {
        for (const std::byte* code : codes)
            *out++ = distance(code);
    }
    // The standard deviation of distance(code) from a point, given its value. A null code stands for one near
    // the aim.
    virtual float error(const std::byte* code, float distance) const = 0;
    // Valid until the probe is aimed again.
    virtual simd::PanelRow panel_row() const = 0;
};

// All that training gives.
struct CodecModel {
    struct Header {
        Quantizer quantizer = Quantizer::none;
        uint8_t unused[3] = {};
        // The tangent of the usual angle between a centred point and its code.
        float error = 0;
        // Inner product: queries are scaled to this, to lie among the points that they will find.
        float query_length = 1;
    } header;
    std::vector<float> centre;
    std::vector<float> codebook;

    std::vector<std::byte> to_bytes() const;
    // Throws if the bytes are not a model for this shape.
    static CodecModel from_bytes(std::span<const std::byte> bytes, const SpaceShape& shape);
};

class Codec {
public:
    virtual ~Codec() = default;

    const CodecModel& model() const { return model_; }
    size_t dimensions() const { return dimensions_; }
    // A multiple of 4.
    size_t code_size() const { return code_size_; }

    virtual void pack(std::span<const float> point, std::byte* code) const = 0;
    virtual void unpack(const std::byte* code, std::span<float> point) const = 0;
    virtual std::unique_ptr<Probe> make_probe() const = 0;
    // Makes the codes, which lie end to end, the panel's columns, and says how to sum over them.
    virtual simd::WordSum fill_panel(std::span<const std::byte> codes, simd::Panel& panel) const = 0;

protected:
    Codec(CodecModel model, size_t dimensions, size_t code_size)
        : model_(std::move(model)), dimensions_(dimensions), code_size_(code_size) {}

private:
    CodecModel model_;
    size_t dimensions_;
    size_t code_size_;
};

std::unique_ptr<Codec> make_codec(const SpaceShape& shape, CodecModel model);
size_t code_size_of(const SpaceShape& shape, Quantizer quantizer);

}  // namespace braid::graph
