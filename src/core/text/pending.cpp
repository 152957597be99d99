#include "core/text/pending.h"

#include <utility>

#include "core/error.h"

namespace braid::text {

// The row's bytes, whether it is NULL, and for each occurrence its term, its position and perhaps its weight.
// An empty term ends it.
std::optional<std::string> make_record(RowFormat format, std::string_view row_bytes, bool is_null,
                                       Occurrences occurrences, size_t max_size) {
    std::string record(row_bytes);
    record.reserve(1024);
    record.push_back(is_null ? 1 : 0);
    int32_t length = 0;
    occurrences([&](const Occurrence& found) {
        add_to_length(length, found);
        if (record.size() >= max_size)
            return;
        put_string(record, found.term);
        put_varint(record, found.position);
        if (format.is_weighted != 0)
            put_varint(record, found.weight);
    });
    put_string(record, {});
    return record.size() <= max_size ? std::optional(std::move(record)) : std::nullopt;
}

void read_records(RowFormat format, std::string_view records, RowCallback visit) {
    for (Decoder rest(records); !rest.done();) {
        const std::string_view row_bytes = rest.bytes(format.width);
        const bool is_null = rest.get<uint8_t>() != 0;
        visit(row_bytes, is_null, [&](OccurrenceCallback found) {
            for (std::string_view term; !(term = rest.string()).empty();) {
                const auto position = static_cast<uint32_t>(rest.varint());
                const uint32_t weight = format.is_weighted != 0 ? static_cast<uint32_t>(rest.varint()) : 1;
                if (term.size() > kMaxTermBytes || weight == 0)
                    damaged("A record of the pending log is not valid.");
                found({term, position, weight});
            }
        });
    }
}

void PendingRows::add_records(std::string_view records) {
    read_records(format_, records, [&](std::string_view row_bytes, bool is_null, Occurrences occurrences) {
        int32_t length = 0;
        occurrences([&](const Occurrence& found) {
            add_to_length(length, found);
            if (places_.size() == terms_.size())
                places_.emplace_back();
            places_[terms_.add(found.term)].push_back({count(), found.position, found.weight});
        });
        const Row before = rows_.empty() ? Row{} : rows_.back();
        row_bytes_ += row_bytes;
        rows_.push_back(
            {is_null ? kNullLength : length, before.texts + (is_null ? 0 : 1), before.total_length + length});
    });
}

void PendingRows::visit_places(const Query& query,
                               FunctionRef<void(uint32_t, std::span<const Place>)> visit) const {
    for (uint32_t term = 0; term < query.terms.size(); ++term) {
        const QueryTerm& wanted = query.terms[term];
        if (wanted.is_prefix) {
            check_interrupts();
            for (uint32_t id = 0; id < terms_.size(); ++id) {
                if (terms_[id].starts_with(wanted.text))
                    visit(term, places_[id]);
            }
        } else if (const uint32_t id = terms_.find(wanted.text); id != TermTable::kAbsent) {
            visit(term, places_[id]);
        }
    }
}

Statistics PendingRows::statistics(const Query& query, Doc count) const {
    Statistics statistics{0, 0, std::vector<uint64_t>(query.terms.size())};
    if (count == 0)
        return statistics;
    statistics.rows = rows_[count - 1].texts;
    statistics.total_length = rows_[count - 1].total_length;
    std::vector<uint32_t> last_term(count, UINT32_MAX);
    visit_places(query, [&](uint32_t term, std::span<const Place> places) {
        for (const Place& place : places) {
            if (place.row < count)
                statistics.frequencies[term] += std::exchange(last_term[place.row], term) != term ? 1 : 0;
        }
    });
    return statistics;
}

void PendingRows::visit_rows(const Query& query, Doc count, FunctionRef<void(Doc, RowTerms&)> visit) const {
    // A list for each row, linked backwards, so each term's places go in from last to first.
    struct Link {
        const Place* place;
        uint32_t term;
        uint32_t next;
    };
    std::vector<Link> links(1);
    std::vector<uint32_t> heads(count);
    visit_places(query, [&](uint32_t term, std::span<const Place> places) {
        for (auto place = places.rbegin(); place != places.rend(); ++place) {
            if (place->row < count)
                links.push_back({&*place, term, std::exchange(heads[place->row], links.size())});
        }
    });
    RowTerms found(query);
    for (Doc row = 0; row < count; ++row) {
        if (heads[row] == 0)
            continue;
        found.clear();
        for (uint32_t link = heads[row]; link != 0; link = links[link].next)
            found.add(links[link].term, links[link].place->position, links[link].place->weight);
        visit(row, found);
    }
}

}  // namespace braid::text
