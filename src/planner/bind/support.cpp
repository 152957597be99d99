// The planner support function of `<@>`, `@@@`, bm25_highlight and the constructors that name an index.
#include <array>

#include "pg/catalog.h"
#include "pg/list.h"
#include "planner/bind/operand.h"
#include "planner/bind/statement.h"
#include "planner/bind/text_index.h"
#include "planner/citus.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
}

namespace braid::planner {
namespace {

using pg::as_node;

const Const* as_value(Node* node) {
    const auto* value = BRAID_NODE_IF(Const, node);
    return value != nullptr && !value->constisnull ? value : nullptr;
}

// The extension's own objects, which need not be on the search_path.
class Extension {
public:
    explicit Extension(Oid any_function)
        : schema_(pg::call(get_func_namespace, any_function)),
          query_type_(pg::call(pg::type_named, schema_, "bm25query")) {}

    Oid query_type() const { return query_type_; }

    // The name of the function that the node calls, if it is ours.
    std::string_view function_of(Node* node) const {
        const auto* call = BRAID_NODE_IF(FuncExpr, node);
        return call != nullptr ? pg::call(pg::c_function_name, call->funcid, schema_) : "";
    }

    Node* call(const char* name, std::span<Node* const> arguments) const {
        return pg::call([&] {
            std::array<Oid, FUNC_MAX_ARGS> types{};
            List* list = NIL;
            for (Node* node : arguments) {
                types[list_length(list)] = exprType(node);
                list = lappend(list, node);
            }
            const Oid function = GetSysCacheOid3(
                PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                PointerGetDatum(buildoidvector(types.data(), list_length(list))), ObjectIdGetDatum(schema_));
            return as_node(makeFuncExpr(function, get_func_rettype(function), list, InvalidOid, InvalidOid,
                                        COERCE_EXPLICIT_CALL));
        });
    }

    Node* apply(const char* name, Oid operand_type, const FuncExpr& original, Node* query) const {
        return pg::call([&] {
            const Oid id = GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name),
                                           ObjectIdGetDatum(operand_type), ObjectIdGetDatum(query_type_),
                                           ObjectIdGetDatum(schema_));
            Expr* clause =
                make_opclause(id, original.funcresulttype, false, static_cast<Expr*>(linitial(original.args)),
                              reinterpret_cast<Expr*>(query), InvalidOid, original.inputcollid);
            set_opfuncid(reinterpret_cast<OpExpr*>(clause));
            return as_node(clause);
        });
    }

    Node* constant(const types::Bm25Query& query) const {
        return as_node(pg::call(makeConst, query_type_, -1, InvalidOid, -1, query.to_datum(), false, false));
    }

private:
    Oid schema_;
    Oid query_type_;
};

Node* oid_constant(Oid type, Oid value) {
    return as_node(pg::call(makeConst, type, -1, InvalidOid, static_cast<int>(sizeof(Oid)),
                            ObjectIdGetDatum(value), false, true));
}

// A plan may hold a text search configuration's name, which the server's plan cache does not track.
void replan_after_config_changes() {
    static bool is_registered = false;
    const SyscacheCallbackFunction replan = [](Datum, int, uint32) { ResetPlanCache(); };
    if (std::exchange(is_registered, true))
        return;
    for (const int cache : {TSCONFIGOID, TSCONFIGMAP, TSDICTOID})
        pg::call(CacheRegisterSyscacheCallback, cache, replan, Datum{0});
}

Node* text_constant(std::string_view text) {
    return as_node(pg::call(makeConst, TEXTOID, -1, InvalidOid, -1, types::text_datum(text), false, false));
}

// Rewrites the query argument of one call.
class Binder {
public:
    enum class Use { score, match, highlight };

    Binder(const Extension& extension, PlannerInfo* root, Use use)
        : extension_(extension), root_(root), use_(use) {}

    // Null if the argument is best left as it is.
    Node* bind(Node* operand, Node* query) {
        if (!take_apart(query))
            return nullptr;
        operand_ = trace_operand(root_, operand);
        if (index_name_ != nullptr)
            return is_citus_table(operand_.table) ? nullptr : bind_by_name(operand);
        if (const Oid index = index_for(operand_, is_unbound_); OidIsValid(index))
            return bind_to(index);
        if (is_unbound_ && use_ != Use::highlight)
            throw no_index_error(operand_);
        return nullptr;
    }

private:
    // False if the query is known to be bound already.
    bool take_apart(Node* query) {
        query_ = query;
        if (pg::call(exprType, query) != extension_.query_type()) {
            take_words("to_bm25query", query);
        } else if (const Const* value = as_value(query)) {
            is_unbound_ = !types::Bm25Query::from_datum(value->constvalue).binding;
            return is_unbound_;
        } else if (IsA(query, SubLink)) {
            // Unwrapped, its result is a parameter that parallel workers and foreign servers can be sent.
            auto* select = reinterpret_cast<Query*>(reinterpret_cast<SubLink*>(query)->subselect);
            Node* result = as_node(static_cast<TargetEntry*>(linitial(select->targetList))->expr);
            return !IsA(result, Aggref) && !is_binding(result) &&
                   !(is_constructor(result) && list_length(reinterpret_cast<FuncExpr*>(result)->args) == 2);
        } else if (is_constructor(query)) {
            List* arguments = reinterpret_cast<FuncExpr*>(query)->args;
            take_words(extension_.function_of(query).data(), pg::item<Node>(arguments, 0));
            index_name_ = list_length(arguments) == 2 ? pg::item<Node>(arguments, 1) : nullptr;
        }
        return !is_binding(query);
    }

    bool is_binding(Node* node) const {
        const std::string_view name = extension_.function_of(node);
        return name == "bm25_bind" || name == "bm25_table_query";
    }

    bool is_constructor(Node* node) const {
        const std::string_view name = extension_.function_of(node);
        return name == "to_bm25query" || name == "websearch_to_bm25query";
    }

    void take_words(const char* constructor, Node* words) {
        is_unbound_ = true;
        const Const* value = as_value(words);
        const auto syntax = constructor[0] == 'w' ? text::Syntax::websearch : text::Syntax::any_word;
        query_ = value != nullptr
                     ? extension_.constant({syntax, std::string(types::bytes_of_datum(value->constvalue))})
                     : extension_.call(constructor, std::array{words});
    }

    // A view's owner lends rights only for the indexes on what the view shows.
    Node* bind_by_name(Node* operand) {
        // With no row to score this may be a PL/pgSQL expression, whose calls outlive their statements.
        if (!OidIsValid(operand_.table) && !pg::call(contain_var_clause, operand))
            return nullptr;
        const std::vector<Oid> lent = indexes_on(operand_);
        if (const Const* name = as_value(index_name_); name != nullptr && !lent.empty()) {
            // Even for a match, since this shows the planner which of the column's indexes to scan.
            const Oid index = own_index(operand_.table, types::bytes_of_datum(name->constvalue));
            if (std::find(lent.begin(), lent.end(), index) != lent.end())
                return at_run_time({query_, oid_constant(REGCLASSOID, index)});
        }
        Node* lent_list = pg::call([&] {
            return as_node(makeConst(
                OIDVECTOROID, -1, InvalidOid, -1,
                PointerGetDatum(buildoidvector(lent.data(), static_cast<int>(lent.size()))), false, false));
        });
        return at_run_time({query_, oid_constant(REGCLASSOID, operand_.table), index_name_, lent_list});
    }

    Node* bind_to(Oid index) {
        // Citus sends the query on as SQL, which cannot hold our call. This one gets the shards to refuse,
        // and to say what to write.
        if (use_ == Use::score && is_citus_table(operand_.table))
            return is_unbound_
                       ? extension_.call(
                             "to_bm25query",
                             std::array{text_constant(""), text_constant(pg::call(pg::relation_name, index))})
                       : nullptr;
        if (use_ == Use::score)
            return at_run_time({query_, oid_constant(REGCLASSOID, index)});
        types::Bm25Query model{text::Syntax::any_word, "", TextIndex(index).binding()};
        // A rebuild may change the analyzer.
        pg::call([&] { root_->glob->relationOids = lappend_oid(root_->glob->relationOids, index); });
        if (!model.binding->analysis.text_config.empty())
            replan_after_config_changes();
        const Const* value = as_value(query_);
        if (value == nullptr)
            return extension_.call("bm25_bind", std::array{query_, extension_.constant(model)});
        types::Bm25Query query = types::Bm25Query::from_datum(value->constvalue);
        query.binding = std::move(model.binding);
        return extension_.constant(query);
    }

    Node* at_run_time(std::vector<Node*> arguments) {
        arguments.push_back(pg::call(makeBoolConst, operand_.has_children, false));
        arguments.push_back(oid_constant(OIDOID, operand_.role));
        arguments.push_back(as_node(pg::call(makeNullConst, INTERNALOID, kPlannerMark, InvalidOid)));
        // The planner has already looked for what workers cannot run, and found none of this.
        if (root_->glob->maxParallelHazard == PROPARALLEL_SAFE)
            root_->glob->maxParallelHazard = PROPARALLEL_RESTRICTED;
        return extension_.call("bm25_bind", arguments);
    }

    const Extension& extension_;
    PlannerInfo* root_;
    Use use_;
    Operand operand_;
    Node* query_ = nullptr;
    Node* index_name_ = nullptr;
    bool is_unbound_ = false;
};

// False for what PL/pgSQL may run as a simple expression, whose calls outlive their statements.
bool needs_executor(const PlannerInfo& root) {
    List* sources = root.parse != nullptr ? root.parse->rtable : NIL;
    for (const RangeTblEntry* source : pg::items<RangeTblEntry>(sources))
        if (source->rtekind != RTE_RESULT)
            return true;
    return root.parent_root != nullptr;
}

// Tells a constructor that it is part of a plan, by a format that the parser never gives it. It stays the
// same call, since the Binder may yet take it apart, and Citus may send it on as SQL.
Node* mark_as_planned(const FuncExpr& call) {
    return as_node(pg::call(makeFuncExpr, call.funcid, call.funcresulttype, call.args, call.funccollid,
                            call.inputcollid, COERCE_SQL_SYNTAX));
}

Node* simplify(PlannerInfo* root, FuncExpr& call) {
    const Extension extension(call.funcid);
    if (call.funcresulttype == extension.query_type())
        return needs_executor(*root) ? mark_as_planned(call) : nullptr;
    const auto use = call.funcresulttype == FLOAT8OID ? Binder::Use::score
                     : call.funcresulttype == BOOLOID ? Binder::Use::match
                                                      : Binder::Use::highlight;
    Node* query =
        Binder(extension, root, use).bind(pg::item<Node>(call.args, 0), pg::item<Node>(call.args, 1));
    if (use != Binder::Use::highlight) {
        const Oid type = pg::call(exprType, pg::item<Node>(call.args, 0));
        return query != nullptr
                   ? extension.apply(use == Binder::Use::score ? "<@>" : "@@@", type, call, query)
                   : nullptr;
    }
    if (query == nullptr)
        return nullptr;
    std::vector<Node*> arguments;
    arguments.reserve(list_length(call.args));
    for (int i = 0; i < list_length(call.args); ++i)
        arguments.push_back(i == 1 ? query : pg::item<Node>(call.args, i));
    Node* bound = extension.call("bm25_highlight", arguments);
    reinterpret_cast<FuncExpr*>(bound)->funccollid = call.funccollid;
    return bound;
}

}  // namespace

BRAID_FUNCTION(bm25_support) {
    auto* request = reinterpret_cast<SupportRequestSimplify*>(PG_GETARG_POINTER(0));
    // Later passes, for partitions and estimates, see what the first one made.
    const bool is_first_pass = IsA(request, SupportRequestSimplify) && request->root != nullptr &&
                               request->root->glob != nullptr && request->root->simple_rel_array == nullptr;
    PG_RETURN_POINTER(is_first_pass ? simplify(request->root, *request->fcall) : nullptr);
}

}  // namespace braid::planner
