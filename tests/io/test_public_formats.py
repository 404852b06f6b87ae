"""The conventions of widely used data sets and personal exports."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from graphrec import Graph
from graphrec.errors import InputError

MUSIC = [("r1", None, ("Jazz", "Folk")), ("r2", None, ("Folk",))]
LINKS = [("ida", "jon", 1), ("ida", "kim", 1), ("jon", "ida", 1)]


def dump_json_lines(keys, *rows):
    return "\n".join(json.dumps(dict(zip(keys.split(), row, strict=True))) for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "item_id:token\tgenre:token_seq\nr1\tJazz Folk\nr2\tFolk\n",
        'item,genres\nr1,"Jazz, Folk"\nr2,Folk\n',
        "item,genres\nr1,Jazz;Folk\nr2,Folk\n",
        'item,genres\nr1,"{Jazz,Folk}"\nr2,{Folk}\n',
        "item,genres\nr1,['Jazz' 'Folk']\nr2,['Folk']\n",
        "item\tgenres\nr1\t[{'id': 3, 'name': 'Jazz'}, {'name': 'Folk'}]\nr2\t{'name': 'Folk'}\n",
        dump_json_lines("item genres", ("r1", [["Jazz"], [["Folk"]]]), ("r2", "Folk")),
        pd.DataFrame(
            {
                "item": ["r1", "r2"],
                "genres": [[{"name": "Jazz"}, {"name": "Folk"}], [{"name": "Folk"}]],
            }
        ).to_parquet(),
    ],
    ids=range(8),
)
def test_cell_with_several_categories_is_split(read_texts, text):
    assert read_texts(items=text).items == MUSIC


def test_commas_split_categories_only_if_the_parts_recur_or_on_request(read_texts):
    text = 'item,category\nr1,"Arts, Crafts"\nr2,Tools\n'
    result = read_texts(items=text)
    assert result.items[0][2] == ("Arts, Crafts",)
    assert "--list-separator 'items:,'" in result.notes
    assert read_texts(items=text, list_separator="items:,").items[0][2] == ("Arts", "Crafts")
    recurring = read_texts(items=text + "r3,Arts\n", list_separator="items:none")
    assert recurring.items[0][2] == ("Arts, Crafts",)


@pytest.mark.parametrize("value", [True, {"votes": 3}, [{"id": 3}], [False], '[{"name": "Ja'])
def test_structured_value_without_names_is_not_a_category(read_texts, value):
    with pytest.raises(InputError, match=r"line 2: the categories .* neither names"):
        read_texts(items=dump_json_lines("item genres", ("r1", "Folk"), ("r2", value)))


@pytest.mark.parametrize(
    "text",
    [
        dump_json_lines("user follows", ("ida", ["jon", "kim"]), ("jon", "ida"), ("kim", [])),
        dump_json_lines("follower followee", ("ida", "kim"), (["ida"], "jon"), ("jon", "ida")),
        dump_json_lines("user friends", ("ida", "jon, kim"), ("jon", "ida"), ("kim", "None")),
        "user,follows\nida,\"['jon', 'kim']\"\njon,['ida']\nkim,[]\n",
        pd.DataFrame({"user": ["ida", "jon"], "follows": [["jon", "kim"], ["ida"]]}).to_parquet(),
    ],
    ids=range(5),
)
def test_list_of_ids_gives_one_row_per_id(read_texts, text):
    result = read_texts(trust=text)
    assert (result.trust, result.users) == (LINKS, ["ida", "jon", "kim"])


def test_possible_list_of_ids_is_refused_until_an_option_decides(read_texts):
    text = "user,follows\nida,jon;kim\njon,ida\n"
    with pytest.raises(InputError, match=r"(?s)may be a list.*--list-separator 'trust:;'"):
        read_texts(trust=text)
    assert read_texts(trust=text, list_separator="trust:;").trust == LINKS
    assert "jon;kim" in read_texts(trust=text, list_separator="trust:none").users


def test_count_of_friends_is_not_a_trustee(read_texts):
    with pytest.raises(InputError, match="no column is recognised as the trustee"):
        read_texts(trust="user,friends\nida,2\njon,1\n")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (True, "a boolean"),
        ({"id": 1}, "an object"),
        ([{"id": 1}], "an object"),
        ([["a"]], "a list"),
    ],
)
def test_structured_value_is_not_an_id(read_texts, value, cause):
    with pytest.raises(InputError, match=f"line 2: the item is {cause}, not an id"):
        read_texts(dump_json_lines("user item", ("ida", "r1"), ("jon", value)))
    with pytest.raises(InputError, match=f"position 0: the item is {cause}, not an id"):
        Graph.from_frames(pd.DataFrame({"user": ["ida"], "item": [value]}))


@pytest.mark.parametrize(
    "text", ["7 40 41 42\n8 40\n9 41 43\n", "u7 r40 r41 r42\nu8 r40\nu9 r41 r43\n"]
)
def test_adjacency_list_is_refused_until_named(read_texts, text):
    with pytest.raises(InputError, match="--adjacency-list ratings") as error:
        read_texts(text, skip_bad_rows=True)
    assert "skip" not in str(error.value)
    result = read_texts(text, adjacency_list=("ratings",))
    assert (len(result.ratings), len(result.users)) == (6, 3)


@pytest.mark.parametrize(
    ("cell", "title"),
    [
        (r'"A \"Red\"; Sky"', 'A "Red"; Sky'),
        (r'"\"Red\""', '"Red"'),
        (r'"C:\"', "C:\\"),
        ('"Red" Sky', '"Red" Sky'),
        ('12" Single', '12" Single'),
    ],
)
def test_quoting_conventions(read_texts, cell, title):
    result = read_texts(items=f'"item";"title";"year"\n"r1";{cell};"1999"\n"r2";"Sea";"2001"\n')
    assert result.items == [("r1", title, ()), ("r2", "Sea", ())]


@pytest.mark.parametrize(
    "preamble",
    [
        "% sym positive\n% 1 2 2\n",
        "# Undirected graph: example.txt\n# FromNodeId\tToNodeId\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\r\n%\r\n8 8 1\r\n",
    ],
)
def test_declared_symmetry_mirrors_links(read_texts, preamble):
    assert read_texts(trust=preamble + "8\t5\n").trust == [("5", "8", 1), ("8", "5", 1)]


def test_declared_asymmetry_mirrors_nothing(read_texts):
    assert read_texts(trust="% asym unweighted\n8 5\n").trust == [("8", "5", 1)]


@pytest.mark.parametrize("columns", [(), ("-,user,item,rating",), ("user,item,rating",)])
def test_pandas_column_numbers_are_never_data(read_texts, columns):
    result = read_texts(",0,1,2\n0,30,80,2\n1,31,80,5\n", columns=columns)
    assert result.ratings == [("30", "80", 2), ("31", "80", 5)]


def test_column_numbers_without_an_index_are_ambiguous(read_texts):
    with pytest.raises(InputError, match="may be column numbers or data"):
        read_texts("0,1,2\n30,80,4\n")
    assert read_texts("0,1,2\n30,80,4\n", columns=("header=1",)).ratings == [("30", "80", 4)]


def format_ratings(values):
    return "user,item,rating\n" + "".join(f"u{n:03},r1,{value}\n" for n, value in enumerate(values))


@pytest.mark.parametrize(
    ("sentinel", "count", "scale"),
    [(0, 2, [7, 8, 10]), (-1, 1, [1, 2, 5]), (0, 30, [1, 2, 3, 4, 4, 5]), (99, 2, [-7.5, 2, 9])],
)
def test_sentinel_rating_is_refused_until_an_option_decides(read_texts, sentinel, count, scale):
    text = format_ratings([*scale, *[sentinel] * count])
    with pytest.raises(InputError, match=r"(?s)not rated.*--unrated interaction.*--unrated keep"):
        read_texts(text)
    for mode, rest in (("skip", []), ("keep", [sentinel] * count), ("interaction", [1] * count)):
        result = read_texts(text, unrated=mode)
        assert [row[2] for row in result.ratings] == [*scale, *rest]
    assert result.dataset.has_rating.tolist() == [True] * len(scale) + [False] * count


@pytest.mark.parametrize("values", [[0, *[1, 2, 3, 4, 5] * 20], [-1, 1, 1], [-2, -1, 0, 1, 2]])
def test_low_value_on_the_scale_is_a_rating(read_texts, values):
    assert [row[2] for row in read_texts(format_ratings(values)).ratings] == values


def test_row_without_a_rating_or_time_erases_neither(read_texts):
    text = "user,item,rating,time\nida,r1,4,10\nida,r1,,20\njon,r1,3,\njon,r1,,30\n"
    result = read_texts(text, unrated="interaction")
    assert result.timed_ratings == [("ida", "r1", 4, 10), ("jon", "r1", 3, 30)]


def test_repeated_counts_are_reported_and_can_be_summed(read_texts):
    text = "user,item,plays\nida,r1,7\njon,r1,2\nida,r1,5\n"
    assert "repeat a user and item: 1" in read_texts(text).notes
    assert read_texts(text, repeats="sum").ratings == [("ida", "r1", 12), ("jon", "r1", 2)]
    assert read_texts("ida,r1\nida,r1\n", repeats="sum").ratings == [("ida", "r1", 2)]


def test_personal_export_needs_a_user(read_texts):
    shelf = "Book Id,Author,My Rating\n1,Poe,3\n2,Eco,0\n3,Eco,\n"
    follows = "username,since\njon,2020-01-31\nkim,2021-01-31\n"
    with pytest.raises(InputError, match=r"(?s)there is no user column.*--user ID"):
        read_texts(shelf)
    result = read_texts(shelf, follows, user="ida")
    assert (result.ratings, result.trust) == ([("ida", "1", 3)], LINKS[:2])
    assert "skipped: 2" in result.notes


def save_array():
    stream = io.BytesIO()
    np.save(stream, np.eye(3))
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [save_array(), pickle.dumps([1, 2]), b"\x89HDF\r\n\x1a\n" + bytes([0, 0, 8, 8, 0, 4, 0, 16])],
    ids=["npy", "pickle", "HDF5"],
)
@pytest.mark.parametrize("table_name", ["ratings", "items"])
def test_binary_file_gets_no_advice_about_encodings(read_texts, table_name, content):
    with pytest.raises(InputError, match="is a binary file") as error:
        read_texts(**{table_name: content})
    assert "--encoding" not in str(error.value)
