"""Vector data sets, with queries that are not among the rows, and their exact neighbours."""

import gzip
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bench.data import text
from bench.data.embedding import MINILM, Vectors, embed, normalized
from scripts import conda, debian
from scripts.cache import cached

Metric = Literal["l2", "cosine", "ip"]
Ids = NDArray[np.int64]

QUERIES = 1000
TRUTH_DEPTH = 100
_SEED = 1
_EMBEDDING_CHUNK = 5000


def cached_array(name: str, make: Callable[[], NDArray[np.generic]]) -> NDArray[np.generic]:
    """Map the cache's array `name`, computing it first if it is missing."""
    path = cached(f"data/{name}.npy", lambda partial: np.save(partial, make()))
    array: NDArray[np.generic] = np.load(path, mmap_mode="r")
    return array


def cached_vectors(name: str, make: Callable[[], Vectors]) -> Vectors:
    return np.asarray(cached_array(name, make), dtype=np.float32)


def exact_neighbours(rows: Vectors, queries: Vectors, metric: Metric, k: int) -> Ids:
    """Return the positions of each query's k nearest rows, nearest first."""
    squares = np.einsum("ij,ij->i", rows, rows)
    blocks = []
    for at in range(0, len(queries), 100):
        distances = -queries[at : at + 100] @ rows.T
        if metric == "l2":
            distances += squares / 2
        elif metric == "cosine":
            distances /= np.sqrt(squares)
        best = np.argpartition(distances, min(k, len(rows) - 1), axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(distances, best, axis=1), axis=1)
        blocks.append(np.take_along_axis(best, order, axis=1))
    return np.concatenate(blocks)


@dataclass(frozen=True)
class Dataset:
    """Rows in a shuffled order; a row's id is its position."""

    name: str
    metric: Metric
    rows: Vectors
    queries: Vectors

    @property
    def dimensions(self) -> int:
        return int(self.rows.shape[1])

    @cached_property
    def truth(self) -> Ids:
        """The ids of each query's TRUTH_DEPTH nearest rows, nearest first."""
        return self._nearest(f"truth-{len(self.rows)}", TRUTH_DEPTH)

    def _nearest(self, label: str, k: int) -> Ids:
        found = cached_array(
            f"{self.name}/{label}",
            lambda: exact_neighbours(self.rows, self.queries, self.metric, k),
        )
        return np.asarray(found, dtype=np.int64)

    def recall(self, answers: Sequence[Sequence[int]], k: int) -> float:
        """Return recall@k of the answers to the first queries."""
        truth = self.truth if k <= TRUTH_DEPTH else self._nearest(f"top-{k}", k)
        pairs = zip(answers, truth[:, :k].tolist(), strict=False)
        return sum(len(set(found) & set(true)) for found, true in pairs) / (k * len(answers))


def _split(name: str, metric: Metric, make: Callable[[], Vectors]) -> Dataset:
    """Shuffle the vectors, and hold the last ones out as queries."""
    vectors = cached_vectors(
        f"{name}/all", lambda: np.random.default_rng(_SEED).permutation(make())
    )
    return Dataset(name, metric, vectors[:-QUERIES], vectors[-QUERIES:])


def _spacy_vectors() -> Vectors:
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "model"
        conda.create(prefix, "--no-deps", "spacy-model-en_core_web_lg")
        vectors: Vectors = np.load(next(prefix.rglob("vocab/vectors")))
    # Zero vectors have no cosine, and equal ones no true order.
    return np.unique(vectors[vectors.any(axis=1)], axis=0)


def _words(rows: int | None) -> Dataset:
    return _split("words", "cosine", _spacy_vectors)


def _words_under(metric: Metric) -> Dataset:
    """Their lengths differ fivefold, which makes hubs of the longest or the shortest."""
    words = _words(None)
    return Dataset(f"words_{metric}", metric, words.rows, words.queries)


def _fashion(rows: int | None) -> Dataset:
    def images(part: str) -> Vectors:
        [path] = debian.files("dataset-fashion-mnist", f"{part}-images-idx3-ubyte.gz")
        pixels = np.frombuffer(gzip.decompress(path.read_bytes()), dtype=np.uint8, offset=16)
        return pixels.reshape(-1, 28 * 28).astype(np.float32)

    return _split("fashion", "l2", lambda: np.vstack([images("train"), images("t10k")[:QUERIES]]))


def _embedded(name: str, model: str, rows: int) -> Dataset:
    """The first passages of `text`. They are cached in chunks, so an interrupted run resumes."""

    def chunk(at: int) -> Vectors:
        def make() -> Vectors:
            print(f"Embedding passages {at:,} and on, of {rows:,}, with {model}", flush=True)
            return embed(text.passages()[at : at + _EMBEDDING_CHUNK], model)

        return cached_vectors(f"{model}/{at:07}", make)

    vectors = np.concatenate([chunk(at) for at in range(0, rows, _EMBEDDING_CHUNK)])
    queries = cached_vectors(f"{model}/questions", lambda: embed(text.questions(), model))
    return Dataset(name, "cosine", vectors, queries)


def _passages(rows: int | None) -> Dataset:
    return _embedded("passages", MINILM, rows or 200_000)


def _passages768(rows: int | None) -> Dataset:
    return _embedded("passages768", "all-mpnet-base-v2", rows or 10_000)


def _wide(dimensions: int) -> Dataset:
    """Synthetic: word vectors through a random layer, which keeps their neighbourhoods."""

    def make() -> Vectors:
        words = normalized(_words(None).rows[: 50_000 + QUERIES])
        layer = np.random.default_rng(_SEED).standard_normal((300, dimensions), dtype=np.float32)
        return normalized(np.tanh(words @ layer))

    return _split(f"wide{dimensions}", "cosine", make)


def _blends(name: str, metric: Metric, dimensions: int) -> Dataset:
    """Synthetic: 2 million blends, each of a word vector's start and a third of another's."""

    def make() -> Vectors:
        words = _words(None).rows[:, :dimensions]
        random = np.random.default_rng(_SEED)
        blends: Vectors = words[random.integers(len(words), size=2_000_000 + QUERIES)]
        blends += words[random.integers(len(words), size=len(blends))] / 3
        return blends

    return _split(name, metric, make)


def _ann_benchmarks(path: Path) -> Dataset:
    import h5py  # Slow to import, and seldom needed.

    metrics: dict[str, Metric] = {"euclidean": "l2", "angular": "cosine", "dot": "ip"}
    with h5py.File(path) as file:
        rows = np.random.default_rng(_SEED).permutation(np.asarray(file["train"], np.float32))
        queries = np.asarray(file["test"][:QUERIES], np.float32)
        name = "".join(c if c.isalnum() else "_" for c in path.stem.lower())
        return Dataset(f"ann_{name}", metrics[file.attrs["distance"]], rows, queries)


_LOADERS: dict[str, Callable[[int | None], Dataset]] = {
    "words": _words,
    "words_ip": lambda _: _words_under("ip"),
    "words_l2": lambda _: _words_under("l2"),
    "fashion": _fashion,
    "passages": _passages,
    "passages768": _passages768,
    "wide1536": lambda _: _wide(1536),
    "wide3072": lambda _: _wide(3072),
    "large": lambda _: _blends("large", "cosine", 300),
    "points": lambda _: _blends("points", "l2", 3),
}


def load(spec: str) -> Dataset:
    """Load `NAME`, its first rows as `NAME:ROWS`, or an ann-benchmarks HDF5 file."""
    source, _, count = spec.partition(":")
    rows = int(count) if count else None
    if source.endswith(".hdf5"):
        data = _ann_benchmarks(Path(source))
    elif source in _LOADERS:
        data = _LOADERS[source](rows)
    else:
        raise SystemExit(f"No data set {source!r}. Name an .hdf5 file or: {', '.join(_LOADERS)}")
    if rows is None:
        return data
    return Dataset(f"{data.name}_{rows}", data.metric, data.rows[:rows], data.queries)
