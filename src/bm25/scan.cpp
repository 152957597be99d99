#include <algorithm>
#include <list>

#include "bm25/meta.h"
#include "bm25/reader.h"
#include "bm25/rows.h"
#include "bm25/verbs.h"
#include "core/base/sort.h"
#include "index/table/row_check.h"
#include "index/table/row_reader.h"
#include "types/text/datum.h"

extern "C" {
#include "nodes/tidbitmap.h"
}

namespace braid::bm25 {
namespace {

// What to look for at first when the LIMIT is not known.
constexpr size_t kDefaultRows = 16;

class Scan final : public index::Search {
public:
    explicit Scan(const index::SearchRequest& request)
        : request_(request), reader_(IndexReader::of(request.index)), view_(reader_->view(request.index)) {
        text::SearchTerms terms;
        const bool has_order = request.order != nullptr && (request.order->sk_flags & SK_ISNULL) == 0;
        if (has_order && request.goal.wanted != index::SearchGoal::Wanted::all) {
            // No NULL matches anything.
            if (!request.matches.empty())
                return;
            terms.only_nulls = true;
        } else if (has_order) {
            order_ = &compile(request.order->sk_argument);
            if (fits(*order_)) {
                terms.ranking = &order_->query();
                terms.scorer = &order_->scorer();
            }
        }
        for (const ScanKeyData& key : request.matches) {
            if (const types::CompiledQuery& query = compile(key.sk_argument); fits(query))
                terms.required.push_back(&query.query());
            else
                needs_recheck_ = true;
        }
        add_filter(terms);
        terms.expected_rows = request.goal.rows > 0 ? reader_->rows_to_find(request.goal.rows) : kDefaultRows;
        request.counts.strategy = terms.ranking != nullptr ? "block-max"
                                  : order_ != nullptr      ? "table scores"
                                                           : "match";
        search_.emplace(view_.corpus(request.index), std::move(terms));
        if (order_ != nullptr && !fits(*order_))
            score_from_table();
    }

    void close() override {
        if (request_.goal.rows > 0)
            reader_->note_scan(request_.goal.rows, given_);
    }

    bool next(index::Hit& hit) override {
        ++given_;
        if (!sorted_)
            return next_of_index(hit);
        if (sorted_->empty())
            return false;
        hit = sorted_->back();
        sorted_->pop_back();
        return true;
    }

    int64_t add_to(TIDBitmap* bitmap, bool needs_recheck) override {
        index::RowCheck check(request_.heap, request_.index);
        std::array<ItemPointerData, 512> tids;
        int64_t total = 0;
        for (size_t count = tids.size(); count == tids.size(); total += static_cast<int64_t>(count)) {
            count = 0;
            for (index::Hit hit{}; count < tids.size() && next(hit);)
                check(tids[count++] = hit.tid);
            pg::call(tbm_add_tuples, bitmap, tids.data(), static_cast<int>(count),
                     needs_recheck || needs_recheck_);
        }
        return total;
    }

private:
    // A condition usually repeats the words of the ordering, and needs none of its statistics.
    types::CompiledQuery& compile(Datum datum) {
        types::Bm25Query query = types::Bm25Query::from_datum(datum);
        if (!queries_.empty() && query.binding && query.binding->analysis == queries_.back().analysis() &&
            query.syntax == last_query_.syntax && query.words == last_query_.words)
            return queries_.back();
        last_query_ = std::move(query);
        return queries_.emplace_back(last_query_);
    }

    // A query that was bound to another index, with another analyzer, has terms that this one lacks.
    bool fits(const types::CompiledQuery& query) const { return query.analysis() == reader_->analysis(); }

    void add_filter(text::SearchTerms& terms) {
        const index::Filter& filter = request_.filter;
        if (filter.accepts_all())
            return;
        terms.accepts = [&filter](std::string_view row) {
            return filter.accepts(filter_bytes_of(row), tid_of(row));
        };
        for (std::vector<std::string>& labels : filter.labels()) {
            std::transform(labels.begin(), labels.end(), labels.begin(), term_of_label);
            terms.required.push_back(&label_queries_.emplace_back(text::any_of_terms(std::move(labels))));
        }
    }

    bool next_of_index(index::Hit& hit) {
        if (!search_)
            return false;
        text::CorpusSearch::Found found{};
        const uint64_t visited = search_->visited();
        const bool has_row = search_->next(found);
        request_.counts.visited += search_->visited() - visited;
        if (has_row)
            hit = {tid_of(found.row_bytes), order_ != nullptr ? order_->distance(found.points) : 0,
                   found.is_null || order_ == nullptr, needs_recheck_};
        return has_row;
    }

    void score_from_table() {
        std::vector<index::Hit> hits;
        index::RowReader table(request_.heap, request_.index, request_.snapshot);
        for (index::Hit hit{}; next_of_index(hit); ++request_.counts.reranked) {
            const auto score = [&](Datum value) {
                hit.value = order_->distance(
                    order_->read(value, is_on_array(request_.index)).points(order_->scorer()));
            };
            if (table.read(hit.tid, score) != index::RowReader::Found::no_row)
                hits.push_back(hit);
        }
        table.close();
        sort_cancellably(hits, [](const index::Hit& a, const index::Hit& b) {
            return std::pair(a.is_null, a.value) > std::pair(b.is_null, b.value);
        });
        sorted_ = std::move(hits);
    }

    index::SearchRequest request_;
    std::shared_ptr<IndexReader> reader_;
    View view_;
    std::list<types::CompiledQuery> queries_;
    types::Bm25Query last_query_;
    types::CompiledQuery* order_ = nullptr;
    std::list<text::Query> label_queries_;
    bool needs_recheck_ = false;
    size_t given_ = 0;
    std::optional<text::CorpusSearch> search_;
    std::optional<std::vector<index::Hit>> sorted_;  // worst first
};

}  // namespace

std::unique_ptr<index::Search> search(const index::SearchRequest& request) {
    return std::make_unique<Scan>(request);
}

}  // namespace braid::bm25
