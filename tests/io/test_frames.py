import numpy as np
import pandas as pd
import pytest

from graphrec import Graph
from graphrec.errors import InputError
from tests.io.helpers import dump_graph, list_rows


def test_integer_float_and_text_ids_are_unified():
    ratings = pd.DataFrame({"userId": [1, 2], "movieId": [10.0, 11.0], "rating": [4, 5]})
    trust = pd.DataFrame({"source": ["1", 2], "target": pd.Categorical(["2", "007"])})
    graph = Graph.from_frames(ratings, trust)
    assert (list(graph.users), list(graph.items)) == (["007", "1", "2"], ["10", "11"])


def test_unnamed_columns_and_a_named_index():
    unnamed = pd.DataFrame([("ana", "a", 4.0)])
    indexed = unnamed.set_axis(["user", "item", "rating"], axis=1).set_index(["user", "item"])
    assert dump_graph(Graph.from_frames(unnamed)) == dump_graph(Graph.from_frames(indexed))
    assert list_rows(Graph.from_frames(unnamed).to_frames()[0]) == [("ana", "a", 4, None)]


def test_datetimes_become_unix_seconds():
    at = pd.to_datetime(["1970-01-02 01:00+01:00", None])
    graph = Graph.from_frames(pd.DataFrame({"user": ["a", "b"], "item": "x", "time": at}))
    assert [row[3] for row in list_rows(graph.to_frames()[0])] == [86_400, None]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rating": [4, np.nan]}, "position 1: the rating is missing"),
        ({"user": ["a", None]}, "position 1: the user is missing"),
        ({"user": [1.0, 2.0**60]}, "position 1: the user id .* has lost digits"),
        ({"user": pd.Series(["a", "\ud800"], dtype=object)}, "position 1: .* not valid Unicode"),
    ],
)
def test_bad_rows_are_named_by_position(change, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_frames(pd.DataFrame({"user": ["a", "b"], "item": "x", "rating": 3} | change))


def test_non_dataframe_is_refused():
    with pytest.raises(InputError, match="must be a DataFrame; got a list"):
        Graph.from_frames([("ana", "a", 4)])


def test_networkx_keeps_a_user_and_an_item_of_one_id_apart(read_texts):
    graph = read_texts("1,1,4,1700000000\n", "1,2,0.5\n", "item,title,genres\n1,Heat,Crime\n").graph
    network = graph.to_networkx()
    assert dict(network.nodes(data=True)) == {
        ("user", "1"): {"kind": "user"},
        ("user", "2"): {"kind": "user"},
        ("item", "1"): {"kind": "item", "title": "Heat", "categories": ("Crime",)},
    }
    assert dict(network["user", "1"]) == {
        ("item", "1"): {"kind": "RATED", "rating": 4, "at": 1700000000},
        ("user", "2"): {"kind": "TRUSTS", "weight": 0.5},
    }
