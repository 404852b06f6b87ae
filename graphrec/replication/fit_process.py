"""Fitting a model in a subprocess, whose memory returns to the system when it exits.

The parent writes the pickled arguments to stdin, and reads the pickled model from stdout.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from graphrec.errors import GraphrecError
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.events import fit_method
from graphrec.methods.registry import Method
from graphrec.runtime.progress import SILENT, Progress

# Leaves most of a busy core to the workers, while the fit still finishes in bounded time.
_NICENESS = 10


class SubprocessFitter:
    """A `FitFunction` that runs each fit in a new process. Thread-safe."""

    def __init__(self) -> None:
        self._processes: set[subprocess.Popen[bytes]] = set()

    def __call__(self, method: Method[Any], graph: Graph, progress: Progress) -> Model:
        # multiprocessing would import the caller's main module again, which a script may not allow.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Not a new session: Linux would give that a share of the CPU, whatever its niceness.
            process_group=0,
        )
        assert process.stdin and process.stdout
        self._processes.add(process)
        try:
            with (
                suppress(BrokenPipeError, EOFError, pickle.UnpicklingError),
                process,
                progress.task(f"Fitting {method.name}"),
            ):
                pickle.dump((method, graph), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                model: Model = pickle.load(process.stdout)
                return model
        finally:
            self._processes.discard(process)
        raise GraphrecError(
            f"The process that fits {method.name} exited with code {process.returncode}. Its "
            "traceback is in the log; code -9 usually means that the machine ran out of memory."
        )

    def kill_processes(self) -> None:
        for process in list(self._processes):
            process.kill()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _run_fit() -> None:
    try:
        method, graph = pickle.load(sys.stdin.buffer)
    except EOFError, pickle.UnpicklingError:  # The parent has exited.
        sys.exit(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(_NICENESS)
    model = fit_method(method, graph, SILENT)
    pickle.dump(model, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.flush()


if __name__ == "__main__":
    _run_fit()
