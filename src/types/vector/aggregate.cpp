// avg and sum. They share a state: a double precision[] of the row count, then the sum of each dimension.
// Being an ordinary array, it can travel between workers and shards.
#include <algorithm>
#include <cmath>

#include "types/vector/array.h"

namespace braid::types {
namespace {

struct State {
    double& rows() const { return values[0]; }
    std::span<double> sums() const { return values.subspan(1); }
    int dimensions() const { return static_cast<int>(values.size() - 1); }

    Datum datum;
    std::span<double> values;
};

State state_argument(FunctionCallInfo fcinfo, int number) {
    ArrayType* const array = array_argument(fcinfo, number);
    const State state{PointerGetDatum(array), elements_of<double>(array)};
    if (state.values.empty()) {
        throw Error(kInvalidParameter, "the state of a vector aggregate must begin with a row count");
    }
    return state;
}

// Returns a state that may be changed, with the content of `state`, for rows of the given size.
State writable(FunctionCallInfo fcinfo, const State& state, int dimensions) {
    if (state.dimensions() > 0) {
        check_typmod(state.dimensions(), dimensions);
        // An aggregate owns its state; any other caller only lends it.
        if (AggCheckCallContext(fcinfo, nullptr) != 0) {
            return state;
        }
    }
    const NewArray<double> copy(dimensions + 1);
    // Negative zero is the number that no sum is changed by.
    std::fill(std::ranges::copy(state.values, copy.elements.begin()).out, copy.elements.end(), -0.0);
    return {copy.datum, copy.elements};
}

template <Element T>
Datum accumulate(FunctionCallInfo fcinfo) {
    const auto elements = argument<T>(fcinfo, 1);
    const State state = writable(fcinfo, state_argument(fcinfo, 0), dimensions_in(elements));
    state.rows() += 1;
    simd::elementwise<T>().accumulate(elements, state.sums().data());
    return state.datum;
}

enum class Total : uint8_t { sum, average };

template <Element T, Total kTotal>
Datum total(FunctionCallInfo fcinfo) {
    const State state = state_argument(fcinfo, 0);
    if (state.rows() == 0) {
        PG_RETURN_NULL();
    }
    const NewDense<T> result(state.dimensions());
    const double factor = kTotal == Total::sum ? 1 : 1 / state.rows();
    if (!simd::elementwise<T>().scale(UnalignedSpan<double>(state.sums()), factor, result.elements)) {
        throw_arithmetic_error("overflow");
    }
    return result.datum;
}

}  // namespace

BRAID_DENSE_FUNCTIONS(accum, accumulate)
BRAID_DENSE_FUNCTIONS(avg, total, Total::average)
BRAID_DENSE_FUNCTIONS(sum, total, Total::sum)

BRAID_FUNCTION(braid_vector_combine) {
    const State first = state_argument(fcinfo, 0);
    const State second = state_argument(fcinfo, 1);
    if (second.rows() == 0) {
        return first.datum;
    }
    const State state = writable(fcinfo, first, second.dimensions());
    for (size_t i = 0; i < state.values.size(); ++i) {
        state.values[i] += second.values[i];
        if (std::isinf(state.values[i])) {
            throw_arithmetic_error("overflow");
        }
    }
    return state.datum;
}

}  // namespace braid::types
