#include "fusion/hybrid/table.h"

#include <algorithm>

#include "fusion/hybrid/statement.h"
#include "index/method.h"
#include "pg/catalog.h"
#include "pg/list.h"
#include "planner/citus.h"

extern "C" {
#include "access/amapi.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"
}

namespace braid::fusion {
namespace {

const char* option(List* options, const char* name, const char* otherwise) {
    for (DefElem* given : pg::items<DefElem>(options))
        if (std::strcmp(given->defname, name) == 0)
            return pg::call(defGetString, given);
    return otherwise;
}

std::string remote_column_name(Oid foreign_table, const char* name) {
    List* options =
        pg::call([&] { return GetForeignColumnOptions(foreign_table, get_attnum(foreign_table, name)); });
    return quoted(option(options, "column_name", name));
}

// A search has a connection of its own, which cannot see what postgres_fdw has yet to commit.
void check_unwritten(Oid foreign_table) {
    const bool is_written = pg::call([&] {
        Relation shard = table_open(foreign_table, NoLock);
        const bool is_locked = CheckRelationLockedByMe(shard, RowExclusiveLock, false);
        table_close(shard, NoLock);
        return is_locked;
    });
    if (is_written)
        throw Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                    strformat("cannot search shard \"%s\" in a transaction that has written to it",
                              pg::call(get_rel_name, foreign_table)))
            .with_hint("Commit first.");
}

// InvalidOid for a partitioned index whose first column cannot be searched, as no build has refused that.
Oid ordering_operator(Relation index) {
    const auto orders = [&](const FormData_pg_amop& member) {
        return member.amoppurpose == AMOP_ORDER && member.amoplefttype == index->rd_opcintype[0];
    };
    const auto found = pg::call([&] { return pg::find_operator(index->rd_opfamily[0], orders); });
    return found ? found->amopopr : InvalidOid;
}

bool are_parallel_safe(List* expressions) {
    return expressions == NIL || pg::call([&] {
               Query* query = makeNode(Query);
               query->havingQual = pg::as_node(expressions);
               return max_parallel_hazard(query) == PROPARALLEL_SAFE;
           });
}

SearchedIndex describe(Relation table, Relation index) {
    const auto deparse = [&](void* expression) {
        return pg::call([&] {
            List* context = deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table));
            return psprintf("(%s)", deparse_expression(pg::as_node(expression), context, false, false));
        });
    };
    const AttrNumber column = index->rd_index->indkey.values[0];
    List* expressions = pg::call(RelationGetIndexExpressions, index);
    List* predicate = pg::call(RelationGetIndexPredicate, index);
    std::string operand = column != InvalidAttrNumber
                              ? quoted(NameStr(TupleDescAttr(table->rd_att, column - 1)->attname))
                              : deparse(linitial(expressions));
    // For a varchar or a domain, a user's operator in our schema would be a better match than ours.
    if (TupleDescAttr(index->rd_att, 0)->atttypid != index->rd_opcintype[0])
        operand += "::" + type_name(index->rd_opcintype[0]);
    return {RelationGetRelid(index),
            qualified(RelationGetNamespace(index), RelationGetRelationName(index)),
            operand,
            index->rd_opcintype[0],
            TupleDescAttr(index->rd_att, 0)->atttypmod,
            ordering_operator(index),
            predicate != NIL ? deparse(pg::call(make_ands_explicit, predicate)) : "",
            are_parallel_safe(expressions) && are_parallel_safe(predicate)};
}

// An embedding cannot be cast to bits.
bool is_of_kind(Relation index, bool for_vectors) {
    const index::Method* method = index::method_of(index);
    return method != nullptr && index->rd_index->indisvalid &&
           method->traits().is_approximate == for_vectors && index->rd_opcintype[0] != BITOID &&
           index->rd_opcintype[0] != VARBITOID && OidIsValid(ordering_operator(index));
}

// The name may be as it is stored, or as SQL would spell it.
bool has_name(Relation index, const char* name) {
    const std::string_view own = RelationGetRelationName(index);
    const pg::GivenName given = pg::call(pg::GivenName::parse, name);
    return own == name || (given.may_be_in(RelationGetNamespace(index)) && own == given.name);
}

}  // namespace

HybridTable::HybridTable(Oid table) {
    pg::call([&] {
        if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
        table_ = table_open(table, AccessShareLock);
        // A partition that is dropped meanwhile has no kind; none is locked unless it is to be read.
        if (has_children())
            descendants_ = find_all_inheritors(table, NoLock, nullptr);
        for (const Oid descendant : pg::oids(descendants_))
            is_sharded_ |= get_rel_relkind(descendant) == RELKIND_FOREIGN_TABLE;
        if (is_sharded_)
            descendants_ = find_all_inheritors(table, AccessShareLock, nullptr);
    });
    is_distributed_ = planner::is_citus_table(table);
    if (is_sharded_ && pg::call(check_enable_rls, table, InvalidOid, false) == RLS_ENABLED)
        throw Error(
            ERRCODE_FEATURE_NOT_SUPPORTED,
            strformat("cannot search the shards of table \"%s\" under its row-level security", name()))
            .with_hint("Create the policies on the shards, and map each role to a role there.");
}

HybridTable::~HybridTable() {
    if (!pg::unwinding())
        table_close(table_, NoLock);
}

bool HybridTable::is_parallel_safe() const {
    if (is_distributed_ || RelationUsesLocalBuffers(table_))
        return false;
    return pg::call([&] {
        for (const Oid descendant : pg::oids(descendants_))
            if (HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(descendant));
                row == nullptr ||
                reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relpersistence == RELPERSISTENCE_TEMP)
                return false;
        return check_enable_rls(RelationGetRelid(table_), InvalidOid, false) != RLS_ENABLED;
    });
}

std::string HybridTable::column_list() const {
    std::string list;
    for (int i = 0; i < table_->rd_att->natts; ++i)
        if (const Form_pg_attribute column = TupleDescAttr(table_->rd_att, i); !column->attisdropped)
            list += (list.empty() ? "" : ", ") + quoted(NameStr(column->attname));
    return list;
}

Column HybridTable::column(const char* name, const char* use) const {
    for (int i = 0; i < table_->rd_att->natts; ++i)
        if (const Form_pg_attribute column = TupleDescAttr(table_->rd_att, i);
            !column->attisdropped && std::strcmp(NameStr(column->attname), name) == 0)
            return {quoted(name), pg::call(getBaseType, column->atttypid), column->attcollation};
    throw Error(ERRCODE_UNDEFINED_COLUMN,
                strformat("%s column \"%s\" does not exist in table \"%s\"", use, name, this->name()))
        .with_hint("Use one of its columns: " + column_list() + ".");
}

std::vector<Column> HybridTable::key(const char* names) const {
    std::vector<Column> columns;
    if (names != nullptr) {
        List* listed = NIL;
        if (!pg::call([&] { return SplitIdentifierString(pstrdup(names), ',', &listed); }) || listed == NIL)
            throw Error(kInvalidParameter, "key must be a column's name, or several with commas between");
        for (const char* column_name : pg::items<char>(listed))
            columns.push_back(column(column_name, "key"));
        return columns;
    }
    pg::call(RelationGetIndexList, table_);
    // Under inheritance, a child's rows may repeat the parent's keys.
    const bool covers_children = !has_children() || table_->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
    if (OidIsValid(table_->rd_pkindex) && covers_children) {
        Relation index = pg::call(index_open, table_->rd_pkindex, AccessShareLock);
        for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i)
            columns.push_back(
                column(NameStr(TupleDescAttr(table_->rd_att, index->rd_index->indkey.values[i] - 1)->attname),
                       "key"));
        index_close(index, NoLock);
    } else if (is_sharded_ || is_distributed_) {
        throw Error(kInvalidParameter, strformat("sharded table \"%s\" has no primary key", name()))
            .with_hint("Name the columns that identify a row, as in key => 'id'.");
    }
    return columns;
}

SearchedIndex HybridTable::find_index(bool for_vectors, const char* index_name) const {
    std::vector<SearchedIndex> found;
    for (const Oid id : pg::oids(pg::call(RelationGetIndexList, table_))) {
        Relation index = pg::call(index_open, id, AccessShareLock);
        // A partial index leaves rows out, so it is used only if it is asked for.
        if (is_of_kind(index, for_vectors) &&
            (index_name != nullptr ? has_name(index, index_name)
                                   : pg::call(RelationGetIndexPredicate, index) == NIL))
            found.push_back(describe(table_, index));
        index_close(index, NoLock);
    }

    const char* kind = for_vectors ? "vector" : "bm25";
    const char* argument = for_vectors ? "vector_index" : "text_index";
    if (found.empty() && index_name != nullptr)
        throw Error(ERRCODE_UNDEFINED_OBJECT,
                    strformat("table \"%s\" has no %s index named \"%s\"", name(), kind, index_name))
            .with_hint(strformat("Pass the name of one of the table's own indexes as %s.", argument));
    if (found.empty())
        throw Error(ERRCODE_UNDEFINED_OBJECT, strformat("table \"%s\" has no %s index", name(), kind))
            .with_hint(strformat(
                "Run CREATE INDEX ON %s USING %s, or name a partial index as %s.", quoted(name()).c_str(),
                for_vectors ? "hnsw (column vector_cosine_ops)" : "bm25 (column)", argument));
    // Vector indexes that order alike leave only a choice of speed, which is the planner's.
    const auto differs =
        std::ranges::find_if(found.begin() + 1, found.end(), [&](const SearchedIndex& other) {
            return !for_vectors || other.operand != found[0].operand ||
                   other.ordering_operator != found[0].ordering_operator;
        });
    if (differs != found.end())
        throw Error(ERRCODE_AMBIGUOUS_PARAMETER,
                    strformat("table \"%s\" has more than one %s index", name(), kind))
            .with_hint(strformat("Pass the one to use, such as %s or %s, as %s.", found[0].name.c_str(),
                                 differs->name.c_str(), argument));
    return found[0];
}

Part HybridTable::remote_part(Oid table) const {
    check_unwritten(table);
    const ForeignTable* foreign = pg::call(GetForeignTable, table);
    const char* schema = pg::call([&] { return get_namespace_name(get_rel_namespace(table)); });
    const std::string remote_name =
        quoted(option(foreign->options, "schema_name", schema)) + "." +
        quoted(option(foreign->options, "table_name", pg::call(get_rel_name, table)));
    std::string source = "(SELECT tableoid, ctid";
    for (int i = 0; i < table_->rd_att->natts; ++i)
        if (const Form_pg_attribute column = TupleDescAttr(table_->rd_att, i); !column->attisdropped)
            source += ", " + remote_column_name(table, NameStr(column->attname)) + " AS " +
                      quoted(NameStr(column->attname));
    return {table, foreign->serverid, remote_name, source + " FROM " + remote_name + ") AS shard"};
}

Part HybridTable::whole() const {
    const std::string full_name = qualified(RelationGetNamespace(table_), name());
    return {RelationGetRelid(table_), InvalidOid, full_name, full_name};
}

std::vector<Part> HybridTable::parts() const {
    if (!is_sharded_)
        return {whole()};
    std::vector<Part> parts;
    for (const Oid table : pg::oids(descendants_)) {
        const char kind = pg::call(get_rel_relkind, table);
        if (kind == RELKIND_FOREIGN_TABLE) {
            parts.push_back(remote_part(table));
        } else if (kind == RELKIND_RELATION) {
            const std::string local = pg::call(pg::relation_name, table);
            parts.insert(parts.begin(), {table, InvalidOid, local, "ONLY " + local});
        }
    }
    return parts;
}

std::string HybridTable::operand_in(const Part& part, const SearchedIndex& index) const {
    const AttrNumber column = pg::call([&] {
        Relation relation = index_open(index.id, NoLock);
        const AttrNumber first = relation->rd_index->indkey.values[0];
        index_close(relation, NoLock);
        return first;
    });
    if (part.is_remote() && column != InvalidAttrNumber)
        return remote_column_name(part.table, NameStr(TupleDescAttr(table_->rd_att, column - 1)->attname));
    return pg::call([&] {
        return TextDatumGetCString(DirectFunctionCall3(pg_get_indexdef_ext, ObjectIdGetDatum(index.id),
                                                       Int32GetDatum(1), BoolGetDatum(false)));
    });
}

}  // namespace braid::fusion
