// A bm25 segment, its tombstones or the pending log, damaged, and then searched, merged and verified.
#include <cmath>

#include "core/base/random.h"
#include "core/text/corpus.h"
#include "core/text/merge.h"
#include "damage.h"

namespace braid::fuzz {
namespace {

using namespace text;

std::unique_ptr<MemoryFile> file_of(std::string_view bytes) {
    auto file = std::make_unique<MemoryFile>();
    file->write(bytes);
    return file;
}

std::string bytes_in(const Source& file) {
    std::string bytes(file.size(), '\0');
    file.read(0, bytes);
    return bytes;
}

struct Index {
    RowFormat format;
    std::array<std::string, 3> parts;  // a segment, its tombstones, and the log
    std::vector<Query> queries;

    explicit Index(std::string_view field_weights) : format{6, field_weights.empty() ? 0U : 1U} {
        const FieldWeights weights(field_weights);
        const auto analyzer = make_analyzer("none", {});
        Random random(1);
        Inverter rows(format);
        // Enough for the commonest words to fill several blocks.
        constexpr Doc kRows = 300;
        for (Doc row = 0; row < kRows + 10; ++row) {
            const bool is_null = row % 50 == 1;
            std::string words = "w1 ";
            for (uint64_t count = random.below(6); count > 0; --count)
                words += strformat("w%d ", static_cast<int>(std::pow(60.0, random.fraction())));
            const std::array<std::string_view, 2> fields{words, row % 3 == 0 ? "w2" : ""};
            const auto occurrences = [&](OccurrenceCallback found) {
                if (!is_null)
                    analyze_fields(fields, *analyzer, weights, found);
            };
            if (row < kRows)
                rows.add("abcdef", is_null, occurrences);
            else
                parts[2] += make_record(format, "abcdef", is_null, occurrences, SIZE_MAX).value_or("");
        }
        MemoryFile segment;
        rows.write(segment);
        parts[0] = bytes_in(segment);

        DocSet dead(kRows);
        for (Doc doc = 0; doc < kRows; doc += 17)
            dead.insert(doc);
        MemoryFile tombstones;
        write_tombstones(Segment(file_of(parts[0])), dead, tombstones);
        parts[1] = bytes_in(tombstones);

        queries = {parse_query("w1 w2 w7 w40", Syntax::any_word, *analyzer),
                   parse_query("w2", Syntax::any_word, *analyzer),
                   parse_query("\"w1 w2\" or w3* -w4", Syntax::websearch, *analyzer)};
    }
};

void search(const Corpus& corpus, const Query& query, bool must_match) {
    const Scorer scorer(query, corpus.statistics(query), 1.2, 0.75, 1);
    SearchTerms terms;
    terms.ranking = &query;
    terms.scorer = &scorer;
    if (must_match)
        terms.required.push_back(&query);
    CorpusSearch search(corpus, std::move(terms));
    for (CorpusSearch::Found found{}; search.next(found);) {
    }
}

}  // namespace

void test_one(std::string_view input) {
    static const std::array indexes{Index(""), Index("2, 0.5")};
    const uint8_t choice = input.empty() ? 0 : input[0];
    const Index& index = indexes[choice % 2];
    std::array parts = index.parts;
    // The segment is the largest part, and has the most decoders.
    std::string& part = parts[std::max(choice / 2 % 8 - 5, 0)];
    part = damaged(part, input.substr(input.empty() ? 0 : 1));

    Corpus corpus;
    reads_or_says_to_reindex([&] {
        const auto segment = std::make_shared<Segment>(file_of(parts[0]));
        // The server checks this against its metapage.
        if (segment->format() != index.format)
            return;
        const auto pending = std::make_shared<PendingRows>(index.format);
        pending->add_records(parts[2]);
        corpus.segments.push_back({segment, std::make_shared<Tombstones>(*segment, file_of(parts[1]))});
        corpus.pending = pending;
        corpus.pending_count = pending->count();
    });
    if (corpus.segments.empty())
        return;

    const Segment& segment = *corpus.segments[0].segment;
    const DocSet& dead = corpus.segments[0].dead->docs();
    MemoryFile out;
    reads_or_says_to_reindex([&] { search(corpus, index.queries[choice / 16 % 3], choice >= 128); });
    reads_or_says_to_reindex([&] { verify_segment(segment); });
    reads_or_says_to_reindex([&] { write_tombstones(segment, dead, out); });
    reads_or_says_to_reindex([&] { merge_segments(std::array{MergeInput{&segment, &dead}}, out); });
    reads_or_says_to_reindex([&] {
        Inverter flushed(index.format);
        read_records(index.format, parts[2], [&](std::string_view row, bool is_null, Occurrences found) {
            flushed.add(row, is_null, found);
        });
        flushed.write(out);
    });
}

}  // namespace braid::fuzz
