#include <cmath>

#include "ivf/meta.h"
#include "ivf/options.h"
#include "ivf/retrain.h"
#include "ivf/verbs.h"

namespace braid::ivf {
namespace {

class ListMethod final : public index::Method {
public:
    explicit ListMethod(lists::Family family) noexcept : family_(family) {}

    Traits traits() const override { return {.is_approximate = true, .has_matching = false}; }
    void define_options(local_relopts* options) const override { ivf::define_options(family_, options); }

    index::BuildCounts build(Relation heap, Relation index, IndexInfo* info) const override {
        return ivf::build(family_, heap, index, info);
    }
    void init_empty(Relation, pg::MutablePage metapage) const override { init_metapage(metapage); }
    void insert(const index::NewRow& row) const override { ivf::insert(family_, row); }

    void remove_dead(index::Vacuum& pass, index::TidTest is_dead) const override {
        ivf::remove_dead(pass, is_dead);
    }
    bool clean_up(index::Vacuum& pass) const override {
        retrain_fully(family_, {pass.index, pass.heap});
        return false;
    }

    std::unique_ptr<index::Search> search(const index::SearchRequest& request) const override {
        return ivf::search(family_, request);
    }
    double entries_read_first(double index_rows) const override { return 20 * std::sqrt(index_rows); }

    void describe(Relation index, index::Report& report) const override {
        ivf::describe(family_, index, report);
    }
    void verify(Relation index, index::EntryVisitor visit) const override { ivf::verify(index, visit); }

private:
    lists::Family family_;
};

const ListMethod ivfpq(lists::Family::ivfpq);
const ListMethod ivfflat(lists::Family::ivfflat);
const ListMethod lsh(lists::Family::lsh);

}  // namespace

BRAID_ACCESS_METHOD(ivfpq_handler, ivfpq)
BRAID_ACCESS_METHOD(ivfflat_handler, ivfflat)
BRAID_ACCESS_METHOD(lsh_handler, lsh)

}  // namespace braid::ivf
