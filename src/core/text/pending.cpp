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

namespace {

// Returns after the record's last occurrence.
template <class Visit>
void read_occurrences(RowFormat format, Decoder& rest, Visit visit) {
    uint64_t length = 0;
    for (std::string_view term; !(term = rest.string()).empty();) {
        const auto position = static_cast<uint32_t>(rest.varint());
        const uint32_t weight = format.is_weighted != 0 ? static_cast<uint32_t>(rest.varint()) : 1;
        length += term[0] != kLabelMark ? weight : 0;
        if (term.size() > kMaxTermBytes || weight == 0 || length > INT32_MAX)
            damaged("A record of the pending log is not valid.");
        visit(Occurrence{term, position, weight});
    }
}

uint16_t check_of(size_t hash) {
    return static_cast<uint16_t>(hash >> 16);
}

}  // namespace

void read_records(RowFormat format, std::string_view records, RowCallback visit) {
    for (Decoder rest(records); !rest.done();) {
        const std::string_view row_bytes = rest.bytes(format.width);
        const bool is_null = rest.get<uint8_t>() != 0;
        visit(row_bytes, is_null, [&](OccurrenceCallback found) { read_occurrences(format, rest, found); });
    }
}

void PendingRows::add_records(std::string_view records) {
    if (records.empty())
        return;
    buckets_.resize(kBuckets);
    records_ += records;
    const auto offset_of = [start = records_.data()](std::string_view part) {
        return static_cast<uint32_t>(part.data() - start);
    };
    for (Decoder rest(std::string_view(records_).substr(records_.size() - records.size())); !rest.done();) {
        const uint32_t offset = offset_of(rest.bytes(format_.width));
        const bool is_null = rest.get<uint8_t>() != 0;
        const Doc row = count();
        int32_t length = 0;
        read_occurrences(format_, rest, [&](const Occurrence& found) {
            add_to_length(length, found);
            const size_t hash = ShortKey(found.term).hash();
            const uint32_t earlier = std::exchange(buckets_[hash % kBuckets], places_.size());
            places_.push_back({earlier, offset_of(found.term), static_cast<uint16_t>(found.term.size()),
                               check_of(hash), row, found.position, found.weight});
        });
        const Row before = rows_.empty() ? Row{} : rows_.back();
        rows_.push_back({offset, is_null ? kNullLength : length, before.texts + (is_null ? 0 : 1),
                         before.total_length + length});
    }
}

void PendingRows::clear() {
    records_.clear();
    rows_.clear();
    places_.resize(1);
    buckets_.clear();
}

void PendingRows::visit_places(const Query& query, Doc count,
                               FunctionRef<void(uint32_t, const Place&)> visit) const {
    if (count == 0)
        return;
    bool has_prefix = false;
    for (uint32_t term = 0; term < query.terms.size(); ++term) {
        check_interrupts();
        const QueryTerm& wanted = query.terms[term];
        has_prefix |= wanted.is_prefix;
        const size_t hash = ShortKey(wanted.text).hash();
        for (uint32_t at = wanted.is_prefix ? 0 : buckets_[hash % kBuckets]; at != 0;
             at = places_[at].earlier) {
            const Place& place = places_[at];
            if (place.check == check_of(hash) && place.row < count && term_of(place) == wanted.text)
                visit(term, place);
        }
    }
    if (!has_prefix)
        return;
    const QueryTerms terms(query);
    for (size_t at = places_.size() - 1; at > 0; --at) {
        if (const Place& place = places_[at]; place.row < count)
            terms.find_prefixes(term_of(place), [&](uint32_t term) { visit(term, place); });
    }
}

Statistics PendingRows::statistics(const Query& query, Doc count) const {
    Statistics statistics{0, 0, std::vector<uint64_t>(query.terms.size())};
    if (count == 0)
        return statistics;
    statistics.rows = rows_[count - 1].texts;
    statistics.total_length = rows_[count - 1].total_length;
    std::vector<Doc> last_row(query.terms.size(), kNoDoc);
    visit_places(query, count, [&](uint32_t term, const Place& place) {
        statistics.frequencies[term] += std::exchange(last_row[term], place.row) != place.row ? 1 : 0;
    });
    return statistics;
}

void PendingRows::visit_rows(const Query& query, Doc count, FunctionRef<void(Doc, RowTerms&)> visit) const {
    // A list for each row, linked backwards, which puts each term's places in order again.
    struct Link {
        const Place* place;
        uint32_t term;
        uint32_t next;
    };
    std::vector<Link> links(1);
    std::vector<uint32_t> heads(count);
    DocSet with_terms(count);
    visit_places(query, count, [&](uint32_t term, const Place& place) {
        links.push_back({&place, term, std::exchange(heads[place.row], links.size())});
        with_terms.insert(place.row);
    });
    if (links.size() == 1)
        return;
    RowTerms found(query);
    for (Doc row = with_terms.next(0); row != kNoDoc; row = with_terms.next(row + 1)) {
        found.clear();
        for (uint32_t link = heads[row]; link != 0; link = links[link].next)
            found.add(links[link].term, links[link].place->position, links[link].place->weight);
        visit(row, found);
    }
}

}  // namespace braid::text
