#include <cmath>

#include "bm25/meta.h"
#include "bm25/reader.h"
#include "bm25/verbs.h"

namespace braid::bm25 {
namespace {

class Bm25 final : public index::Method {
public:
    Traits traits() const override { return {.is_approximate = false, .has_matching = true}; }
    void define_options(local_relopts* options) const override { bm25::define_options(options); }

    index::BuildCounts build(Relation heap, Relation index, IndexInfo* info) const override {
        return bm25::build(heap, index, info);
    }
    void init_empty(Relation index, pg::MutablePage metapage) const override {
        init_metapage(index, metapage);
    }
    void insert(const index::NewRow& row) const override { bm25::insert(row); }

    void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead) const override {
        bm25::remove_dead(vacuum, is_dead);
    }
    bool clean_up(index::Vacuum& vacuum) const override {
        bm25::clean_up(vacuum);
        return true;
    }

    std::unique_ptr<index::Search> search(const index::SearchRequest& request) const override {
        return bm25::search(request);
    }
    double entries_read_first(double index_rows) const override { return 2 * std::sqrt(index_rows); }

    void describe(Relation index, index::Report& report) const override { bm25::describe(index, report); }
    void verify(Relation index, index::EntryVisitor visit) const override { bm25::verify(index, visit); }
};

const Bm25 method;

}  // namespace

bool is_bm25(Relation index) {
    return index::method_of(index) == &method;
}

BRAID_ACCESS_METHOD(bm25_handler, method)

}  // namespace braid::bm25
