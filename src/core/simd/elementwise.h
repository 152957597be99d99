// Operations on each element of a dense vector.
#pragma once

#include <cstdint>

#include "core/base/unaligned_span.h"
#include "core/vector/half.h"

namespace braid::simd {

// The kernels for one type of element, in the best instruction set of this machine. `out` has room for the
// whole result, and may be the input itself. Those that return bool tell whether every result is finite.
template <Element T>
class Elementwise {
public:
    // These round to the nearest float, and from there to the nearest T.
    virtual bool convert(UnalignedSpan<float> in, T* out) const = 0;
    virtual bool convert(UnalignedSpan<Half> in, T* out) const = 0;
    virtual bool convert(UnalignedSpan<double> in, T* out) const = 0;
    virtual bool convert(UnalignedSpan<int32_t> in, T* out) const = 0;
    virtual bool scale(UnalignedSpan<T> in, double factor, T* out) const = 0;
    virtual bool scale(UnalignedSpan<double> in, double factor, T* out) const = 0;

    virtual bool add(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const = 0;
    virtual bool subtract(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const = 0;
    // Also false if the product of two non-zero elements became zero.
    virtual bool multiply(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const = 0;

    virtual void accumulate(UnalignedSpan<T> in, double* sums) const = 0;

    // The first place where two arrays of one size differ in value, or their size.
    virtual size_t first_difference(UnalignedSpan<T> a, UnalignedSpan<T> b) const = 0;

    // Sets a bit for each positive element, the first of them highest in its byte.
    virtual void mark_positive(UnalignedSpan<T> in, uint8_t* out) const = 0;

    virtual size_t count_nonzero(UnalignedSpan<T> in) const = 0;
    virtual void gather_nonzero(UnalignedSpan<T> in, int32_t* indices, float* values) const = 0;

    // To or from network byte order.
    virtual void swap_bytes(UnalignedSpan<T> in, void* out) const = 0;

protected:
    ~Elementwise() = default;
};

template <Element T>
const Elementwise<T>& elementwise();

}  // namespace braid::simd
