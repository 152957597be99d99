#include "planner/bind/text_index.h"

#include "bm25/meta.h"
#include "bm25/reader.h"
#include "index/inspect/open_index.h"
#include "index/table/expression_guard.h"
#include "pg/catalog.h"
#include "pg/list.h"

extern "C" {
#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {
namespace {

Error not_bm25(Oid relation) {
    const char* name = pg::call(get_rel_name, relation);
    return {ERRCODE_WRONG_OBJECT_TYPE, strformat("\"%s\" is not a bm25 index", name != nullptr ? name : "")};
}

// Null if it is an expression. It calls the server directly.
Node* first_column(Relation index) {
    const AttrNumber column = index->rd_index->indkey.values[0];
    return column != InvalidAttrNumber ? column_of(index->rd_index->indrelid, column) : nullptr;
}

}  // namespace

Node* column_of(Oid table, AttrNumber column) {
    Var* variable = makeVar(1, column, InvalidOid, -1, InvalidOid, 0);
    get_atttypetypmodcoll(table, column, &variable->vartype, &variable->vartypmod, &variable->varcollid);
    return pg::as_node(variable);
}

TextIndex::TextIndex(Oid index) {
    const Oid table = pg::call(IndexGetRelation, index, true);
    if (!OidIsValid(table))
        throw not_bm25(index);
    heap_ = pg::call(table_open, table, AccessShareLock);
    index_ = pg::call(index_open, index, AccessShareLock);
    // A partitioned index is never built, so nothing has checked its first column.
    if (!bm25::is_bm25(index_) || (index_->rd_opcintype[0] != TEXTOID && !bm25::is_on_array(index_)))
        throw not_bm25(index);
    index::check_readable(index_);
}

TextIndex::~TextIndex() {
    if (pg::unwinding())
        return;
    index_close(index_, NoLock);
    table_close(heap_, NoLock);
}

void TextIndex::check_rights(Oid role) const {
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
            may_select = column > 0 && pg_attribute_aclcheck(table, column, role, ACL_SELECT) == ACLCHECK_OK;
        }
        if (!may_select)
            aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(heap_));
    });
}

types::Bm25Query::Binding TextIndex::binding() const {
    std::optional<types::Bm25Query::Binding> binding;
    visit_leaves([&](Relation leaf) {
        binding = {bm25::IndexReader::of(leaf)->analysis()};
        bm25::apply_tuning(index_, *binding);
        return false;
    });
    return binding ? *std::move(binding) : bm25::binding_from_options(index_);
}

void TextIndex::visit_leaves(FunctionRef<bool(Relation)> visit) const {
    if (!is_partitioned()) {
        visit(index_);
        return;
    }
    for (const Oid member :
         pg::oids(pg::call(find_all_inheritors, RelationGetRelid(index_), NoLock, nullptr)))
        if (pg::call(get_rel_relkind, member) == RELKIND_INDEX && !visit(TextIndex(member).index()))
            return;
}

List* TextIndex::descendants(bool has_children) const {
    if (!heap_->rd_rel->relhassubclass || !(has_children || is_partitioned()))
        return NIL;
    const LOCKMODE lock = is_partitioned() ? NoLock : AccessShareLock;
    return pg::call(
        [&] { return list_delete_first(find_all_inheritors(RelationGetRelid(heap_), lock, nullptr)); });
}

IndexedValue IndexedValue::of(Relation index) {
    return pg::call([&] {
        Node* column = first_column(index);
        return IndexedValue{
            column != nullptr ? column : pg::item<Node>(RelationGetIndexExpressions(index), 0),
            RelationGetIndexPredicate(index)};
    });
}

IndexedValue IndexedValue::stored_for(Relation index) {
    return pg::call([&] {
        Node* column = first_column(index);
        return IndexedValue{column != nullptr ? column : index::stored_expression(index),
                            make_ands_implicit(reinterpret_cast<Expr*>(index::stored_predicate(index)))};
    });
}

IndexedValue IndexedValue::in_child(Relation parent, Relation child) const {
    return pg::call([&] {
        AttrMap* columns = make_attrmap(RelationGetDescr(parent)->natts);
        for (int i = 0; i < columns->maplen; ++i) {
            const char* name = NameStr(TupleDescAttr(RelationGetDescr(parent), i)->attname);
            columns->attnums[i] = get_attnum(RelationGetRelid(child), name);
        }
        const auto translate = [&](void* node) {
            bool has_whole_row = false;
            return map_variable_attnos(pg::as_node(node), 1, 0, columns, child->rd_rel->reltype,
                                       &has_whole_row);
        };
        return IndexedValue{translate(expression), reinterpret_cast<List*>(translate(predicate))};
    });
}

Oid own_index(Oid table, std::string_view name) {
    return pg::call([&] {
        const pg::GivenName given = pg::GivenName::parse(name);
        const Oid schema = get_rel_namespace(table);
        const Oid index = given.may_be_in(schema) ? get_relname_relid(given.name, schema) : InvalidOid;
        return OidIsValid(index) && IndexGetRelation(index, true) == table ? index : InvalidOid;
    });
}

}  // namespace braid::planner
