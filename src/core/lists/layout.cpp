#include "core/lists/layout.h"

#include <algorithm>
#include <cstring>

#include "core/simd/codebook.h"

namespace braid::lists {
namespace {

// What aligning the arrays of floats may take.
constexpr size_t kPadding = sizeof(float) - 1;

// A scan of codes reads on into the arrays after them.
static_assert(simd::kGroupRows * BlockLayout::kFixedRowBytes >= simd::kGroupOverread);

}  // namespace

BlockLayout::BlockLayout(size_t block_bytes, size_t code_bytes, size_t group_rows, size_t filter_bytes)
    : code_bytes_(code_bytes),
      group_rows_(group_rows),
      filter_bytes_(filter_bytes),
      capacity_((block_bytes - kPadding) / record_bytes() / group_rows * group_rows),
      terms_at_((capacity_ * code_bytes + kPadding) & ~kPadding) {}

size_t BlockLayout::longest_code(size_t block_bytes, size_t rows, size_t filter_bytes) {
    const size_t row_bytes = (block_bytes - kPadding) / rows;
    return row_bytes - std::min(row_bytes, kFixedRowBytes + filter_bytes);
}

void BlockLayout::finish_record(std::byte* record, RowTerms terms, RowAddress address,
                                const std::byte* filter) const {
    std::memcpy(record + code_bytes_, &terms, sizeof terms);
    std::memcpy(record + code_bytes_ + sizeof terms, &address, sizeof address);
    std::copy_n(filter, filter_bytes_, record + code_bytes_ + kFixedRowBytes);
}

RowAddress BlockLayout::record_address(const std::byte* record) const {
    RowAddress address{};
    std::memcpy(&address, record + code_bytes_ + sizeof(RowTerms), sizeof address);
    return address;
}

// Calls copy(offset in the block, offset in the record, size).
template <class Copy>
void BlockLayout::for_each_piece(size_t slot, Copy copy) const {
    const size_t code_bytes = code_bytes_;
    const size_t group_rows = group_rows_;
    const size_t code_at = slot / group_rows * group_rows * code_bytes + slot % group_rows;
    if (group_rows == 1) {
        copy(code_at, 0, code_bytes);
    } else {
        for (size_t byte = 0; byte < code_bytes; ++byte)
            copy(code_at + byte * group_rows, byte, 1);
    }
    size_t array = terms_at_;
    size_t field = code_bytes;
    for (const size_t size :
         {sizeof(float), sizeof(float), sizeof(float), sizeof(RowAddress), filter_bytes_}) {
        copy(array + slot * size, field, size);
        array += capacity_ * size;
        field += size;
    }
}

void BlockLayout::put(std::byte* block, size_t slot, const std::byte* record) const {
    for_each_piece(
        slot, [=](size_t to, size_t from, size_t size) { std::memcpy(block + to, record + from, size); });
}

void BlockLayout::get(const std::byte* block, size_t slot, std::byte* record) const {
    for_each_piece(
        slot, [=](size_t from, size_t to, size_t size) { std::memcpy(record + to, block + from, size); });
}

}  // namespace braid::lists
