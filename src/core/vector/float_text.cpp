#include "core/vector/float_text.h"

#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdlib>

namespace braid {
namespace {

using detail::kEachByte;

// These are exact.
constexpr auto kPowersOfTen = [] {
    std::array<double, 23> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) {
        powers[i] = powers[i - 1] * 10;
    }
    return powers;
}();

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

// Reads a run of digits. A long one wraps.
uint64_t read_integer(const char*& at) {
    uint64_t number = 0;
    for (; is_digit(*at); ++at) {
        number = number * 10 + static_cast<uint64_t>(*at - '0');
    }
    return number;
}

// The value of eight digits, one in each byte.
uint64_t join_digits(uint64_t digits) {
    const uint64_t pairs = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
    const uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
    return (fours * (uint64_t{10000} << 32 | 1)) >> 32;
}

// Reads up to 16 digits of a fraction, in units of 1e-16. No branch depends on how many there are, as no
// predictor could guess that.
[[gnu::always_inline]] inline int64_t read_fraction(const char*& at, const char* last) {
    std::array<uint64_t, 2> words{};
    if (last - at >= 16) [[likely]] {
        std::memcpy(words.data(), at, 16);
    } else {
        std::array<char, 16> padded{};
        std::memcpy(padded.data(), at, last - at);
        words = std::bit_cast<decltype(words)>(padded);
    }
    // Ones in the bytes before the first that is no digit.
    const auto digit_mask = [](uint64_t word) {
        const uint64_t others = (((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte) >> 7;
        return (others - 1) & ~others;
    };
    const uint64_t head = words[0] ^ '0' * kEachByte;
    const uint64_t tail = words[1] ^ '0' * kEachByte;
    const uint64_t head_mask = digit_mask(head);
    const uint64_t tail_mask = digit_mask(tail) & -(head_mask >> 63);
    at += ((head_mask & kEachByte) + (tail_mask & kEachByte)) * kEachByte >> 56;
    return static_cast<int64_t>(join_digits(head & head_mask) * 100000000 + join_digits(tail & tail_mask));
}

// Returns the number's end, or nullptr for whatever is rare: a long or missing whole part, a far exponent,
// hexadecimal, or a doubtful rounding. What it reads is zero or a normal float.
[[gnu::always_inline]] inline const char* parse_ordinary(const char* at, const char* last, float& value) {
    const bool negative = *at == '-';
    at += static_cast<int>(negative);
    const char* const digits = at;
    auto estimate = static_cast<double>(static_cast<int64_t>(read_integer(at)));
    if (at == digits || at - digits > 15) {
        return nullptr;
    }
    double ignored = 0;  // The most that the digits past the 16th can add.
    if (*at == '.') {
        estimate += static_cast<double>(read_fraction(++at, last)) * 1e-16;
        if (is_digit(*at)) {
            ignored = 1e-16;
            read_integer(at);
        }
    }
    if (*at > '9' && (*at | 0x20) == 'x') {
        return nullptr;
    }
    if (*at > '9' && (*at | 0x20) == 'e') {
        const bool divide = *++at == '-';
        at += static_cast<int>(divide || *at == '+');
        const char* const power_digits = at;
        const uint64_t power = read_integer(at);
        if (at == power_digits || at - power_digits > 3 || power > 20) {
            return nullptr;
        }
        const double scale = divide ? 1 / kPowersOfTen[power] : kPowersOfTen[power];
        estimate *= scale;
        ignored *= scale;
    }

    // The truth lies within `error` of the estimate, which has been rounded at most six times.
    const double error = estimate * 0x1p-49 + 2 * ignored;
    const auto low = std::bit_cast<uint32_t>(static_cast<float>(estimate - error));
    if (low != std::bit_cast<uint32_t>(static_cast<float>(estimate + error))) {
        return nullptr;
    }
    value = std::bit_cast<float>(low | static_cast<uint32_t>(negative) << 31);
    return at;
}

}  // namespace

ParsedFloat parse_float(const char* first, const char* last) {
    float value = 0;
    if (const char* const end = parse_ordinary(first, last, value)) {
        return {end, value, false};
    }
    char* end = nullptr;
    errno = 0;
    value = std::strtof(first, &end);
    return {end, value, errno == ERANGE && (value == 0 || std::isinf(value))};
}

size_t parse_float_run(const char*& at, const char* last, std::span<float> out) {
    const char* next = at;
    size_t count = 0;
    for (; count < out.size(); ++count) {
        const char* const end = parse_ordinary(next, last, out[count]);
        if (end == nullptr || *end != ',') {
            break;
        }
        next = end + 1;
        while (*next == ' ') {
            ++next;
        }
    }
    at = next;
    return count;
}

}  // namespace braid
