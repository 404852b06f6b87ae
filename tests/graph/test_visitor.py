from graphrec.graph.visitor import add_visitor
from tests.graphs import build_graph


def test_an_overlay_counts_only_the_stored_ratings():
    overlay, _ = add_visitor(build_graph([("a", "x", 5), ("b", "x", 3)]), {"x": 4}, [])
    values, counts = overlay.rating_histogram
    assert (values.tolist(), counts.tolist()) == ([3, 5], [1, 1])
