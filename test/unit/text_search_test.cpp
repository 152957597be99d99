// Pruned searches of segments, tombstones and pending rows, against scoring every row from its text.
#include "simd_targets.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "core/base/random.h"
#include "core/error.h"
#include "core/text/corpus.h"
#include "core/text/merge.h"

namespace braid::text {
namespace {

struct Row {
    std::vector<std::string> fields;
    bool is_null = false;
    bool is_dead = false;

    std::vector<std::string_view> views() const { return {fields.begin(), fields.end()}; }
};

// Rows of a few common words and many rare ones, with lengths from none to thousands.
class RandomCorpus {
public:
    RandomCorpus(uint64_t seed, std::string_view weights)
        : random_(seed), weights_(weights), format_{sizeof(uint32_t), weights.empty() ? 0U : 1U} {}

    Random& random() { return random_; }
    Analyzer& analyzer() { return *analyzer_; }
    const FieldWeights& weights() const { return weights_; }
    const std::vector<Row>& rows() const { return rows_; }
    const Corpus& corpus() const { return corpus_; }

    std::string word() { return "w" + std::to_string(static_cast<int>(std::pow(600.0, random_.fraction()))); }

    std::unique_ptr<MemoryFile> invert(size_t count) {
        Inverter inverter(format_);
        add_rows(count, [&](std::string_view bytes, bool is_null, Occurrences found) {
            inverter.add(bytes, is_null, found);
        });
        auto file = std::make_unique<MemoryFile>();
        inverter.write(*file);
        return file;
    }

    void add_segment(size_t count) { adopt(invert(count)); }

    void add_pending(size_t count) {
        auto pending = std::make_shared<PendingRows>(format_);
        const auto add = [&](std::string_view bytes, bool is_null, Occurrences found) {
            pending->add_records(make_record(format_, bytes, is_null, found, SIZE_MAX).value_or(""));
        };
        add_rows(count, add);
        corpus_.pending = pending;
        corpus_.pending_count = pending->count();
        // Rows that came after the view was taken.
        add_rows(20, add);
        rows_.resize(rows_.size() - 20);
    }

    void kill_some(size_t number, float share) {
        LiveSegment& live = corpus_.segments[number];
        DocSet dead(live.segment->doc_count());
        RowCursor cursor(*live.segment, 0);
        for (Doc doc = 0; doc < live.segment->doc_count(); ++doc) {
            Row& row = rows_[load<uint32_t>(cursor[doc].data())];
            row.is_dead |= random_.fraction() < share;
            if (row.is_dead)
                dead.insert(doc);
        }
        auto file = std::make_unique<MemoryFile>();
        write_tombstones(*live.segment, dead, *file);
        live.dead = std::make_shared<Tombstones>(*live.segment, std::move(file));
    }

    void merge_all() {
        std::vector<MergeInput> inputs;
        inputs.reserve(corpus_.segments.size());
        for (const auto& [segment, dead] : corpus_.segments)
            inputs.push_back({segment.get(), dead->totals().count > 0 ? &dead->docs() : nullptr});
        auto file = std::make_unique<MemoryFile>();
        merge_segments(inputs, *file);
        corpus_.segments.clear();
        adopt(std::move(file));
    }

private:
    void adopt(std::unique_ptr<MemoryFile> file) {
        corpus_.segments.push_back(
            {std::make_shared<Segment>(std::move(file)), std::make_shared<Tombstones>()});
        verify_segment(*corpus_.segments.back().segment);
    }

    void add_rows(size_t count, RowCallback add) {
        for (size_t i = 0; i < count; ++i) {
            Row& row = rows_.emplace_back();
            row.is_null = random_.below(40) == 0;
            row.fields.resize(row.is_null ? 0 : 2);
            for (std::string& field : row.fields) {
                const uint64_t longest = random_.below(300) == 0 ? 2000 : 9;
                const std::string repeated = word();
                for (uint64_t n = random_.below(longest); n > 0; --n)
                    field += (random_.below(5) == 0 ? repeated : word()) + ' ';
            }
            std::string bytes;
            put(bytes, static_cast<uint32_t>(rows_.size() - 1));
            add(bytes, row.is_null,
                [&](OccurrenceCallback found) { analyze_fields(row.views(), *analyzer_, weights_, found); });
        }
    }

    Random random_;
    std::unique_ptr<Analyzer> analyzer_ = make_analyzer("none", {});
    FieldWeights weights_;
    RowFormat format_;
    std::vector<Row> rows_;
    Corpus corpus_;
};

Query random_query(RandomCorpus& data) {
    const bool is_websearch = data.random().below(2) == 0;
    std::string text;
    for (uint64_t n = 1 + data.random().below(is_websearch ? 3 : 14); n > 0; --n) {
        const uint64_t form = is_websearch ? data.random().below(10) : 9;
        text += form == 0 ? "or " : form == 1 || form == 2 ? "-" : "";
        text += form == 2 || form == 3 ? '"' + data.word() + ' ' + data.word() + '"' : data.word();
        text += form == 4 ? "* " : " ";
    }
    return parse_query(text, is_websearch ? Syntax::websearch : Syntax::any_word, data.analyzer());
}

bool passes_filter(uint32_t row) {
    return row % 3 != 0;
}

// NULL ranks as -1. Rows that are not wanted are left out.
std::map<uint32_t, Points> score_every_row(RandomCorpus& data, const SearchTerms& terms,
                                           Statistics& statistics) {
    std::map<uint32_t, Points> wanted;
    RowMatcher ranking(*terms.ranking);
    for (uint32_t id = 0; id < data.rows().size(); ++id) {
        const Row& row = data.rows()[id];
        if (row.is_dead)
            continue;
        ranking.read(row.views(), data.analyzer(), data.weights());
        if (!row.is_null)
            ranking.count_in(statistics);
        bool is_wanted = !terms.accepts || passes_filter(id);
        for (const Query* query : terms.required) {
            RowMatcher condition(*query);
            condition.read(row.views(), data.analyzer(), data.weights());
            is_wanted = is_wanted && !row.is_null && condition.matches();
        }
        if (is_wanted)
            wanted[id] = row.is_null ? -1 : ranking.points(*terms.scorer);
    }
    return wanted;
}

void check_search(RandomCorpus& data, const Query& query) {
    Random& random = data.random();
    const Query other = random_query(data);
    const Statistics statistics = data.corpus().statistics(query);
    const Scorer scorer(query, statistics, std::array{1.2, 1.2, 0.0, 30.0}[random.below(4)],
                        std::array{0.75, 0.75, 0.0, 1.0}[random.below(4)], data.weights().unit());
    SearchTerms terms;
    terms.ranking = &query;
    terms.scorer = &scorer;
    terms.expected_rows = 1 + random.below(20);
    if (random.below(2) == 0)
        terms.required.push_back(&query);
    if (random.below(4) == 0)
        terms.required.push_back(&other);
    if (random.below(4) == 0)
        terms.accepts = [](std::string_view bytes) { return passes_filter(load<uint32_t>(bytes.data())); };

    Statistics counted{0, 0, std::vector<uint64_t>(query.terms.size())};
    std::map<uint32_t, Points> wanted = score_every_row(data, terms, counted);
    ASSERT_EQ(statistics.rows, counted.rows);
    ASSERT_EQ(statistics.total_length, counted.total_length);
    ASSERT_EQ(statistics.frequencies, counted.frequencies);

    CorpusSearch search(data.corpus(), terms);
    Points last = INT64_MAX;
    for (CorpusSearch::Found found{}; search.next(found);) {
        const Points points = found.is_null ? -1 : found.points;
        const auto row = wanted.find(load<uint32_t>(found.row_bytes.data()));
        ASSERT_NE(row, wanted.end());
        ASSERT_EQ(points, row->second);
        ASSERT_LE(points, std::exchange(last, points));
        wanted.erase(row);
    }
    ASSERT_TRUE(wanted.empty());
}

TEST(TextSearch, PrunedEqualsExhaustive) {
    for (uint64_t seed = 0; seed < 4 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        RandomCorpus data(seed, seed % 2 == 0 ? "" : "2.5, 0.5");
        for (const size_t count : {1, 700, 1500})
            data.add_segment(count);
        data.kill_some(1, 0.2F);
        if (seed >= 2)
            data.merge_all();
        data.add_segment(seed == 3 ? 20000 : 900);
        data.kill_some(data.corpus().segments.size() - 1, 0.05F);
        data.add_pending(150);
        for (int i = 0; i < (seed == 3 ? 20 : 60) && !HasFailure(); ++i)
            check_search(data, random_query(data));
    }
}

// Many terms in nearly every row overflow a window's list of candidates.
TEST(TextSearch, EveryInstructionSetScoresAlike) {
    RandomCorpus data(9, "");
    data.add_segment(50000);
    data.add_pending(0);
    std::string words;
    for (int i = 1; i < 600; ++i)
        words += "w" + std::to_string(i) + ' ';
    const Query every_word = parse_query(words, Syntax::any_word, data.analyzer());
    test::for_each_simd_target([&] {
        check_search(data, every_word);
        for (int i = 0; i < 3; ++i)
            check_search(data, random_query(data));
    });
}

TEST(TextSearch, UnpacksEveryWidth) {
    Random random(3);
    test::for_each_simd_target([&] {
        for (uint32_t width = 0; width <= 32; ++width) {
            std::vector<uint32_t> values(1 + random.below(kBlockSize));
            for (uint32_t& value : values)
                value = static_cast<uint32_t>(random.below(uint64_t{1} << width));
            std::string bytes;
            put_packed(bytes, values);
            bytes.append(kPackedSlack, '\xFF');
            Decoder rest(bytes);
            const Packed packed(rest, static_cast<uint32_t>(values.size()));
            std::array<uint32_t, kBlockSize> numbers{};
            std::array<uint32_t, kBlockSize> sums{};
            packed.unpack_plus_one(numbers.data());
            const uint64_t last = packed.add_up(0, sums.data());
            uint64_t sum = UINT64_MAX;
            for (size_t i = 0; i < values.size(); ++i) {
                ASSERT_EQ(numbers[i], values[i] + 1) << width;
                ASSERT_EQ(sums[i], static_cast<uint32_t>(sum += uint64_t{values[i]} + 1)) << width;
            }
            ASSERT_EQ(last, sum) << width;
        }
    });
}

TEST(TextSearch, DamageIsAnErrorOrHarmless) {
    RandomCorpus data(7, "");
    const std::unique_ptr<MemoryFile> sound = data.invert(400);
    int noticed = 0;
    for (int i = 0; i < 500; ++i) {
        std::string bytes(sound->size(), '\0');
        sound->read(0, bytes);
        bytes[data.random().below(bytes.size())] = static_cast<char>(data.random().next());
        auto file = std::make_unique<MemoryFile>();
        file->write(bytes);
        try {
            const Corpus corpus{
                {{std::make_shared<Segment>(std::move(file)), std::make_shared<Tombstones>()}},
                std::make_shared<PendingRows>(RowFormat{})};
            const Query query = random_query(data);
            const Scorer scorer(query, corpus.statistics(query), 1.2, 0.75, 1);
            CorpusSearch search(corpus, {&query, &scorer, {&query}, {}});
            for (CorpusSearch::Found found{}; search.next(found);) {
            }
            verify_segment(*corpus.segments[0].segment);
        } catch (const Error& error) {
            EXPECT_EQ(error.sqlstate(), kIndexCorrupted);
            ++noticed;
        }
    }
    EXPECT_GT(noticed, 200);
}

TEST(TextSearch, MergesSegmentsOfLikeSize) {
    using Sizes = std::vector<uint64_t>;
    using Chosen = std::vector<size_t>;
    EXPECT_EQ(choose_merge(Sizes{1000, 10, 11}, 2.5, 5000), Chosen{});
    EXPECT_EQ(choose_merge(Sizes{1000, 10, 11, 12}, 2.5, 5000), (Chosen{1, 2, 3}));
    EXPECT_EQ(choose_merge(Sizes{100, 101, 102}, 2.5, 250), Chosen{});
    EXPECT_EQ(choose_merge(Sizes{1000, 200}, 1.125, 5000), (Chosen{1, 0}));
}

}  // namespace
}  // namespace braid::text
