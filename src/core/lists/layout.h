// How the rows of a list lie in one block of storage: an array for each field, so that a scan reads only
// what it needs.
//
//   | codes | biases | scales | errors | addresses | filter bytes |
//
// Outside a block a row is a record, which has the same fields one after another.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/simd/lists.h"

namespace braid::lists {

// Where the host keeps the row.
struct RowAddress {
    uint16_t parts[3];

    uint64_t number() const { return uint64_t{parts[0]} << 32 | uint64_t{parts[1]} << 16 | parts[2]; }
};

// See simd::ListTerms.
struct RowTerms {
    float bias;
    float scale;
    float error;
};

class BlockLayout {
public:
    static constexpr size_t kFixedRowBytes = sizeof(RowTerms) + sizeof(RowAddress);

    // Codes are transposed in groups of `group_rows`. The capacity is 0 if one group does not fit.
    BlockLayout(size_t block_bytes, size_t code_bytes, size_t group_rows, size_t filter_bytes);

    // The longest code with which a block holds `rows` rows.
    static size_t longest_code(size_t block_bytes, size_t rows, size_t filter_bytes);

    size_t capacity() const { return capacity_; }
    size_t code_bytes() const { return code_bytes_; }
    size_t filter_bytes() const { return filter_bytes_; }
    size_t record_bytes() const { return code_bytes_ + kFixedRowBytes + filter_bytes_; }

    // The code comes first in a record. This writes the rest.
    void finish_record(std::byte* record, RowTerms terms, RowAddress address, const std::byte* filter) const;
    RowAddress record_address(const std::byte* record) const;
    const std::byte* record_filter(const std::byte* record) const {
        return record + code_bytes_ + kFixedRowBytes;
    }

    // A block is aligned as a float is.
    void put(std::byte* block, size_t slot, const std::byte* record) const;
    void get(const std::byte* block, size_t slot, std::byte* record) const;

    simd::RowTermArrays terms(const std::byte* block, size_t first_slot) const {
        const float* biases = reinterpret_cast<const float*>(block + terms_at_) + first_slot;
        return {biases, biases + capacity_, biases + 2 * capacity_};
    }
    const RowAddress* addresses(const std::byte* block) const {
        return reinterpret_cast<const RowAddress*>(block + terms_at_ + capacity_ * sizeof(RowTerms));
    }
    const std::byte* filters(const std::byte* block) const {
        return block + terms_at_ + capacity_ * kFixedRowBytes;
    }

private:
    template <class Copy>
    void for_each_piece(size_t slot, Copy copy) const;

    size_t code_bytes_;
    size_t group_rows_;
    size_t filter_bytes_;
    size_t capacity_;
    size_t terms_at_;
};

}  // namespace braid::lists
