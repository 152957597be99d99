// Rows that are in no segment yet: as records of a log, and inverted in memory for searching.
#pragma once

#include <optional>

#include "core/text/inverter.h"

namespace braid::text {

// Takes what Inverter::add takes.
using RowCallback = FunctionRef<void(std::string_view row_bytes, bool is_null, Occurrences)>;

// The row as one record, or nothing if that would be over `max_size` bytes.
std::optional<std::string> make_record(RowFormat format, std::string_view row_bytes, bool is_null,
                                       Occurrences occurrences, size_t max_size);
void read_records(RowFormat format, std::string_view records, RowCallback visit);

// Rows are only ever added, so a reader that keeps to the first `count` sees them as they were.
class PendingRows {
public:
    explicit PendingRows(RowFormat format) : format_(format) {}

    void add_records(std::string_view records);
    // Keeps the memory. Nobody may be reading.
    void clear();

    Doc count() const { return static_cast<Doc>(rows_.size()); }
    bool has_nulls() const { return !rows_.empty() && rows_.back().texts < count(); }
    int32_t length(Doc row) const { return rows_[row].length; }
    std::string_view bytes(Doc row) const { return {&records_[rows_[row].offset], format_.width}; }

    // Both look at the first `count` rows. The second visits those that have any of the query's terms.
    Statistics statistics(const Query& query, Doc count) const;
    void visit_rows(const Query& query, Doc count, FunctionRef<void(Doc, RowTerms&)> visit) const;

private:
    struct Row {
        uint32_t offset;
        int32_t length;
        // Of this row and all before it.
        uint32_t texts;
        uint64_t total_length;
    };
    // One occurrence of a term.
    struct Place {
        uint32_t earlier;  // the place before it in its bucket, or 0
        uint32_t term_offset;
        uint16_t term_size;
        uint16_t check;  // more of the term's hash
        Doc row;
        uint32_t position;
        uint32_t weight;
    };
    static constexpr size_t kBuckets = 1 << 14;

    std::string_view term_of(const Place& place) const {
        return {&records_[place.term_offset], place.term_size};
    }
    // Calls `visit(term of the query, place)` for each place in the first `count` rows that counts for it. A
    // term's places come from last to first.
    void visit_places(const Query& query, Doc count, FunctionRef<void(uint32_t, const Place&)> visit) const;

    RowFormat format_;
    std::string records_;
    std::vector<Row> rows_;
    // Every backend that searches adds every new row, so that is kept cheap: a place is only linked to the
    // last one with the same hash.
    std::vector<Place> places_ = std::vector<Place>(1);
    std::vector<uint32_t> buckets_;
};

}  // namespace braid::text
