"""Seeded random values through pgvector and pg_braid: equal results, or the same SQLSTATE.

The functions and casts come from pgvector's catalog, so that none is left out. What differs on
purpose is in `test_deliberate_differences`, and in docs/pgvector.md.
"""

import math
import random
import re
import struct

import psycopg
import pytest
from psycopg.pq import ExecStatus

TYPES = ("vector", "halfvec", "sparsevec")
SIZES = (1, 2, 3, 7, 15, 16, 17, 33, 64, 100, 384, 1025, 3072)
EDGES = (0.0, -0.0, 1.0, -1.0, 65504.0, 65519.0, 65520.0, 1e-8, 6e-8, 1e-40, 1e-46, 3e38, 4e38)
NUMBER = re.compile(r"-?(?:\d[\d.]*(?:e[-+]?\d+)?|Infinity|NaN)")


class Pair:
    """A connection to each."""

    def __init__(self, theirs, ours):
        self.connections = (theirs, ours)

    def catalog(self, query):
        return [connection.execute(query).fetchall() for connection in self.connections]

    def run(self, query, *values):
        """Each side's first value as text, or its SQLSTATE. Bytes are sent as binary."""
        formats = [int(isinstance(value, bytes)) for value in values]
        encoded = [value if isinstance(value, bytes) else value.encode() for value in values]
        outcomes = []
        for connection in self.connections:
            result = connection.pgconn.exec_params(query.encode(), encoded, None, formats)
            if result.status == ExecStatus.TUPLES_OK:
                value = result.get_value(0, 0)
                outcomes.append("NULL" if value is None else value.decode())
            else:
                outcomes.append(f"error {result.error_field(ord('C')).decode()}")
        return outcomes

    def assert_same(self, query, *values, relative=0.0, absolute=0.0):
        """Return whether there was a result."""
        theirs, ours = self.run(query, *values)
        context = f"{query} with {[value[:300] for value in values]}"
        assert not theirs.startswith(("error 42", "error XX")), context
        if theirs != ours and (relative or absolute) and "error" not in theirs + ours:
            assert NUMBER.sub("", ours) == NUMBER.sub("", theirs), context
            expected = [float(number) for number in NUMBER.findall(theirs)]
            found = [float(number) for number in NUMBER.findall(ours)]
            assert found == pytest.approx(expected, relative, absolute, nan_ok=True), context
        else:
            assert ours == theirs, context
        return not theirs.startswith("error")


@pytest.fixture
def pair(pgvector_server, db):
    with psycopg.connect(pgvector_server.dsn(), autocommit=True) as theirs:
        yield Pair(theirs, db)


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


def numbers(rng, size, *, edges=True):
    """Elements of one of several kinds. Small integers make ties, and equal prefixes."""
    kind = rng.choice(["embedding", "integers", "sparse", "wide"])
    draw = {
        "embedding": lambda: rng.gauss(0, 0.1),
        "integers": lambda: float(rng.randint(-1, 1)),
        "sparse": lambda: rng.gauss(0, 1) * (rng.random() < 0.1),
        "wide": lambda: rng.gauss(0, 1) * 10 ** rng.uniform(-6, 2),
    }[kind]
    values = [draw() for _ in range(size)]
    if edges and rng.random() < 0.3:
        values[rng.randrange(size)] = rng.choice(EDGES) * rng.choice([1, -1])
    return values


def literal(type_name, values):
    if type_name == "sparsevec":
        pairs = (f"{i + 1}:{value!r}" for i, value in enumerate(values) if value)
        return f"{{{','.join(pairs)}}}/{len(values)}"
    if type_name == "bit":
        return "".join("01"[value > 0] for value in values)
    if type_name == "integer[]":
        values = [round(max(-2e9, min(2e9, value * 10))) for value in values]
    return ("{%s}" if type_name.endswith("[]") else "[%s]") % ",".join(map(repr, values))


def length(values):
    return math.hypot(*values)


MEMBERS = """SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
              WHERE deptype = 'e' AND extname <> 'plpgsql' AND classid = '{}'::regclass"""
FUNCTIONS = f"""
    SELECT proname::text, proargtypes::regtype[]::text[], prorettype::regtype::text,
           prokind, provolatile, proisstrict, proparallel
      FROM pg_proc WHERE oid IN ({MEMBERS.format("pg_proc")})
       AND prorettype NOT IN ('internal'::regtype, 'index_am_handler'::regtype)"""
CATALOGS = {
    "functions": FUNCTIONS,
    "operators": f"""SELECT oid::regoperator::text, oprresult::regtype::text, oprcode::text,
                            oprcom::regoperator::text, oprnegate::regoperator::text
                       FROM pg_operator WHERE oid IN ({MEMBERS.format("pg_operator")})""",
    "casts": f"""SELECT castsource::regtype::text, casttarget::regtype::text, castcontext,
                        castfunc::regprocedure::text
                   FROM pg_cast WHERE oid IN ({MEMBERS.format("pg_cast")})""",
    "operator classes": f"""SELECT amname, opcname, opcintype::regtype::text
                              FROM pg_opclass c JOIN pg_am am ON am.oid = opcmethod
                             WHERE c.oid IN ({MEMBERS.format("pg_opclass")})""",
    "settings": r"""SELECT name, vartype FROM pg_settings WHERE name ~ '^(hnsw|ivfflat)\.'""",
}


@pytest.mark.parametrize("kind", CATALOGS)
def test_everything_in_its_catalog_is_in_ours(pair, kind):
    pair.run("SELECT '[1]'::vector")  # Loads the libraries, which define the settings.
    theirs, ours = pair.catalog(CATALOGS[kind])
    assert len(theirs) >= 7
    assert [row for row in theirs if row not in ours] == []


def callable_functions(pair):
    """Those of pgvector's that take vectors or arrays of numbers, other than aggregates' parts."""
    return [
        (name, types, result)
        for name, types, result, kind, *_ in pair.catalog(FUNCTIONS)[0]
        if kind == "f"
        and not {"cstring", "cstring[]", "internal"} & {*types}
        and not name.endswith(("_accum", "_avg", "_combine"))
    ]


def test_every_function(pair, rng):
    functions = callable_functions(pair)
    assert len(functions) > 80
    for name, types, result in functions:
        # Sums of floats depend on their order, and pgvector's overflow.
        summed = result == "double precision" or name == "l2_normalize"
        casts = ["varbit" if type_name == "bit" else type_name for type_name in types]
        arguments = ", ".join(f"${i + 1}::{cast}" for i, cast in enumerate(casts))
        answered = 0
        for _ in range(60):
            size = rng.choice(SIZES[: rng.choice([4, len(SIZES)])])
            vectors, values = [], []
            for type_name in types:
                if type_name == "boolean":
                    values.append("true")
                elif type_name == "integer":
                    values.append(str(rng.choice([-1, -1, size, size, 1, 2, 0, 2**31 - 1])))
                else:
                    own_size = size if rng.random() < 0.9 else rng.choice(SIZES)
                    repeat = vectors and rng.random() < 0.1
                    vectors.append(
                        vectors[0] if repeat else numbers(rng, own_size, edges=not summed)
                    )
                    values.append(literal(type_name, vectors[-1]))
            query = f'SELECT "{name}"({arguments})'
            answered += pair.assert_same(query, *values, **tolerance(name, result, vectors))
        assert answered >= 10, name


def tolerance(name, result, vectors):
    if name == "l2_normalize":
        return {"relative": 1e-3 if result == "halfvec" else 2e-7}
    if result != "double precision":
        return {}
    scale = math.prod(map(length, vectors))
    absolute = {"product": 1e-5 * scale, "cosine": 1e-5, "spherical": 1e-3 + 1e-5 * scale}
    return {"relative": 1e-5, "absolute": sum(v for word, v in absolute.items() if word in name)}


@pytest.mark.parametrize("type_name", ["vector", "halfvec"])
@pytest.mark.parametrize("aggregate", ["avg", "sum"])
def test_aggregates(pair, rng, aggregate, type_name):
    query = f"SELECT {aggregate}(v) FROM unnest($1::{type_name}[]) v"
    precision = 1e-3 if type_name == "halfvec" else 1e-6
    for _ in range(100):
        size = rng.choice(SIZES[:-2])
        rows = [
            numbers(rng, size + (rng.random() < 0.02), edges=False) for _ in range(rng.randrange(6))
        ]
        items = [f'"{literal(type_name, row)}"' for row in rows] + ["NULL"] * rng.randrange(2)
        largest = max((abs(value) for row in rows for value in row), default=0)
        absolute = precision * largest * len(rows) if aggregate == "sum" else 0
        pair.assert_same(query, f"{{{','.join(items)}}}", relative=precision, absolute=absolute)


@pytest.mark.parametrize("type_name", TYPES)
def test_floats_of_every_magnitude_read_and_print_alike(pair, rng, type_name):
    largest = 15 if type_name == "halfvec" else 127
    for form in ("{!r}", "{:.9g}", "{:.6f}", "{:.18e}", "{:.3E}", "{:.30f}", "{:+.1f}"):
        for low, high in ((-148, largest), (-14, 0), (-35, min(22, largest))):
            values = (rng.choice([1, -1]) * 2 ** rng.uniform(low, high) for _ in range(3000))
            texts = [form.format(value) for value in values]
            if type_name == "sparsevec":
                entries = [f"{i + 1}:{text}" for i, text in enumerate(texts)]
                text = f"{{{','.join(rng.sample(entries, len(entries)))}}}/5000"
            else:
                text = f"[{','.join(texts)}]"
            assert pair.assert_same(f"SELECT $1::{type_name}", text)


@pytest.mark.parametrize("type_name", TYPES)
def test_damaged_text(pair, rng, type_name):
    pieces = [*"[]{},:/.-+e0123456789x\t é", "nan", "inf", "1e39", "1e-50", "99999999999", ""]
    answered = 0
    for _ in range(3000):
        text = literal(
            type_name, [rng.choice([0, 1, -2.5, 3e-7]) for _ in range(rng.randint(1, 3))]
        )
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(2) :]
        theirs, ours = pair.run(f"SELECT $1::{type_name}", text)
        more_forgiving = type_name != "sparsevec" and re.search(r"^{|[\w.]\s+[-+.\w]", text)
        # With two faults in one literal, either may be the one reported.
        two_faults = type_name == "halfvec" and {theirs, ours} == {"error 22003", "error 22P02"}
        assert ours == theirs or two_faults or (more_forgiving and "error" in theirs), text
        answered += "error" not in theirs
    assert 300 < answered < 2700


@pytest.mark.parametrize("type_name", TYPES)
def test_binary_input_whole_and_damaged(pair, rng, type_name):
    answered = 0
    for _ in range(1500):
        values = numbers(rng, rng.choice(SIZES[:7]), edges=False)
        if type_name == "sparsevec":
            places = [i for i, value in enumerate(values) if value]
            fields = (len(values), len(places), 0, *places, *(values[i] for i in places))
            message = struct.pack(f">{3 + len(places)}i{len(places)}f", *fields)
        else:
            code = "f" if type_name == "vector" else "e"
            message = struct.pack(f">2h{len(values)}{code}", len(values), 0, *values)
        if rng.random() < 0.7:
            at = rng.randrange(len(message) + 1)
            patch = rng.choice([b"\x7f\xff", b"\xff\x80", b"\0\0\0\0", b"\x01", b"\0"])
            message = rng.choice([message[:at], message[:at] + patch + message[at + len(patch) :]])
        answered += pair.assert_same(f"SELECT $1::{type_name}", message)
    assert 300 < answered < 1300


@pytest.mark.parametrize(
    ("query", "theirs", "ours"),
    [
        ("'[1 2]'::vector", "error 22P02", "[1,2]"),
        ("'{1,2}'::halfvec", "error 22P02", "[1,2]"),
        ("('[3e38]'::vector <-> '[-3e38]')::numeric(40, -37)", "error 22003", "6" + "0" * 38),
        ("'[3e38]'::vector <=> '[3e38]'", "NaN", "0"),
        ("'[1e-30]'::vector <=> '[1e-30]'", "NaN", "0"),
        ("sum('[1]'::halfvec) FROM generate_series(1, 3000)", "[2048]", "[3000]"),
        ("l2_norm(array_fill(1, '{16900}')::sparsevec)", "130", "error 54000"),
        ("('{' || repeat('1:0,', 16000) || '1:1}/1')::sparsevec", "error 54000", "{1:1}/1"),
    ],
)
def test_deliberate_differences(pair, query, theirs, ours):
    assert pair.run(f"SELECT {query}") == [theirs, ours]
