#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/prefetch.h"
#include "core/text/bytes.h"

namespace braid::text {

inline constexpr size_t kMaxTermBytes = 128;

// Long terms are stored with this hash in place of their tail, so it must never change.
inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
    const auto mix = [](uint64_t a, uint64_t b) {
        const __uint128_t product = __uint128_t{a ^ 0x9E3779B97F4A7C15} * (b ^ 0xBF58476D1CE4E5B9);
        return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    const char* at = bytes.data();
    size_t size = bytes.size();
    uint64_t state = seed + size;
    for (; size > 8; at += 8, size -= 8)
        state = mix(load<uint64_t>(at), state);
    uint64_t tail = 0;
    if (size >= 4)
        tail = uint64_t{load<uint32_t>(at)} << 32 | load<uint32_t>(at + size - 4);
    else if (size > 0)
        tail = load<uint8_t>(at) << 16 | load<uint8_t>(at + size / 2) << 8 | load<uint8_t>(at + size - 1);
    return mix(tail, state);
}

// Stands for a string in a hash table. Up to kMaxSize bytes, only equal strings have equal keys.
struct ShortKey {
    static constexpr size_t kMaxSize = 15;

    ShortKey() = default;
    explicit ShortKey(std::string_view bytes) {
        const char* at = bytes.data();
        const size_t size = bytes.size();
        if (size > kMaxSize) {
            head = hash_bytes(bytes, seed());
        } else if (size >= 8) {
            head = load<uint64_t>(at);
            tail = load<uint64_t>(at + size - 8) >> 8;
        } else if (size >= 4) {
            head = uint64_t{load<uint32_t>(at)} << 32 | load<uint32_t>(at + size - 4);
        } else if (size > 0) {
            head = load<uint8_t>(at) << 16 | load<uint8_t>(at + size / 2) << 8 | load<uint8_t>(at + size - 1);
        }
        tail |= uint64_t{size + 1} << 56;
    }

    bool operator==(const ShortKey&) const = default;

    size_t hash() const {
        const __uint128_t product =
            __uint128_t{head ^ seed() ^ 0x9E3779B97F4A7C15} * (tail ^ 0xBF58476D1CE4E5B9);
        return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    }

    uint64_t head = 0;
    uint64_t tail = 0;

private:
    // An address that differs in each server, so that no text can be made to collide.
    static uint64_t seed() { return reinterpret_cast<uintptr_t>(&kMaxSize); }
};

// Numbers distinct strings of up to kMaxTermBytes and a few, from 0 in order of arrival. Looking up a short
// one touches only its slot.
class TermTable {
public:
    static constexpr uint32_t kAbsent = UINT32_MAX;

    TermTable() : slots_(16) {}

    uint32_t find(std::string_view term) const { return slots_[probe(term, ShortKey(term))].id; }
    uint32_t add(std::string_view term) { return add(term, ShortKey(term)); }
    uint32_t add(std::string_view term, const ShortKey& key) {
        Slot& slot = slots_[probe(term, key)];
        return slot.id != kAbsent ? slot.id : insert(slot, term, key);
    }
    void prepare_for(const ShortKey& key) const { prefetch(&slots_[key.hash() & (slots_.size() - 1)]); }

    std::string_view operator[](uint32_t id) const {
        return {spellings_.data() + starts_[id], starts_[id + 1] - starts_[id]};
    }
    uint32_t size() const { return static_cast<uint32_t>(starts_.size() - 1); }
    size_t memory() const {
        return slots_.size() * sizeof(Slot) + spellings_.capacity() + starts_.capacity() * sizeof(uint32_t);
    }

private:
    struct Slot {
        ShortKey key;
        uint32_t id = kAbsent;
    };

    size_t probe(std::string_view term, const ShortKey& key) const {
        const size_t mask = slots_.size() - 1;
        for (size_t at = key.hash() & mask;; at = (at + 1) & mask) {
            const Slot& slot = slots_[at];
            if (slot.id == kAbsent ||
                (slot.key == key && (term.size() <= ShortKey::kMaxSize || (*this)[slot.id] == term)))
                return at;
        }
    }
    uint32_t insert(Slot& slot, std::string_view term, const ShortKey& key);

    std::vector<Slot> slots_;
    std::string spellings_;
    std::vector<uint32_t> starts_{0};
};

}  // namespace braid::text
