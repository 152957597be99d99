// A model and its lists.
#pragma once

#include <memory>
#include <vector>

#include "core/lists/search.h"
#include "ivf/budget.h"
#include "ivf/meta.h"

namespace braid::ivf {

// What a backend keeps of a generation.
class Generation {
public:
    Generation(Relation index, const GenerationInfo& info);
    static std::shared_ptr<Generation> open(Relation index, const GenerationInfo& info);
    // Writes a model and an empty directory, which nothing names yet.
    static GenerationInfo create(const Writer& writer, uint32_t number, const lists::ModelData& model);

    uint32_t number() const { return number_; }
    const lists::Model& model() const { return model_; }
    uint32_t lists() const { return static_cast<uint32_t>(heads_.size()); }
    // The first so many lists hold each row once.
    uint32_t lists_per_table() const { return lists() / model_.partitioner().tables(); }
    List list(Relation index, uint32_t number) const;

    // Visits the page that `progress` is at, unless its list is empty, and advances.
    void read_next_page(Relation index, Progress& progress,
                        FunctionRef<void(const pg::LockedPage&)> visit) const;

    // Appends each record to its lists. With a budget, it reads each list first and skips the rows that are
    // there already; it stops once the budget is spent.
    void append(const Writer& writer, const lists::EncodedRows& rows, PageBudget* budget = nullptr) const;

private:
    friend class PageStore;

    // A page, as it was last seen.
    struct PageHint {
        Buffer buffer = InvalidBuffer;
        BlockNumber next = InvalidBlockNumber;
    };

    std::span<const std::byte*> drop_present(Relation index, uint32_t list,
                                             std::span<const std::byte*> records, PageBudget& budget) const;

    uint32_t number_;
    lists::Model model_;
    std::vector<BlockNumber> directory_;
    std::vector<BlockNumber> heads_;  // invalid if unknown or empty
    std::vector<PageHint> hints_;     // by block
};

// A generation's lists, for a search. Those before `first_list` read as empty, as all do once the budget is
// spent.
class PageStore final : public lists::ListStore {
public:
    PageStore(Relation index, Generation& generation, uint32_t first_list, PageBudget* budget = nullptr)
        : index_(index), generation_(generation), first_list_(first_list), budget_(budget) {}

    void expect(std::span<const uint32_t> lists) override;
    void read(uint32_t list, uint32_t next, lists::BlockVisitor visit) override;

private:
    Generation::PageHint hint(BlockNumber block) const;
    void remember(const pg::LockedPage& page);
    ptrdiff_t distance_to(BlockNumber block, const pg::LockedPage& from) const;

    Relation index_;
    Generation& generation_;
    uint32_t first_list_;
    PageBudget* budget_;
};

}  // namespace braid::ivf
