#include "core/text/merge.h"

#include <numeric>

#include "core/error.h"

namespace braid::text {
namespace {

struct Input {
    explicit Input(const MergeInput& from)
        : segment(*from.segment),
          dead(from.dead),
          terms(segment),
          postings(segment.postings(kScanReadAhead)) {}

    void next_term() {
        terms.next();
        key = sort_key(terms.term());
    }
    // The new number of the first live doc from this one on.
    Doc first_live(Doc doc) {
        while (doc != kNoDoc && new_docs[doc] == kNoDoc)
            doc = postings.next();
        return doc == kNoDoc ? kNoDoc : new_docs[doc];
    }

    const Segment& segment;
    const DocSet* dead;
    TermCursor terms;
    uint64_t key = sort_key(terms.term());
    Postings postings;
    std::vector<Doc> new_docs;
};

// Each input is in order of length, so its rows keep their order, and its postings need no sort.
void merge_rows(std::span<Input> inputs, SegmentWriter& writer) {
    struct Piece {
        Run run;
        size_t input;
    };
    std::vector<Piece> pieces;
    std::vector<RowCursor> rows;
    for (size_t i = 0; i < inputs.size(); ++i) {
        rows.emplace_back(inputs[i].segment, kScanReadAhead);
        inputs[i].new_docs.reserve(inputs[i].segment.doc_count());
        for (const Run& run : inputs[i].segment.runs())
            pieces.push_back({run, i});
    }
    std::stable_sort(pieces.begin(), pieces.end(),
                     [](const Piece& a, const Piece& b) { return a.run.length < b.run.length; });
    Doc next = 0;
    for (const auto& [run, i] : pieces) {
        Input& input = inputs[i];
        for (auto doc = static_cast<Doc>(input.new_docs.size()); doc < run.end; ++doc) {
            const bool is_dead = input.dead != nullptr && input.dead->contains(doc);
            input.new_docs.push_back(is_dead ? kNoDoc : next++);
            if (!is_dead)
                writer.add_row(run.length, rows[i][doc]);
        }
    }
}

using Heads = std::vector<std::pair<Doc, Input*>>;

void merge_postings(std::span<Input* const> inputs, Heads& heads, PostingsWriter& out) {
    for (Input* input : inputs) {
        input->postings.open(input->terms.info());
        heads.emplace_back(input->first_live(input->postings.seek(0)), input);
    }
    std::make_heap(heads.begin(), heads.end(), std::greater());
    while (!heads.empty()) {
        std::pop_heap(heads.begin(), heads.end(), std::greater());
        auto& [doc, input] = heads.back();
        const Doc limit = heads.size() > 1 ? heads.front().first : kNoDoc;
        for (; doc < limit; doc = input->first_live(input->postings.next()))
            out.add(doc, input->postings.frequency(), input->postings.position_gaps());
        if (doc == kNoDoc)
            heads.pop_back();
        else
            std::push_heap(heads.begin(), heads.end(), std::greater());
    }
}

}  // namespace

void merge_segments(std::span<const MergeInput> segments, Sink& sink) {
    std::vector<Input> inputs(segments.begin(), segments.end());
    SegmentWriter writer(sink, inputs[0].segment.format());
    merge_rows(inputs, writer);

    const auto is_later = [](const Input* a, const Input* b) {
        return a->key != b->key ? a->key > b->key : a->terms.term() > b->terms.term();
    };
    std::vector<Input*> waiting;
    std::vector<Input*> current;
    current.reserve(inputs.size());
    for (Input& input : inputs)
        current.push_back(&input);
    Heads heads;
    while (true) {
        check_interrupts();
        for (Input* input : current) {
            if (!input->terms.done()) {
                waiting.push_back(input);
                std::push_heap(waiting.begin(), waiting.end(), is_later);
            }
        }
        if (waiting.empty())
            break;
        current.clear();
        while (!waiting.empty() && (current.empty() || !is_later(waiting.front(), current[0]))) {
            std::pop_heap(waiting.begin(), waiting.end(), is_later);
            current.push_back(waiting.back());
            waiting.pop_back();
        }
        merge_postings(current, heads, writer.postings());
        writer.finish_term(current[0]->terms.term());
        for (Input* input : current)
            input->next_term();
    }
    writer.finish();
}

std::vector<size_t> choose_merge(std::span<const uint64_t> sizes, double ratio, uint64_t max_total) {
    std::vector<size_t> chosen(sizes.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    std::sort(chosen.begin(), chosen.end(), [&](size_t a, size_t b) { return sizes[a] < sizes[b]; });
    size_t count = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < chosen.size() && (total += sizes[chosen[i]]) <= max_total; ++i) {
        if (i > 0 && static_cast<double>(total) >= ratio * static_cast<double>(sizes[chosen[i]]))
            count = i + 1;
    }
    chosen.resize(count);
    return chosen;
}

}  // namespace braid::text
