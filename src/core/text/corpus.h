// All the rows of an index at one moment, and searches of them.
#pragma once

#include <functional>

#include "core/text/pending.h"
#include "core/text/segment_query.h"
#include "core/text/tombstones.h"
#include "core/text/top_rows.h"

namespace braid::text {

struct LiveSegment {
    std::shared_ptr<const Segment> segment;
    std::shared_ptr<const Tombstones> dead;
};

struct Corpus {
    std::vector<LiveSegment> segments;
    std::shared_ptr<const PendingRows> pending;
    Doc pending_count = 0;

    Statistics statistics(const Query& query) const;
};

// Everything that it points to must outlive the search.
struct SearchTerms {
    // What orders the rows; null if any order will do.
    const Query* ranking = nullptr;
    const Scorer* scorer = nullptr;
    // A row must match all of these,
    std::vector<const Query*> required;
    // and its bytes must pass this test, if there is one.
    std::function<bool(std::string_view)> accepts;
    bool only_nulls = false;
    // How many rows will probably be wanted.
    size_t expected_rows = 10;
};

// Gives the rows that have a score, best first; then the other texts; then the NULLs. It finds a batch of
// the best rows at a time, and each batch, larger than the last, resumes where that one ended.
class CorpusSearch {
public:
    struct Found {
        std::string_view row_bytes;  // valid until the next call
        Points points;
        bool is_null;
    };

    CorpusSearch(const Corpus& corpus, SearchTerms terms);

    bool next(Found& found);
    uint64_t visited() const { return visited_; }

    // For a search with no ranking, in place of `next`: how many rows `accepts` would be asked about, and the
    // statistics of the rows that would be given.
    uint64_t candidates() const;
    Statistics statistics(const Query& query);

private:
    // A segment; or, last, the pending rows.
    struct Part {
        std::optional<SegmentQuery> ranking;
        std::optional<DocSet> allowed;
        std::optional<RowCursor> rows;
    };
    enum class Stage { scored, unscored, nulls, done };

    bool is_pending(uint32_t part) const { return part == corpus_.segments.size(); }
    Doc doc_count(uint32_t part) const;
    bool is_null(uint32_t part, Doc doc) const;
    bool has_nulls(uint32_t part) const;
    std::string_view row_bytes(uint32_t part, Doc doc);
    DocSet matches(uint32_t part, const Query& query) const;
    void require(uint32_t part, const Query& query);

    void open_parts();
    void find_batch();
    void expect_row(size_t place) const;
    void rank_pending(TopRows& top);
    bool next_scored(Found& found);
    DocSet unscored_docs(uint32_t part) const;
    bool next_unscored(Found& found);
    DocSet count_texts(uint32_t part, Statistics& statistics);

    const Corpus& corpus_;
    SearchTerms terms_;
    bool requires_ranking_ = false;
    std::vector<Part> parts_;
    Stage stage_ = Stage::scored;
    uint64_t visited_ = 0;

    size_t batch_size_ = 0;
    std::vector<ScoredRow> batch_;
    size_t given_ = 0;

    uint32_t part_ = 0;
    std::optional<DocSet> unscored_;
    Doc next_doc_ = 0;
};

}  // namespace braid::text
