#include "core/text/bytes.h"

#include "core/error.h"

namespace braid::text {

void damaged(const char* what) {
    throw Error(kIndexCorrupted, "a bm25 index is damaged").with_detail(what).with_hint("REINDEX it.");
}

void put_packed(std::string& out, std::span<const uint32_t> values) {
    uint32_t any = 0;
    for (const uint32_t value : values)
        any |= value;
    const auto width = static_cast<size_t>(std::bit_width(any));
    out.push_back(static_cast<char>(width));
    if (width == 0)
        return;

    const size_t start = out.size();
    const size_t size = (values.size() * width + 7) / 8;
    out.resize(start + size + sizeof(uint64_t));
    char* at = &out[start];
    uint64_t waiting = 0;
    size_t bits = 0;
    for (const uint32_t value : values) {
        waiting |= uint64_t{value} << bits;
        bits += width;
        std::memcpy(at, &waiting, sizeof waiting);
        at += bits / 8;
        waiting >>= bits & ~size_t{7};
        bits %= 8;
    }
    out.resize(start + size);
}

uint64_t Packed::add_up(uint32_t first, uint32_t* out) const {
    uint64_t last = uint64_t{first} - 1;
    if (uint64_t{count_} << width_ <= UINT32_MAX) [[likely]] {
        simd::unpack_sums({data_, width_, count_}, first - 1, out);
        return last + (out[count_ - 1] - (first - 1));
    }
    for (size_t i = 0; i < count_; ++i) {
        last += uint64_t{(*this)[i]} + 1;
        out[i] = static_cast<uint32_t>(last);
    }
    return last;
}

}  // namespace braid::text
