"""The manual's examples, run as written on the demo's data.

README.md and serving.md have tests of their own, and so has the example that needs implicit.
"""

import re
import shlex

import numpy as np
import pytest

import graphrec
from graphrec.datasets.demo import build_demo_frames
from tests.commands import run_command
from tests.neo4j_fixtures import run_cypher
from tests.subprocesses import PROJECT_ROOT

pytestmark = pytest.mark.install

PAGES = "community evaluating files prediction python recommending related storage"
# An example that has one of these needs another program or server.
EXTERNAL_MARKERS = "implicit", "postgresql://"


@pytest.fixture
def database(empty_neo4j, tmp_path, monkeypatch):
    """The demo's data over 10 days, in Neo4j and as files in the working directory."""
    ratings, trust, items = build_demo_frames()
    ratings["time"] = 1.7e9 + np.random.default_rng(0).integers(864_000, size=len(ratings))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("user,item\nana,slow-bread\n")
    with graphrec.connect() as database:
        database.load(ratings, trust, items)
        database.export(tmp_path)
        yield database
    with monkeypatch.context() as patch:
        patch.delenv("NEO4J_URI")
        graphrec.stop_server()  # That of an example which opens the demo.


@pytest.mark.parametrize("page", PAGES.split())
def test_the_examples_run(page, database, empty_neo4j):
    text = (PROJECT_ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```(sh|python|cypher)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    examples = [
        example for example in examples if not any(m in example[1] for m in EXTERNAL_MARKERS)
    ]
    assert examples
    for language, code in examples:
        if language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "graphrec"
                assert run_command(*arguments).output
        elif language == "cypher":
            run_cypher(empty_neo4j, code)
        else:
            exec(code, {"graphrec": graphrec, "recommender": database, "database": database})
