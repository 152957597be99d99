"""Spreads an empty hash-partitioned table over servers, as postgres_fdw partitions.

Each shard gets a table with the same name, columns and indexes. See docs/scaling.md.
"""

import argparse
from contextlib import ExitStack
from dataclasses import dataclass

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composed, Identifier, Literal

Connection = psycopg.Connection[TupleRow]

_TABLE = """
    SELECT relnamespace::regnamespace::text, relname::text,
           partstrat = 'h' AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
    FROM pg_class c LEFT JOIN pg_partitioned_table ON partrelid = c.oid WHERE c.oid = %s"""
_COLUMNS = """
    SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                                'COLLATE ' || nullif(attcollation, 0)::regcollation,
                                CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped"""
_INDEXES = "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %s"
_EXTENSION = """
    SELECT extname::text, extnamespace::regnamespace::text
    FROM pg_extension JOIN pg_depend ON refobjid = pg_extension.oid AND deptype = 'e'
    JOIN pg_am ON classid = 'pg_am'::regclass AND objid = pg_am.oid WHERE amname = 'bm25'"""


@dataclass(frozen=True)
class Table:
    schema: SQL
    name: str
    extension: str
    # What makes the table on a shard.
    statements: list[Composed]


def describe(coordinator: Connection, table: str, key: list[str]) -> Table:
    [(oid,)] = coordinator.execute("SELECT %s::regclass::oid", [table])
    # From here on the server writes every name with its schema, quoted where it must be.
    coordinator.execute("SET LOCAL search_path = pg_catalog")
    [(schema, name, is_ready)] = coordinator.execute(_TABLE, [oid])
    if not is_ready:
        raise SystemExit(f"{table} must be PARTITION BY HASH, with no partitions yet.")
    [(columns,)] = coordinator.execute(_COLUMNS, [oid])
    [(extension, home)] = coordinator.execute(_EXTENSION)
    statements = [
        *(SQL("CREATE SCHEMA IF NOT EXISTS {}").format(SQL(each)) for each in (schema, home)),
        SQL("CREATE EXTENSION IF NOT EXISTS {} SCHEMA {}").format(Identifier(extension), SQL(home)),
        SQL("CREATE TABLE {}.{} ({}, PRIMARY KEY ({}))").format(
            SQL(schema), Identifier(name), SQL(columns), SQL(", ").join(map(Identifier, key))
        ),
        *(Composed([SQL(index)]) for (index,) in coordinator.execute(_INDEXES, [oid])),
    ]
    return Table(SQL(schema), name, extension, statements)


def _options(options: dict[str, object]) -> Composed:
    pairs = (Composed([Identifier(k), Literal(str(v))]).join(" ") for k, v in options.items())
    return SQL("OPTIONS ({})").format(SQL(", ").join(pairs))


def attach(
    coordinator: Connection, table: Table, shard: Connection, address: str, number: int, count: int
) -> None:
    place: dict[str, object] = {"dbname": shard.info.dbname, **conninfo_to_dict(address)}
    login: dict[str, object] = {"user": place.pop("user", shard.info.user)}
    if "password" in place:
        login["password"] = place.pop("password")
    place |= {"extensions": table.extension, "async_capable": "true", "batch_size": 1000}
    statements = SQL("""
        CREATE SERVER {shard} FOREIGN DATA WRAPPER postgres_fdw {place};
        CREATE USER MAPPING FOR CURRENT_USER SERVER {shard} {login};
        CREATE FOREIGN TABLE {schema}.{shard} PARTITION OF {schema}.{table}
            FOR VALUES WITH (MODULUS {count}, REMAINDER {number}) SERVER {shard} {remote}""")
    coordinator.execute(
        statements.format(
            shard=Identifier(f"{table.name}_shard_{number}"),
            schema=table.schema,
            table=Identifier(table.name),
            place=_options(place),
            login=_options(login),
            remote=_options({"table_name": table.name}),
            count=count,
            number=number,
        )
    )


def create_shards(
    coordinator_address: str, name: str, key: list[str], addresses: list[str]
) -> None:
    """Nothing is committed until every statement has worked."""
    with ExitStack() as transactions:
        coordinator = transactions.enter_context(psycopg.connect(coordinator_address))
        coordinator.execute("""
            CREATE EXTENSION IF NOT EXISTS postgres_fdw;
            CREATE SCHEMA IF NOT EXISTS dblink;
            CREATE EXTENSION IF NOT EXISTS dblink SCHEMA dblink""")
        table = describe(coordinator, name, key)
        for number, address in enumerate(addresses):
            shard = transactions.enter_context(psycopg.connect(address))
            for statement in table.statements:
                shard.execute(statement)
            attach(coordinator, table, shard, address, number, len(addresses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coordinator", help="connection string of the database that has the table")
    parser.add_argument("table")
    parser.add_argument(
        "shards", nargs="+", help="connection strings, as the coordinator is to use them"
    )
    parser.add_argument(
        "--key", default="id", help="the columns of each shard's primary key, with commas between"
    )
    given = parser.parse_args()
    create_shards(given.coordinator, given.table, given.key.split(","), given.shards)
