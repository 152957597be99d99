#include "index/vector_column.h"

#include <algorithm>
#include <optional>

#include "pg/detoast.h"
#include "pg/index_cache.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace braid::index {
namespace {

// Each operator class has one ordering operator, whose strategy number names the metric.
Metric metric_of(Relation index) {
    const Oid type = index->rd_opcintype[0];
    for (auto strategy = static_cast<int16>(Metric::l2); strategy <= static_cast<int16>(Metric::jaccard);
         ++strategy)
        if (OidIsValid(pg::call(get_opfamily_member, index->rd_opfamily[0], type, type, strategy)))
            return static_cast<Metric>(strategy);
    throw Error(
        ERRCODE_INVALID_OBJECT_DEFINITION,
        strformat("the operator class of index \"%s\" has no distance", RelationGetRelationName(index)));
}

}  // namespace

VectorColumn VectorColumn::of(Relation index) {
    const auto column = pg::cached_for<std::optional<VectorColumn>>(index);
    if (!*column)
        *column = {types::vector_type_of(index->rd_opcintype[0]), metric_of(index),
                   std::max(0, TupleDescAttr(RelationGetDescr(index), 0)->atttypmod)};
    return **column;
}

bool VectorColumn::read(Datum value, std::vector<float>& out) const {
    const Datum plain = pg::detoast(value);
    out.resize(types::dimensions_of(type, plain));
    types::read_floats(type, plain, out);
    return metric != Metric::cosine || std::any_of(out.begin(), out.end(), [](float x) { return x != 0; });
}

void check_row_dimensions(Relation index, size_t held, size_t given) {
    if (held != given)
        throw Error(kDataException, strformat("expected %zu dimensions, not %zu", held, given))
            .with_detail(strformat("All vectors in index \"%s\" must have the same number of dimensions.",
                                   RelationGetRelationName(index)))
            .with_hint(
                "The first vector fixed them, even if it is gone. REINDEX takes them from the rows that "
                "remain.");
}

}  // namespace braid::index
