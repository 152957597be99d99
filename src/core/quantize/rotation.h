#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace braid {

// A random rotation in n log n steps. It spreads any vector evenly over all the elements, so that one
// scale suits them all. Stored codes depend on it: every target gives the same bits for the same seed.
class Rotation {
public:
    // Vectors are padded with zeros to a multiple of this.
    static constexpr size_t kMultiple = 64;

    Rotation(size_t dimensions, uint64_t seed);

    size_t padded_dimensions() const { return dimensions_; }
    // Pads the vector and rotates it.
    void apply(std::vector<float>& vector) const;

private:
    size_t dimensions_;
    size_t passes_;
    std::vector<float> factors_;
};

}  // namespace braid
