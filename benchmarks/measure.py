"""Timing and peak-memory measurement. Peer processes import this, so it imports no graphrec."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

GRAPHREC_EXECUTABLE = str(Path(sys.executable).with_name("graphrec"))
ROW_FILTER_VARIABLE = "GRAPHREC_BENCHMARK_ROWS"
_HIGHER_IS_BETTER_UNITS = ("/s", "%")

# A process inherits its parent's recorded peak memory, so a minimal parent starts each command.
_TIMER_SCRIPT = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, flush=True)
os._exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measurement:
    """One row of the report. Lower is better, unless `unit` is a rate ("users/s") or "%"."""

    name: str
    interface: str
    value: float
    unit: str
    peak_mb: float | None = None
    peer: str = ""
    peer_value: float | None = None
    peer_peak_mb: float | None = None
    target: str = ""

    @property
    def ratio(self) -> float | None:
        """The improvement factor over the peer: above 1 if graphrec is better."""
        if not self.peer_value or not self.value:
            return None
        ratio = self.value / self.peer_value
        return ratio if self.unit.endswith(_HIGHER_IS_BETTER_UNITS) else 1 / ratio


class ProcessResult(NamedTuple):
    value: Any
    peak_mb: float


def is_row_selected(name: str) -> bool:
    """Return whether the row `name` matches the `--rows` pattern."""
    return bool(re.search(os.environ.get(ROW_FILTER_VARIABLE, ""), name, re.IGNORECASE))


def run_isolated(function: Callable[..., Any], *arguments: Any) -> ProcessResult:
    """Call a module-level `function` in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_and_read_peak, function, arguments).result()


def _call_and_read_peak(function: Callable[..., Any], arguments: tuple[Any, ...]) -> ProcessResult:
    return ProcessResult(function(*arguments), read_peak_mb(os.getpid()))


def read_peak_mb(pid: int) -> float:
    """Return the peak resident memory of `pid`. `getrusage` would include its parent's."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def time_command(
    *arguments: object, env: Mapping[str, str] | None = None, repeats: int = 1
) -> ProcessResult:
    """Return a command's median seconds and highest peak memory over `repeats` runs."""
    argv, environment = list(map(str, arguments)), {**os.environ, **(env or {})}
    seconds, peaks = zip(*(_time_once(argv, environment) for _ in range(repeats)), strict=True)
    return ProcessResult(float(np.median(seconds)), max(peaks))


def _time_once(argv: list[str], environment: Mapping[str, str]) -> ProcessResult:
    with tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.run(
            [sys.executable, "-S", "-c", _TIMER_SCRIPT, *argv],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        if process.returncode:
            stderr.seek(0)
            raise RuntimeError(f"{' '.join(argv)} failed:\n{stderr.read()}")
    return ProcessResult(*map(float, process.stdout.split()))


def measure_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median duration of `repeats` calls of `function`."""
    return float(np.median(measure_latencies_ms(lambda _: function(), range(repeats)))) / 1000


def measure_latencies_ms(function: Callable[[Any], object], inputs: Iterable[Any]) -> np.ndarray:
    """Return the duration of `function` on each of `inputs`."""
    latencies = []
    for argument in inputs:
        start = time.perf_counter()
        function(argument)
        latencies.append((time.perf_counter() - start) * 1000)
    return np.array(latencies)
