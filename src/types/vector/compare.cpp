// The B-tree order: by the elements that both vectors have, then by size. Any two vectors can be compared,
// since ANALYZE sorts a column whose rows may differ in size.
#include <algorithm>
#include <functional>

#include "types/vector/function.h"

namespace braid::types {
namespace {

template <Element T>
int compare(UnalignedSpan<T> a, UnalignedSpan<T> b) {
    const size_t shared = std::min(a.size(), b.size());
    // Most vectors differ at once.
    const size_t i =
        static_cast<float>(a[0]) != static_cast<float>(b[0])
            ? 0
            : simd::elementwise<T>().first_difference(a.subspan(0, shared), b.subspan(0, shared));
    if (i < shared) {
        return static_cast<float>(a[i]) < static_cast<float>(b[i]) ? -1 : 1;
    }
    return static_cast<int>(a.size() > shared) - static_cast<int>(b.size() > shared);
}

template <typename Kind>
int compare_arguments(FunctionCallInfo fcinfo) {
    const Datum a = pg::detoast(PG_GETARG_DATUM(0));
    const Datum b = pg::detoast(PG_GETARG_DATUM(1));
    const int order = compare(view_of<Kind>(a), view_of<Kind>(b));
    // Sorts and B-trees compare in a context that lives long.
    PG_FREE_IF_COPY(DatumGetPointer(a), 0);
    PG_FREE_IF_COPY(DatumGetPointer(b), 1);
    return order;
}

template <typename Kind>
Datum order(FunctionCallInfo fcinfo) {
    return Int32GetDatum(compare_arguments<Kind>(fcinfo));
}

template <typename Kind, typename Relation>
Datum holds(FunctionCallInfo fcinfo) {
    return BoolGetDatum(Relation()(compare_arguments<Kind>(fcinfo), 0));
}

}  // namespace

BRAID_VECTOR_FUNCTIONS(cmp, order)
BRAID_VECTOR_FUNCTIONS(lt, holds, std::less<>)
BRAID_VECTOR_FUNCTIONS(le, holds, std::less_equal<>)
BRAID_VECTOR_FUNCTIONS(eq, holds, std::equal_to<>)
BRAID_VECTOR_FUNCTIONS(ne, holds, std::not_equal_to<>)
BRAID_VECTOR_FUNCTIONS(ge, holds, std::greater_equal<>)
BRAID_VECTOR_FUNCTIONS(gt, holds, std::greater<>)

}  // namespace braid::types
