#include "core/graph/codec.h"

#include <algorithm>

#include "core/error.h"
#include "core/graph/codec_kinds.h"

namespace braid::graph {

std::vector<std::byte> CodecModel::to_bytes() const {
    std::vector<std::byte> bytes;
    const auto append = [&](auto values) {
        const auto part = std::as_bytes(values);
        bytes.insert(bytes.end(), part.begin(), part.end());
    };
    append(std::span(&header, 1));
    append(std::span(centre));
    append(std::span(codebook));
    return bytes;
}

CodecModel CodecModel::from_bytes(std::span<const std::byte> bytes, const SpaceShape& shape) {
    CodecModel model;
    const auto take = [&](auto values) {
        if (bytes.size() < values.size_bytes())
            throw Error(kIndexCorrupted, "a stored quantizer is too short").with_hint("REINDEX the index.");
        std::copy_n(bytes.begin(), values.size_bytes(), std::as_writable_bytes(values).begin());
        bytes = bytes.subspan(values.size_bytes());
    };
    take(std::span(&model.header, 1));
    const Quantizer quantizer = model.header.quantizer;
    if (quantizer < Quantizer::none || quantizer > (shape.is_rotated ? Quantizer::pq : Quantizer::none))
        throw Error(kIndexCorrupted, "a stored quantizer is of no known kind")
            .with_hint("REINDEX the index.");
    model.centre.resize(quantizer == Quantizer::none ? 0 : shape.kept);
    model.codebook.resize(quantizer == Quantizer::pq ? shape.kept * product_shape(shape).codewords() : 0);
    take(std::span(model.centre));
    take(std::span(model.codebook));
    return model;
}

size_t code_size_of(const SpaceShape& shape, Quantizer quantizer) {
    switch (quantizer) {
        case Quantizer::sq8:
            return sizeof(CodeScale) + shape.kept;
        case Quantizer::sq4:
            return sizeof(CodeScale) + shape.kept / 2;
        case Quantizer::pq:
            return sizeof(CodeScale) + product_shape(shape).code_bytes();
        default:
            return shape.is_bits() ? shape.kept / 8 : shape.kept * sizeof(float);
    }
}

std::unique_ptr<Codec> make_codec(const SpaceShape& shape, CodecModel model) {
    if (model.header.quantizer != Quantizer::none)
        return make_scalar_codec(shape, std::move(model));
    return shape.is_bits() ? make_bit_codec(shape, std::move(model))
                           : make_float_codec(shape, std::move(model));
}

}  // namespace braid::graph
