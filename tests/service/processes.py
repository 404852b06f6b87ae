"""`graphrec serve` as a real process tree."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.service.running import wait_until

CLIENT_COUNT = 4
URL_PATTERN = re.compile(r"Serving at (http://127.0.0.1:\d+)")


@dataclass
class Service:
    """Each of `clients` has a connection of its own, so together they reach every worker."""

    process: subprocess.Popen
    url: httpx.URL
    clients: list[httpx.Client]
    log_path: Path

    def read_log(self):
        return self.log_path.read_text()

    def list_workers(self):
        """Return the children of the template process."""
        children = psutil.Process(self.process.pid).children()
        return [worker for child in children for worker in child.children()]


@contextmanager
def run_serve_command(log_directory, *arguments):
    log_path = log_directory / "serve.log"
    command = [sys.executable, "-m", "graphrec", "serve", "--port", 0, "--timeout", 300, *arguments]
    with ExitStack() as stack:
        log = stack.enter_context(log_path.open("w"))
        process = subprocess.Popen(list(map(str, command)), stderr=log, start_new_session=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_until(
            lambda: URL_PATTERN.search(log_path.read_text()) or process.poll() is not None, 600
        )
        assert process.poll() is None, log_path.read_text()
        url = httpx.URL(URL_PATTERN.search(log_path.read_text())[1])
        clients = [
            stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=300))
            for _ in range(CLIENT_COUNT)
        ]
        yield Service(process, url, clients, log_path)


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex((url.host, url.port)) == 0


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
