// The codecs that make_codec chooses among.
#pragma once

#include "core/graph/codec.h"
#include "core/quantize/product.h"

namespace braid::graph {

std::unique_ptr<Codec> make_float_codec(const SpaceShape& shape, CodecModel model);
std::unique_ptr<Codec> make_bit_codec(const SpaceShape& shape, CodecModel model);
std::unique_ptr<Codec> make_scalar_codec(const SpaceShape& shape, CodecModel model);

// What leads a scalar or product code.
struct CodeScale {
    float step;
    float squared_radius;  // from the centre, exactly
    float squared_error;   // as CodecModel::Header::error, but of this code
};

// Each byte of a product code stands for four elements of a point of unit variance.
inline ProductShape product_shape(const SpaceShape& shape) {
    return {shape.kept, shape.kept / 4, 8};
}

}  // namespace braid::graph
