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

    Doc count() const { return static_cast<Doc>(rows_.size()); }
    bool has_nulls() const { return !rows_.empty() && rows_.back().texts < count(); }
    int32_t length(Doc row) const { return rows_[row].length; }
    std::string_view bytes(Doc row) const {
        return std::string_view(row_bytes_).substr(size_t{row} * format_.width, format_.width);
    }

    // Both look at the first `count` rows. The second visits those that have any of the query's terms.
    Statistics statistics(const Query& query, Doc count) const;
    void visit_rows(const Query& query, Doc count, FunctionRef<void(Doc, RowTerms&)> visit) const;

private:
    struct Row {
        int32_t length;
        // Of this row and all before it.
        uint32_t texts;
        uint64_t total_length;
    };
    struct Place {
        Doc row;
        uint32_t position;
        uint32_t weight;
    };

    // Calls `visit(term of the query, places)` for each term of the rows that counts for it.
    void visit_places(const Query& query, FunctionRef<void(uint32_t, std::span<const Place>)> visit) const;

    RowFormat format_;
    std::vector<Row> rows_;
    std::string row_bytes_;
    TermTable terms_;
    std::vector<std::vector<Place>> places_;
};

}  // namespace braid::text
