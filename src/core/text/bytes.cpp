#include "core/text/bytes.h"

#include <array>
#include <utility>

#include "core/error.h"

namespace braid::text {
namespace {

// Eight values fill a whole number of bytes, so with the width known every shift is a constant.
template <size_t kWidth>
uint64_t add_up_groups(const char* data, uint64_t last, size_t groups, uint32_t* out) {
    for (; groups > 0; --groups, data += kWidth, out += 8) {
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i) {
            const uint64_t bits = load<uint64_t>(data + i * kWidth / 8) >> (i * kWidth % 8);
            last += (bits & ((uint64_t{1} << kWidth) - 1)) + 1;
            out[i] = static_cast<uint32_t>(last);
        }
    }
    return last;
}

template <size_t... kWidths>
constexpr auto for_each_width(std::index_sequence<kWidths...>) {
    return std::array{add_up_groups<kWidths>...};
}

}  // namespace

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

uint64_t Packed::add_up(uint32_t first, size_t count, uint32_t* out) const {
    static constexpr auto kKernels = for_each_width(std::make_index_sequence<33>());
    uint64_t last = kKernels[width_](data_, uint64_t{first} - 1, count / 8, out);
    for (size_t i = count / 8 * 8; i < count; ++i) {
        last += uint64_t{(*this)[i]} + 1;
        out[i] = static_cast<uint32_t>(last);
    }
    return last;
}

}  // namespace braid::text
