#include <cmath>

#include "hnsw/graph.h"
#include "hnsw/options.h"
#include "hnsw/verbs.h"

namespace braid::hnsw {
namespace {

class Hnsw final : public index::Method {
public:
    Traits traits() const override {
        return {.is_approximate = true, .has_matching = false, .is_scattered = true};
    }
    void define_options(local_relopts* options) const override { hnsw::define_options(options); }

    index::BuildCounts build(Relation heap, Relation index, IndexInfo* info) const override {
        return hnsw::build(heap, index, info);
    }
    void init_empty(Relation index, pg::MutablePage metapage) const override {
        init_metapage(index, metapage);
    }
    void insert(const index::NewRow& row) const override { hnsw::insert(row); }

    void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead) const override {
        hnsw::remove_dead(vacuum, is_dead);
    }
    bool clean_up(index::Vacuum& vacuum) const override {
        hnsw::clean_up(vacuum);
        return false;
    }

    std::unique_ptr<index::Search> search(const index::SearchRequest& request) const override {
        return hnsw::search(request);
    }
    double entries_read_first(double index_rows) const override { return 100 * std::log2(index_rows + 2); }

    void describe(Relation index, index::Report& report) const override { hnsw::describe(index, report); }
    void verify(Relation index, index::EntryVisitor visit) const override { hnsw::verify(index, visit); }
};

const Hnsw kMethod;

}  // namespace

BRAID_ACCESS_METHOD(hnsw_handler, kMethod)

}  // namespace braid::hnsw
