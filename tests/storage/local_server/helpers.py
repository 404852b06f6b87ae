"""Helpers for starting a local server in a subprocess and inspecting it."""

import os
import subprocess
import sys
import time

from tests.neo4j_fixtures import run_cypher

START_SCRIPT = """
import sys
from graphrec.storage.local_server import LocalServer
from graphrec.runtime.progress import Progress

class PrintingProgress(Progress):
    def note(self, message):
        print(message, file=sys.stderr)

print(LocalServer(sys.argv[1]).start(PrintingProgress()).uri)
print(*sorted({"filelock", "jgo", "neo4j", "numpy", "requests"} & set(sys.modules)))
"""


def get_server_version(address):
    components = run_cypher(address, "CALL dbms.components()")
    [kernel] = [row for row in components if row["name"] == "Neo4j Kernel"]
    assert kernel["edition"] == "community"
    return kernel["versions"][0]


def spawn_start_command(home, **environment):
    """Return a subprocess that starts the server of `home`, then prints its URI and imports."""
    return subprocess.Popen(
        [sys.executable, "-c", START_SCRIPT, home],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(predicate, command, timeout_seconds=300):
    """Return the first truthy result of `predicate`. Fail if `command` exits first."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        has_exited = command.poll() is not None
        if result := predicate():
            return result
        assert not has_exited, command.stderr.read()
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} s"
        time.sleep(0.05)
