"""Waiting for a server process to start, and stopping it."""

import time
from contextlib import suppress

import psutil

from graphrec.errors import UnavailableError
from graphrec.storage.local_server.directory import ServerDirectory, ServerState

# A start after a crash replays the transaction log, and a stop flushes the page cache.
START_TIMEOUT_SECONDS = 600
STOP_TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 0.03
_STARTED_MESSAGE = " Started.\n"
_STOPPED_MESSAGE = " Stopped.\n"


def wait_until_ready(directory: ServerDirectory, pid: int) -> bool:
    """Wait until process `pid` logs that it accepts queries. Return False if it exits first."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while _is_alive(process):
            if _STARTED_MESSAGE in directory.read_log():
                return True
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"The local Neo4j is still starting after {START_TIMEOUT_SECONDS} s. Run the "
                    "command again to wait longer, or run `graphrec db stop`. Its log is "
                    f"{directory.log_file}."
                )
            time.sleep(_POLL_INTERVAL_SECONDS)
    return False


def stop_process(directory: ServerDirectory) -> None:
    """Terminate the server of `directory`, if any, and wait. The caller holds the server lock.

    The process is killed after STOP_TIMEOUT_SECONDS, which loses no committed transaction.
    """
    process = directory.find_process()
    if process is None:
        return
    # With no saved pid, a concurrent start waits for the lock instead of using this process.
    directory.write_state(ServerState(directory.read_state().ports))
    with suppress(psutil.NoSuchProcess):
        for send_signal in (process.terminate, process.kill):
            send_signal()
            deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
            while time.monotonic() < deadline:
                if not _is_alive(process):
                    return
                time.sleep(_POLL_INTERVAL_SECONDS)
        raise UnavailableError(f"The local Neo4j (pid {process.pid}) did not exit when killed.")


def was_shut_down_cleanly(directory: ServerDirectory) -> bool:
    """Return whether the last server process completed both its startup and its shutdown."""
    after_startup = directory.read_log().partition(_STARTED_MESSAGE)[2]
    return _STOPPED_MESSAGE in after_startup and " ERROR " not in after_startup


def _is_alive(process: psutil.Process) -> bool:
    # A zombie keeps its ports and locks until its last thread exits, and may never be reaped.
    return process.is_running() and (
        process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    )
