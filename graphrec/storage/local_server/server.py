"""The local Neo4j server, which outlives the command that starts it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Most commands find the server running, and need none of these.
lazy from filelock import FileLock

from graphrec.errors import UnavailableError
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.local_server.directory import ServerDirectory, ServerState
from graphrec.storage.local_server.process import stop_process, wait_until_ready
from graphrec.storage.local_server.releases import CURRENT_RELEASE
from graphrec.storage.neo4j.config import DEFAULT_USERNAME, ConnectionConfig
lazy from graphrec.storage.local_server.launcher import Launcher
lazy from graphrec.storage.local_server.offline_import import delete_staging_directory, import_store
lazy from graphrec.storage.local_server.upgrade import upgrade_store


@dataclass(frozen=True)
class ServerStatus:
    running: bool
    pid: int | None
    bolt_uri: str | None
    browser_url: str | None
    directory: Path
    password_file: Path
    log_file: Path


class LocalServer:
    """The server whose files are in `home / "neo4j"`. Concurrent processes share it safely."""

    def __init__(self, home: Path) -> None:
        self._directory = ServerDirectory(Path(home).expanduser().resolve() / "neo4j")

    def start(self, progress: Progress = SILENT) -> ConnectionConfig:
        """Return the connection settings, after installing, upgrading and starting as needed."""
        with _translate_os_errors():
            state = self._get_ready_state() or self._launch(progress)
            password = self._directory.read_password()
        return ConnectionConfig(state.ports.bolt_uri, DEFAULT_USERNAME, password)

    def stop(self) -> bool:
        """Stop the server and keep its data. Return False if it was not running."""
        directory = self._directory
        with _translate_os_errors():
            if directory.find_process() is None:
                return False
            directory.create()  # It may have been deleted while the server ran.
            with FileLock(directory.lock_file):
                stop_process(directory)
            return True

    def get_status(self) -> ServerStatus:
        """Return the server's process, addresses and files, without starting it."""
        directory = self._directory
        with _translate_os_errors():
            process, ports = directory.find_process(), directory.read_state().ports
        is_listening = process is not None and ports.bolt > 0
        return ServerStatus(
            running=process is not None,
            pid=process.pid if process else None,
            bolt_uri=ports.bolt_uri if is_listening else None,
            browser_url=ports.browser_url if is_listening else None,
            directory=directory.path,
            password_file=directory.password_file,
            log_file=directory.log_file,
        )

    def import_store(
        self,
        write_files: Callable[[Path], list[str]],
        may_swap: Callable[[], bool],
        progress: Progress = SILENT,
    ) -> bool:
        """Restart the server on a store from the offline importer. Return whether it was swapped.

        `write_files` writes the input files to a directory and returns the importer's options.
        `may_swap` returns whether the current store may be discarded. It is called before the
        import, and again before the shutdown.
        """
        with _translate_os_errors():
            if not may_swap():
                return False
            launcher = Launcher(self._directory, CURRENT_RELEASE, progress)
            return import_store(launcher, write_files, may_swap, progress)

    def delete_staging_files(self) -> None:
        """Delete the staged copy of the data that a killed import leaves."""
        if self._directory.staging_directory.exists():
            with _translate_os_errors():
                delete_staging_directory(self._directory)

    def _get_ready_state(self) -> ServerState | None:
        directory = self._directory
        # The version is read first: it is written only after the legacy server has exited.
        if directory.read_version() != CURRENT_RELEASE.version:
            return None
        state = directory.read_state()
        return state if directory.get_process(state.pid) else None

    def _launch(self, progress: Progress) -> ServerState:
        directory = self._directory
        # A failed download or a missing Java must leave a legacy server running.
        launcher = Launcher(directory, CURRENT_RELEASE, progress)
        directory.create()
        with FileLock(directory.lock_file):
            if state := self._get_ready_state():  # A concurrent command started it.
                return state
            upgrade_store(directory, progress)
            with progress.task("Starting Neo4j"):
                state = self._adopt_orphan() or launcher.start_server()
            directory.write_state(state)
        progress.note(
            f"Started a local Neo4j at {state.ports.bolt_uri}. It stays up for the next "
            "command; `graphrec db stop` stops it."
        )
        return state

    def _adopt_orphan(self) -> ServerState | None:
        """Return the state of a server that an interrupted command left starting, if usable."""
        directory = self._directory
        process = directory.find_process()
        if process is None:
            return None
        ports = directory.read_state().ports
        if ports.bolt and wait_until_ready(directory, process.pid):
            return ServerState(ports, process.pid)
        stop_process(directory)
        return None


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"The local Neo4j cannot access its files: {error}. Fix that, or set GRAPHREC_HOME "
            "to a writable directory."
        ) from error
