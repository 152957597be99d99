"""BM25 beside pg_textsearch, tantivy and GIN with ts_rank.

QUERIES=FILE takes the keyword, AND and phrase queries from a file of search-benchmark-game's,
instead of cutting them from the questions. `relevance` needs DATA=FOLDER, in BEIR's layout.
"""

import json
import os
import re
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.data import beir, text
from bench.databases import Database, digest
from bench.harness import OURS, Bench, case
from bench.memory import peak_memory
from bench.report import duration, megabytes, ratio
from bench.tables import create_table
from bench.timing import Calls, SqlQueries, Workload, race, timed
from scripts.cache import cached

PEER = "pg_textsearch"
QUERIES = 300
RANKED_KINDS = ("keywords", "questions", "20 words")

INDEX = {
    OURS: "CREATE INDEX words ON items USING bm25 (body)",
    PEER: "CREATE INDEX words ON items USING bm25 (body) WITH (text_config = 'english')",
}
DISTANCE = "body <@> to_bm25query($1, 'words')"
_WEBSEARCH = "websearch_to_bm25query($1)"
_EMPTY = "SELECT id FROM items WHERE $1::text IS NOT NULL LIMIT {}"


def _passages(spec: str) -> list[str]:
    count = spec.partition(":")[2]
    return text.passages()[: int(count) if count else None]


def _keywords(question: str) -> str:
    """Its two or three longest words, in their order."""
    words = re.findall(r"[A-Za-z]+", question)
    longest = sorted(words, key=len)[-2 - len(words) % 2 :]
    return " ".join(word for word in words if word in longest)


def _queries(kind: str) -> list[str]:
    if kind == "questions":
        return text.questions()[:QUERIES]
    if kind == "20 words":
        return [" ".join(passage.split()[:20]) for passage in text.passages()[-QUERIES:]]
    if path := os.environ.get("QUERIES"):
        tag = {"keywords": "union", "AND": "intersection", "phrase": "phrase"}[kind]
        records = map(json.loads, Path(path).read_text(encoding="utf-8").splitlines())
        return [record["query"].replace("+", "") for record in records if record["tags"][0] == tag]
    keywords = [_keywords(question) for question in text.questions()[:QUERIES]]
    return [f'"{words}"' for words in keywords] if kind == "phrase" else keywords


def _indexed(bench: Bench, side: str, spec: str) -> Database:
    return bench.database(side, spec, INDEX[side])


def _sides(bench: Bench) -> list[str]:
    if not bench.has(PEER):
        print(f"{PEER} is not installed, so only {OURS} is measured")
        return [OURS]
    return [OURS, PEER]


def _top(
    database: Database, kind: str, k: int = 10, *, with_score: bool = False, **options: Any
) -> SqlQueries:
    if kind in RANKED_KINDS:
        score = f", {DISTANCE}" if with_score else ""
        query = f"SELECT id{score} FROM items ORDER BY {DISTANCE} LIMIT {k}"
    else:
        query = f"SELECT id FROM items WHERE body @@@ {_WEBSEARCH}"
        query += f" ORDER BY body <@> {_WEBSEARCH} LIMIT {k}"
    return database.queries(query, _queries(kind), **options)


def _cells(times: dict[str, float], peer: str = PEER) -> dict[str, str]:
    cells = {name: duration(seconds) for name, seconds in times.items()}
    return cells | ({"Ratio": ratio(times[peer], times[OURS])} if peer in times else {})


@case("text")
def query(bench: Bench, spec: str) -> None:
    """The best rows for any of the words. Both extensions get the same SQL.

    The empty query returns as many rows and searches nothing.
    """
    databases = {side: _indexed(bench, side, spec) for side in _sides(bench)}
    bench.start_timing()
    shapes: dict[str, dict[str, Any]] = {
        "top 10": {},
        "top 10, score": {"with_score": True},
        "top 100": {"k": 100},
        "top 100, score": {"k": 100, "with_score": True},
        "top 10, unprepared": {"prepared": False},
        "top 100, unprepared": {"k": 100, "prepared": False},
    }
    for kind in RANKED_KINDS:
        for label, shape in shapes.items():
            contenders = {side: _top(db, kind, **shape) for side, db in databases.items()}
            contenders["Empty query"] = databases[OURS].queries(
                _EMPTY.format(shape.get("k", 10)),
                _queries(kind),
                prepared=shape.get("prepared", True),
            )
            times = race(contenders, 0.5)
            bench.row({"Queries": kind, "Shape": label, **_cells(times)})


@case("text")
def gin(bench: Bench, spec: str) -> None:
    """The top 10 for 20 questions, against GIN on a stored `tsvector`, ranked by `ts_rank`."""
    stored = "ALTER TABLE items ADD terms tsvector"
    stored += " GENERATED ALWAYS AS (to_tsvector('english', body)) STORED"
    peer = bench.database("plpgsql", spec, "CREATE INDEX ON items USING gin (terms)", stored)
    ours = _indexed(bench, OURS, spec)
    bench.start_timing()
    any_word = "replace(plainto_tsquery('english', $1)::text, '&', '|')::tsquery"
    ranked = f"SELECT id FROM items, CAST({any_word} AS tsquery) q WHERE terms @@ q"
    ranked += " ORDER BY ts_rank(terms, q) DESC LIMIT 10"
    short_form = "SELECT id FROM items WHERE body @@@ $1 ORDER BY body <@> $1 LIMIT 10"
    questions = _queries("questions")[:20]
    contenders = {
        OURS: ours.queries(short_form, questions),
        "GIN": peer.queries(ranked, questions, settings={"enable_seqscan": "off"}),
    }
    bench.row(_cells(race(contenders), "GIN"))


@case("text")
def exact(bench: Bench, spec: str) -> None:
    """For how many queries the index's top 10 has the same scores as a sort of the whole table."""
    database = _indexed(bench, OURS, spec)
    bench.start_timing()
    scores = f"SELECT {DISTANCE} AS d FROM items ORDER BY d LIMIT 10"
    # Workers can score by a query that is bound before they start.
    every_row = (
        "SELECT (body <@> (SELECT to_bm25query($1, 'words'))) + 0 AS d FROM items"
        " ORDER BY d LIMIT 10"
    )
    for kind in RANKED_KINDS:
        queries = _queries(kind)[:10]
        pruned, exhaustive = (database.queries(sql, queries).rows() for sql in (scores, every_row))
        same = sum(a == b for a, b in zip(pruned, exhaustive, strict=True))
        bench.row({"Queries": kind, "Identical": f"{same} of {len(queries)}"})


def _tantivy_search(spec: str, stop_words: list[str]) -> Callable[[int, str], list[int]]:
    import tantivy

    def open_index(path: Path) -> Any:
        schema = tantivy.SchemaBuilder().add_text_field("body", tokenizer_name="english").build()
        analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        analyzer = analyzer.filter(tantivy.Filter.lowercase())
        analyzer = analyzer.filter(tantivy.Filter.custom_stopword(stop_words))
        index = tantivy.Index(schema, str(path))
        index.register_tokenizer(
            "english", analyzer.filter(tantivy.Filter.stemmer("english")).build()
        )
        return index

    def build(path: Path) -> None:
        path.mkdir()
        # One thread with this much memory makes one segment, which is tantivy's best case.
        writer = open_index(path).writer(2_000_000_000, 1)
        for passage in _passages(spec):
            writer.add_document(tantivy.Document(body=passage))
        writer.commit()
        writer.wait_merging_threads()

    index = open_index(cached(f"tantivy/{digest(spec, stop_words)}", build))
    searcher = index.searcher()

    def search(k: int, words: str) -> list[int]:
        parsed = index.parse_query_lenient(words, ["body"])[0]
        return [address.doc for _, address in searcher.search(parsed, k, count=False).hits]

    return search


def _in_tantivy_syntax(kind: str, words: str) -> str:
    if kind == "phrase":
        return words
    return " ".join(f"+{w}" if kind == "AND" else w for w in re.findall(r"\w+", words.lower()))


@case("text")
def tantivy(bench: Bench, spec: str) -> None:
    """Through SQL, against tantivy in the client's own process, with the same stop words.

    The empty query returns as many rows and searches nothing. The ratio leaves its time out.
    """
    database = _indexed(bench, OURS, spec)
    stop_words = database.value(
        "SELECT pg_read_file(setting || '/tsearch_data/english.stop')"
        " FROM pg_config WHERE name = 'SHAREDIR'"
    )
    search = _tantivy_search(spec, stop_words.split())
    bench.start_timing()
    for kind in (*RANKED_KINDS, "AND", "phrase"):
        for k in (10, 100):
            queries = _queries(kind)
            contenders: dict[str, Workload] = {
                OURS: _top(database, kind, k),
                "Empty query": database.queries(_EMPTY.format(k), queries),
                "tantivy": Calls(
                    partial(search, k), [_in_tantivy_syntax(kind, words) for words in queries]
                ),
            }
            times = race(contenders, 0.5)
            lead = ratio(times["tantivy"], times[OURS] - times["Empty query"])
            bench.row({"Queries": kind, "Top": k, **_cells(times), "Ratio": lead})


def _on_copies(
    bench: Bench, databases: dict[str, Database], measure: Callable[[str, Database], list[float]]
) -> dict[str, list[float]]:
    def on_copy(side: str) -> list[float]:
        with databases[side].copy() as copy:
            return measure(side, copy)

    bench.start_timing(prewarm=False)
    return {
        side: on_copy(side) if side == OURS else bench.slow_peer(side, partial(on_copy, side))
        for side in databases
    }


@case("text")
def build(bench: Bench, spec: str) -> None:
    """CREATE INDEX on every core. The peak is the growth of the server's private memory."""
    memories = ("2GB", "64MB")

    def measure(side: str, copy: Database) -> list[float]:
        figures = []
        for memory in memories:
            with peak_memory(copy.server) as peak:
                seconds = copy.time(INDEX[side], {"maintenance_work_mem": memory})
            figures += [seconds, copy.index_bytes(), peak()]
            copy.time("DROP INDEX words")
        return figures

    figures = _on_copies(bench, {s: bench.database(s, spec) for s in _sides(bench)}, measure)
    for i, memory in enumerate(memories):
        bench.row(
            {
                "maintenance_work_mem": memory,
                **_cells({side: values[3 * i] for side, values in figures.items()}),
                **{f"Size, {s}": megabytes(values[3 * i + 1]) for s, values in figures.items()},
                "Our peak": megabytes(figures[OURS][3 * i + 2]),
            }
        )


@case("text")
def insert(bench: Bench, spec: str) -> None:
    """The time for each row added to the full index, with the merges that the rows cause."""
    shapes = {
        "50,000 rows in one INSERT": (
            50000,
            "INSERT INTO items SELECT * FROM new WHERE id < 50000",
        ),
        "20,000 rows, a commit each": (
            20000,
            """DO $$ DECLARE r record; BEGIN
                FOR r IN SELECT * FROM new WHERE id >= 50000 LOOP
                    INSERT INTO items VALUES (r.id, r.body); COMMIT;
                END LOOP; END $$""",
        ),
    }

    def measure(_: str, copy: Database) -> list[float]:
        with copy.connect() as connection:
            create_table(connection, "new", bodies=text.passages()[-70000:])
        return [copy.time(statement) / rows for rows, statement in shapes.values()]

    figures = _on_copies(bench, {s: _indexed(bench, s, spec) for s in _sides(bench)}, measure)
    for i, label in enumerate(shapes):
        bench.row({"Shape": label, **_cells({s: values[i] for s, values in figures.items()})})


def _replace_rows(database: Database, rows: int, rounds: int) -> None:
    """Replace every row, a hundred to a transaction, with a VACUUM after each fifth."""
    with database.connect() as connection:
        for start in [fifth * rows // 5 for fifth in range(5)] * rounds:
            connection.execute(
                f"""DO $$ BEGIN FOR low IN {start} .. {start + rows // 5} BY 100 LOOP
                    WITH gone AS (DELETE FROM items WHERE id >= low AND id < low + 100 RETURNING *)
                    INSERT INTO items TABLE gone; COMMIT;
                END LOOP; END $$"""
            )
            connection.execute("VACUUM items")


@case("text")
def churn(bench: Bench, spec: str) -> None:
    """Top 10 while one client replaces every row five times, as fast as it can, and afterwards.

    The fresh index is timed in turns with the other, under the same load on the machine.
    """
    fresh = bench.database(OURS, spec, INDEX[OURS], "ALTER TABLE items ADD PRIMARY KEY (id)")
    rows = len(_passages(spec))
    bench.start_timing()
    with fresh.copy() as changed, ThreadPoolExecutor(1) as writer:
        contenders = {
            (kind, name): _top(database, kind)
            for kind in RANKED_KINDS
            for name, database in (("fresh", fresh), ("changed", changed))
        }
        writing = writer.submit(timed, _replace_rows, changed, rows, 5)
        samples: dict[tuple[str, str], list[float]] = {key: [] for key in contenders}
        while not writing.done():
            for key, queries in contenders.items():
                samples[key].append(timed(queries.run, range(len(queries))) / len(queries))
        during = {key: statistics.mean(times) for key, times in samples.items()}
        after = race(contenders)
        phases = {f"during {5 * rows / writing.result():,.0f} rows a second": during}
        phases[f"after, in {megabytes(_size(changed))} (fresh: {megabytes(_size(fresh))})"] = after
        for phase, times in phases.items():
            for kind in RANKED_KINDS:
                pair = {name: times[kind, name] for name in ("fresh", "changed")}
                slowdown = ratio(pair["changed"], pair["fresh"])
                bench.row({"When": phase, "Queries": kind, **_cells(pair), "Slower by": slowdown})


def _size(database: Database) -> int:
    return int(database.value("SELECT pg_relation_size('words')"))


@case("text")
def scale(bench: Bench, spec: str) -> None:
    """Top 10 on a tenth of the rows, on all, and on ten times as many.

    The added rows are synthetic: each is the first half of one passage and the second of another.
    """
    rows = len(_passages(spec))
    databases = {
        "A tenth": _indexed(bench, OURS, f"text:{rows // 10}"),
        "All": _indexed(bench, OURS, spec),
        "Ten times": _indexed(bench, OURS, f"spliced:{rows * 10}"),
    }
    bench.start_timing()
    for kind in RANKED_KINDS:
        times = race({size: _top(database, kind) for size, database in databases.items()}, 0.5)
        tenth, whole, tenfold = times.values()
        growth = {"All / a tenth": ratio(whole, tenth), "Ten times / all": ratio(tenfold, whole)}
        bench.row({"Queries": kind, **_cells(times), **growth})


@case()
def relevance(bench: Bench, spec: str) -> None:
    """nDCG@10 with default options."""
    collection = beir.load(Path(spec))
    databases = {side: bench.database(side, "") for side in _sides(bench)}
    bench.start_timing()
    cells = {}
    for side, empty in databases.items():
        with empty.copy() as database:
            with database.connect() as connection:
                create_table(connection, "items", bodies=collection.documents)
                connection.execute(INDEX[side])
            query = f"SELECT id FROM items ORDER BY {DISTANCE} LIMIT 10"
            rankings = database.queries(query, collection.queries).answers()
        cells[side] = f"{collection.ndcg(rankings):.3f}"
    bench.row(cells)
