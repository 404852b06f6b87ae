import pytest

from graphrec.errors import InputError
from graphrec.graph import Graph
from graphrec.io import ReadOptions, read_dataset
from tests.io.helpers import dump_graph, write_file

# As version 9dd0f23 writes them.
OLD_EXPORT = {
    "ratings.csv": "user,item,rating,time\na,x,0,1700000000\na,y,9,253402300799\nb,x,10,\n",
    "trust.csv": 'truster,trustee,weight\na,"a,b",1\nalone,alone,0\n',
    "items.csv": 'item,title,categories\nx,,"Tea, Cake"\ny,,Tea\nz,,"{""id"": 1}"\n',
}


def test_assumed_values_and_provided_tables_are_marked(read_texts):
    assumed, stated = read_texts("a,x\n", "a,b\n").dataset, read_texts("a,x,1\n", "a,b,1\n").dataset
    assert (assumed.has_rating.tolist(), assumed.has_weight.tolist()) == ([False], [False])
    assert (stated.has_rating.tolist(), stated.has_weight.tolist()) == ([True], [True])
    assert read_texts(trust="", items="x,Heat\n").dataset.provided_tables == {"trust", "items"}


def test_links_whose_latest_weight_is_not_positive_are_revoked(read_texts):
    result = read_texts(trust="a,b,1\na,b,0\nb,c,-1\nb,c,1\nc,c,0\n")
    assert [indices.tolist() for indices in result.dataset.revoked_trust] == [[0], [1]]
    assert result.report.describe_skipped_rows() == [
        "trust: 5 rows read, 2 repeats merged, 1 self-links skipped, "
        "1 links of zero or less skipped"
    ]


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("9999-12-31", "in the future"),
        ("253402300799", "in the future"),
        ("9000000000000", "in the future"),
        ("1899-12-30", "before 1900"),
    ],
)
def test_impossible_time_is_refused(read_texts, time, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}.*--keep-impossible-times"):
        read_texts(f"user,item,rating,time\na,x,1,\nb,x,1,{time}\n")


def test_old_export_is_read_literally(tmp_path):
    paths = [write_file(tmp_path / name, text) for name, text in OLD_EXPORT.items()]
    with pytest.raises(InputError, match="--keep-impossible-times"):
        read_dataset(*paths)
    dataset = read_dataset(*paths, ReadOptions(keep_impossible_times=True))
    assert dump_graph(Graph.from_dataset(dataset)) == [
        ["a", "a,b", "alone", "b"],
        [("a", "x", 0, 1700000000), ("a", "y", 9, 253402300799), ("b", "x", 10, None)],
        [("a", "a,b", 1), ("alone", "alone", 0)],
        [("x", None, ("Tea, Cake",)), ("y", None, ("Tea",)), ("z", None, ('{"id": 1}',))],
    ]


def test_row_far_below_the_sample_is_named_by_its_line(read_texts):
    rows = "".join(f'u{n},x,3,"two\nlines"\n' for n in range(300))
    with pytest.raises(InputError, match=r"(?s)line 602: it has 5 cells.*line 604: the rating"):
        read_texts(f'user,item,rating,review\n{rows}a,x,3,"b\nc",d\nb,x,?,\n')
