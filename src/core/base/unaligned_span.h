#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace braid {

// A read-only array at any address. Short values lie unaligned in a row, and are read where they lie.
template <typename T>
class UnalignedSpan {
public:
    UnalignedSpan() = default;
    UnalignedSpan(const void* data, size_t size) : bytes_(static_cast<const uint8_t*>(data)), size_(size) {}

    template <std::convertible_to<std::span<const T>> Array>
    UnalignedSpan(const Array& array)  // NOLINT(google-explicit-constructor): stands in for a span
        : UnalignedSpan(std::data(array), std::size(array)) {}

    size_t size() const { return size_; }
    size_t size_bytes() const { return size_ * sizeof(T); }

    // The address of element `index`.
    const uint8_t* bytes(size_t index = 0) const { return bytes_ + index * sizeof(T); }

    T operator[](size_t index) const {
        T value;
        std::memcpy(&value, bytes(index), sizeof value);
        return value;
    }

    UnalignedSpan subspan(size_t first, size_t count) const { return {bytes(first), count}; }
    void copy_to(T* out) const { std::memcpy(out, bytes_, size_bytes()); }

private:
    const uint8_t* bytes_ = nullptr;
    size_t size_ = 0;
};

}  // namespace braid
