// All distances between some rows and a block of columns, each of which is a string of 32-bit words.
//
// The columns are stored transposed, so one vector holds the same word of many columns and no sum is ever
// taken across lanes. The result for a pair is
//
//     row.offset + column.offset - row.scale * column.scale * (the sum over words - row.bias)
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace braid::simd {

enum class WordSum {
    byte_products,  // the row's signed bytes with the column's unsigned ones, as in int8.h
    shared_bits,
    squared_differences,  // of floats; the bias is not used
    absolute_differences,
};

struct PanelRow {
    const void* words;
    float offset;
    float scale;
    int32_t bias;
};

class Panel {
public:
    static constexpr size_t kGroup = 16;

    // Makes room for `columns` columns, each of which must then be set.
    void reset(size_t columns, size_t words);
    void set_column(size_t column, const void* words, float offset, float scale);

    // The distance between the rows of `out`: the number of columns, rounded up to whole groups.
    size_t stride() const { return offsets_.size(); }
    // The padding at the end of each row of `out` is infinite.
    void distances(WordSum sum, std::span<const PanelRow> rows, float* out) const;

private:
    struct alignas(64) Group {
        uint32_t words[kGroup];
    };

    size_t words_ = 0;
    std::vector<Group> groups_;  // word w of column c is in groups_[c / kGroup * words_ + w]
    std::vector<float> offsets_;
    std::vector<float> scales_;
};

}  // namespace braid::simd
