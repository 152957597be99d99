#include "core/vector/float_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace braid {
namespace {

// Eight characters are handled at a time in one word, the first of them in its low byte.
static_assert(std::endian::native == std::endian::little);
constexpr uint64_t kEachByte = 0x0101010101010101;

template <typename T, size_t kCount>
constexpr std::array<T, kCount> powers_of(T base) {
    std::array<T, kCount> powers{1};
    for (size_t i = 1; i < kCount; ++i) {
        powers[i] = powers[i - 1] * base;
    }
    return powers;
}

constexpr auto kPowersOfFive = powers_of<uint64_t, 18>(5);
constexpr auto kPowersOfTen = powers_of<uint64_t, 9>(10);
constexpr auto kExactDoublePowersOfTen = powers_of<double, 23>(10);

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

// The value of eight digits, one in each byte.
uint64_t join_digits(uint64_t digits) {
    const uint64_t pairs = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
    const uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
    return (fours * (uint64_t{10000} << 32 | 1)) >> 32;
}

// The reverse, for a number under 10^8.
uint64_t split_digits(uint64_t number) {
    const uint64_t fours = number / 10000 | (number % 10000) << 32;
    const uint64_t hundreds = (fours * 5243) >> 19 & 0x0000007F0000007F;
    const uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    const uint64_t tens = (pairs * 103) >> 10 & 0x000F000F000F000F;
    return tens | (pairs - tens * 10) << 8;
}

// Appends a run of digits to `number`, which may wrap, and returns the run's end.
const char* read_digits(const char* at, uint64_t& number) {
    for (; is_digit(*at); ++at) {
        number = number * 10 + static_cast<uint64_t>(*at - '0');
    }
    return at;
}

// The same for a run that is likely long, and of a length that no branch predictor could guess.
const char* read_many_digits(const char* at, const char* last, uint64_t& number) {
    const auto load = [](const char* text) {
        uint64_t word = 0;
        std::memcpy(&word, text, sizeof word);
        return word ^ '0' * kEachByte;
    };
    const auto count_digits = [](uint64_t word) {
        return std::countr_zero(((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte) / 8;
    };
    const auto append = [&number](uint64_t word, int count) {
        // Two shifts, since all 64 bits may have to go.
        number = number * kPowersOfTen[count] + join_digits(word << (32 - 4 * count) << (32 - 4 * count));
    };
    while (last - at >= 16) {
        const int head = count_digits(load(at));
        const int tail = count_digits(load(at + 8)) * (head / 8);
        append(load(at), head);
        append(load(at + 8), tail);
        at += head + tail;
        if (tail < 8) {
            return at;
        }
    }
    return read_digits(at, number);
}

// Declines whatever is rare: over 19 digits, a far exponent, hexadecimal, NaN, or a doubtful rounding.
std::optional<ParsedFloat> parse_plain_decimal(const char* first, const char* last) {
    const bool negative = *first == '-';
    const char* const digits = first + static_cast<int>(negative);
    uint64_t number = 0;
    const char* at = read_digits(digits, number);
    ptrdiff_t count = at - digits;
    int64_t exponent = 0;
    if (count == 0 || (*at | 0x20) == 'x') {
        return std::nullopt;
    }
    if (*at == '.') {
        const char* const fraction = at + 1;
        at = read_many_digits(fraction, last, number);
        count += at - fraction;
        exponent = fraction - at;
    }
    if ((*at | 0x20) == 'e') {
        const char* const power_digits = at + (at[1] == '-' || at[1] == '+' ? 2 : 1);
        const int sign = at[1] == '-' ? -1 : 1;
        uint64_t power = 0;
        at = read_digits(power_digits, power);
        if (at == power_digits || at - power_digits > 3) {
            return std::nullopt;
        }
        exponent += sign * static_cast<int64_t>(power);
    }
    if (count > 19) {
        // Leading zeros take no room in the number.
        for (const char* zero = digits; *zero == '0' || *zero == '.'; ++zero) {
            count -= static_cast<int>(*zero == '0');
        }
    }
    if (count > 19 || std::abs(exponent) >= std::ssize(kExactDoublePowersOfTen)) {
        return std::nullopt;
    }

    const double scale = kExactDoublePowersOfTen[std::abs(exponent)];
    const double nearly =
        exponent <= 0 ? static_cast<double>(number) / scale : static_cast<double>(number) * scale;
    // `nearly` is within two of its last places of the truth. So it rounds to the right float unless the 29
    // bits that it loses are that close to one half.
    const uint64_t lost = std::bit_cast<uint64_t>(nearly) & 0x1FFFFFFF;
    if (lost - (0x10000000 - 2) <= 4 || nearly > 1e38) {
        return std::nullopt;
    }
    const uint32_t bits =
        std::bit_cast<uint32_t>(static_cast<float>(nearly)) | static_cast<uint32_t>(negative) << 31;
    return ParsedFloat{at, std::bit_cast<float>(bits), false};
}

// digits / 10^places
struct Decimal {
    uint64_t digits;
    int places;
};

// The shortest decimal that lies nearer to the float than to its neighbours; of those, the nearest.
Decimal shortest_decimal(uint32_t magnitude) {
    const uint64_t mantissa = (magnitude & 0x7FFFFF) | 0x800000;
    const int binary_places = 150 - static_cast<int>(magnitude >> 23);
    // Under a power of two, floats lie twice as close.
    const bool lopsided = mantissa == 0x800000;

    // Scale by a power of ten, so that the interval that reads back as this float is 1 to 10 wide. It then
    // holds a whole number, and at most one multiple of ten. All is exact, in units of 2^-shift.
    const int places = ((binary_places * 1233 + (lopsided ? 512 : 0)) >> 12) + 1;
    const int shift = binary_places - places;
    const uint64_t gap = kPowersOfFive[places];
    const uint64_t scaled = mantissa * gap;
    const uint64_t one = uint64_t{1} << shift;
    const uint64_t room_above = gap / 2;
    const uint64_t room_below = lopsided ? gap / 4 : gap / 2;

    const uint64_t whole = scaled >> shift;
    const uint64_t fraction = scaled & (one - 1);
    const uint64_t round_ten = (scaled + room_above) / 10 >> shift;
    const bool ten_fits = (round_ten * 10 << shift) >= scaled - room_below;
    const bool round_up = (fraction + (whole & 1) > one / 2) | (fraction > room_below);
    // A mask, because either outcome is as likely as the other.
    const uint64_t choose_ten = -static_cast<uint64_t>(ten_fits);
    return {(round_ten * 10 & choose_ten) | ((whole + static_cast<uint64_t>(round_up)) & ~choose_ten),
            places};
}

char* write_decimal(Decimal decimal, char* out) {
    // There are seven to nine digits. Make it nine, then keep the first apart from the other eight.
    const int missing =
        static_cast<int>(decimal.digits < 100000000) + static_cast<int>(decimal.digits < 10000000);
    const uint64_t digits = decimal.digits * kPowersOfTen[missing];
    const int exponent = 8 - missing - decimal.places;
    const auto lead = static_cast<char>('0' + digits / 100000000);
    const uint64_t rest = split_digits(digits % 100000000);
    const int rest_count = 8 - std::countl_zero(rest) / 8;
    const auto write_word = [](char* to, uint64_t word) {
        word += '0' * kEachByte;
        std::memcpy(to, &word, sizeof word);
    };

    if (exponent < 0 && exponent >= -4) {
        write_word(out, 0);
        out[1] = '.';
        out += 1 - exponent;
        *out++ = lead;
        write_word(out, rest);
        return out + rest_count;
    }

    const int before_point = std::max(exponent, 0);
    *out++ = lead;
    write_word(out, rest);
    out[before_point] = '.';
    write_word(out + before_point + 1, rest >> 8 * before_point);
    out += rest_count > before_point ? rest_count + 1 : before_point;
    if (exponent < 0) {
        *out++ = 'e';
        *out++ = '-';
        *out++ = static_cast<char>('0' + -exponent / 10);
        *out++ = static_cast<char>('0' + -exponent % 10);
    }
    return out;
}

}  // namespace

ParsedFloat parse_float(const char* first, const char* last) {
    if (const auto parsed = parse_plain_decimal(first, last)) {
        return *parsed;
    }
    char* end = nullptr;
    errno = 0;
    const float value = std::strtof(first, &end);
    return {end, value, errno == ERANGE && (value == 0 || std::isinf(value))};
}

char* try_write_float(float value, char* out) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = bits & 0x7FFFFFFF;
    *out = '-';
    out += bits >> 31;
    if (magnitude == 0) {
        *out = '0';
        return out + 1;
    }
    if (magnitude <= std::bit_cast<uint32_t>(0x1p-33F) || magnitude >= std::bit_cast<uint32_t>(1e6F)) {
        return nullptr;
    }
    return write_decimal(shortest_decimal(magnitude), out);
}

}  // namespace braid
