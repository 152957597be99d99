// For the targets that read what pages hold. Their input is a list of changes to valid bytes, so they follow
// the formats without a corpus being kept.
#pragma once

#include <algorithm>
#include <cstring>

#include "fuzz.h"

namespace braid::fuzz {

// A change is a place (2 bytes), a size of 1 to 8 and which end the place counts from (1), and the new bytes.
template <class Bytes>
Bytes damaged(Bytes bytes, std::string_view changes) {
    while (changes.size() > 3 && !bytes.empty()) {
        uint16_t distance = 0;
        std::memcpy(&distance, changes.data(), sizeof distance);
        const auto how = static_cast<uint8_t>(changes[2]);
        const size_t place =
            (how & 8) == 0 ? distance % bytes.size() : bytes.size() - 1 - distance % bytes.size();
        const std::string_view written = changes.substr(3, how % 8 + 1);
        if (how == 0xFF)
            bytes.resize(place);
        else
            std::memcpy(&bytes[place], written.data(), std::min(written.size(), bytes.size() - place));
        changes.remove_prefix(3 + written.size());
    }
    return bytes;
}

template <class Read>
void reads_or_says_to_reindex(Read read) {
    try {
        read();
    } catch (const Error& error) {
        require(error.hint().find("REINDEX") != std::string::npos, error.what());
    }
}

}  // namespace braid::fuzz
