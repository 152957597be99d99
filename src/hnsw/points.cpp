#include "hnsw/points.h"

#include <bit>

#include "core/base/random.h"
#include "pg/detoast.h"

extern "C" {
#include "common/hashfn.h"
}

namespace braid::hnsw {

Vector::Vector(const index::VectorColumn& column, Datum value)
    : column_(column), value_(pg::detoast(value)) {}

graph::SpaceShape Vector::space_for(const Meta& meta) const {
    if (dimensions() == 0)
        throw Error(kDataException, "cannot index a bit string with no bits");
    return graph::SpaceShape::choose(column_.metric, dimensions(),
                                     column_.type == types::VectorType::sparsevec, meta.code_room(),
                                     meta.wanted_quantizer == graph::Quantizer::none);
}

bool Vector::place(const graph::Space& space, graph::Point& point) const {
    if (column_.type == types::VectorType::sparsevec) {
        const SparseView sparse = types::sparse_view(value_);
        if (sparse.size() == 0 && column_.metric == Metric::cosine)
            return false;
        space.fold(sparse, point.values);
    } else if (!column_.read(value_, point.values)) {
        return false;
    }
    space.place(point);
    return true;
}

uint64_t point_hash(const Slot& header, std::span<const std::byte> code) {
    return hash_bytes_extended(reinterpret_cast<const unsigned char*>(code.data()),
                               static_cast<int>(code.size()), std::bit_cast<uint32_t>(header.squared_length));
}

int top_layer_for(uint64_t seed, size_t m) {
    Random random(seed);
    int layer = 0;
    while (layer < kMaxLayer && random.below(m) == 0)
        ++layer;
    return layer;
}

}  // namespace braid::hnsw
