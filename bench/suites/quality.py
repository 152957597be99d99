"""Relevance on a BEIR folder: make bench SUITE=quality DATA=FOLDER [MODEL=NAME]."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bench.data import beir
from bench.data.embedding import MINILM, Vectors, embed
from bench.data.vectors import cached_vectors, exact_neighbours
from bench.databases import digest
from bench.harness import OURS, Bench, case
from bench.tables import create_table

DEPTH = 100
RRF_K = 60

_INDEXES = """
    ALTER TABLE items ADD PRIMARY KEY (id);
    CREATE INDEX ON items USING bm25 (body);
    CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops)
"""


def _embedded(texts: Sequence[str], model: str) -> Vectors:
    return cached_vectors(f"beir/{digest(model, texts)}", lambda: embed(texts, model))


def _reciprocal_rank_fusion(*rankings: Sequence[int]) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, document in enumerate(ranking, 1):
            scores[document] += 1 / (RRF_K + rank)
    return sorted(scores, key=lambda document: (-scores[document], document))


@case()
def relevance(bench: Bench, spec: str) -> None:
    """nDCG@10 and recall@100 with default indexes. Fusion takes 100 candidates from each side."""
    model = os.environ.get("MODEL", MINILM)
    collection = beir.load(Path(spec))
    rows, vectors = _embedded(collection.documents, model), _embedded(collection.queries, model)
    empty = bench.database(OURS, "")
    bench.start_timing()

    with empty.copy() as database:
        with database.connect() as connection:
            create_table(connection, "items", rows, collection.documents)
            connection.execute(_INDEXES)

        def fused(method: str) -> beir.Rankings:
            arguments = f"top_k => {DEPTH}, candidates => {DEPTH}, fusion => '{method}'"
            query = f"SELECT (doc).id FROM hybrid_search(NULL::items, $1, $2, {arguments})"
            return database.queries(
                query, list(zip(collection.queries, vectors, strict=True))
            ).answers()

        by_words = f"SELECT id FROM items WHERE body @@@ $1 ORDER BY body <@> $1 LIMIT {DEPTH}"
        by_vector = f"SELECT id FROM items ORDER BY embedding <=> $1 LIMIT {DEPTH}"
        bm25 = database.queries(by_words, collection.queries).answers()
        exact = exact_neighbours(rows, vectors, "cosine", DEPTH).tolist()
        searches: dict[str, beir.Rankings] = {
            "BM25": bm25,
            "vectors": database.queries(by_vector, vectors).answers(),
            "RRF": fused("rrf"),
            "min-max": fused("minmax"),
            "vectors, exact": exact,
            "RRF, exact": list(map(_reciprocal_rank_fusion, bm25, exact)),
        }
    for name, rankings in searches.items():
        ndcg, recall = collection.ndcg(rankings), collection.recall(rankings)
        bench.row(
            {
                "Model": model,
                "Search": name,
                "nDCG@10": f"{ndcg:.3f}",
                "Recall@100": f"{recall:.3f}",
            }
        )
