// Binding when a statement runs: rights, and statistics that hold for the whole statement.
#include "planner/bind.h"

#include <map>

#include "bm25/meta.h"
#include "bm25/reader.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "types/text_datum.h"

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

    // Visits the indexes that hold its rows: itself, or its partitions', for as long as `visit` returns true.
    void visit_leaves(FunctionRef<bool(Relation)> visit) const {
        if (index_->rd_rel->relkind != RELKIND_PARTITIONED_INDEX) {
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

    bool has_foreign_partition() const {
        if (heap_->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
            return false;
        return pg::call([&] {
            List* tables = find_all_inheritors(RelationGetRelid(heap_), NoLock, nullptr);
            for (int i = 0; i < list_length(tables); ++i) {
                if (get_rel_relkind(list_nth_oid(tables, i)) == RELKIND_FOREIGN_TABLE)
                    return true;
            }
            return false;
        });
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
        pg::call([&] {
            const Oid table = RelationGetRelid(heap_);
            if (pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK)
                return;
            Bitmapset* columns = nullptr;
            if (const AttrNumber column = index_->rd_index->indkey.values[0]; column != InvalidAttrNumber)
                columns = bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber);
            else
                pull_varattnos(static_cast<Node*>(linitial(RelationGetIndexExpressions(index_))), 1,
                               &columns);
            pull_varattnos(reinterpret_cast<Node*>(RelationGetIndexPredicate(index_)), 1, &columns);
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
    Datum bind(Datum query, Oid index, Oid role, Memo* policy_memo) {
        const std::string_view bytes = types::bytes_of_datum(query);
        std::string key(bytes);
        text::put(key, std::array{index, role});
        for (const Memo* memo : {&memo_, policy_memo}) {
            if (const std::string* bound = memo != nullptr ? memo->find(key) : nullptr)
                return types::text_datum(*bound);
        }
        Bm25Query parsed = Bm25Query::from_bytes(bytes);
        if (parsed.binding)
            return query;
        Memo* memo = add_binding(parsed, index, role) == Counted::in_index ? &memo_ : policy_memo;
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

    Counted add_binding(Bm25Query& query, Oid index, Oid role) {
        const Opened opened(index);
        opened.check_rights(role);
        Bm25Query::Binding& binding = query.binding.emplace(opened.binding());
        if (pg::call(check_enable_rls, RelationGetRelid(opened.heap()), role, false) == RLS_ENABLED) {
            binding.statistics = count_visible_rows(opened.heap(), opened.index(), role, query);
            return Counted::under_policy;
        }
        if (opened.has_foreign_partition())
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                        strformat("index \"%s\" has no statistics of the table's foreign partitions",
                                  RelationGetRelationName(opened.index())))
                .with_hint(
                    "Use hybrid_search, or body <@> (SELECT bm25_table_query(NULL::the_table, 'words')).");
        const text::Query terms = query.parse(*binding.analysis.analyzer());
        opened.visit_leaves([&](Relation leaf) {
            const std::shared_ptr<bm25::IndexReader> reader = bm25::IndexReader::of(leaf);
            if (reader->analysis() != binding.analysis)
                throw Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                            strformat("index \"%s\" has other options than the other partitions' indexes",
                                      RelationGetRelationName(leaf)))
                    .with_hint("Give it the same options with ALTER INDEX, and REINDEX it.");
            auto view = views_.find(RelationGetRelid(leaf));
            if (view == views_.end())
                view = views_.emplace(RelationGetRelid(leaf), reader->view(leaf)).first;
            binding.statistics += view->second.corpus(leaf).statistics(terms);
            return true;
        });
        return Counted::in_index;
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

// For the calls that the planner made, which are only ever part of a plan.
Datum bind_in_plan(FunctionCallInfo fcinfo, Oid index, Oid role) {
    void*& memo = fcinfo->flinfo->fn_extra;
    if (memo == nullptr)
        memo = &pg::make_in_context<Memo>(fcinfo->flinfo->fn_mcxt);
    return Statement::of(fcinfo).bind(PG_GETARG_DATUM(0), index, OidIsValid(role) ? role : GetUserId(),
                                      static_cast<Memo*>(memo));
}

Datum bind_words(FunctionCallInfo fcinfo, text::Syntax syntax) {
    const Bm25Query query{syntax, std::string(types::bytes_of_datum(PG_GETARG_DATUM(0)))};
    return Statement::of(fcinfo).bind(query.to_datum(), index_named(PG_GETARG_DATUM(1)), GetUserId(),
                                      nullptr);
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

// (query, index, role, internal)
BRAID_FUNCTION(bm25_bind_to_index) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return bind_in_plan(fcinfo, PG_GETARG_OID(1), PG_GETARG_OID(2));
}

// (query, table, index_name, the indexes that the role is for, role, internal)
BRAID_FUNCTION(bm25_bind_by_name) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_NULL();
    const Oid own = own_index(PG_GETARG_OID(1), types::bytes_of_datum(PG_GETARG_DATUM(2)));
    const auto& lent = *reinterpret_cast<const oidvector*>(PG_GETARG_POINTER(3));
    const bool is_lent = std::find(lent.values, lent.values + lent.dim1, own) != lent.values + lent.dim1;
    return bind_in_plan(fcinfo, OidIsValid(own) ? own : index_named(PG_GETARG_DATUM(2)),
                        is_lent ? PG_GETARG_OID(4) : InvalidOid);
}

BRAID_FUNCTION(bm25_bound_any_word_query) {
    return bind_words(fcinfo, text::Syntax::any_word);
}

BRAID_FUNCTION(bm25_bound_websearch_query) {
    return bind_words(fcinfo, text::Syntax::websearch);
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
