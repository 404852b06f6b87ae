import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.browser_fixtures", "tests.neo4j_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The tests' servers exit too soon to benefit from the JVM's optimising compiler.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """Isolate each test from the developer's database and files."""
    for name in (
        "NEO4J_URI",
        "NEO4J_USERNAME",
        "NEO4J_PASSWORD",
        "NEO4J_DATABASE",
        "GRAPHREC_MAPPING",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GRAPHREC_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def data_dir():
    default_directory = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("GRAPHREC_DATA", default_directory))
    assert directory.is_dir(), f"The data tests need the public data sets in {directory}"
    return directory
