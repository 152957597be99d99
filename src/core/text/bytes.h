// The encodings that segments and the pending log are made of.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "core/simd/postings.h"

namespace braid::text {

static_assert(std::endian::native == std::endian::little);

// Raises the error for stored bytes that make no sense. Every decoder checks what it reads.
[[noreturn]] void damaged(const char* what);

template <class T>
T load(const char* at) {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
}

template <class T>
std::string_view bytes_of(std::span<const T> values) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
void put(std::string& out, const T& value) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void put_varint(std::string& out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        out.push_back(static_cast<char>(value | 0x80));
    out.push_back(static_cast<char>(value));
}

inline void put_string(std::string& out, std::string_view value) {
    put_varint(out, value.size());
    out += value;
}

// The first eight bytes as a number. Strings whose keys differ are in the order of their keys.
inline uint64_t sort_key(std::string_view bytes) {
    uint64_t key = 0;
    bytes.copy(reinterpret_cast<char*>(&key), sizeof key);
    return __builtin_bswap64(key);
}

// Takes values from the front of a byte string.
class Decoder {
public:
    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    bool done() const { return rest_.empty(); }
    std::string_view rest() const { return rest_; }

    std::string_view bytes(size_t size) {
        if (size > rest_.size()) [[unlikely]]
            damaged("A value runs past the end of its record.");
        const std::string_view taken(rest_.data(), size);
        rest_.remove_prefix(size);
        return taken;
    }
    template <class T>
    T get() {
        return load<T>(bytes(sizeof(T)).data());
    }
    uint64_t varint() {
        uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const auto byte = get<uint8_t>();
            value |= static_cast<uint64_t>(byte & 0x7F) << shift;
            if (byte < 0x80)
                break;
        }
        return value;
    }
    std::string_view string() { return bytes(varint()); }

private:
    std::string_view rest_;
};

// Reading packed numbers touches up to this many bytes past their end.
inline constexpr size_t kPackedSlack = simd::kPostingsSlack * sizeof(uint32_t);

// Appends one byte, the width in bits of the largest value, and then each value in that many bits.
void put_packed(std::string& out, std::span<const uint32_t> values);

// What put_packed wrote, read in place.
class Packed {
public:
    Packed() = default;
    Packed(Decoder& from, uint32_t count) : count_(count), width_(from.get<uint8_t>()) {
        if (width_ > 32) [[unlikely]]
            damaged("Packed numbers are too wide.");
        mask_ = (uint64_t{1} << width_) - 1;
        data_ = from.bytes((size_t{count} * width_ + 7) / 8).data();
    }

    uint32_t operator[](size_t index) const {
        const size_t bit = index * width_;
        return static_cast<uint32_t>(load<uint64_t>(data_ + bit / 8) >> (bit % 8) & mask_);
    }

    // Both write whole vectors, so `out` needs room for the count rounded up to simd::kPostingsSlack.
    void unpack_plus_one(uint32_t* out) const { simd::unpack({data_, width_, count_}, out); }
    // Takes the values, of which there is at least one, as gaps: out[i] = out[i - 1] + 1 + value, counting
    // from `first`. Returns the last, which has not wrapped.
    uint64_t add_up(uint32_t first, uint32_t* out) const;

private:
    const char* data_ = nullptr;
    uint32_t count_ = 0;
    uint32_t width_ = 0;
    uint64_t mask_ = 0;
};

}  // namespace braid::text
