import os
import subprocess
import sys

import pytest

CALLER_SOURCE = """
from graphrec.runtime.jit import kernel
from sample.callee import get_factor
from sample.constants import OFFSET

@kernel
def compute(value):
    return value * get_factor() + OFFSET
"""
CALLEE_SOURCE = """
from graphrec.runtime.jit import kernel

@kernel
def get_factor():
    return {factor}
"""
PROGRAM = "from sample.caller import compute; print(compute(10), len(compute.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "sample"
    directory.mkdir()
    (directory / "__init__.py").write_text("")
    (directory / "caller.py").write_text(CALLER_SOURCE)
    (directory / "callee.py").write_text(CALLEE_SOURCE.format(factor=2))
    (directory / "constants.py").write_text("OFFSET = 1")
    return directory


def run_kernel(package, cache_directory):
    """Return the kernel's result in a new process, and whether it came from the cache."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache_directory), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", PROGRAM]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    result, hit_count = map(int, output.split())
    return result, hit_count > 0


def test_cached_caller_is_recompiled_when_a_callee_or_constant_changes(package, tmp_path):
    cache_directory = tmp_path / "cache"
    assert run_kernel(package, cache_directory) == (21, False)
    assert run_kernel(package, cache_directory) == (21, True)
    (package / "callee.py").write_text(CALLEE_SOURCE.format(factor=3))
    assert run_kernel(package, cache_directory) == (31, False)
    (package / "constants.py").write_text("OFFSET = 2")
    assert run_kernel(package, cache_directory) == (32, False)

    for path in cache_directory.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    assert run_kernel(package, cache_directory) == (32, False)
    assert run_kernel(package, cache_directory) == (32, True)


def test_kernels_run_with_no_writable_cache_directory(package):
    # A path below a regular file cannot be created, even by root.
    assert run_kernel(package, package / "caller.py" / "cache") == (21, False)
    assert not list(package.rglob("*.nbi"))
