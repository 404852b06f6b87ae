"""A temporary PostgreSQL server, from Debian's binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def run_postgres(password):
    """Start a server on loopback, and yield its port. The user `site` logs in with `password`."""
    executables = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert executables, "These tests need Debian's postgresql package."
    # PostgreSQL refuses to run as root.
    system_user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if system_user:
            shutil.chown(directory, system_user)
        password_file = Path(directory, "password")
        password_file.write_text(password)
        password_file.chmod(0o644)

        def run_program(name, *arguments):
            command = [executables[-1].with_name(name), "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=system_user, cwd=directory, check=True, timeout=120)

        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        run_program(
            "initdb", "-N", "-Usite", "-EUTF8", "-Ascram-sha-256", "--pwfile", password_file
        )
        settings = f"-F -h 127.0.0.1 -p {port} -k {directory}"
        run_program("pg_ctl", "start", "--wait", "-l", f"{directory}/log", "-o", settings)
        try:
            yield port
        finally:
            run_program("pg_ctl", "stop", "--wait", "-m", "immediate")
