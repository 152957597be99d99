"""BM25 on a real server, against the formula worked out in Python."""

import math
import random
from collections import Counter

import psycopg
import pytest

# Each is one term: it has no digit to split at, and no vowel to stem by.
WORDS = [f"w{i}".translate(str.maketrans("0123456789", "bcdfghjklm")) for i in range(400)]
ZIPF = [1 / (rank + 1) for rank in range(len(WORDS))]
PLANS = {
    "index": "SET enable_seqscan = off",
    "table": "SET enable_indexscan = off; SET enable_bitmapscan = off",
}


def random_words(rng, count):
    return rng.choices(WORDS, ZIPF, k=count)


class Table:
    """The rows, both on the server and here."""

    def __init__(self, db, weights, k1, b):
        self.db, self.weights, self.k1, self.b = db, weights, k1, b
        self.rng = random.Random(1)
        self.rows = {}
        self.last_id = 0
        db.execute(
            "CREATE TABLE t (id int, tenant int, fields text[]) WITH (autovacuum_enabled = off)"
        )

    def insert(self, count):
        with self.db.cursor().copy("COPY t FROM STDIN") as copy:
            for _ in range(count):
                self.last_id += 1
                longest = self.rng.choices([8, 60, 3000], [60, 39, 1])[0]
                fields = [random_words(self.rng, self.rng.randrange(n)) for n in (4, longest)]
                row = None if self.rng.random() < 0.02 else fields
                self.rows[self.last_id] = row
                copy.write_row(
                    (self.last_id, self.last_id % 40, row and [" ".join(f) for f in row])
                )

    def delete(self, modulus):
        self.db.execute(f"DELETE FROM t WHERE id % {modulus} = 1")
        self.db.execute("VACUUM (INDEX_CLEANUP on) t")
        self.rows = {id: row for id, row in self.rows.items() if id % modulus != 1}

    def frequencies(self):
        counts = {id: Counter() for id, row in self.rows.items() if row}
        for id, count in counts.items():
            for weight, field in zip(self.weights, self.rows[id], strict=True):
                count.update({word: n * weight for word, n in Counter(field).items()})
        return counts

    def scores(self, counts, words):
        lengths = {id: count.total() for id, count in counts.items()}
        average = sum(lengths.values()) / len(counts)
        scores = dict.fromkeys(counts, 0.0)
        for word in words:
            having = {id: count[word] for id, count in counts.items() if word in count}
            idf = math.log(1 + (len(counts) - len(having) + 0.5) / (len(having) + 0.5))
            for id, tf in having.items():
                norm = self.k1 * (1 - self.b + self.b * lengths[id] / average)
                scores[id] += idf * tf * (self.k1 + 1) / (tf + norm)
        return scores

    def run(self, query, words):
        results = []
        for settings in PLANS.values():
            self.db.execute(settings)
            results.append(self.db.execute(query, {"q": words}, prepare=False).fetchall())
            self.db.execute("RESET ALL")
        return results

    def check_ranking(self, counts):
        words = random_words(self.rng, self.rng.choice([1, 3, 15]))
        scores = self.scores(counts, words)
        for condition, wanted, limit in (
            ("true", scores, 10),
            ("true", scores, len(self.rows)),
            ("tenant = 7", {id: s for id, s in scores.items() if id % 40 == 7}, 10),
            (
                "tenant < 9 AND fields @@@ %(q)s",
                {i: s for i, s in scores.items() if i % 40 < 9 and s},
                100,
            ),
        ):
            query = f"SELECT id, -(fields <@> %(q)s) FROM t WHERE {condition}"
            query += f" ORDER BY fields <@> %(q)s LIMIT {limit}"
            by_index, by_table = self.run(query, " ".join(words))
            assert [score for _, score in by_index] == [score for _, score in by_table]
            found = {id: score for id, score in by_index if score is not None}
            assert list(found.values()) == pytest.approx(
                sorted(wanted.values(), reverse=True)[:limit], rel=1e-11
            )
            assert found == pytest.approx({id: wanted[id] for id in found}, rel=1e-11)

    def check_matching(self):
        a, b, c = random_words(self.rng, 3)
        tests = {
            f'"{a} {b}"': lambda fields: any(f" {a} {b} " in f for f in fields),
            f"{a} {b} -{c}": lambda fields: (
                [any(f" {w} " in f for f in fields) for w in (a, b, c)] == [True, True, False]
            ),
            f"{a}* or -{b}": lambda fields: (
                any(f" {a}" in f for f in fields) or not any(f" {b} " in f for f in fields)
            ),
        }
        texts = {id: [f" {' '.join(f)} " for f in row] for id, row in self.rows.items() if row}
        for words, matches in tests.items():
            wanted = [(id,) for id, fields in texts.items() if matches(fields)]
            query = "SELECT id FROM t WHERE fields @@@ websearch_to_bm25query(%(q)s) ORDER BY id"
            assert self.run(query, words) == [wanted, wanted], words

    def check(self):
        counts = self.frequencies()
        for _ in range(2):
            self.check_ranking(counts)
            self.check_matching()
        assert self.db.execute("SELECT braid_verify('i')").fetchone()[0]
        return self.db.execute("SELECT braid_index_info('i')").fetchone()[0]


@pytest.mark.parametrize(("weights", "k1", "b"), [((1, 1), 1.2, 0.75), ((3, 0.5), 0.9, 0.4)])
def test_scores_follow_the_formula_through_an_index_s_life(db, weights, k1, b):
    table = Table(db, weights, k1, b)
    table.insert(6000)
    db.execute("SET maintenance_work_mem = '1MB'")
    db.execute(
        "CREATE INDEX i ON t USING bm25 (fields, tenant)"
        f" WITH (language = none, k1 = {k1}, b = {b}, field_weights = '{weights[0]}, {weights[1]}')"
    )
    table.check()
    table.delete(31)
    assert table.check()["dead_rows"] > 0
    table.insert(5000)
    info = table.check()
    assert info["segments"] > 1
    assert info["pending_rows"] > 0
    table.delete(3)
    assert table.check()["rows"] == len(table.rows)


def test_a_parallel_build_gives_the_same_index(db):
    db.execute(
        "CREATE TABLE t AS SELECT md5(i::text) || ' w' || i % 7 AS body"
        " FROM generate_series(1, 30000) i"
    )
    answers = []
    for workers in (0, 2):
        db.execute(f"ALTER TABLE t SET (parallel_workers = {workers})")
        db.execute("CREATE INDEX i ON t USING bm25 (body)")
        query = "SELECT braid_verify('i'), to_bm25query('w1 w2', 'i')::text, count(*)"
        query += " FROM t WHERE body @@@ 'w1'"
        answers.append(db.execute(query, prepare=False).fetchone())
        db.execute("DROP INDEX i")
    assert answers[0] == answers[1]
    assert answers[0][2] == len(range(1, 30001, 7))


def test_a_cursor_keeps_its_statistics_while_others_write(db, dsn):
    db.execute(
        "CREATE TABLE t AS SELECT i AS id, 'x ' || repeat('y ', i % 50) AS body"
        " FROM generate_series(1, 3000) i"
    )
    db.execute("CREATE INDEX ON t USING bm25 (body)")
    query = "SELECT body <@> 'x' FROM t ORDER BY body <@> 'x'"
    before = db.execute(query).fetchall()
    with db.transaction(), psycopg.connect(dsn, autocommit=True) as writer:
        db.execute(f"DECLARE c CURSOR FOR {query}")
        fetched = db.execute("FETCH 5 c").fetchall()
        for _ in range(2):
            writer.execute("DELETE FROM t WHERE id % 2 = 0")
            writer.execute("INSERT INTO t SELECT 0, repeat('z ', 40) FROM generate_series(1, 9000)")
            writer.execute("VACUUM t")
        assert fetched + db.execute("FETCH ALL c").fetchall() == before


@pytest.mark.parametrize(
    ("encoding", "text", "word", "marked"),
    [
        ("LATIN1", "Les ÉLÈVES, 5 µm", "eleves", "Les <b>ÉLÈVES</b>, 5 µm"),
        ("WIN1251", "Большие Книги", "книги", "Большие <b>Книги</b>"),
        ("EUC_JP", "東京都の天気", "天気", "東京都の<b>天気</b>"),
    ],
)
def test_other_encodings(db, dsn, encoding, text, word, marked):
    name = f"bm25_{encoding.lower()}"
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
    with psycopg.connect(dsn, dbname=name, client_encoding="UTF8", autocommit=True) as other:
        other.execute(
            "CREATE EXTENSION pg_braid; CREATE TABLE t (body text); SET enable_seqscan = off"
        )
        other.execute("CREATE INDEX i ON t USING bm25 (body)")
        other.execute("INSERT INTO t VALUES (%s)", [text])
        if encoding == "WIN1251":
            other.execute(r"INSERT INTO t VALUES (E'a byte with no meaning: \x98')")
        query = "SELECT bm25_highlight(body, %(q)s), cardinality(bm25_tokens(body, 'i')) > 0"
        query += " FROM t WHERE body @@@ %(q)s"
        assert other.execute(query, {"q": word}).fetchall() == [(marked, True)]
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_replacing_every_row_reuses_the_space(db):
    table = Table(db, (1, 1), 1.2, 0.75)
    table.insert(12000)
    db.execute("CREATE INDEX i ON t USING bm25 (fields)")
    size = "SELECT pg_relation_size('i')"
    fresh = db.execute(size).fetchone()[0]
    for fifth in list(range(5)) * 3:
        db.execute(f"UPDATE t SET fields = fields[2:] || fields[1] WHERE id % 5 = {fifth}")
        db.execute("VACUUM t")
    info = db.execute("SELECT braid_index_info('i')").fetchone()[0]
    assert (info["rows"], info["segments"]) == (12000, 1)
    # A copy, the next one, the new rows, and the pending log.
    assert db.execute(size).fetchone()[0] < 2.5 * fresh + 2**20
