"""Cornac's own model server, unchanged, with matrix factorization at its default 10 factors.

It runs under gunicorn with one worker per core, and one BLAS thread per worker.
"""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import BenchmarkDataset
from benchmarks.peers.environment import export_graph, get_peer_variables, install_peers, run_peer
from graphrec.runtime.parallel import get_cpu_count

NAME = "Cornac's server, MF"
RECOMMEND = "GET /recommend?uid={user}&k=10&remove_seen=true"
RATE = "POST /feedback?uid={user}&iid={item}&rating=4"


@contextmanager
def run_server(dataset: BenchmarkDataset) -> Iterator[tuple[str, int]]:
    """Yield the server's URL and process id. Connections block until the model is loaded."""
    graph = dataset.load_graph()
    ids = {"user_ids": np.array(graph.users.ids), "item_ids": np.array(graph.items.ids)}
    with TemporaryDirectory() as directory, socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_peer(
            "factor_models:save_cornac_model", export_graph(graph) | ids, directory=directory
        )
        variables = {
            "MODEL_PATH": result.value["path"],
            "MODEL_CLASS": "cornac.models.MF",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [install_peers().with_name("gunicorn"), "cornac.serving.app:app", "--preload"]
        command += ["--workers", str(get_cpu_count()), "--bind", f"fd://{listener.fileno()}"]
        with subprocess.Popen(
            [*command, "--log-level", "error"],
            cwd=directory,
            env=get_peer_variables() | variables,
            pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL,
        ) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}", server.pid
            finally:
                server.terminate()
