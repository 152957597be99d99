// The server's index access method callbacks, over a Method.
#include <vector>

#include "index/cost.h"
#include "index/filter/tree.h"
#include "index/method.h"
#include "index/progress.h"
#include "index/scan.h"
#include "index/table/row_check.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "pg/wal.h"

extern "C" {
#include "access/amapi.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "utils/lsyscache.h"
}

namespace braid::index {
namespace {

const Registration* registrations = nullptr;

bool orders_rows(const FormData_pg_amop& member) {
    return member.amoppurpose == AMOP_ORDER;
}

bool validate_class(Oid operator_class) {
    return !pg::find_operator(get_opclass_family(operator_class), [](const FormData_pg_amop& member) {
        return get_op_rettype(member.amopopr) != (orders_rows(member) ? FLOAT8OID : BOOLOID);
    });
}

// The searched column comes first, and only filter columns follow.
void check_columns(Relation index) {
    for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); ++column) {
        const auto fits = [&](const FormData_pg_amop& member) {
            return column == 0 ? orders_rows(member) : is_comparison(member.amopstrategy);
        };
        if (!pg::call([&] { return pg::find_operator(index->rd_opfamily[column], fits); }))
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, strformat("column %d of index \"%s\" cannot be %s",
                                                                 column + 1, RelationGetRelationName(index),
                                                                 column > 0 ? "a filter column" : "searched"))
                .with_hint("Name one vector or text column first, then the columns to filter on.");
    }
}

IndexBuildResult* build(Relation heap, Relation index, IndexInfo* info) {
    auto* result = static_cast<IndexBuildResult*>(palloc(sizeof(IndexBuildResult)));
    pg::fence([&] {
        check_columns(index);
        const BuildCounts counts = method_of(index)->build(heap, index, info);
        pg::log_whole_index(index);
        *result = {counts.table_rows, counts.index_rows};
    });
    return result;
}

void build_init_fork(Relation index) {
    pg::fence([&] {
        pg::write_init_fork(index, [&](pg::MutablePage page) { method_of(index)->init_empty(index, page); });
    });
}

bool insert(Relation index, Datum* values, bool* nulls, ItemPointer tid, Relation heap, IndexUniqueCheck,
            bool, IndexInfo*) {
    pg::fence([&] {
        const pg::ScratchContext memory;
        const pg::InContext in_row(memory.get());
        std::vector<std::byte> filter_bytes(filter_width(index));
        encode_filter_columns(index, values, nulls, filter_bytes);
        method_of(index)->insert({index, heap, *tid, values[0], nulls[0], filter_bytes});
    });
    return false;
}

// `pass` says whether it counted the rows.
IndexBulkDeleteResult* run_vacuum(IndexVacuumInfo* info, IndexBulkDeleteResult* result,
                                  FunctionRef<bool(Vacuum&)> pass) {
    Relation heap = table_open(info->index->rd_index->indrelid, NoLock);
    Vacuum vacuum{info->index, heap, info->strategy};
    if (pg::fence([&] { return pass(vacuum); })) {
        if (result == nullptr)
            result = static_cast<IndexBulkDeleteResult*>(palloc0(sizeof(IndexBulkDeleteResult)));
        result->num_index_tuples = vacuum.rows_left;
        result->tuples_removed += vacuum.rows_removed;
        result->pages_deleted = result->pages_free = vacuum.free_pages;
    }
    if (result != nullptr)
        result->num_pages = RelationGetNumberOfBlocks(info->index);
    table_close(heap, NoLock);
    return result;
}

IndexBulkDeleteResult* bulk_delete(IndexVacuumInfo* info, IndexBulkDeleteResult* result,
                                   IndexBulkDeleteCallback is_dead, void* state) {
    return run_vacuum(info, result, [&](Vacuum& vacuum) {
        RowCheck check(vacuum.heap, vacuum.index);
        const auto test = [&](const ItemPointerData& tid) {
            check(tid);
            return pg::call(is_dead, const_cast<ItemPointer>(&tid), state);
        };
        FilterTree(vacuum.index).remove_dead(test);
        method_of(vacuum.index)->remove_dead(vacuum, test);
        return true;
    });
}

IndexBulkDeleteResult* clean_up(IndexVacuumInfo* info, IndexBulkDeleteResult* result) {
    if (info->analyze_only)
        return result;
    return run_vacuum(info, result, [](Vacuum& vacuum) { return method_of(vacuum.index)->clean_up(vacuum); });
}

}  // namespace

void Vacuum::pause() {
    pg::call([] { BRAID_VACUUM_DELAY_POINT(); });
}

const Method* method_of(Relation index) {
    const Registration* found =
        index->rd_indam != nullptr ? Registration::find(index->rd_indam->amoptions) : nullptr;
    return found != nullptr ? &found->method() : nullptr;
}

const void* default_options(Relation index) {
    return Registration::find(index->rd_indam->amoptions)->default_options();
}

Registration::Registration(const Method& method, OptionParser parser) noexcept
    : method_(method), parser_(parser), next_(std::exchange(registrations, this)) {}

const Registration* Registration::find(OptionParser parser) {
    const Registration* entry = registrations;
    while (entry != nullptr && entry->parser_ != parser)
        entry = entry->next_;
    return entry;
}

bytea* Registration::parse_options(Datum options, bool validate) const {
    local_relopts definitions;
    method_.define_options(&definitions);
    return static_cast<bytea*>(build_local_reloptions(&definitions, options, validate));
}

const void* Registration::default_options() const {
    if (defaults_ == nullptr) {
        const pg::InContext forever(TopMemoryContext);
        defaults_ = pg::call(parser_, Datum{0}, false);
    }
    return defaults_;
}

IndexAmRoutine* Registration::make_routine() const {
    IndexAmRoutine& routine = *pg::call([] { return makeNode(IndexAmRoutine); });
    routine.amcanorderbyop = true;
    routine.amcanmulticol = true;
    routine.amoptionalkey = true;
    routine.amsearcharray = true;
    routine.amsearchnulls = true;
    routine.amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;

    routine.ambuild = build;
    routine.ambuildempty = build_init_fork;
    routine.ambuildphasename = [](int64 phase) { return const_cast<char*>(phase_name(phase)); };
    routine.aminsert = insert;
    routine.ambulkdelete = bulk_delete;
    routine.amvacuumcleanup = clean_up;
    routine.amoptions = parser_;
    routine.amvalidate = validate_class;
    set_cost_callback(routine);
    set_scan_callbacks(routine, method_.traits().has_matching);
    return &routine;
}

}  // namespace braid::index
