"""VectorChord's indexes, with the best of the options that were tried."""

import os

from bench.data import vectors
from bench.data.vectors import Dataset
from bench.harness import Bench
from bench.recall import Searcher, sql_searcher


def _in_memory(method: str) -> dict[str, str]:
    return {f"{method}.io_search": "read_buffer", f"{method}.io_rerank": "read_buffer"}


def _lists(data: Dataset) -> int:
    return min(2000, len(data.rows) // 100)


def vchordrq_index(data: Dataset, *, quick: bool = False) -> str:
    """The index that searches fastest, or if `quick`, the one that builds fastest."""
    options = "\n".join(
        [
            "residual_quantization = true",
            "[build]",
            "pin = 2",
            "[build.internal]",
            f"lists = [{_lists(data)}]",
            f"spherical_centroids = {str(data.metric == 'cosine').lower()}",
            f"build_threads = {len(os.sched_getaffinity(0))}",
            "sampling_factor = 64",
            *(["kmeans_algorithm.hierarchical = {}"] if quick else []),
        ]
    )
    key = f"embedding vector_{data.metric}_ops"
    return f"CREATE INDEX ON items USING vchordrq ({key}) WITH (options = '{options}')"


def vchordrq_searchers(bench: Bench, spec: str, k: int = 10) -> dict[str, Searcher]:
    """With its default margin for reranking, and with a wider one."""
    data = vectors.load(spec)
    database = bench.database("vchord", spec, vchordrq_index(data))
    return {
        f"vchordrq at {epsilon}": sql_searcher(
            database,
            data,
            "vchordrq.probes",
            range(2, _lists(data) + 1),
            k,
            settings={**_in_memory("vchordrq"), "vchordrq.epsilon": epsilon},
        )
        for epsilon in (1.9, 2.3)
    }


def vchordg_searchers(bench: Bench, spec: str, k: int = 10) -> dict[str, Searcher]:
    data = vectors.load(spec)
    index = f"CREATE INDEX ON items USING vchordg (embedding vector_{data.metric}_ops)"
    database = bench.database("vchord", spec, index)
    settings = _in_memory("vchordg")
    efforts = range(4, 4001)
    return {
        "vchordg": sql_searcher(database, data, "vchordg.ef_search", efforts, k, settings=settings)
    }
