"""The peers' virtual environment, and calls into it.

implicit and Surprise have no build for Python 3.15, so the peer libraries share a 3.14 environment
in the cache directory. graphrec cannot be imported there: arrays are exchanged through files.
"""

import json
import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from filelock import FileLock

from benchmarks.datasets import CACHE_DIRECTORY
from benchmarks.measure import ProcessResult
from graphrec import Graph

_PYTHON_VERSION = "3.14"
_PROJECT_ROOT = Path(__file__).parents[2]
_REQUIREMENTS_PATH = _PROJECT_ROOT / "benchmarks" / "requirements.txt"
# The first two override OpenBLAS's choice of the best kernel for the processor.
_UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONPATH")

# The BLAS libraries and kernels that peer processes have reported.
reported_blas_kernels: set[str] = set()


@cache
def install_peers() -> Path:
    """Build or update the environment with uv, and return its interpreter."""
    directory = CACHE_DIRECTORY / f"peers-{_PYTHON_VERSION}"
    interpreter = directory / "bin" / "python"
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE_DIRECTORY / "peers.lock"):
        if not interpreter.exists():
            _run_uv("venv", "--clear", "--no-project", "--python", _PYTHON_VERSION, directory)
        _run_uv("pip", "install", "--python", interpreter, "--requirements", _REQUIREMENTS_PATH)
    return interpreter


def _run_uv(*arguments: str | Path) -> None:
    subprocess.run(["uv", "--quiet", *arguments], check=True)


def get_peer_variables() -> dict[str, str]:
    """Return the environment variables of a peer process."""
    return {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES}


def run_peer(function: str, arrays: Mapping[str, Any], **options: Any) -> ProcessResult:
    """Call `function` ("module:name" in this package) in a new peer process.

    It receives `arrays` and the JSON-serializable `options`, and returns a mapping of arrays and
    scalars, which is the result's `value`.
    """
    with TemporaryDirectory() as directory:
        paths = Path(directory, "input.npz"), Path(directory, "output.npz")
        np.savez(paths[0], allow_pickle=False, **arrays)
        command = [install_peers(), "-m", "benchmarks.peers.worker", function, json.dumps(options)]
        subprocess.run([*command, *paths], cwd=_PROJECT_ROOT, env=get_peer_variables(), check=True)
        with np.load(paths[1]) as saved:
            outputs = {name: array if array.ndim else array.item() for name, array in saved.items()}
    reported_blas_kernels.update(outputs.pop("blas_kernels").tolist())
    peak_mb = outputs.pop("peak_mb")
    return ProcessResult(outputs, peak_mb)


def export_graph(graph: Graph) -> dict[str, np.ndarray]:
    """Return the ratings and trust links of `graph` as coordinate arrays."""
    arrays = {
        "shape": np.array([len(graph.users), len(graph.items)]),
        "users": graph.ratings.get_entry_rows(),
        "items": graph.ratings.indices,
        "ratings": graph.ratings.values,
        "trusters": graph.trusts.get_entry_rows(),
        "trustees": graph.trusts.indices,
    }
    return arrays if graph.times is None else arrays | {"times": graph.times}
