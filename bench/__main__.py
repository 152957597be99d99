"""Runs benchmark suites, and writes their tables and plots to build/bench."""

import argparse
import importlib
import inspect
import json
import pkgutil
import signal
import sys
from contextlib import closing
from pathlib import Path

from bench import report, suites
from bench.harness import RESULTS, Bench, Case
from bench.tables import table_name
from scripts.cache import ROOT


def _cases_of(suite: str) -> dict[str, Case]:
    module = importlib.import_module(f"bench.suites.{suite}")
    return {name: value for name, value in vars(module).items() if isinstance(value, Case)}


def _select(patterns: list[str]) -> list[tuple[str, str, Case]]:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    selected = []
    for pattern in patterns or names:
        suite, _, wanted = pattern.partition(".")
        if suite not in names:
            raise SystemExit(f"No suite {suite!r}. There are: {', '.join(names)}")
        cases = _cases_of(suite)
        if wanted and wanted not in cases:
            raise SystemExit(f"No case {wanted!r} in {suite}. There are: {', '.join(cases)}")
        selected += [(suite, name, case) for name, case in cases.items() if wanted in ("", name)]
    return selected


def _write_page(suite: str) -> None:
    """Gather the latest rows of each case and data set, from this run or an earlier one."""
    sections = [f"# {suite}\n"]
    for name, case in _cases_of(suite).items():
        files = sorted(RESULTS.glob(f"rows/{suite}-{name}-*.json"))
        if rows := [row for path in files for row in json.loads(path.read_text())]:
            sections += [f"## {name}\n", f"{inspect.getdoc(case.function)}\n", report.table(rows)]
    (RESULTS / f"{suite}.md").write_text("\n".join(sections))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE[.CASE]")
    parser.add_argument("--pg-config", type=Path, required=True)
    parser.add_argument(
        "--data", nargs="*", metavar="NAME[:ROWS]", help="instead of the usual sets"
    )
    parser.add_argument("--rows", type=int, help="use only the first rows of each set")
    parser.add_argument("--prepare", action="store_true", help="load, index and tune; time nothing")
    parser.add_argument("--keep", action="store_true", help="keep indexes made by an earlier build")
    parser.add_argument("--reuse", action="store_true", help="reuse the peers' slowest timings")
    return parser.parse_args()


def main() -> None:
    options = _arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the servers are stopped.
    (RESULTS / "rows").mkdir(parents=True, exist_ok=True)
    selected = _select(options.suites)
    bench = Bench(
        options.pg_config, prepare_only=options.prepare, keep=options.keep, reuse=options.reuse
    )
    with closing(bench):
        for suite, name, case in selected:
            for data in options.data or case.data_sets:
                spec = f"{data.partition(':')[0]}:{options.rows}" if options.rows else data
                print(f"== {suite}.{name} on {spec}", flush=True)
                if rows := bench.run(f"{suite}-{name}", case, spec):
                    print(report.table(rows), flush=True)
                    path = RESULTS / f"rows/{suite}-{name}-{table_name(spec)}.json"
                    path.write_text(json.dumps(rows))
                    _write_page(suite)
    if not options.prepare:
        print(f"The tables and plots are in {RESULTS.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
