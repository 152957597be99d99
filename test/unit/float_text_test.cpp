#include "core/vector/float_text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/error.h"
#include "simd_targets.h"

namespace braid {
namespace {

void expect_as_strtof(const std::string& text) {
    char* end = nullptr;
    const float expected = std::strtof(text.c_str(), &end);
    const ParsedFloat parsed = parse_float(text.c_str(), text.c_str() + text.size());
    ASSERT_EQ(parsed.end, end) << text;
    ASSERT_EQ(std::bit_cast<uint32_t>(parsed.value), std::bit_cast<uint32_t>(expected)) << text;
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

TEST(FloatText, ARunEndsBeforeWhatItCannotRead) {
    const std::string text = "1.5, -2e-1,3,nan,4]";
    const char* at = text.c_str();
    std::array<float, 5> out{};
    EXPECT_EQ(parse_float_run(at, text.c_str() + text.size(), std::span(out).first(1)), 1);
    EXPECT_EQ(parse_float_run(at, text.c_str() + text.size(), std::span(out).subspan(1)), 2);
    EXPECT_STREQ(at, "nan,4]");
    EXPECT_EQ(out, (std::array<float, 5>{1.5F, -0.2F, 3}));
}

TEST(FloatText, WritesTheShortestDigits) {
    std::vector<float> values = {0, -0.0F, 1e-5F, 1e-4F, 0.001F, 0.1F, 10, 1500, 100000, 999999.94F, 1e6F};
    for (uint32_t bits = std::bit_cast<uint32_t>(5e-5F); bits < std::bit_cast<uint32_t>(2e6F); bits += 1031) {
        values.push_back(std::bit_cast<float>(bits | bits << 31));
    }
    for (uint32_t exponent = 1; exponent < 255; ++exponent) {
        for (const int step : {-1, 0, 1}) {
            values.push_back(std::bit_cast<float>((exponent << 23) + step));
        }
    }
    const auto write = [](char c, char* out) {
        *out = c;
        return out + 1;
    };

    test::for_each_simd_target([&] {
        std::string text(values.size() * (kMaxFloatChars + 1) + kFloatScratchChars, ' ');
        const char* const end = write_floats(
            values, text.data(), [&](size_t, char* out) { return write(' ', out); },
            [&](float, char* out) { return write('?', out); });
        std::istringstream words(text.substr(0, end - text.data()));
        for (const float value : values) {
            char expected[64] = "?";
            if (value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e6)) {
                *std::to_chars(expected, std::end(expected), value, std::chars_format::fixed).ptr = '\0';
            }
            std::string word;
            words >> word;
            ASSERT_EQ(word, expected);
        }
    });
}

}  // namespace
}  // namespace braid
