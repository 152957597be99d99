// How a filter column's values become codes of a fixed width.
//
// A code is an unsigned integer that sorts as the values do, except for enums and text. The largest code is
// NULL, and the value that would have had it shares the code below.
#pragma once

#include "pg/fence.h"

namespace braid::index {

__extension__ using FilterCode = unsigned __int128;

struct CodeRange {
    FilterCode low;
    FilterCode high;

    bool contains(FilterCode code) const { return low <= code && code <= high; }
};

// Where a comparison's argument falls among a column's codes: lower codes are of smaller values, and higher
// codes of larger ones.
struct Place {
    CodeRange codes;
    // There is one code, and only values equal to the argument have it.
    bool is_exact;
};

struct FilterColumn {
    // The input type of the column's operator class.
    Oid type;
    uint16_t offset;
    uint16_t width;

    // `number` counts from 1, as the server does, so the first filter column is 2.
    static FilterColumn of(Relation index, int number);

    FilterCode null_code() const { return ~FilterCode{0} >> (128 - 8 * width); }
    FilterCode encode(Datum value) const;
    // For text, the place holds only for equality under a deterministic collation.
    Place place(Datum argument, Oid argument_type) const;

    // Room for a decoded text.
    struct alignas(int32) Buffer {
        char bytes[VARHDRSZ + sizeof(FilterCode)];
    };
    // False if several values have this code.
    bool decode(FilterCode code, Datum& value, Buffer& buffer) const;

    void store(FilterCode code, std::byte* row) const;
    FilterCode load(const std::byte* row) const {
        return width == 16 ? FilterCode{head(row)} << 64 | read<uint64_t>(row + 8) : head(row);
    }

    // The code, or its upper half if it has 16 bytes.
    uint64_t head(const std::byte* row) const {
        if (width == 4)
            return read<uint32_t>(row);
        if (width >= 8)
            return read<uint64_t>(row);
        return width == 2 ? read<uint16_t>(row) : read<uint8_t>(row);
    }
    uint64_t head_of(FilterCode code) const { return static_cast<uint64_t>(width == 16 ? code >> 64 : code); }

    template <class Word>
    Word read(const std::byte* row) const {
        Word word;
        std::memcpy(&word, row + offset, sizeof word);
        return word;
    }
};

}  // namespace braid::index
