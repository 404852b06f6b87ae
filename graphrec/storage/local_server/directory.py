"""The directory layout and persistent state of one local server."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from graphrec.errors import UnavailableError
from graphrec.runtime.atomic import open_atomic
from graphrec.storage.local_server.releases import LEGACY_RELEASE
from graphrec.storage.local_server.settings import Ports

DATABASE_NAME = "neo4j"


@dataclass(frozen=True)
class ServerState:
    ports: Ports
    pid: int | None = None
    """Set only while that process accepts queries."""


class ServerDirectory:
    """The Neo4j home at `path`. Existing homes depend on these file names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data_directory = path / "data"
        self.config_directory = path / "conf"
        self.log_file = path / "logs" / "console.log"
        self.password_file = path / "password"
        self.lock_file = path / "server.lock"
        self.system_database = self.data_directory / "databases" / "system"
        self.staging_directory = path / "importing"
        self.imported_store = path / "imported"
        # A pid can be reused, so the server process is identified by this argument.
        self.home_argument = f"--home-dir={path}"
        self._state_file = path / "server.json"
        self._version_file = self.data_directory / "server_version"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for directory in (self.data_directory, self.config_directory, self.log_file.parent):
            directory.mkdir(exist_ok=True)

    def read_password(self) -> str:
        try:
            return self.password_file.read_text(encoding="utf-8").strip()
        except FileNotFoundError:
            raise UnavailableError(
                f"The local Neo4j's password file, {self.password_file}, is missing. Restore it; "
                f"or run `graphrec db stop` and delete {self.system_database} and "
                f"{self.data_directory / 'transactions' / 'system'}, which contain credentials "
                "and no graph data. The next start then generates a new password."
            ) from None

    def read_state(self) -> ServerState:
        """Return the saved state, or an empty one if the file is missing or corrupt."""
        try:
            fields = json.loads(self._state_file.read_bytes())
            ports = Ports(int(fields["bolt"]), int(fields["http"]))
            return ServerState(ports, int(fields["pid"]) if fields["pid"] else None)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return ServerState(Ports())

    def write_state(self, state: ServerState) -> None:
        fields = {"bolt": state.ports.bolt, "http": state.ports.http, "pid": state.pid}
        with open_atomic(self._state_file) as stream:
            stream.write(json.dumps(fields).encode())

    def read_version(self) -> str | None:
        """Return the Neo4j version that owns the store, or None if there is no store yet."""
        try:
            return self._version_file.read_text(encoding="utf-8").strip()
        except FileNotFoundError:
            # graphrec 0.1 wrote no version file.
            return LEGACY_RELEASE.version if self.system_database.parent.exists() else None

    def write_version(self, version: str) -> None:
        with open_atomic(self._version_file) as stream:
            stream.write(f"{version}\n".encode())

    def read_log(self) -> str:
        """Return the console output of the most recent server process."""
        try:
            return self.log_file.read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return ""

    def hash_transaction_log(self) -> bytes:
        """Hash the newest transaction log, whose size may not change when a commit is appended."""
        log_directory = self.data_directory / "transactions" / DATABASE_NAME
        log_files = log_directory.glob("neostore.transaction.db.*")
        with max(log_files, key=lambda path: int(path.suffix[1:])).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()

    def install_imported_store(self) -> None:
        """Replace the store with `imported_store`, if any. Repeating it resumes after a kill."""
        for subdirectory in ("databases", "transactions"):
            source = self.imported_store / subdirectory / DATABASE_NAME
            target = self.data_directory / subdirectory / DATABASE_NAME
            if source.exists():
                if target.exists():
                    shutil.rmtree(target)
                source.rename(target)
        shutil.rmtree(self.imported_store, ignore_errors=True)

    def get_process(self, pid: int | None) -> psutil.Process | None:
        """Return the process `pid` if it is this directory's server."""
        with suppress(psutil.Error, ValueError):
            if pid and self.home_argument in (process := psutil.Process(pid)).cmdline():
                return process
        return None

    def find_process(self) -> psutil.Process | None:
        """Return this directory's server, even if it is starting or its pid was not saved."""
        if process := self.get_process(self.read_state().pid):
            return process
        username = psutil.Process().username()
        for candidate in psutil.process_iter(["username"]):
            if candidate.info["username"] == username and self.get_process(candidate.pid):
                return candidate
        return None
