// Every input goes to each reader of vectors, text and binary. What one accepts must be a valid value.
#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "core/vector/float_text.h"
#include "core/vector/input.h"
#include "core/vector/rules.h"
#include "fuzz.h"

namespace braid::fuzz {
namespace {

bool same_bits(float a, float b) {
    return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
}

void check_round_trip(const std::vector<float>& elements) {
    std::string text(elements.size() * (kMaxFloatChars + 1) + kFloatScratchChars, '\0');
    const auto write_separator = [](size_t i, char* out) { return std::fill_n(out, 1, i == 0 ? '[' : ','); };
    const auto write_other = [](float value, char* out) {
        return out + std::snprintf(out, kMaxFloatChars + 1, "%.9g", value);
    };
    std::memcpy(write_floats(elements, text.data(), write_separator, write_other), "]", sizeof "]");
    std::vector<float> again;
    read_dense_text<float>(text.c_str(), [&](int size) { return (again = std::vector<float>(size)).data(); });
    require(std::ranges::equal(elements, again, same_bits), "printed elements read back the same");
}

template <Element T, typename Read>
void check_dense(Read read) {
    std::vector<T> elements;
    const auto allocate = [&](int size) { return (elements = std::vector<T>(size)).data(); };
    if (accepts([&] { read(AllocateDense<T>(allocate)); })) {
        require(!elements.empty() && elements.size() <= kMaxDenseDimensions, "the size is within the limits");
        check_round_trip({elements.begin(), elements.end()});
    }
}

template <typename Read>
void check_sparse(Read read) {
    int dimensions = 0;
    std::vector<int32_t> indices;
    std::vector<float> values;
    const auto allocate = [&](int size, int count) {
        require(count <= kMaxSparseElements, "the count is within the limit");
        dimensions = size;
        return SparseBuffer{indices = std::vector<int32_t>(count), values = std::vector<float>(count)};
    };
    if (accepts([&] { read(allocate); }) && !values.empty()) {
        require(indices.front() >= 0 && indices.back() < dimensions, "indices are within the vector");
        require(std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end(), "indices ascend");
        require(std::ranges::count(values, 0) == 0, "no zero is stored");
        check_round_trip(values);
    }
}

template <Element T>
void check_dense_forms(const char* text, std::span<const uint8_t> bytes) {
    check_dense<T>([&](AllocateDense<T> allocate) { read_dense_text(text, allocate); });
    check_dense<T>([&](AllocateDense<T> allocate) { read_dense_binary(bytes, allocate); });
}

}  // namespace

void test_one(std::string_view input) {
    // A copy of just the right size, so that reading past its end is noticed.
    std::vector<char> terminated(std::min(input.find('\0'), input.size()) + 1);
    input.copy(terminated.data(), terminated.size() - 1);
    const char* const text = terminated.data();
    const std::span bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size());

    char* end = nullptr;
    const float expected = std::strtof(text, &end);
    const ParsedFloat parsed = parse_float(text, &terminated.back());
    require(parsed.end == end && same_bits(parsed.value, expected), "a number reads as with strtof");

    check_dense_forms<float>(text, bytes);
    check_dense_forms<Half>(text, bytes);
    check_sparse([&](AllocateSparse allocate) { read_sparse_text(text, allocate); });
    check_sparse([&](AllocateSparse allocate) { read_sparse_binary(bytes, allocate); });
}

}  // namespace braid::fuzz
