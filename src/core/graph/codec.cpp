#include "core/graph/codec.h"

#include "core/base/bytes.h"
#include "core/error.h"
#include "core/graph/codec_kinds.h"

namespace braid::graph {

std::vector<std::byte> CodecModel::to_bytes() const {
    std::vector<std::byte> bytes;
    append_bytes(bytes, std::span(&header, 1));
    append_bytes(bytes, std::span(centre));
    append_bytes(bytes, std::span(codebook));
    return bytes;
}

CodecModel CodecModel::from_bytes(std::span<const std::byte> bytes, const SpaceShape& shape) {
    CodecModel model;
    const auto take = [&](auto values) {
        if (!take_bytes(bytes, values))
            throw Error(kIndexCorrupted, "a stored quantizer is too short").with_hint("REINDEX the index.");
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
