"""`make test` does not build the fuzz targets, so this keeps them in step with the core."""

import subprocess

from scripts.cache import ROOT


def test_the_targets_compile():
    sources = sorted(ROOT.glob("test/fuzz/*.cpp"))
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src", *sources]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
