import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec import Graph, from_files
from graphrec.errors import InputError
from graphrec.graph import Catalog, Edges, export_graph
from tests.io.helpers import ReadResult, dump_graph

PIECES = [*"a07 ,;|\t\n\r\"'=-#%[]{:é王\0\ufeff\xa0", "NA", "//", "::", "user", "item", "1e5"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
ids = (texts | st.text(min_size=1, max_size=4)).filter(str.strip)
values = st.floats(-1e12, 1e12) | st.integers(1, 5).map(float)
times = st.floats(-1e9, 1.7e9) | st.integers(0, 90_000).map(float) | st.just(float("nan"))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@st.composite
def graphs(draw):
    users, items = (draw(st.lists(ids, min_size=1, max_size=5, unique=True)) for _ in range(2))
    user, item = st.sampled_from(users), st.sampled_from(items)
    ratings = draw(st.lists(st.tuples(user, item, values, times), max_size=8))
    links = draw(st.lists(st.tuples(user, user, values), max_size=5))
    categories = st.lists(texts, min_size=1, max_size=3, unique=True).map(tuple)
    return Graph.from_edges(
        Edges(*zip(*ratings, strict=True)),
        Edges(*zip(*links, strict=True)),
        users=users,
        items=items,
        catalog=Catalog(
            draw(st.dictionaries(item, texts)), draw(st.dictionaries(item, categories))
        ),
    )


@given(graphs())
def test_graph_round_trips_through_export_and_dataframes(directory, graph):
    assert dump_graph(from_files(*export_graph(graph, directory)).graph) == dump_graph(graph)
    assert dump_graph(Graph.from_frames(*graph.to_frames())) == dump_graph(graph)


# Padding around a cell is dropped, and a leading apostrophe or comment mark has its own meaning.
plain_ids = ids.filter(lambda id_: id_ == id_.strip() and id_[0] not in "'#%/`\ufeff")
rating_dicts = st.dictionaries(st.tuples(plain_ids, plain_ids), values, min_size=1, max_size=6)


@settings(max_examples=80)
@given(
    rating_dicts,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(4)),
)
def test_what_the_csv_module_writes_is_read_back(directory, ratings, separator, quoting, order):
    expected = sorted((*pair, value) for pair, value in ratings.items())
    rows = [("User", "Item", "Rating", "Review")]
    rows += [(user, item, f"{value:.17e}", "Yes; no, maybe") for user, item, value in expected]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([row[index] for index in order] for row in rows)
    assert ReadResult(directory, text.getvalue(), unrated="keep").ratings == expected


@given(rating_dicts)
def test_what_the_json_module_writes_is_read_back(directory, ratings):
    expected = sorted((*pair, value) for pair, value in ratings.items())
    records = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in expected]
    text = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert ReadResult(directory, text, unrated="keep").ratings == expected


@settings(max_examples=200)
@given(
    st.sampled_from(["ratings", "trust", "items"]),
    st.sampled_from(["", "user,item,rating,date\n", "source;target\n", '{"user":1,"item":2}\n']),
    st.lists(st.sampled_from([*PIECES, "\n", ",", "5", "2024-01-31"]), max_size=30).map("".join),
    st.booleans(),
)
def test_row_counts_add_up_or_the_file_is_refused(directory, kind, start, text, skip):
    try:
        result = ReadResult(directory, **{kind: start + text}, skip_bad_rows=skip)
    except InputError as error:
        assert str(directory / kind) in str(error)
    else:
        counts = getattr(result.report, kind)
        assert counts.read == (
            counts.kept + counts.repeats + counts.self_links + counts.non_positive + counts.bad
        )
