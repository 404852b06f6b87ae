import pytest

import graphrec
from graphrec.storage.local_server import LocalServer
from tests.storage.neo4j.helpers import fetch_contents, get_contents

pytestmark = pytest.mark.slow

SETS = {
    "filmtrust": ({"ratings": "ratings.txt", "trust": "trust.txt"}, [1642, 2071, 35_494, 1853]),
    "movielens-100k": ({"ratings": "u.data", "items": "u.item"}, [943, 1682, 100_000, 0]),
    "ciao": (
        {"ratings": "ratings.csv.gz", "trust": "trust.csv.gz", "items": "items.csv.gz"},
        [7375, 105_114, 282_650, 111_781],
    ),
    "epinions": (
        {"ratings": "ratings_data.txt.bz2", "trust": "trust_data.txt.bz2"},
        [49_289, 139_738, 664_824, 487_002],
    ),
}


@pytest.fixture
def isolated_home(tmp_path_factory):
    """A disposable server costs less than deleting a large graph from the shared one."""
    home = tmp_path_factory.mktemp("public-data")
    yield home
    LocalServer(home).stop()


@pytest.mark.parametrize("name", SETS)
def test_each_set_loads_to_its_published_counts(name, data_dir, isolated_home, monkeypatch):
    monkeypatch.setenv("GRAPHREC_HOME", str(isolated_home))
    names, counts = SETS[name]
    files = {kind: data_dir / name / file for kind, file in names.items()}
    with graphrec.connect() as database:
        database.load(**files)
        assert list(database.stats().values())[:5] == [*counts, False]
        assert fetch_contents(database) == get_contents(graphrec.from_files(**files).graph)
