#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace braid {

// A set of integers other than the type's largest, by open addressing. It allocates only to double.
template <std::unsigned_integral Id>
class IdSet {
public:
    explicit IdSet(size_t expected = 32) { allocate(std::bit_ceil(2 * expected + 2)); }

    // True if the id was not there before.
    bool insert(Id id) {
        Id& slot = slots_[find(id)];
        if (slot == id)
            return false;
        slot = id;
        if (++size_ * 2 > slots_.size())
            grow();
        return true;
    }

    bool contains(Id id) const { return slots_[find(id)] == id; }
    size_t size() const { return size_; }

private:
    static constexpr Id kEmpty = ~Id{0};

    size_t find(Id id) const {
        size_t at = (id * uint64_t{0x9E3779B97F4A7C15}) >> shift_;
        while (slots_[at] != id && slots_[at] != kEmpty)
            at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    void allocate(size_t capacity) {
        slots_.assign(capacity, kEmpty);
        shift_ = 64 - std::countr_zero(capacity);
    }

    void grow() {
        const std::vector<Id> old = std::move(slots_);
        allocate(old.size() * 2);
        for (const Id id : old)
            if (id != kEmpty)
                slots_[find(id)] = id;
    }

    std::vector<Id> slots_;
    int shift_ = 0;
    size_t size_ = 0;
};

}  // namespace braid
