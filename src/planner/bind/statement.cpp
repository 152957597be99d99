#include "planner/bind/statement.h"

#include <algorithm>
#include <map>

#include "bm25/reader.h"
#include "pg/list.h"
#include "pg/memory.h"
#include "planner/bind/count.h"
#include "planner/bind/operand.h"
#include "planner/bind/visible_rows.h"
#include "planner/citus.h"
#include "types/text/datum.h"

extern "C" {
#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
}

namespace braid::planner {
namespace {

using types::Bm25Query;

// Queries already bound. The same one usually comes from several clauses, and from one of them for each row.
class Memo {
public:
    const std::string* find(const std::string& key) const {
        const auto entry = entries_.find(key);
        return entry != entries_.end() ? &entry->second : nullptr;
    }
    void add(std::string key, std::string bound) {
        constexpr size_t kEntryOverhead = 128;
        if (bytes_ > static_cast<size_t>(work_mem) * 1024)
            *this = {};
        bytes_ += key.size() + bound.size() + kEntryOverhead;
        entries_.emplace(std::move(key), std::move(bound));
    }

private:
    std::map<std::string, std::string> entries_;
    size_t bytes_ = 0;
};

// What the calls of one statement share. They find it by their memory context, which is the executor's.
// PL/pgSQL keeps one such context for many statements, so it holds only while the snapshot is the same.
class Statement {
public:
    explicit Statement(MemoryContext memory) : memory_(memory) { all().push_back(this); }
    Statement(const Statement&) = delete;
    Statement& operator=(const Statement&) = delete;
    ~Statement() { std::erase(all(), this); }

    static Statement& of(FunctionCallInfo fcinfo) {
        const std::optional<Moment> now = Moment::now();
        MemoryContext memory = fcinfo->flinfo->fn_mcxt;
        // The recheck of a concurrently updated row runs in a context below the statement's.
        for (MemoryContext context = memory; context != nullptr; context = context->parent) {
            for (Statement* statement : all()) {
                if (statement->memory_ == context && now && statement->moment_ == now)
                    return *statement;
            }
        }
        const auto stale =
            std::find_if(all().begin(), all().end(), [&](Statement* old) { return old->memory_ == memory; });
        Statement& statement =
            stale != all().end() ? **stale : pg::make_in_context<Statement>(memory, memory);
        statement.moment_ = now;
        statement.views_.clear();
        statement.memo_ = {};
        return statement;
    }

    // A policy may show other rows as soon as a setting changes, so what was counted under one is kept only
    // in `policy_memo`, if there is one, which must not outlive one run of one plan.
    Datum bind(Datum query, Target target, Memo* policy_memo) {
        const std::string_view bytes = types::bytes_of_datum(query);
        std::string key(bytes);
        text::put(key, std::array{target.index, target.role, Oid{target.has_children}});
        for (const Memo* memo : {&memo_, policy_memo}) {
            if (const std::string* bound = memo != nullptr ? memo->find(key) : nullptr)
                return types::text_datum(*bound);
        }
        Bm25Query parsed = Bm25Query::from_bytes(bytes);
        if (parsed.binding)
            return query;
        Memo* memo = add_binding(parsed, target) == Counted::in_index ? &memo_ : policy_memo;
        std::string bound = parsed.to_bytes();
        const Datum result = types::text_datum(bound);
        if (memo != nullptr)
            memo->add(std::move(key), std::move(bound));
        return result;
    }

private:
    struct Moment {
        TransactionId xmin;
        TransactionId xmax;
        uint64_t running;
        CommandId command;

        bool operator==(const Moment&) const = default;
        static std::optional<Moment> now() {
            if (!ActiveSnapshotSet())
                return std::nullopt;
            const SnapshotData& snapshot = *GetActiveSnapshot();
            return Moment{snapshot.xmin, snapshot.xmax, uint64_t{snapshot.xcnt} + snapshot.subxcnt,
                          snapshot.curcid};
        }
    };
    enum class Counted { in_index, under_policy };

    static std::vector<Statement*>& all() {
        static std::vector<Statement*> statements;
        return statements;
    }

    Counted add_binding(Bm25Query& query, Target target) {
        const TextIndex opened(target.index);
        opened.check_rights(target.role);
        if (is_citus_table(RelationGetRelid(opened.heap())))
            throw foreign_rows_error(opened);
        Bm25Query::Binding& binding = query.binding.emplace(opened.binding());
        const text::Query terms = query.parse(*binding.analysis.analyzer());
        if (pg::call(check_enable_rls, RelationGetRelid(opened.heap()), target.role, false) == RLS_ENABLED) {
            binding.statistics = count_under_policy({opened, target.has_children, target.role}, query, terms);
            return Counted::under_policy;
        }
        text::Statistics statistics;
        for (const Oid table : pg::oids(opened.descendants(target.has_children))) {
            if (pg::call(get_rel_relkind, table) == RELKIND_FOREIGN_TABLE)
                throw foreign_rows_error(opened);
            if (!opened.is_partitioned())
                statistics += count_child(opened, table, target.role, query, terms);
        }
        opened.visit_leaves([&](Relation leaf) {
            if (bm25::IndexReader::of(leaf)->analysis() != binding.analysis)
                throw Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                            strformat("index \"%s\" has other options than the other partitions' indexes",
                                      RelationGetRelationName(leaf)))
                    .with_hint("Give it the same options with ALTER INDEX, and REINDEX it.");
            statistics += count_in(leaf, terms);
            return true;
        });
        binding.statistics = std::move(statistics);
        return Counted::in_index;
    }

    static text::Statistics count_under_policy(const VisibleTable& table, const Bm25Query& query,
                                               const text::Query& terms) {
        VisibleRows rows(table);
        table.opened.visit_leaves(
            [&](Relation leaf) { return rows.count_in(leaf, query.binding->analysis, terms); });
        return rows.are_counted() ? rows.statistics() : count_visible_rows(table, query);
    }

    static Error foreign_rows_error(const TextIndex& opened) {
        return Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                     strformat("index \"%s\" has no statistics of the table's rows on other servers",
                               RelationGetRelationName(opened.index())))
            .with_hint("Use hybrid_search, or body <@> (SELECT bm25_table_query(NULL::the_table, 'words')).");
    }

    text::Statistics count_in(Relation index, const text::Query& terms) {
        auto view = views_.find(RelationGetRelid(index));
        if (view == views_.end())
            view = views_.emplace(RelationGetRelid(index), bm25::IndexReader::of(index)->view(index)).first;
        return view->second.corpus(index).statistics(terms);
    }

    // Nothing ties a child's indexes to its parent's, so any that would give the same counts will do.
    text::Statistics count_child(const TextIndex& parent, Oid table, Oid role, const Bm25Query& query,
                                 const text::Query& terms) {
        Relation child = pg::call(table_open, table, NoLock);
        const IndexedValue value = IndexedValue::of(parent.index()).in_child(parent.heap(), child);
        const auto count = [&]() -> text::Statistics {
            if (RELATION_IS_OTHER_TEMP(child))
                return {};
            for (const Oid id : indexes_on({table, InvalidOid, value.expression})) {
                const TextIndex own(id);
                if (own.binding().analysis == query.binding->analysis &&
                    pg::call(equal, IndexedValue::of(own.index()).predicate, value.predicate))
                    return count_in(own.index(), terms);
            }
            return count_child_rows(parent, child, role, query);
        };
        text::Statistics statistics = count();
        pg::call(table_close, child, NoLock);
        return statistics;
    }

    MemoryContext memory_;
    std::optional<Moment> moment_;
    std::map<Oid, bm25::View> views_;
    Memo memo_;
};

}  // namespace

Datum bind_query(FunctionCallInfo fcinfo, Datum query, Target target, bool is_in_plan) {
    void*& policy_memo = fcinfo->flinfo->fn_extra;
    if (is_in_plan && policy_memo == nullptr)
        policy_memo = &pg::make_in_context<Memo>(fcinfo->flinfo->fn_mcxt);
    return Statement::of(fcinfo).bind(query, target, static_cast<Memo*>(policy_memo));
}

}  // namespace braid::planner
