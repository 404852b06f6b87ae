"""A loaded database and a running `graphrec serve`, for the sections that time them."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from typing import Any

import numpy as np

import graphrec
from benchmarks.datasets import BenchmarkDataset
from benchmarks.measure import GRAPHREC_EXECUTABLE, time_command
from graphrec.runtime.parallel import get_cpu_count
from graphrec.runtime.paths import get_home_directory

type Pairs = list[tuple[str, str]]


@contextmanager
def use_database(dataset: BenchmarkDataset) -> Iterator[None]:
    """Point GRAPHREC_HOME at a local Neo4j that holds `dataset`, loaded once per run."""
    with ExitStack() as stack:
        run_home = get_home_directory()
        stack.callback(os.environ.update, GRAPHREC_HOME=str(run_home))
        os.environ["GRAPHREC_HOME"] = str(home := run_home / dataset.name)
        stack.callback(time_command, GRAPHREC_EXECUTABLE, "db", "stop")
        arguments = ("db", "start") if home.exists() else ("load", *dataset.cli_arguments)
        time_command(GRAPHREC_EXECUTABLE, *arguments)
        yield


@contextmanager
def run_server() -> Iterator[tuple[str, int]]:
    """Serve with a worker per core, and yield the URL and the supervisor's process id."""
    worker_count = max(get_cpu_count(), 2)
    arguments = [GRAPHREC_EXECUTABLE, "serve", "--port", "0", "--workers", str(worker_count)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            matches = (re.match(r"Serving at (http://[\d.]+:\d+)", line) for line in server.stderr)
            yield next(filter(None, matches))[1], server.pid
        finally:
            server.terminate()


def sample_pairs(graph: graphrec.Graph, count: int) -> Pairs:
    """Return (user, item) ids: users evenly from those with ratings, and items by popularity."""
    rng = np.random.default_rng(0)
    users = rng.choice(np.flatnonzero(graph.ratings.get_row_lengths()), count)
    items = rng.choice(graph.ratings.indices, count)
    return list(zip(graph.users.take(users), graph.items.take(items), strict=True))


def open_connection(url: str) -> closing[HTTPConnection]:
    return closing(HTTPConnection(url.removeprefix("http://")))


def send_request(url: str, request: str) -> Any:
    """As `exchange_request`, on a new connection."""
    with open_connection(url) as connection:
        return exchange_request(connection, request)


def exchange_request(connection: HTTPConnection, request: str) -> Any:
    """Send `request`, given as "METHOD PATH [BODY]", and return the decoded response."""
    connection.request(*request.split(" ", 2))
    response = connection.getresponse()
    body = json.load(response)
    if response.status != 200:
        raise RuntimeError(f"{request} failed: {body}")
    return body
