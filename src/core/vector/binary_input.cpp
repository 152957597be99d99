#include "core/vector/input.h"
#include "core/vector/rules.h"

namespace braid {
namespace {

constexpr int kProtocolViolation = sqlstate("08P01");

class Message {
public:
    explicit Message(std::span<const uint8_t> bytes) : bytes_(bytes) {}

    size_t taken() const { return taken_; }

    template <std::integral T>
    T integer() {
        uint32_t value = 0;
        for (const uint8_t byte : take(sizeof(T))) {
            value = value << 8 | byte;
        }
        return static_cast<T>(value);
    }

    // Reads `count` items that are the size of a T.
    template <Element T>
    void array(size_t count, void* out) {
        simd::elementwise<T>().swap_bytes({take(count * sizeof(T)).data(), count}, out);
    }

    template <Element T>
    void finite_elements(const char* type, size_t count, T* out) {
        array<T>(count, out);
        store_elements(type, UnalignedSpan<T>(out, count), out);
    }

private:
    std::span<const uint8_t> take(size_t size) {
        if (size > bytes_.size() - taken_) {
            throw Error(kProtocolViolation, "insufficient data left in message");
        }
        taken_ += size;
        return bytes_.subspan(taken_ - size, size);
    }

    std::span<const uint8_t> bytes_;
    size_t taken_ = 0;
};

void check_version(const char* type, int version) {
    if (version != 0) {
        throw Error(kDataException, strformat("unknown version %d of the binary form of %s", version, type));
    }
}

}  // namespace

template <Element T>
size_t read_dense_binary(std::span<const uint8_t> bytes, AllocateDense<T> allocate) {
    Message message(bytes);
    const int dimensions = message.integer<int16_t>();
    const int version = message.integer<int16_t>();
    check_dimensions(kDenseName<T>, dimensions, kMaxDenseDimensions);
    check_version(kDenseName<T>, version);
    message.finite_elements(kDenseName<T>, dimensions, allocate(dimensions));
    return message.taken();
}

template size_t read_dense_binary(std::span<const uint8_t>, AllocateDense<float>);
template size_t read_dense_binary(std::span<const uint8_t>, AllocateDense<Half>);

size_t read_sparse_binary(std::span<const uint8_t> bytes, AllocateSparse allocate) {
    Message message(bytes);
    const auto dimensions = message.integer<int32_t>();
    const auto count = message.integer<int32_t>();
    const auto version = message.integer<int32_t>();
    check_dimensions(kSparseName, dimensions, kMaxSparseDimensions);
    check_sparse_count(count);
    if (count < 0 || count > dimensions) {
        throw Error(count < 0 ? kDataException : kLimitExceeded,
                    strformat("sparsevec of %d dimensions cannot have %d elements", dimensions, count));
    }
    check_version(kSparseName, version);

    const SparseBuffer out = allocate(dimensions, count);
    message.array<float>(count, out.indices.data());
    check_sparse_indices(out.indices, dimensions);
    message.finite_elements(kSparseName, count, out.values.data());
    if (simd::elementwise<float>().count_nonzero(out.values) != out.values.size()) {
        throw Error(kDataException, "binary form of sparsevec cannot contain zero values");
    }
    return message.taken();
}

}  // namespace braid
