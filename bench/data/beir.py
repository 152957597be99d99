"""Test collections in BEIR's layout, and the measures of a ranking."""

import csv
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Rankings = Sequence[Sequence[int]]


def _gain(grades: Sequence[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


@dataclass(frozen=True)
class Collection:
    """A document's id is its position. Only queries with a relevant document are kept."""

    documents: list[str]
    queries: list[str]
    grades: list[dict[int, int]]  # For each query, the grade of each relevant document.

    def ndcg(self, rankings: Rankings, k: int = 10) -> float:
        """Mean nDCG@k, with the grade as the gain, as trec_eval has it."""
        return statistics.mean(
            _gain([grades.get(document, 0) for document in ranking[:k]])
            / _gain(sorted(grades.values(), reverse=True)[:k])
            for ranking, grades in zip(rankings, self.grades, strict=True)
        )

    def recall(self, rankings: Rankings, k: int = 100) -> float:
        return statistics.mean(
            len(grades.keys() & ranking[:k]) / len(grades)
            for ranking, grades in zip(rankings, self.grades, strict=True)
        )


def _records(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load(folder: Path) -> Collection:
    """Read corpus.jsonl, queries.jsonl, and qrels/test.tsv or qrels.tsv."""
    if not (folder / "corpus.jsonl").exists():
        raise SystemExit(f"{folder} is no BEIR folder: it has no corpus.jsonl")
    corpus = _records(folder / "corpus.jsonl")
    positions = {record["_id"]: position for position, record in enumerate(corpus)}
    grades: dict[str, dict[int, int]] = defaultdict(dict)
    qrels = folder / ("qrels/test.tsv" if (folder / "qrels").is_dir() else "qrels.tsv")
    with qrels.open(encoding="utf-8") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if (grade := int(row["score"])) > 0:
                # A relevant document that the corpus lacks still counts as missed.
                position = positions.setdefault(row["corpus-id"], len(corpus) + len(positions))
                grades[row["query-id"]][position] = grade
    queries = [query for query in _records(folder / "queries.jsonl") if query["_id"] in grades]
    return Collection(
        [f"{record.get('title', '')} {record['text']}".strip() for record in corpus],
        [query["text"] for query in queries],
        [grades[query["_id"]] for query in queries],
    )
