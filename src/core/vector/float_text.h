// Floats to and from decimal text. Embeddings travel as text, thousands of numbers at a time, so the
// numbers that they are made of get a short path; the results are those of strtof and of float4out.
#pragma once

#include <cstddef>

namespace braid {

struct ParsedFloat {
    const char* end;  // Past the number; its start if there is none.
    float value;
    bool out_of_range;  // The number is too large, and became infinite, or too small, and became zero.
};

// Reads the number at `first`, correctly rounded. `last` must point at the text's terminating NUL.
ParsedFloat parse_float(const char* first, const char* last);

// No float prints longer than this.
constexpr size_t kMaxFloatChars = 15;

// try_write_float may scribble on this many bytes.
constexpr size_t kFloatScratchChars = 32;

// Writes the shortest text that reads back as `value`, and returns its end. Returns nullptr unless the
// value is zero or its magnitude lies between 2^-33 and 1e6.
char* try_write_float(float value, char* out);

}  // namespace braid
