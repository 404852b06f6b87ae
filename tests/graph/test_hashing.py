import pytest

from graphrec.graph import Catalog
from graphrec.graph.hashing import hash_graph
from tests.graphs import build_graph

RATINGS, LINKS = [("a", "x", 1, 10), ("b", "y", 2, 20)], [("a", "b", 1)]


def test_the_hash_ignores_row_order():
    assert hash_graph(build_graph(RATINGS[::-1], LINKS)) == hash_graph(build_graph(RATINGS, LINKS))


@pytest.mark.parametrize(
    "difference",
    [
        {"ratings": [RATINGS[0], ("b", "y", 3, 20)]},
        {"ratings": [RATINGS[0], ("b", "y", 2, 21)]},
        {"ratings": [RATINGS[0], ("b", "z", 2, 20)]},
        {"trust": [("b", "a", 1)]},
        {"trust": [("a", "b", 0.5)]},
        {"users": ["c"]},
        {"catalog": Catalog(titles={"x": "X"})},
        {"catalog": Catalog(categories={"x": ("drama",)})},
    ],
)
def test_the_hash_covers_every_field(difference):
    fields = {"ratings": RATINGS, "trust": LINKS}
    assert hash_graph(build_graph(**fields | difference)) != hash_graph(build_graph(**fields))
