import sqlite3
from contextlib import closing

import pytest

import graphrec
from graphrec import InputError
from tests.io.helpers import write_file


@pytest.fixture
def read_graph(tmp_path):
    def read_texts(**texts):
        paths = {name: write_file(tmp_path / name, text) for name, text in texts.items()}
        return graphrec.from_files(**paths).graph

    return read_texts


@pytest.mark.parametrize(
    ("text", "kind", "at"),
    [
        ("timestamp,visitorid,event,itemid\n1400000000000,a,view,x\n", "view", 1.4e9),
        ("a,x,view,1400000000\na,x,view,1400000000\n", "view", 1.4e9),
        ('{"user": "a", "item": "x", "action": "like"}\n', "like", None),
        ("user,item\na,x\n", "event", None),
    ],
)
def test_events_are_read_without_becoming_ratings(read_graph, text, kind, at):
    graph = read_graph(events=text)
    assert graph.community.to_rows()["events"] == [("a", "x", kind, at)]
    assert (graph.users.ids, graph.items.ids, graph.n_ratings) == (["a"], ["x"], 0)


def test_events_are_read_from_sql(tmp_path):
    with closing(sqlite3.connect(tmp_path / "site.db")) as connection:
        connection.executescript("CREATE TABLE t AS SELECT 1 user_id, 2 item_id, 'buy' event_type")
    source = f"sqlite:///{tmp_path / 'site.db'}"
    graph = graphrec.from_files(source=source, events_query="SELECT * FROM t").graph
    assert graph.community.to_rows()["events"] == [("1", "2", "buy", None)]


def test_only_a_negative_latest_weight_is_a_block(read_graph):
    graph = read_graph(trust="truster,trustee,weight\na,b,-1\na,c,0\na,d,-1\na,d,2\na,a,-1\n")
    assert (graph.community.to_rows()["blocks"], graph.n_trusts) == ([("a", "b")], 1)


def test_item_fields_are_read_from_json(read_graph):
    text = '{"id": "x", "description": ["A.", "B."], "available": false, "addedAt": "1970-01-02"}'
    fields = read_graph(items=text).catalog.get_fields("x")
    assert list(fields.values())[2:] == ["A. B.", False, 86_400]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"events": "user,item,kind\na,x,view\na,y,\n"}, "line 3: the kind is missing"),
        ({"ratings": "user,item,rating,private\na,x,4,maybe\n"}, "'maybe' is neither true nor"),
        ({"items": "item,available\nx,12\n"}, "items:available=none ignores the column"),
        ({"items": "item,added_at\nx,soon\n"}, "the added_at 'soon' is neither"),
    ],
)
def test_an_invalid_value_is_refused(read_graph, texts, message):
    with pytest.raises(InputError, match=message):
        read_graph(**texts)


def test_a_repeat_with_no_flag_leaves_a_rating_private(read_graph):
    graph = read_graph(ratings="user,item,rating,private\na,x,4,yes\na,x,5,\na,y,1,1\na,y,2,0\n")
    assert graph.community.to_rows()["private_ratings"] == [("a", "x")]
