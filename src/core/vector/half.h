#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

namespace braid {

// An IEEE 754 binary16 number. It is only stored; arithmetic is done in float.
class Half {
public:
    Half() = default;

    // Rounds to the nearest, ties to even. A magnitude of 65520 or more becomes infinite.
    explicit constexpr Half(float value) {
        const auto single = std::bit_cast<uint32_t>(value);
        const uint32_t magnitude = single & 0x7FFFFFFF;
        uint32_t result = 0;
        if (magnitude >= std::bit_cast<uint32_t>(0x1p16F)) {
            result = magnitude > kFloatInfinity ? kInfinity | 0x200 : kInfinity;
        } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
            // Floats near 0.5 are spaced as subnormal halves are, so this sum does the rounding.
            const float sum = std::bit_cast<float>(magnitude) + 0.5F;
            result = std::bit_cast<uint32_t>(sum) - std::bit_cast<uint32_t>(0.5F);
        } else {
            result = (magnitude - kBiasGap + 0xFFF + (magnitude >> 13 & 1)) >> 13;
        }
        bits_ = static_cast<uint16_t>((single >> 16 & kSign) | result);
    }

    explicit constexpr operator float() const {
        const uint32_t magnitude = bits_ & ~kSign;
        uint32_t result = (magnitude << 13) + kBiasGap;
        if (magnitude >= kInfinity) {
            result |= kFloatInfinity;
        } else if (magnitude < 0x400) {
            result = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
        }
        return std::bit_cast<float>((bits_ & kSign) << 16 | result);
    }

private:
    static constexpr uint32_t kSign = 0x8000;
    static constexpr uint32_t kInfinity = 0x7C00;
    static constexpr uint32_t kFloatInfinity = 0x7F800000;
    static constexpr uint32_t kBiasGap = (127 - 15) << 23;

    uint16_t bits_;
};

// What a dense vector is made of.
template <typename T>
concept Element = std::same_as<T, float> || std::same_as<T, Half>;

template <Element T>
constexpr bool is_finite(T element) {
    return (std::bit_cast<uint32_t>(static_cast<float>(element)) & 0x7F800000) != 0x7F800000;
}

}  // namespace braid
