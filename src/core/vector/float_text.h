// Floats to and from decimal text. Embeddings travel as text, thousands of numbers at a time, so the
// numbers that they are made of get a short path; the results are those of strtof and of float4out.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>

#include "core/simd/decimal.h"

namespace braid {

struct ParsedFloat {
    const char* end;  // Past the number; its start if there is none.
    float value;
    bool out_of_range;  // The number is too large, and became infinite, or too small, and became zero.
};

// Reads the number at `first`, correctly rounded. `last` must point at the text's terminating NUL.
ParsedFloat parse_float(const char* first, const char* last);

// Reads ordinary numbers for as long as a comma follows each, and moves `at` past them. Returns their count.
size_t parse_float_run(const char*& at, const char* last, std::span<float> out);

// No float prints longer than this.
constexpr size_t kMaxFloatChars = 15;

// write_floats may scribble on this many bytes past its text.
constexpr size_t kFloatScratchChars = 32;

namespace detail {

// Eight characters are handled at a time in one word, the first of them in its low byte.
static_assert(std::endian::native == std::endian::little);
constexpr uint64_t kEachByte = 0x0101010101010101;

inline char* write_decimal(const simd::Decimals& decimals, size_t i, char* out) {
    const auto write_word = [](char* to, uint64_t digits) {
        digits += '0' * kEachByte;
        std::memcpy(to, &digits, sizeof digits);
    };
    const int exponent = decimals.exponent[i];
    const auto lead = static_cast<char>('0' + decimals.lead[i]);
    const uint64_t rest = decimals.middle[i] | uint64_t{decimals.last[i]} << 32;
    const int rest_count = static_cast<int>(std::bit_width(rest) + 7) / 8;
    if (exponent < 0) {
        std::memcpy(out, "0.000000", 8);  // NOLINT(bugprone-not-null-terminated-result)
        out += 1 - exponent;
        *out++ = lead;
        write_word(out, rest);
        return out + rest_count;
    }
    *out++ = lead;
    write_word(out, rest);
    out[exponent] = '.';
    write_word(out + exponent + 1, rest >> 8 * exponent);
    return out + (rest_count > exponent ? rest_count + 1 : exponent);
}

}  // namespace detail

// Writes the shortest text that reads back as each value, and returns the end. `before(i, out)` writes what
// precedes value i, and `write_other(value, out)` a value that needs an exponent; both return their end.
template <typename Before, typename WriteOther>
char* write_floats(UnalignedSpan<float> values, char* out, Before before, WriteOther write_other) {
    simd::Decimals decimals;
    for (size_t first = 0; first < values.size(); first += simd::Decimals::kSize) {
        const auto block = values.subspan(first, std::min(simd::Decimals::kSize, values.size() - first));
        simd::shortest_decimals(block, decimals);
        for (size_t i = 0; i < block.size(); ++i) {
            out = before(first + i, out);
            if (decimals.exponent[i] == simd::Decimals::kOutOfRange) [[unlikely]] {
                out = write_other(block[i], out);
            } else {
                *out = '-';
                out = detail::write_decimal(decimals, i, out + (std::bit_cast<uint32_t>(block[i]) >> 31));
            }
        }
    }
    return out;
}

}  // namespace braid
