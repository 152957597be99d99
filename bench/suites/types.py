"""The vector types beside pgvector's: their forms, functions and casts, and their indexes."""

import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench import recall
from bench.data import vectors
from bench.databases import Database
from bench.harness import OURS, Bench, case
from bench.report import duration, megabytes, point, ratio
from bench.suites import hnsw, ivf
from bench.tables import Connection
from bench.timing import Workload, pin, timed

_EXTENSIONS = {OURS: "pg_braid", "pgvector": "vector"}
_PEER = "pgvector"
# By dimensions. With few rows, the processor would learn every branch by heart.
_SAMPLE_ROWS = {3: 1000, 384: 1000, 3072: 125}
_QUERY_SECONDS = 0.003

# How to make each kind of operand from the vector v. A tenth of a sparsevec's elements are kept.
_SPARSE = "ARRAY(SELECT x * (x > 0.065)::int FROM unnest(v::real[]) x)::sparsevec"
_PLUS_ONE = "ARRAY(SELECT x + 1 FROM unnest(v::real[]) x)"  # So that no product underflows.
_OPERANDS = {
    "vector": "v",
    "halfvec": "v::halfvec",
    "vector_plus_1": f"{_PLUS_ONE}::vector",
    "halfvec_plus_1": f"{_PLUS_ONE}::halfvec",
    "sparsevec": _SPARSE,
    "bit": "binary_quantize(v)",
    "integers": "ARRAY(SELECT (x * 1000)::int FROM unnest(v::real[]) x)",
    "reals": "v::real[]",
    "doubles": "v::real[]::float8[]",
    "numerics": "v::real[]::numeric[]",
    "text": "v::text",
    "long_text": "translate(v::real[]::float8[]::text, '{}', '[]')",
    "sparse_text": f"{_SPARSE}::text",
}


def _samples() -> str:
    """A function for each kind and size of operand, which returns an array of sample rows.

    The planner folds the call into a constant, so neither the heap nor TOAST dilutes the timing.
    """
    script = []
    for size, rows in _SAMPLE_ROWS.items():
        script.append(f"""
            CREATE TABLE source_{size} AS
            SELECT array_agg(x ORDER BY id, i)::vector AS v
              FROM items, unnest(embedding::real[]) WITH ORDINALITY AS element (x, i)
             WHERE id * vector_dims(embedding) + i <= {size * rows}
             GROUP BY (id * vector_dims(embedding) + i - 1) / {size}""")
        for kind, expression in _OPERANDS.items():
            name = f"{kind}_{size}"
            script.append(f"""
                CREATE TABLE {name} AS SELECT {expression} AS a FROM source_{size} LIMIT 0;
                ALTER TABLE {name} ALTER a SET STORAGE external;
                INSERT INTO {name} SELECT {expression} FROM source_{size};
                CREATE FUNCTION all_{name}() RETURNS {name}[] IMMUTABLE
                    RETURN (SELECT array_agg(sample) FROM {name} sample)""")
    return ";".join(script)


@contextmanager
def _side_by_side(bench: Bench, spec: str, setup: str = "") -> Iterator[list[Connection]]:
    """Connections to ours and to pgvector, whose backends share one core: cores differ in speed."""
    databases = [bench.database(name, spec, setup=setup) for name in _EXTENSIONS.values()]
    bench.start_timing()
    with databases[0].connect() as ours, databases[1].connect() as theirs:
        for connection in (ours, theirs):
            pin(connection.info.backend_pid)
            connection.execute("SET jit = off")
        yield [ours, theirs]


def _time_and_lead(sides: Sequence[Connection], statement: str, rounds: int) -> tuple[float, float]:
    """Our median time, and our median lead over the turn that pgvector took right after."""
    turns = [
        [timed(partial(side.execute, statement, prepare=True)) for side in sides]
        for _ in range(1 + rounds)
    ][1:]
    ours = statistics.median(ours for ours, _ in turns)
    return ours, statistics.median(theirs / ours for ours, theirs in turns)


def _cell(sides: Sequence[Connection], total: str, kind: str, size: int) -> str:
    """Time the aggregate `total`, in which operand a is each row of the sample and b a constant."""
    sample = f"all_{kind}_{size}()"

    def statement(repeats: int) -> str:
        rows = f"SELECT (unnest({sample})).a, ({sample})[1].a b FROM generate_series(1, {repeats})"
        return f"SELECT {total} IS NULL FROM ({rows}) operands"

    seconds, lead = _time_and_lead(sides, statement(1), rounds=1)
    repeats = max(1, round(_QUERY_SECONDS / (seconds * max(lead, 1))))
    seconds, lead = _time_and_lead(sides, statement(repeats), rounds=21)
    return f"{ratio(lead, 1)} ({seconds / (repeats * _SAMPLE_ROWS[size]) * 1e9:,.0f} ns)"


def _compare(bench: Bench, spec: str, calls: Sequence[tuple[str, str]]) -> None:
    with _side_by_side(bench, spec, _samples()) as sides:
        for kind, call in calls:
            total = call if call.startswith(("avg", "sum")) else f"count({call})"
            cells = {f"{size:,}": _cell(sides, total, kind, size) for size in _SAMPLE_ROWS}
            bench.row({"Operand": kind, "Expression": f"`{call}`".replace("|", "\\|"), **cells})


@case("passages:1000")
def text(bench: Bench, spec: str) -> None:
    """Text input and output, by dimensions: our lead over pgvector, and our time for a row.

    `text` has the shortest digits of each float; `long_text` has a double's, as Python prints.
    The last row converts nothing, and shows the executor's share of the others.
    """
    dense = [(kind, f"a::{to}") for to in ("vector", "halfvec") for kind in ("text", "long_text")]
    output = [(kind, "a::text") for kind in ("vector", "halfvec", "sparsevec")]
    _compare(bench, spec, [*dense, ("sparse_text", "a::sparsevec"), *output, ("text", "a")])


def _calls(kinds: str, *calls: str) -> Iterator[tuple[str, str]]:
    return ((kind, call.format(kind)) for kind in kinds.split() for call in calls)


@case("passages:1000")
def operators(bench: Bench, spec: str) -> None:
    """Operators, as above."""
    distances = ("a <-> b", "a <#> b", "a <=> b", "a <+> b")
    calls = [
        *_calls("vector halfvec sparsevec", *distances, "a < b", "a = a"),
        *_calls("vector halfvec", "a + b", "a - b", "a || b"),
        *_calls("vector_plus_1 halfvec_plus_1", "a * b"),
        *_calls("bit", "a <~> b", "a <%> b"),
    ]
    _compare(bench, spec, calls)


@case("passages:1000")
def functions(bench: Bench, spec: str) -> None:
    """Functions and aggregates, as above."""
    dense = ("vector_dims(a)", "subvector(a, 2, 999)", "binary_quantize(a)", "avg(a)", "sum(a)")
    calls = [
        *_calls("vector halfvec sparsevec", "l2_normalize(a)", "{}_send(a)"),
        *_calls("vector", "vector_norm(a)"),
        *_calls("halfvec sparsevec", "l2_norm(a)"),
        *_calls("vector halfvec", *dense),
    ]
    _compare(bench, spec, calls)


@case("passages:1000")
def casts(bench: Bench, spec: str) -> None:
    """Casts, as above."""
    types = ("vector", "halfvec", "sparsevec")
    sources = (*types, "integers", "reals", "doubles", "numerics")
    calls = [(kind, f"a::{to}") for kind in sources for to in types if kind != to]
    _compare(bench, spec, [*calls, *_calls("vector halfvec", "a::real[]")])


@case("passages:5000")
def copy(bench: Bench, spec: str) -> None:
    """COPY of the table to and from a file, with all that the server does besides."""
    with tempfile.TemporaryDirectory() as folder, _side_by_side(bench, spec) as sides:
        Path(folder).chmod(0o755)  # The servers may run as another user.
        for side in sides:
            side.execute("CREATE TEMP TABLE loaded (LIKE items) ON COMMIT DELETE ROWS")
        for form in ("text", "binary"):
            path = Path(folder, form)
            with sides[0].cursor().copy(f"COPY items TO STDOUT (FORMAT {form})") as stream:
                path.write_bytes(b"".join(stream))
            path.chmod(0o644)
            for label, what in (("in", f"loaded FROM '{path}'"), ("out", "items TO '/dev/null'")):
                seconds, lead = _time_and_lead(sides, f"COPY {what} (FORMAT {form})", rounds=7)
                bench.row(
                    {"COPY": f"{form}, {label}", OURS: duration(seconds), "Ratio": ratio(lead, 1)}
                )


class _Signs(vectors.Dataset):
    """Bits as zeros and ones. Their distances often tie, and any row as near as the k-th counts."""

    def recall(self, answers: Sequence[Sequence[int]], k: int) -> float:
        hits = 0
        for query, found, true in zip(self.queries, answers, self.truth, strict=True):
            distances = (self.rows[[*found, true[k - 1]]] != query).sum(axis=1)
            hits += int((distances[:-1] <= distances[-1]).sum())
        return hits / (k * len(answers))


def _converted(data: vectors.Dataset, type_name: str) -> vectors.Dataset:
    """The values that the type keeps."""
    name, parts = f"{data.name}_as_{type_name}", (data.rows, data.queries)
    if type_name == "bit":
        return _Signs(name, "l2", *((part > 0).astype(np.float32) for part in parts))
    if type_name == "halfvec":
        halves = (part.astype(np.float16).astype(np.float32) for part in parts)
        return vectors.Dataset(name, data.metric, *halves)
    return data


# Each of our methods, and the one of pgvector's that it is compared with.
_RIVALS = {
    "halfvec": {"hnsw": "hnsw", "ivfflat": "ivfflat", "ivfpq": "ivfflat"},
    "bit": {"hnsw": "hnsw", "ivfflat": "ivfflat"},
    "sparsevec": {"hnsw": "hnsw"},
}


class _TypedTable:
    """A data set whose column has been converted to another type."""

    def __init__(self, bench: Bench, spec: str, type_name: str) -> None:
        self._bench, self._spec, self._type = bench, spec, type_name
        self.data = _converted(vectors.load(spec), type_name)
        self._metric = "hamming" if type_name == "bit" else self.data.metric

    def convert(self, vector: str) -> str:
        value = f"binary_quantize({vector})" if self._type == "bit" else vector
        return f"{value}::{self._type}({self.data.dimensions})"

    def create_index(self, side: str, method: str) -> str:
        index = f"CREATE INDEX ON items USING {method} (embedding {self._type}_{self._metric}_ops)"
        if method == "hnsw":
            return f"{index} WITH (m = {hnsw.M}, ef_construction = {hnsw.EF_CONSTRUCTION})"
        return f"{index} WITH (lists = {ivf.PEER_LISTS})" if side == _PEER else index

    def database(self, side: str, method: str = "") -> Database:
        column = f"{self._type}({self.data.dimensions})"
        setup = f"ALTER TABLE items ALTER embedding TYPE {column} USING {self.convert('embedding')}"
        index = method and self.create_index(side, method)
        return self._bench.database(_EXTENSIONS[side], self._spec, index, setup)

    def searcher(self, side: str, method: str) -> recall.Searcher:
        database = self.database(side, method)
        operator = "<~>" if self._type == "bit" else recall.OPERATORS[self.data.metric]
        distance = f"embedding {operator} {self.convert('$1::vector')}"

        def at(effort: int) -> Workload:
            setting: Mapping[str, object] = ivf.effort_setting(method, effort)
            if method == "hnsw" or side == _PEER:
                setting = {"hnsw.ef_search" if method == "hnsw" else "ivfflat.probes": effort}
            return database.queries(
                f"SELECT id FROM items ORDER BY {distance} LIMIT 10",
                self.data.queries,
                settings={"enable_seqscan": "off", **setting},
            )

        efforts = range(10, 1001) if method == "hnsw" or side == _PEER else ivf.EFFORTS
        searcher = recall.Searcher(self.data, 10, at, efforts, database.version)
        searcher.effort_for(0.95)
        return searcher


def _label(method: str, rival: str) -> str:
    return method if method == rival else f"{method} against {rival}"


def _queries(bench: Bench, spec: str, type_name: str) -> None:
    table, rivals = _TypedTable(bench, spec, type_name), _RIVALS[type_name]
    searchers = {f"{OURS} {method}": table.searcher(OURS, method) for method in rivals}
    searchers |= {f"{_PEER} {rival}": table.searcher(_PEER, rival) for rival in rivals.values()}
    bench.start_timing()
    points: dict[str, recall.Point] = {}
    # A race for each rival, or its slow turns would push the others' pages out of the CPU's cache.
    for rival in dict.fromkeys(rivals.values()):
        names = [f"{OURS} {method}" for method in rivals if rivals[method] == rival]
        names.append(f"{_PEER} {rival}")
        points |= recall.at_recall({name: searchers[name] for name in names}, 0.95)
    for method, rival in rivals.items():
        ours, theirs = points[f"{OURS} {method}"], points[f"{_PEER} {rival}"]
        cells = {OURS: point(ours), _PEER: point(theirs)}
        lead = ratio(theirs.seconds, ours.seconds)
        bench.row({"Index": _label(method, rival), **cells, "Ratio": lead})


def _writes(bench: Bench, spec: str, type_name: str) -> None:
    table, rivals = _TypedTable(bench, spec, type_name), _RIVALS[type_name]
    bare = {side: table.database(side) for side in _EXTENSIONS}
    pairs = [*((_PEER, rival) for rival in dict.fromkeys(rivals.values()))]
    pairs += [(OURS, method) for method in rivals]
    indexed = {pair: table.database(*pair) for pair in pairs}
    bench.start_timing(prewarm=False)

    def measure(side: str, method: str) -> list[float]:
        built = ivf.build_cost(bare[side], table.create_index(side, method))
        return [
            *built,
            ivf.insert_cost(indexed[side, method], table.data, table.convert("embedding")),
        ]

    for side, method in pairs:
        run = partial(measure, side, method)
        build, size, insert = bench.slow_peer(method, run) if side == _PEER else run()
        cells = {"Build": duration(build), "Size": megabytes(size), "Each insert": duration(insert)}
        bench.row({"Index": f"{side} {method}", **cells})


@case("passages")
def halfvec(bench: Bench, spec: str) -> None:
    """The 10 nearest ids at recall 0.95. In brackets: the recall, and the effort that gave it."""
    _queries(bench, spec, "halfvec")


@case("passages:100000")
def bit(bench: Bench, spec: str) -> None:
    """The same for the signs of the elements, by Hamming distance."""
    _queries(bench, spec, "bit")


@case("fashion:10000")
def sparsevec(bench: Bench, spec: str) -> None:
    """The same for sparsevec. Half of the pixels in `fashion` are zero."""
    _queries(bench, spec, "sparsevec")


@case("passages")
def halfvec_writes(bench: Bench, spec: str) -> None:
    """CREATE INDEX on every core, and one INSERT of the queries into the full index."""
    _writes(bench, spec, "halfvec")


@case("passages:100000")
def bit_writes(bench: Bench, spec: str) -> None:
    """The same for bit."""
    _writes(bench, spec, "bit")


@case("fashion:10000")
def sparsevec_writes(bench: Bench, spec: str) -> None:
    """The same for sparsevec."""
    _writes(bench, spec, "sparsevec")
