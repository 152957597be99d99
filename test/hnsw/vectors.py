"""Seeded vectors, and NumPy as the judge of what an index finds among them."""

import struct

import numpy as np

OPERATORS = {"l2": "<->", "ip": "<#>", "cosine": "<=>", "l1": "<+>"}
OPERATORS |= {"hamming": "<~>", "jaccard": "<%>"}


def embeddings(count, dimensions=64, seed=1, spread=0.7):
    """Overlapping clusters near a space of 24 dimensions. The clusters depend on no seed."""
    fixed = np.random.default_rng(0)
    centres, basis = fixed.normal(size=(50, 24)), fixed.normal(size=(24, dimensions))
    random = np.random.default_rng(seed)
    latent = centres[random.integers(50, size=count)] + spread * random.normal(size=(count, 24))
    return (latent @ basis + 0.3 * spread * random.normal(size=(count, dimensions))).astype("f4")


def distances(metric, rows, query):
    rows, query = rows.astype("f8"), query.astype("f8")
    if metric == "ip":
        return -(rows @ query)
    if metric == "cosine":
        return 1 - rows @ query / np.linalg.norm(rows, axis=1) / np.linalg.norm(query)
    if metric == "jaccard":
        return 1 - rows @ query / np.maximum(rows, query).sum(axis=1)
    return np.linalg.norm(rows - query, ord=2 if metric == "l2" else 1, axis=1)


class Table:
    """The table t (id, v), and a copy of its rows. Other types are indexed through a cast."""

    def __init__(self, db, metric="l2", cast="v", kind="vector"):
        self.db, self.metric, self.cast, self.kind = db, metric, cast, kind
        self.rows = {}
        db.execute("CREATE TABLE t (id int, v vector) WITH (autovacuum_enabled = off)")
        db.execute("SET enable_seqscan = off; SET enable_sort = off")

    def add(self, rows):
        first = max(self.rows, default=-1) + 1
        with self.db.cursor().copy("COPY t (id, v) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int4", "bytea"])
            for number, row in enumerate(rows, first):
                copy.write_row(
                    (number, struct.pack(">hh", len(row), 0) + row.astype(">f4").tobytes())
                )
                self.rows[number] = row
        return self

    def index(self, options=""):
        suffix = f" WITH ({options})" if options else ""
        column = f"({self.cast}) {self.kind}_{self.metric}_ops"
        self.db.execute(f"CREATE INDEX i ON t USING hnsw ({column}){suffix}")
        return self

    def delete(self, condition):
        for (number,) in self.db.execute(f"DELETE FROM t WHERE {condition} RETURNING id"):
            del self.rows[number]
        self.db.execute("VACUUM t")

    def info(self):
        assert self.db.execute("SELECT braid_verify('i')").fetchone() == (True,)
        return self.db.execute("SELECT braid_index_info('i')").fetchone()[0]

    def query(self, vector, k):
        literal = self.cast.replace("v", f"'{vector.tolist()}'::vector", 1)
        if self.kind == "bit":
            literal = "B'" + "".join(str(int(bit)) for bit in vector) + "'"
        return f"SELECT id FROM t ORDER BY {self.cast} {OPERATORS[self.metric]} {literal} LIMIT {k}"

    def nearest(self, vector, k=10):
        return [number for (number,) in self.db.execute(self.query(vector, k))]

    def strategy(self, vector):
        lines = self.db.execute(f"EXPLAIN ANALYZE {self.query(vector, 10)}").fetchall()
        return next(line.split(": ")[1] for (line,) in lines if "Index Search" in line)

    def recall(self, queries, k=10, by_graph=True):
        """The share of results that are no farther than the true kth row."""
        assert not by_graph or self.strategy(queries[0]) == "graph"
        place = {number: position for position, number in enumerate(self.rows)}
        rows = np.array(list(self.rows.values()))
        hits = 0
        for query in queries:
            exact = distances(self.metric, rows, query)
            limit = np.partition(exact, k - 1)[k - 1]
            found = self.nearest(query, k)
            assert len(set(found)) == k
            hits += sum(exact[place[number]] <= limit + 1e-6 * abs(limit) for number in found)
        return hits / (k * len(queries))
