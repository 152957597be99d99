#pragma once

#include <cstdint>
#include <numeric>

namespace braid {

// SplitMix64. Stored formats depend on its sequence, which <random>'s distributions do not fix.
class Random {
public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t next() {
        uint64_t bits = state_ += 0x9E3779B97F4A7C15;
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
        return bits ^ (bits >> 31);
    }

    // Uniform in [0, bound).
    uint64_t below(uint64_t bound) { return next() % bound; }

    // Uniform in [0, 1).
    float fraction() { return static_cast<float>(next() >> 40) * 0x1p-24F; }

private:
    uint64_t state_;
};

// An order of [0, count) in which every start is spread evenly over the range. It begins with 0.
class Scatter {
public:
    explicit Scatter(uint32_t count) : count_(count), step_(count * uint64_t{618034} / 1000000) {
        while (count > 0 && std::gcd(step_, count_) != 1)
            ++step_;
    }

    uint64_t operator[](uint64_t position) const { return position * step_ % count_; }

private:
    uint64_t count_;
    uint64_t step_;
};

}  // namespace braid
