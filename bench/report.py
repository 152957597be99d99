"""Markdown tables and plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.recall import Point

Row = Mapping[str, object]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_rounded(seconds / size)} {unit}"
    return f"{_rounded(seconds * 1e6)} µs"


def ratio(numerator: float, denominator: float) -> str:
    value = numerator / denominator
    return f"{value:.1f}x" if 1.5 <= value < 100 else f"{_rounded(value)}x"


def lead(ours: float, theirs: float) -> str:
    return f"{ratio(theirs, ours)} ({duration(ours)})"


def megabytes(size: float) -> str:
    return f"{_rounded(size / 2**20)} MB"


def point(found: Point) -> str:
    return f"{duration(found.seconds)} ({found.recall:.3f} at {found.effort})"


def table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[str(row.get(column, "")) for column in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(path: Path, title: str, curves: Mapping[str, Sequence[Point]]) -> None:
    """Draw recall against throughput."""
    from matplotlib.figure import Figure  # Slow to import, and most runs draw nothing.
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(6.4, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot([p.recall for p in points], [1 / p.seconds for p in points], "o-", label=name)
    axes.set(title=title, xlabel="recall", ylabel="queries a second", yscale="log")
    axes.set_xlim(max(0.8, axes.get_xlim()[0]), 1)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
