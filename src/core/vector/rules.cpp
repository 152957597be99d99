#include "core/vector/rules.h"

#include <cmath>

namespace braid {

void throw_bad_dimensions(const char* type, int64_t dimensions, int limit) {
    if (dimensions < 1) {
        throw Error(kDataException, strformat("%s must have at least 1 dimension", type));
    }
    throw Error(kLimitExceeded, strformat("%s cannot have more than %d dimensions", type, limit));
}

void throw_out_of_range(const char* type, std::string_view number) {
    constexpr size_t kShown = 40;
    const std::string shown = std::string(number.substr(0, kShown)) + (number.size() > kShown ? "..." : "");
    throw Error(kValueOutOfRange, strformat("\"%s\" is out of range for type %s", shown.c_str(), type));
}

void throw_bad_element(const char* type, float value) {
    if (std::isfinite(value)) {
        throw_out_of_range(type, strformat("%g", value));
    }
    throw Error(kDataException,
                strformat("%s not allowed in %s", std::isnan(value) ? "NaN" : "infinite value", type));
}

void check_sparse_count(int64_t count) {
    if (count > kMaxSparseElements) {
        throw Error(kLimitExceeded,
                    strformat("sparsevec cannot have more than %d non-zero elements", kMaxSparseElements));
    }
}

void check_sparse_indices(std::span<const int32_t> indices, int dimensions) {
    int32_t previous = -1;
    for (const int32_t index : indices) {
        if (index < 0 || index >= dimensions) {
            throw Error(kDataException, "sparsevec index out of bounds");
        }
        if (index <= previous) {
            throw Error(kDataException, index == previous ? "sparsevec indices must not contain duplicates"
                                                          : "sparsevec indices must be in ascending order");
        }
        previous = index;
    }
}

}  // namespace braid
