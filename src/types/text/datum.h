// Texts as the text core wants them: in UTF-8, whatever the server's encoding.
#pragma once

#include <vector>

#include "core/text/document.h"
#include "pg/fence.h"

namespace braid::types {

// The bytes of a varlena, detoasted in the current memory context if need be.
std::string_view bytes_of_datum(Datum datum);
Datum text_datum(std::string_view text);

// Neither fails for any text, since matching must not: a character with no counterpart becomes "?". The
// result may lie in `buffer`. SQL_ASCII is taken to be UTF-8.
std::string_view to_utf8(std::string_view text, std::string& buffer);
std::string_view from_utf8(std::string_view text, std::string& buffer);

// A text, or the elements of a text[].
class TextFields {
public:
    TextFields(Datum datum, bool is_array);
    TextFields(const TextFields&) = delete;
    TextFields& operator=(const TextFields&) = delete;

    text::Fields get() const { return is_array_ ? text::Fields(elements_) : text::Fields(&single_, 1); }

private:
    bool is_array_;
    std::string_view single_;
    std::vector<std::string_view> elements_;
    std::vector<std::string> buffers_;
};

}  // namespace braid::types
