"""pg_regress scripts, isolation specs, pgTAP files and GoogleTest cases, as pytest items."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from scripts.cache import ROOT
from scripts.installation import build_folder
from scripts.testing.cluster import CLUSTER, Cluster, database_on


def _run(*command: str | Path, env: dict[str, str] | None = None) -> tuple[bool, str]:
    result = subprocess.run(
        command,
        cwd=ROOT,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    return result.returncode == 0, result.stdout


class _Item(pytest.Item):
    @property
    def cluster(self) -> Cluster:
        return self.config.stash[CLUSTER]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class RegressScript(_Item):
    """sql/NAME.sql or test/isolation/specs/NAME.spec, against ../expected/NAME.out."""

    def runtest(self) -> None:
        server = self.cluster.shared_server
        driver = "pg_isolation_regress" if self.path.suffix == ".spec" else "pg_regress"
        inputs = self.path.parents[1]
        outputs = build_folder(self.cluster.pg_config) / "regress"
        outputs.mkdir(exist_ok=True)
        server.wait_until_ready()
        passed, output = _run(
            server.installation.program(driver),
            f"--bindir={server.installation.original('bindir')}",
            f"--inputdir={inputs}",
            f"--outputdir={outputs}",
            "--dbname=regression",
            "--load-extension=pg_braid",
            self.name,
            env=server.environment(),
        )
        if not passed:
            # Not regression.diffs, which the scripts that run at the same time overwrite.
            result = (outputs / f"results/{self.name}.out").relative_to(ROOT)
            _, differences = _run("diff", "-u", inputs / f"expected/{self.name}.out", result)
            pytest.fail(f"{output}\n{differences}\nThe output is in {result}", pytrace=False)


class TapScript(_Item):
    """test/pgtap/NAME.sql, which must make a plan and pass all of it."""

    def runtest(self) -> None:
        server = self.cluster.shared_server
        with database_on(server, "pg_braid", "pgtap") as database:
            psql = (server.installation.program("psql"), "-XAtq", "-vON_ERROR_STOP=1")
            ran, output = _run(*psql, "-d", database, "-f", self.path, env=server.environment())
        passes = re.findall(r"^ok \d+.*\n", output, re.MULTILINE)
        plan = re.search(r"^1\.\.(\d+)$", output, re.MULTILINE)
        if not ran or not plan or int(plan[1]) != len(passes) or "\nnot ok " in f"\n{output}":
            rest = re.sub(r"^ok \d+.*\n", "", output, flags=re.MULTILINE)
            pytest.fail(f"{len(passes)} passed. The rest of the output:\n{rest}", pytrace=False)


class ScriptFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        kind = TapScript if self.path.parent.name == "pgtap" else RegressScript
        yield kind.from_parent(self, name=self.path.stem)


class UnitCase(_Item):
    def __init__(self, *, program: Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.program = program

    def runtest(self) -> None:
        passed, output = _run(self.program, f"--gtest_filter={self.name}")
        if not passed:
            pytest.fail(output, pytrace=False)
        if "[  SKIPPED ]" in output:
            pytest.skip(output)


@cache
def _unit_cases(program: Path) -> list[tuple[Path, str]]:
    """The source file and the name of each case."""
    with tempfile.NamedTemporaryFile(suffix=".json") as listing:
        command = [str(program), "--gtest_list_tests", f"--gtest_output=json:{listing.name}"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        suites = json.load(listing)["testsuites"]
    return [
        (Path(case["file"]), f"{suite['name']}.{case['name']}")
        for suite in suites
        for case in suite["testsuite"]
    ]


class UnitFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        program = build_folder(self.config.stash[CLUSTER].pg_config) / "unit_tests"
        for source, name in _unit_cases(program):
            if source.name == self.path.name:
                yield UnitCase.from_parent(self, name=name, program=program)


def collector_for(path: Path, parent: pytest.Collector) -> pytest.File | None:
    if not path.is_relative_to(ROOT):
        return None
    folder = path.parent.relative_to(ROOT).as_posix()
    if (folder, path.suffix) in {
        ("sql", ".sql"),
        ("test/pgtap", ".sql"),
        ("test/isolation/specs", ".spec"),
    }:
        return ScriptFile.from_parent(parent, path=path)
    if folder.startswith("test/unit") and path.suffix == ".cpp":
        return UnitFile.from_parent(parent, path=path)
    return None
