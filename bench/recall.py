"""Comparison of approximate searches at equal recall."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench.data.vectors import Dataset
from bench.databases import TABLE, Database, digest
from bench.timing import Workload, race
from scripts.cache import cached

OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>"}


@dataclass(frozen=True)
class Searcher:
    """A top-k search of a data set, with one whole number that trades time for recall."""

    data: Dataset
    k: int
    at: Callable[[int], Workload]
    efforts: range
    version: str  # Recalls are cached under it, so it must change when the answers may.

    def recall(self, effort: int) -> float:
        def measure() -> float:
            return self.data.recall(self.at(effort).answers(), self.k)

        key = f"recalls/{self.data.name}-{self.version}-{self.k}-{effort}"
        return float(cached(key, lambda path: path.write_text(json.dumps(measure()))).read_text())

    def effort_for(self, target: float) -> int:
        """The least effort, within 3%, that reaches the recall; or the greatest, if none does."""
        low, high = self.efforts[0] - 1, self.efforts[0]
        while self.recall(high) < target:
            if high == self.efforts[-1]:
                return high
            low, high = high, min(2 * high, self.efforts[-1])
        while high - low > max(1, 0.03 * high):
            middle = (low + high) // 2
            low, high = (middle, high) if self.recall(middle) < target else (low, middle)
        return high

    def curve_efforts(self, up_to: float = 0.99) -> list[int]:
        """Efforts that double until they reach that recall."""
        efforts = [self.efforts[0]]
        while self.recall(efforts[-1]) < up_to and efforts[-1] < self.efforts[-1]:
            efforts.append(min(2 * efforts[-1], self.efforts[-1]))
        return efforts


def nearest_query(data: Dataset, k: int, *, with_distance: bool = False) -> str:
    distance = f"embedding {OPERATORS[data.metric]} $1"
    columns = f"id, {distance}" if with_distance else "id"
    return f"SELECT {columns} FROM {TABLE} ORDER BY {distance} LIMIT {k}"


def sql_searcher(
    database: Database,
    data: Dataset,
    setting: str,
    efforts: range,
    k: int = 10,
    *,
    with_distance: bool = False,
    settings: Mapping[str, object] | None = None,
    **options: Any,
) -> Searcher:
    """A search whose effort is `setting`. The options are SqlQueries': prepared and clients."""
    statement = nearest_query(data, k, with_distance=with_distance)
    # A sequential scan would pass for a slow index with perfect recall.
    fixed = {"enable_seqscan": "off", **(settings or {})}

    def at(effort: int) -> Workload:
        return database.queries(
            statement, data.queries, settings=fixed | {setting: effort}, **options
        )

    return Searcher(data, k, at, efforts, digest(database.version, setting, fixed))


@dataclass(frozen=True)
class Point:
    effort: int
    recall: float
    seconds: float


def measure(
    searchers: Mapping[str, Searcher], efforts: Mapping[str, Sequence[int]], seconds: float = 2
) -> dict[str, list[Point]]:
    """Race all the searchers at all of their efforts."""
    pairs = [(name, effort) for name in searchers for effort in efforts[name]]
    times = race({(name, effort): searchers[name].at(effort) for name, effort in pairs}, seconds)
    return {
        name: [
            Point(effort, searcher.recall(effort), times[name, effort]) for effort in efforts[name]
        ]
        for name, searcher in searchers.items()
    }


def at_recall(searchers: Mapping[str, Searcher], target: float) -> dict[str, Point]:
    """Race the searchers, each at the least effort that reaches the recall."""
    efforts = {name: [searcher.effort_for(target)] for name, searcher in searchers.items()}
    return {name: point for name, [point] in measure(searchers, efforts).items()}


def curves(searchers: Mapping[str, Searcher]) -> dict[str, list[Point]]:
    """Recall against time, for Bench.plot."""
    return measure(searchers, {name: s.curve_efforts() for name, s in searchers.items()})
