// Binding when a statement runs: rights, and statistics that hold for the whole statement.
#include "planner/bind/bind.h"

#include <map>

#include "bm25/meta.h"
#include "bm25/reader.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "planner/bind/visible_rows.h"
#include "planner/citus.h"
#include "types/text/datum.h"

extern "C" {
#include "access/relation.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"
}

namespace braid::planner {
namespace {

using types::Bm25Query;

// A bm25 index and its table, which stay locked until the transaction ends.
class Opened {
public:
    explicit Opened(Oid index) {
        const Oid table = pg::call(IndexGetRelation, index, true);
        if (!OidIsValid(table))
            throw not_bm25(index);
        heap_ = pg::call(table_open, table, AccessShareLock);
        index_ = pg::call(index_open, index, AccessShareLock);
        if (!bm25::is_bm25(index_))
            throw not_bm25(index);
        if (!index_->rd_index->indisvalid)
            throw Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                        strformat("index \"%s\" is not valid", RelationGetRelationName(index_)));
        if (RELATION_IS_OTHER_TEMP(index_) || (!RelationIsPermanent(index_) && RecoveryInProgress()))
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, strformat("cannot read index \"%s\" in this session",
                                                                 RelationGetRelationName(index_)));
    }
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;
    ~Opened() {
        if (pg::unwinding())
            return;
        index_close(index_, NoLock);
        table_close(heap_, NoLock);
    }

    Relation heap() const { return heap_; }
    Relation index() const { return index_; }
    bool is_partitioned() const { return index_->rd_rel->relkind == RELKIND_PARTITIONED_INDEX; }

    // Visits the indexes that hold its rows: itself, or its partitions', for as long as `visit` returns true.
    void visit_leaves(FunctionRef<bool(Relation)> visit) const {
        if (!is_partitioned()) {
            visit(index_);
            return;
        }
        List* members = pg::call(find_all_inheritors, RelationGetRelid(index_), NoLock, nullptr);
        for (int i = 0; i < list_length(members); ++i) {
            const Oid member = list_nth_oid(members, i);
            if (pg::call(get_rel_relkind, member) == RELKIND_INDEX && !visit(Opened(member).index()))
                return;
        }
    }

    // Its table's partitions, or its children if they are wanted, at any depth.
    std::vector<Oid> descendants(bool has_children) const {
        std::vector<Oid> found;
        if (!heap_->rd_rel->relhassubclass || !(has_children || is_partitioned()))
            return found;
        const LOCKMODE lock = is_partitioned() ? NoLock : AccessShareLock;
        List* tables = pg::call(find_all_inheritors, RelationGetRelid(heap_), lock, nullptr);
        for (int i = 1; i < list_length(tables); ++i)
            found.push_back(list_nth_oid(tables, i));
        return found;
    }

    Bm25Query::Binding binding() const {
        std::optional<Bm25Query::Binding> binding;
        visit_leaves([&](Relation leaf) {
            binding = {bm25::IndexReader::of(leaf)->analysis()};
            bm25::apply_tuning(index_, *binding);
            return false;
        });
        return binding ? *std::move(binding) : bm25::binding_from_options(index_);
    }

    // The role must be able to select what the index is made from.
    void check_rights(Oid role) const {
        const Oid table = RelationGetRelid(heap_);
        if (pg::call(pg_class_aclcheck, table, role, ACL_SELECT) == ACLCHECK_OK)
            return;
        const IndexedValue value = IndexedValue::of(index_);
        pg::call([&] {
            Bitmapset* columns = nullptr;
            pull_varattnos(value.expression, 1, &columns);
            pull_varattnos(reinterpret_cast<Node*>(value.predicate), 1, &columns);
            bool may_select = !bms_is_empty(columns);
            for (int member = -1; may_select && (member = bms_next_member(columns, member)) >= 0;) {
                const auto column = static_cast<AttrNumber>(member + FirstLowInvalidHeapAttributeNumber);
                may_select =
                    column > 0 && pg_attribute_aclcheck(table, column, role, ACL_SELECT) == ACLCHECK_OK;
            }
            if (!may_select)
                aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(heap_));
        });
    }

private:
    static Error not_bm25(Oid relation) {
        const char* name = pg::call(get_rel_name, relation);
        return {ERRCODE_WRONG_OBJECT_TYPE,
                strformat("\"%s\" is not a bm25 index", name != nullptr ? name : "")};
    }

    Relation heap_;
    Relation index_;
};

// What a query is to be bound to, and with whose rights.
struct Target {
    Oid index;
    Oid role;
    bool has_children = true;
};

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
        const Opened opened(target.index);
        opened.check_rights(target.role);
        if (is_citus_table(RelationGetRelid(opened.heap())))
            throw foreign_rows_error(opened);
        Bm25Query::Binding& binding = query.binding.emplace(opened.binding());
        const text::Query terms = query.parse(*binding.analysis.analyzer());
        if (pg::call(check_enable_rls, RelationGetRelid(opened.heap()), target.role, false) == RLS_ENABLED) {
            binding.statistics =
                count_under_policy(opened, {opened.heap(), target.has_children, target.role}, query, terms);
            return Counted::under_policy;
        }
        text::Statistics statistics;
        for (const Oid table : opened.descendants(target.has_children)) {
            if (pg::call(get_rel_relkind, table) == RELKIND_FOREIGN_TABLE)
                throw foreign_rows_error(opened);
            if (!opened.is_partitioned())
                statistics += count_child(opened, table, query, terms);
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

    static text::Statistics count_under_policy(const Opened& opened, const VisibleTable& table,
                                               const Bm25Query& query, const text::Query& terms) {
        VisibleRows rows(table, opened.index());
        opened.visit_leaves(
            [&](Relation leaf) { return rows.count_in(leaf, query.binding->analysis, terms); });
        return rows.are_counted() ? rows.statistics()
                                  : count_visible_rows(table, IndexedValue::of(opened.index()), query);
    }

    static Error foreign_rows_error(const Opened& opened) {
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
    text::Statistics count_child(const Opened& parent, Oid table, const Bm25Query& query,
                                 const text::Query& terms) {
        Relation child = pg::call(table_open, table, NoLock);
        const IndexedValue value = IndexedValue::of(parent.index()).in_child(parent.heap(), child);
        const auto count = [&]() -> text::Statistics {
            if (RELATION_IS_OTHER_TEMP(child))
                return {};
            for (const Oid id : indexes_on({table, InvalidOid, value.expression})) {
                const Opened own(id);
                if (own.binding().analysis == query.binding->analysis &&
                    pg::call(equal, IndexedValue::of(own.index()).predicate, value.predicate))
                    return count_in(own.index(), terms);
            }
            return count_own_rows(child, value, query);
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

List* parse_name(std::string_view name) {
    List* parts = NIL;
    char* copy = pg::call(pnstrdup, name.data(), name.size());
    return pg::call(SplitIdentifierString, copy, '.', &parts) ? parts : NIL;
}

Oid index_named(Datum name) {
    const RangeVar* relation = pg::call(
        [&] { return makeRangeVarFromNameList(textToQualifiedNameList(PG_DETOAST_DATUM_PACKED(name))); });
    const Oid index = pg::call([&] { return RangeVarGetRelid(relation, NoLock, true); });
    if (!OidIsValid(index))
        throw Error(ERRCODE_UNDEFINED_OBJECT, strformat("index \"%s\" does not exist", relation->relname));
    return index;
}

// Only for a call that is part of a plan.
Memo* policy_memo_of(FunctionCallInfo fcinfo) {
    void*& memo = fcinfo->flinfo->fn_extra;
    if (memo == nullptr)
        memo = &pg::make_in_context<Memo>(fcinfo->flinfo->fn_mcxt);
    return static_cast<Memo*>(memo);
}

// For the calls that the planner made.
Datum bind_in_plan(FunctionCallInfo fcinfo, Target target) {
    target.role = OidIsValid(target.role) ? target.role : GetUserId();
    return Statement::of(fcinfo).bind(PG_GETARG_DATUM(0), target, policy_memo_of(fcinfo));
}

// See mark_as_planned.
bool is_planned(FunctionCallInfo fcinfo) {
    const Node* call = fcinfo->flinfo->fn_expr;
    return call != nullptr && IsA(call, FuncExpr) &&
           reinterpret_cast<const FuncExpr*>(call)->funcformat == COERCE_SQL_SYNTAX;
}

Datum bind_words(FunctionCallInfo fcinfo, text::Syntax syntax, bool has_children = true) {
    const Bm25Query query{syntax, std::string(types::bytes_of_datum(PG_GETARG_DATUM(0)))};
    return Statement::of(fcinfo).bind(query.to_datum(),
                                      {index_named(PG_GETARG_DATUM(1)), GetUserId(), has_children},
                                      is_planned(fcinfo) ? policy_memo_of(fcinfo) : nullptr);
}

}  // namespace

Oid own_index(Oid table, std::string_view name) {
    List* parts = parse_name(name);
    const Oid schema = pg::call(get_rel_namespace, table);
    if (parts == NIL || list_length(parts) > 2 ||
        (list_length(parts) == 2 &&
         pg::call(get_namespace_oid, static_cast<char*>(linitial(parts)), true) != schema))
        return InvalidOid;
    const Oid index = pg::call(get_relname_relid, static_cast<char*>(llast(parts)), schema);
    return OidIsValid(index) && pg::call(IndexGetRelation, index, true) == table ? index : InvalidOid;
}

Bm25Query::Binding binding_of(Oid index) {
    return Opened(index).binding();
}

// (query, index, has_children, role, internal)
BRAID_FUNCTION(bm25_bind_to_index) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return bind_in_plan(fcinfo, {PG_GETARG_OID(1), PG_GETARG_OID(3), PG_GETARG_BOOL(2)});
}

// (query, table, index_name, the indexes that the role is for, has_children, role, internal)
BRAID_FUNCTION(bm25_bind_by_name) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_NULL();
    const Oid own = own_index(PG_GETARG_OID(1), types::bytes_of_datum(PG_GETARG_DATUM(2)));
    const auto& lent = *reinterpret_cast<const oidvector*>(PG_GETARG_POINTER(3));
    const bool is_lent = std::find(lent.values, lent.values + lent.dim1, own) != lent.values + lent.dim1;
    if (!OidIsValid(own))
        return bind_in_plan(fcinfo, {index_named(PG_GETARG_DATUM(2)), InvalidOid});
    return bind_in_plan(fcinfo, {own, is_lent ? PG_GETARG_OID(5) : InvalidOid, PG_GETARG_BOOL(4)});
}

BRAID_FUNCTION(bm25_bound_any_word_query) {
    return bind_words(fcinfo, text::Syntax::any_word);
}

BRAID_FUNCTION(bm25_bound_websearch_query) {
    return bind_words(fcinfo, text::Syntax::websearch);
}

BRAID_FUNCTION(bm25_part_query) {
    return bind_words(fcinfo, text::Syntax::any_word, false);
}

BRAID_FUNCTION(bm25_tokens) {
    types::Analysis analysis;
    if (PG_NARGS() == 2) {
        const Opened opened(index_named(PG_GETARG_DATUM(1)));
        opened.check_rights(GetUserId());
        analysis = opened.binding().analysis;
    }
    MemoryContext memory = CurrentMemoryContext;
    ArrayBuildState* terms = pg::call(initArrayResult, TEXTOID, memory, false);
    std::string buffer;
    const types::TextFields input(PG_GETARG_DATUM(0), false);
    analysis.analyzer()->analyze(input.get()[0], text::Offsets::no, 0, [&](const text::Token& token) {
        const Datum term = types::text_datum(types::from_utf8(token.term, buffer));
        pg::call(accumArrayResult, terms, term, false, TEXTOID, memory);
        pfree(DatumGetPointer(term));
    });
    return pg::call(makeArrayResult, terms, memory);
}

}  // namespace braid::planner
