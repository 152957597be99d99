#include "core/vector/float_text.h"

#include <gtest/gtest.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "core/error.h"
#include "core/random.h"

namespace braid {
namespace {

void expect_as_strtof(const std::string& text) {
    char* end = nullptr;
    const float expected = std::strtof(text.c_str(), &end);
    const ParsedFloat parsed = parse_float(text.c_str(), text.c_str() + text.size());
    ASSERT_EQ(parsed.end, end) << text;
    ASSERT_EQ(std::bit_cast<uint32_t>(parsed.value), std::bit_cast<uint32_t>(expected)) << text;
}

// The server's layout of the standard library's shortest digits.
std::string shortest_text(float value) {
    char text[64];
    const auto format = std::abs(value) < 1e-4F ? std::chars_format::scientific : std::chars_format::fixed;
    return {text, std::to_chars(text, std::end(text), value, format).ptr};
}

TEST(FloatText, ReadsAsStrtofDoes) {
    Random random(1);
    for (int i = 0; i < 50000; ++i) {
        const double value = std::ldexp(random.fraction() - 0.5, static_cast<int>(random.below(140)) - 70);
        const int digits = static_cast<int>(random.below(24));
        const std::string after = i % 2 == 0 ? "]" : ",0.12345678901234567";
        expect_as_strtof(strformat("%.*e", digits, value) + after);
        expect_as_strtof(strformat("%.*f", digits, value) + after);
    }
}

TEST(FloatText, RoundsRightlyNextToATie) {
    Random random(2);
    for (int i = 0; i < 20000; ++i) {
        const float low = std::ldexp(1 + random.fraction(), static_cast<int>(random.below(60)) - 20);
        const double tie = (double{low} + std::nextafter(low, INFINITY)) / 2;
        for (int digits = 15; digits < 20; ++digits) {
            expect_as_strtof(strformat("%.*g", digits, tie));
        }
    }
}

TEST(FloatText, StopsWhereStrtofDoes) {
    for (const char* text : {"",
                             "-",
                             ".",
                             "-.",
                             "1e",
                             "1e+",
                             "1.e2",
                             ".5",
                             "+1",
                             "-0",
                             "0x1p3",
                             "0x",
                             "1.2.3",
                             "1e0001",
                             "1e400",
                             "1e-400",
                             "inf",
                             "--1",
                             "00000000000000000000000001.5",
                             "0.00000000000000000000000",
                             "1.5\xC3\xA9                  "}) {
        expect_as_strtof(text);
    }
}

TEST(FloatText, WritesTheShortestDigits) {
    const auto expect_shortest = [](uint32_t bits) {
        const auto value = std::bit_cast<float>(bits);
        char text[kFloatScratchChars];
        if (char* end = try_write_float(value, text)) {
            ASSERT_EQ(std::string(text, end), shortest_text(value));
        } else {
            ASSERT_TRUE(std::abs(value) <= 0x1p-33F || std::abs(value) >= 1e6F) << value;
        }
    };
    for (uint32_t bits = 1; bits < 0x7F800000; bits += 4099) {
        expect_shortest(bits | bits << 31);
    }
    for (uint32_t exponent = 1; exponent < 255; ++exponent) {
        for (const int step : {-1, 0, 1}) {
            expect_shortest((exponent << 23) + step);
        }
    }
    for (const float round : {1e-9F, 1e-5F, 1e-4F, 0.1F, 0.5F, 10.0F, 1500.0F, 100000.0F, 999999.94F}) {
        expect_shortest(std::bit_cast<uint32_t>(round));
    }
}

}  // namespace
}  // namespace braid
