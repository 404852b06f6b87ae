import subprocess
import sys

import pytest

import graphrec


def test_public_names():
    assert dir(graphrec) == [
        "Database",
        "DatabaseError",
        "Graph",
        "GraphrecError",
        "InputError",
        "LimitError",
        "NotFoundError",
        "Recommender",
        "UnavailableError",
        "browser_link",
        "connect",
        "demo",
        "from_files",
        "server_status",
        "stop_server",
    ]
    assert [getattr(graphrec, name).__name__ for name in dir(graphrec)] == dir(graphrec)
    with pytest.raises(AttributeError):
        graphrec.undefined_name  # noqa: B018


def test_help_imports_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphrec", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"numpy", "pandas", "numba", "neo4j", "fastapi", "pyarrow"}
