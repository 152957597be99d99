#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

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

// Numbers distinct strings of up to 255 bytes, from 0 in order of arrival.
class TermTable {
public:
    static constexpr uint32_t kAbsent = UINT32_MAX;

    TermTable() : slots_(16) {}

    uint32_t find(std::string_view term) const {
        const Slot& slot = slots_[probe(term, hash_of(term))];
        return slot.is_used() ? id_at(slot) : kAbsent;
    }
    uint32_t add(std::string_view term) {
        const uint32_t hash = hash_of(term);
        Slot& slot = slots_[probe(term, hash)];
        return slot.is_used() ? id_at(slot) : insert(slot, term, hash);
    }

    std::string_view operator[](uint32_t id) const { return term_at(offsets_[id]); }
    uint32_t size() const { return static_cast<uint32_t>(offsets_.size()); }
    size_t memory() const {
        return slots_.size() * sizeof(Slot) + records_.capacity() + offsets_.capacity() * sizeof(uint32_t);
    }

private:
    // A record is an id, a length byte and the string. An offset is that of the length byte.
    struct Slot {
        uint32_t hash = 0;
        uint32_t offset = 0;

        bool is_used() const { return offset != 0; }
    };

    // Seeded by an address that differs in each server, so that no text can be made to collide.
    static uint32_t hash_of(std::string_view term) {
        return static_cast<uint32_t>(hash_bytes(term, reinterpret_cast<uintptr_t>(&kAbsent)));
    }
    uint32_t id_at(Slot slot) const { return load<uint32_t>(&records_[slot.offset - sizeof(uint32_t)]); }
    std::string_view term_at(uint32_t offset) const {
        return {&records_[offset] + 1, static_cast<uint8_t>(records_[offset])};
    }
    size_t probe(std::string_view term, uint32_t hash) const {
        const size_t mask = slots_.size() - 1;
        size_t at = hash & mask;
        while (slots_[at].is_used() && (slots_[at].hash != hash || term_at(slots_[at].offset) != term))
            at = (at + 1) & mask;
        return at;
    }
    uint32_t insert(Slot& slot, std::string_view term, uint32_t hash);

    std::vector<Slot> slots_;
    std::string records_;
    std::vector<uint32_t> offsets_;
};

}  // namespace braid::text
