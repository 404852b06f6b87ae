import pytest

from graphrec import Graph, from_files
from graphrec.graph import export_graph
from graphrec.io import read_dataset
from tests.io.helpers import dump_graph

pytestmark = pytest.mark.data


@pytest.mark.parametrize(
    ("directory", "names", "sizes", "repeats", "self_links"),
    [
        (
            "epinions",
            ["ratings_data.txt.bz2", "trust_data.txt.bz2"],
            (49_289, 139_738, 664_824, 487_002),
            0,
            181,
        ),
        ("filmtrust", ["ratings.txt", "trust.txt"], (1_642, 2_071, 35_494, 1_853), 3, 0),
        (
            "ciao",
            ["ratings.csv.gz", "trust.csv.gz", "items.csv.gz"],
            (7_375, 105_114, 282_650, 111_781),
            1_436,
            0,
        ),
        ("movielens-100k", ["u.data", None, "u.item"], (943, 1_682, 100_000, 0), 0, 0),
        (
            "lastfm",
            ["user_artists.dat.gz", "user_friends.dat.gz", "artists.dat.gz"],
            (1_892, 17_632, 92_834, 25_434),
            0,
            0,
        ),
        ("bitcoin-otc", [None, "soc-sign-bitcoinotc.csv.gz"], (5_881, 0, 0, 32_029), 0, 0),
    ],
)
def test_each_set_reads_to_its_counts(data_dir, directory, names, sizes, repeats, self_links):
    dataset = read_dataset(*(name and data_dir / directory / name for name in names))
    graph, report = Graph.from_dataset(dataset), dataset.report
    assert (len(graph.users), len(graph.items), graph.n_ratings, graph.n_trusts) == sizes
    assert (report.ratings.repeats, report.trust.self_links) == (repeats, self_links)


def test_movielens_keeps_its_titles_and_times_through_export(data_dir, tmp_path):
    directory = data_dir / "movielens-100k"
    graph = from_files(directory / "u.data", items=directory / "u.item").graph
    assert graph.catalog.titles["543"] == "Misérables, Les (1995)"
    assert graph.times.min() == 874724710
    assert dump_graph(from_files(*export_graph(graph, tmp_path)).graph) == dump_graph(graph)
