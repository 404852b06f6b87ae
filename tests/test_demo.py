import shlex

import pytest

import graphrec
from graphrec.datasets.demo import NEWCOMER, build_demo_frames
from tests.commands import run_command


@pytest.fixture
def demo_server(disposable_server, disposable_home, tmp_path):
    """Use the spare server as the demo's server, to avoid starting another."""
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "demo").symlink_to(disposable_home, target_is_directory=True)


def test_demo_data_has_user_names_and_item_titles():
    graph = graphrec.Graph.from_frames(*build_demo_frames())
    assert all(user.isalpha() for user in graph.users)
    assert set(graph.catalog.titles) == set(graph.catalog.categories) == set(graph.items)
    newcomer = graph.get_user_index(NEWCOMER)
    assert (
        len(graph.ratings.get_row_indices(newcomer)),
        len(graph.trusts.get_row_indices(newcomer)),
    ) == (0, 2)


@pytest.mark.usefixtures("demo_server")
def test_demo_is_repeatable_and_does_not_modify_the_user_database(empty_neo4j):
    with graphrec.connect() as user_database:
        user_database.rate(NEWCOMER, "private-item", 3)
        initial_version = user_database.store.fetch_version()

        first_output = run_command("demo").stdout
        assert "synthetic" in first_output
        assert "whom you trust" in first_output
        lines = [line.strip().split("   ")[0] for line in first_output.splitlines()]
        explain, rate, recommend = (
            shlex.split(line)[1:]
            for line in lines
            if line.startswith("graphrec --demo") and NEWCOMER in line
        )
        assert "whom you trust" in run_command(*explain).stdout
        item_id = explain[-1]
        assert item_id in run_command(*recommend).stdout
        run_command(*rate)
        assert item_id not in run_command(*recommend).stdout

        assert run_command("demo").stdout == first_output
        assert user_database.store.fetch_version() == initial_version
    with graphrec.connect(demo=True) as demo_database:
        assert "private-item" not in demo_database.graph.items
        demo_database.reset()
