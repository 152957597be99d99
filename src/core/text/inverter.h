#pragma once

#include "core/text/document.h"
#include "core/text/segment.h"

namespace braid::text {

[[noreturn]] void refuse_length();

// Adds an occurrence to a row's length, and raises an error if the length would not fit.
inline void add_to_length(int32_t& length, const Occurrence& occurrence) {
    if (occurrence.term[0] != kLabelMark && __builtin_add_overflow(length, occurrence.weight, &length))
        refuse_length();
}

// Collects rows in memory, and writes them as one segment.
class Inverter {
public:
    explicit Inverter(RowFormat format) : format_(format) {}

    void add(std::string_view row_bytes, bool is_null, Occurrences occurrences);

    size_t row_count() const { return rows_.size(); }
    // The most that it will need, while it writes.
    size_t memory() const;
    void write(Sink& sink) const;

private:
    struct Row {
        size_t tokens_end;
        int32_t length;
    };
    struct RowToken {
        uint32_t term;
        uint32_t position;
    };

    std::vector<uint32_t> terms_in_order() const;

    RowFormat format_;
    TermTable terms_;
    std::vector<Row> rows_;
    std::string row_bytes_;
    std::vector<RowToken> tokens_;
    std::vector<uint32_t> weights_;  // of each token, if the format is weighted
};

}  // namespace braid::text
