#include "fusion/hybrid/parts.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fusion/hybrid/worker.h"
#include "pg/array.h"
#include "pg/catalog.h"
#include "pg/tid.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace braid::fusion {
namespace {

// Every answer about rows starts with where the row is.
enum Cell { kTable, kTid, kValue, kKey, kWholeRow = kValue };

// A shard's table may be a view, with any columns of these names.
ItemPointerData tid_of(const NullableDatum* row) {
    if (row[kTid].isnull)
        throw Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "a row that was found has no ctid");
    return *reinterpret_cast<ItemPointer>(DatumGetPointer(row[kTid].value));
}

Value array_of(Oid element_type, std::span<const Datum> elements) {
    return {pg::call(get_array_type, element_type), pg::make_array(element_type, elements)};
}

}  // namespace

HybridParts::HybridParts(const HybridTable& table, Oid schema, std::vector<Column> key, HybridFilter filter)
    : table_(table),
      schema_(schema),
      key_(std::move(key)),
      filter_(std::move(filter)),
      parts_(table.parts()),
      is_searched_(parts_.size(), true) {
    if (table.is_sharded())
        dblink_.emplace();
    if (table.is_sharded() && !filter_.is_empty())
        prune();
}

void HybridParts::prune() {
    Statement statement(Statement::Kind::planned_for_values);
    statement << "SELECT FROM " << table_.whole().source << " WHERE true";
    filter_.write(statement);
    const List* tables = statement.tables_read();
    for (size_t part = 0; part < parts_.size(); ++part)
        is_searched_[part] = list_member_oid(tables, parts_[part].table);
}

// A TopK node adapts to the values by itself, but a plan for known ones opens only the partitions it needs.
// Citus makes no generic plans.
Statement HybridParts::statement_for(const Part& part) const {
    using Kind = Statement::Kind;
    if (part.is_remote())
        return Statement(Kind::remote);
    const bool needs_values = table_.is_distributed() || (table_.has_children() && !table_.is_sharded());
    return Statement(needs_values ? Kind::planned_for_values : Kind::generic);
}

// Each side has a connection of its own, so that a shard searches both at the same time.
ShardSession& HybridParts::session(const Request& request) {
    const Oid server = parts_[request.part].server;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a table with a remote part is sharded
    return sessions_.try_emplace({server, request.side}, *dblink_, server, request.side).first->second;
}

HybridParts::Requests HybridParts::ask(Side side, Writer write) {
    Requests requests;
    for (uint32_t part = 0; part < parts_.size(); ++part) {
        Request request{part, side, statement_for(parts_[part])};
        write(request.statement, part);
        if (request.statement.text().empty())
            continue;
        if (parts_[part].is_remote())
            session(request).add(request.statement);
        requests.push_back(std::move(request));
    }
    for (auto& [name, shard] : sessions_)
        shard.send();
    return requests;
}

Rows HybridParts::answer(const Request& request, std::span<const Oid> types) {
    return parts_[request.part].is_remote() ? session(request).receive(types) : request.statement.run(types);
}

// The name of the part's bm25 index on the same column, preferring one with the same options.
void HybridParts::write_index_lookup(Statement& statement, const Part& part,
                                     const SearchedIndex& index) const {
    NullableDatum options{0, true};
    options.value = pg::call([&] {
        return SysCacheGetAttr(RELOID, pg::catalog_tuple(RELOID, index.id), Anum_pg_class_reloptions,
                               &options.isnull);
    });
    statement << "(SELECT c.oid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE "
                 "indrelid = "
              << Value::of_text(part.name) << "::regclass AND indisvalid AND indpred IS "
              << (index.predicate.empty() ? "NULL" : "NOT NULL")
              << " AND relam = (SELECT oid FROM pg_am WHERE amname = 'bm25') AND pg_get_indexdef(c.oid, 1, "
                 "false) = "
              << Value::of_text(table_.operand_in(part, index)) << " ORDER BY reloptions IS DISTINCT FROM ";
    if (options.isnull)
        statement << "NULL";
    else
        statement << Value{TEXTARRAYOID, options.value};
    statement << ", c.oid LIMIT 1)";
}

Value HybridParts::bind(const SideQuery& words) {
    const Oid query_type[] = {pg::call(pg::type_named, schema_, "bm25query")};
    if (table_.is_distributed())
        return bind_on_citus(words, query_type[0]);
    const Requests requests = ask(kTextSide, [&](Statement& statement, uint32_t part) {
        const bool is_local_part = table_.is_sharded() && !parts_[part].is_remote();
        statement << "SELECT " << qualified(schema_, is_local_part ? "bm25_part_query" : "to_bm25query")
                  << "(" << words.value << ", ";
        if (table_.is_sharded())
            write_index_lookup(statement, parts_[part], words.index);
        else
            statement << Value::of_text(words.index.name);
        statement << ")";
    });
    std::vector<Datum> bound;
    for (const Request& request : requests) {
        const NullableDatum query = answer(request, query_type)[0][0];
        if (query.isnull)
            throw Error(
                ERRCODE_UNDEFINED_OBJECT,
                strformat("shard \"%s\" has no bm25 index on %s",
                          pg::call(get_rel_name, parts_[request.part].table), words.index.operand.c_str()))
                .with_hint(
                    strformat("Create an index like %s on the shard's table.", words.index.name.c_str()));
        bound.push_back(query.value);
    }
    if (bound.size() == 1)
        return {query_type[0], bound[0]};
    Statement merge;
    merge << "SELECT " << qualified(schema_, "bm25_merge") << "(query) FROM pg_catalog.unnest("
          << array_of(query_type[0], bound) << ") query";
    return {query_type[0], merge.run(query_type)[0][0].value};
}

Value HybridParts::bind_on_citus(const SideQuery& words, Oid query_type) const {
    // Citus passes the command through format(), with the shard's name, which ends in its number.
    Statement start(Statement::Kind::remote);
    start << "SELECT " << qualified(schema_, "to_bm25query") << "(" << words.value
          << ", pg_catalog.shard_name(" << Value::of_text(words.index.name) << "::regclass, ";
    std::string command;
    for (const char character : start.text())
        command.append(character == '%' ? 2 : 1, character);
    command += "substring(%L FROM '([0-9]+)\"?$')::bigint))";

    Statement gather;
    gather << "SELECT " << qualified(schema_, "bm25_merge") << "(result::" << type_name(query_type)
           << ") FILTER (WHERE success), pg_catalog.min(result) FILTER (WHERE NOT success) "
              "FROM pg_catalog.run_command_on_shards("
           << Value{REGCLASSOID, ObjectIdGetDatum(parts_[0].table)} << ", " << Value::of_text(command) << ")";
    const Rows gathered = gather.run(std::array<Oid, 2>{query_type, TEXTOID});
    const NullableDatum bound = gathered[0][0];
    const NullableDatum failure = gathered[0][1];
    if (bound.isnull || !failure.isnull)
        throw Error(ERRCODE_CONNECTION_FAILURE,
                    strformat("could not get the statistics of every shard of table \"%s\"", table_.name()))
            .with_detail(failure.isnull ? "It has no shard."
                                        : std::string(types::bytes_of_datum(failure.value)));
    return {query_type, bound.value};
}

void HybridParts::write_whole_row(Statement& statement, const Part& part) const {
    statement << ", ROW(" << table_.column_list() << ")";
    if (!part.is_remote())
        statement << "::" << type_name(table_.row_type());
}

void HybridParts::write_argument(Statement& statement, Side side, const SideQuery& query,
                                 const Part& part) const {
    if (side == kVectorSide)
        statement << query.value << "::" << type_name(query.index.type);
    else if (part.is_remote() || table_.is_distributed())
        statement << query.value;
    else if (!table_.is_sharded())
        statement << qualified(schema_, "to_bm25query") << "(" << query.value << ", "
                  << pg::call(quote_literal_cstr, query.index.name.c_str()) << ")";
    else  // From the aggregate the planner knows that the parameter is bound, and looks for no index to bind
          // it to.
        statement << "(SELECT " << qualified(schema_, "bm25_merge") << "(" << query.value << "))";
}

HybridParts::Requests HybridParts::ask_for_candidates(Side side, const SideQuery& query, size_t count) {
    const SearchedIndex& index = query.index;
    return ask(side, [&](Statement& statement, uint32_t part) {
        if (!is_searched_[part])
            return;
        statement << "SELECT tableoid, ctid, " << index.operand << operator_name(index.ordering_operator);
        write_argument(statement, side, query, parts_[part]);
        for (const Column& column : key_)
            statement << ", " << column.name;
        // Citus keeps no snapshot from one statement to the next, so a position would not hold.
        if (table_.is_distributed())
            write_whole_row(statement, parts_[part]);
        statement << " FROM " << parts_[part].source << " WHERE "
                  << (index.predicate.empty() ? "true" : index.predicate);
        if (side == kTextSide) {
            statement << " AND " << index.operand << " OPERATOR("
                      << quoted(pg::call(get_namespace_name, schema_)) << ".@@@) ";
            write_argument(statement, side, query, parts_[part]);
        }
        filter_.write(statement);
        // Ties are broken here too, or which of them are candidates would depend on how the table is split.
        statement << " ORDER BY " << std::to_string(kValue + 1) << (key_.empty() ? ", 1, 2" : "");
        for (size_t i = 1; i <= key_.size(); ++i)
            statement << ", " << std::to_string(kKey + i);
        statement << " LIMIT " << std::to_string(count);
    });
}

BySide<std::vector<Candidate>> HybridParts::find(const BySide<std::optional<SideQuery>>& queries,
                                                 size_t count) {
    BySide<Requests> requests;
    if (const std::optional<SideQuery>& embedding = queries[kVectorSide])
        requests[kVectorSide] = ask_for_candidates(kVectorSide, *embedding, count);
    if (const std::optional<SideQuery>& words = queries[kTextSide])
        requests[kTextSide] = ask_for_candidates(
            kTextSide,
            {words->index, table_.is_sharded() || table_.is_distributed() ? bind(*words) : words->value},
            count);

    std::vector<Oid> types = {OIDOID, TIDOID, FLOAT8OID};
    for (const Column& column : key_)
        types.push_back(column.type);
    if (table_.is_distributed())
        types.push_back(table_.row_type());
    std::optional<BySide<Rows>> both;
    if (const auto& [embedding, words] = queries; embedding && words && !table_.is_sharded()) {
        const bool are_safe = embedding->index.is_parallel_safe && words->index.is_parallel_safe;
        both = run_both_sides({&requests[kVectorSide][0].statement, &requests[kTextSide][0].statement}, types,
                              [&] { return are_safe && table_.is_parallel_safe(); });
    }
    BySide<std::vector<Candidate>> candidates;
    for (const Side side : kSides) {
        for (const Request& request : requests[side]) {
            const Rows& rows =
                kept_answers_.emplace_back(both ? std::move((*both)[side]) : answer(request, types));
            for (size_t i = 0; i < rows.size(); ++i) {
                const NullableDatum* row = rows[i];
                if (!row[kValue].isnull && !std::isnan(DatumGetFloat8(row[kValue].value)))
                    candidates[side].push_back({DatumGetFloat8(row[kValue].value), row + kKey, request.part,
                                                DatumGetObjectId(row[kTable].value), tid_of(row), side});
            }
        }
    }
    return candidates;
}

std::vector<Datum> HybridParts::fetch(std::span<const FusedRow> rows) {
    std::vector<Datum> whole_rows;
    if (table_.is_distributed()) {
        for (const FusedRow& row : rows)
            whole_rows.push_back(row.any().key[key_.size()].value);
        return whole_rows;
    }
    // A position holds only under the snapshot that found it, which on a shard is that side's.
    const auto lane_of = [&](const Candidate& row) {
        return parts_[row.part].is_remote() ? row.side : kVectorSide;
    };
    Requests requests;
    for (const Side side : kSides) {
        const Requests asked = ask(side, [&](Statement& statement, uint32_t part) {
            std::vector<Datum> tids;
            std::vector<Datum> tables;
            for (const FusedRow& row : rows) {
                if (row.any().part == part && lane_of(row.any()) == side) {
                    tids.push_back(PointerGetDatum(&row.any().tid));
                    tables.push_back(ObjectIdGetDatum(row.any().table));
                }
            }
            if (tids.empty())
                return;
            statement << "SELECT tableoid, ctid";
            write_whole_row(statement, parts_[part]);
            statement << " FROM " << parts_[part].source << " WHERE ctid OPERATOR(pg_catalog.=) ANY ("
                      << array_of(TIDOID, tids) << ") AND tableoid OPERATOR(pg_catalog.=) ANY ("
                      << array_of(OIDOID, tables) << ")";
            if (table_.has_children() && !table_.is_sharded())
                filter_.write(statement);
        });
        requests.insert(requests.end(), asked.begin(), asked.end());
    }

    const Oid types[] = {OIDOID, TIDOID, table_.row_type()};
    std::map<std::tuple<uint32_t, Oid, uint64_t>, Datum> by_position;
    for (const Request& request : requests) {
        const Rows found = answer(request, types);
        for (size_t i = 0; i < found.size(); ++i)
            by_position[{request.part, DatumGetObjectId(found[i][kTable].value),
                         pg::tid_number(tid_of(found[i]))}] = found[i][kWholeRow].value;
    }
    for (const FusedRow& row : rows) {
        const auto found = by_position.find({row.any().part, row.any().table, pg::tid_number(row.any().tid)});
        // A policy may call a volatile function, and so hide a row that it has just shown.
        whole_rows.push_back(found != by_position.end() ? found->second : 0);
    }
    return whole_rows;
}

void HybridParts::finish() {
    for (auto& [name, shard] : sessions_)
        shard.send_commit();
    for (auto& [name, shard] : sessions_)
        shard.await_commit();
}

}  // namespace braid::fusion
