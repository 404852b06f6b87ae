"""Running Neo4j's Java programs: the server and its admin tool."""

import os
import re
import secrets
import subprocess
import sys
import threading
from pathlib import Path

from graphrec.errors import UnavailableError
from graphrec.runtime.atomic import open_atomic
from graphrec.runtime.progress import Progress
from graphrec.storage.local_server.directory import DATABASE_NAME, ServerDirectory, ServerState
from graphrec.storage.local_server.jars import install_release
from graphrec.storage.local_server.java import find_java
from graphrec.storage.local_server.process import wait_until_ready
from graphrec.storage.local_server.releases import Release
from graphrec.storage.local_server.settings import build_config, build_jvm_options, find_free_ports

_MAX_START_ATTEMPTS = 3


class Launcher:
    """Runs `release` on the store in `directory`. The constructor downloads missing jars."""

    def __init__(self, directory: ServerDirectory, release: Release, progress: Progress) -> None:
        self.directory = directory
        self._release = release
        self._java = find_java()
        self._classpath = os.pathsep.join(map(str, install_release(release, progress)))

    def start_server(self) -> ServerState:
        """Start the server and wait until it accepts queries. The caller saves the result."""
        directory = self.directory
        directory.install_imported_store()
        for _ in range(_MAX_START_ATTEMPTS):
            ports = find_free_ports(directory.read_state().ports)
            with open_atomic(directory.config_directory / "neo4j.conf") as stream:
                stream.write(build_config(self._release, ports, self._java.memory_bytes).encode())
            if not directory.system_database.exists():
                self._set_initial_password()
            directory.write_state(ServerState(ports))
            pid = self._spawn_server()
            if wait_until_ready(directory, pid):
                return ServerState(ports, pid)
            # Retry only if another program bound a port while the JVM was loading.
            if find_free_ports(ports) == ports:
                break
        raise UnavailableError(
            f"The local Neo4j {self._release.version} did not start: "
            f"{_extract_root_cause(directory.read_log())}\nIts log is {directory.log_file}."
        )

    def run_importer(self, work_directory: Path, options: list[str]) -> str | None:
        """Build a store in `work_directory / "data"`. Return the error message if that fails."""
        # The importer rejects a bare file name, and parses the commas in an absolute path.
        options = [re.sub(r"=(\w+\.csv)$", r"=./\1", option) for option in options]
        # Without --verbose, the cause of a failure goes only to a log in `work_directory`.
        arguments = ["database", "import", "full", DATABASE_NAME, "--verbose", *options]
        return self._run_admin_tool(work_directory, arguments)

    def _set_initial_password(self) -> None:
        password_file = self.directory.password_file
        with open_atomic(password_file, private=True) as stream:
            stream.write(f"{secrets.token_hex(16)}\n".encode())
        # Other users can read a command line, so the password goes in an argument file.
        arguments = ["dbms", "set-initial-password", f"@{password_file.name}"]
        if error_message := self._run_admin_tool(self.directory.path, arguments):
            raise UnavailableError(f"Could not set the local Neo4j's password: {error_message}")

    def _run_admin_tool(self, neo4j_home: Path, arguments: list[str]) -> str | None:
        # The tool exits too soon to benefit from the JVM's optimising compiler.
        options = [*build_jvm_options(self._java.memory_bytes), "-XX:TieredStopAtLevel=1"]
        result = subprocess.run(
            [self._java.executable, *options, "org.neo4j.cli.AdminTool", *arguments],
            cwd=neo4j_home,
            env=self._build_environment(neo4j_home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        return _extract_root_cause(result.stdout) if result.returncode else None

    def _spawn_server(self) -> int:
        command = [
            self._java.executable,
            *build_jvm_options(self._java.memory_bytes),
            self._release.main_class,
            self.directory.home_argument,
            f"--config-dir={self.directory.config_directory}",
            "--console-mode",
        ]
        creation_flags = 0
        if sys.platform == "win32":
            creation_flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
        with self.directory.log_file.open("wb") as log:
            child = subprocess.Popen(
                command,
                cwd=self.directory.path,
                env=self._build_environment(self.directory.path),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=creation_flags,
            )
        # Reap the server if it exits before this process does.
        threading.Thread(target=child.wait, daemon=True).start()
        return child.pid

    def _build_environment(self, neo4j_home: Path) -> dict[str, str]:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")
        }
        return inherited | {"CLASSPATH": self._classpath, "NEO4J_HOME": str(neo4j_home)}


def _extract_root_cause(output: str) -> str:
    """Return the innermost exception in the JVM's `output`, else its last error or last line."""
    lines = [line for line in output.splitlines() if line.strip() and not line[0].isspace()]
    causes = [line for line in lines if line.startswith("Caused by: ")]
    errors = [line for line in lines if " ERROR " in line or "Exception" in line]
    return (causes or errors or lines or ["Java exited with no output."])[-1]
