#include "core/text/inverter.h"

#include <utility>

#include "core/error.h"

namespace braid::text {
namespace {

struct Place {
    Doc doc;
    uint32_t position;
};

}  // namespace

void refuse_length() {
    throw Error(kLimitExceeded, "text is too long for a bm25 index with these field weights")
        .with_hint("Use smaller weights, with fewer decimals.");
}

void Inverter::add(std::string_view row_bytes, bool is_null, Occurrences occurrences) {
    // Terms are looked up a few at a time, so that their cache misses overlap.
    struct Waiting {
        ShortKey key;
        size_t size;
        std::array<char, kMaxTermBytes> bytes;
    };
    std::array<Waiting, 32> waiting;
    size_t count = 0;
    const auto look_up = [&] {
        for (size_t i = 0; i < count; ++i)
            tokens_[tokens_.size() - count + i].term =
                terms_.add({waiting[i].bytes.data(), waiting[i].size}, waiting[i].key);
        count = 0;
    };

    int32_t length = 0;
    occurrences([&](const Occurrence& found) {
        add_to_length(length, found);
        tokens_.push_back({0, found.position});
        if (format_.is_weighted != 0)
            weights_.push_back(found.weight);
        Waiting& term = waiting[count++];
        term.key = ShortKey(found.term);
        terms_.prepare_for(term.key);
        term.size = found.term.copy(term.bytes.data(), term.bytes.size());
        if (count == waiting.size())
            look_up();
    });
    look_up();
    rows_.push_back({tokens_.size(), is_null ? kNullLength : length});
    row_bytes_ += row_bytes;
}

size_t Inverter::memory() const {
    constexpr size_t kSortingBytesPerTerm = 24;
    return tokens_.size() * (sizeof(RowToken) + sizeof(Place)) + weights_.size() * 2 * sizeof(uint32_t) +
           rows_.size() * (sizeof(Row) + sizeof(uint64_t)) + row_bytes_.size() + terms_.memory() +
           terms_.size() * kSortingBytesPerTerm;
}

std::vector<uint32_t> Inverter::terms_in_order() const {
    std::vector<std::pair<uint64_t, uint32_t>> keys(terms_.size());
    for (uint32_t id = 0; id < terms_.size(); ++id)
        keys[id] = {sort_key(terms_[id]), id};
    std::sort(keys.begin(), keys.end(), [&](const auto& a, const auto& b) {
        return a.first != b.first ? a.first < b.first : terms_[a.second] < terms_[b.second];
    });
    std::vector<uint32_t> ids(keys.size());
    std::transform(keys.begin(), keys.end(), ids.begin(), [](const auto& key) { return key.second; });
    return ids;
}

// A counting sort by term, which takes the rows in order of length.
void Inverter::write(Sink& sink) const {
    const std::vector<uint32_t> ids = terms_in_order();
    std::vector<uint32_t> next_place(terms_.size());
    for (const RowToken& token : tokens_)
        ++next_place[token.term];
    uint32_t total = 0;
    for (const uint32_t id : ids)
        total += std::exchange(next_place[id], total);

    std::vector<std::pair<int32_t, uint32_t>> by_length(rows_.size());
    for (uint32_t row = 0; row < rows_.size(); ++row)
        by_length[row] = {rows_[row].length, row};
    std::sort(by_length.begin(), by_length.end());

    SegmentWriter writer(sink, format_);
    const auto places = std::make_unique_for_overwrite<Place[]>(tokens_.size());
    std::vector<uint32_t> weights(weights_.size());
    for (Doc doc = 0; doc < by_length.size(); ++doc) {
        check_interrupts();
        const auto [length, row] = by_length[doc];
        if (const size_t ahead = doc + 4; ahead < by_length.size() && by_length[ahead].second > 0)
            prefetch(tokens_.data() + rows_[by_length[ahead].second - 1].tokens_end);
        writer.add_row(length,
                       std::string_view(row_bytes_).substr(size_t{row} * format_.width, format_.width));
        for (size_t token = row > 0 ? rows_[row - 1].tokens_end : 0; token < rows_[row].tokens_end; ++token) {
            const uint32_t place = next_place[tokens_[token].term]++;
            places[place] = {doc, tokens_[token].position};
            if (!weights.empty())
                weights[place] = weights_[token];
        }
    }

    std::vector<uint32_t> gaps;
    uint32_t place = 0;
    for (const uint32_t id : ids) {
        for (const uint32_t end = next_place[id]; place < end;) {
            const Doc doc = places[place].doc;
            uint32_t frequency = 0;
            gaps.clear();
            for (uint32_t before = 0; place < end && places[place].doc == doc; ++place) {
                gaps.push_back(places[place].position - std::exchange(before, places[place].position));
                frequency += weights.empty() ? 1 : weights[place];
            }
            writer.postings().add(doc, frequency, gaps);
        }
        writer.finish_term(terms_[id]);
    }
    writer.finish();
}

}  // namespace braid::text
