import pytest

from graphrec.errors import InputError
from tests.commands import run_command
from tests.io.helpers import write_file

ODD_IDS = ["007", "7", "7.0", "1e5", "NA", "null", "nan", "12345678901234567890", "王", "#1", "=1"]


@pytest.mark.parametrize("header", ["", "user,item,rating\n"])
def test_ids_are_exact_text(read_texts, header):
    text = header + "".join(f"{id_},{id_},3\n" for id_ in ODD_IDS) + '"a,b","say ""hi""",3\n'
    expected = [*((id_, id_, 3) for id_ in ODD_IDS), ("a,b", 'say "hi"', 3)]
    assert read_texts(text).ratings == sorted(expected)


@pytest.mark.parametrize("confusable_id", ["Jose\u0301", '"José "'])
def test_confusable_ids_stay_distinct_with_a_note(read_texts, confusable_id):
    result = read_texts(f"José,a,1\n{confusable_id},a,2\n")
    assert len(result.users) == 2
    assert "look alike but are two users" in result.notes


def test_latest_duplicate_wins_by_time_then_by_row(read_texts):
    result = read_texts("user,item,rating,time\na,x,1,20\na,x,2,10\na,x,3,\nb,x,4,\nb,x,5,\n")
    assert result.timed_ratings == [("a", "x", 1, 20), ("b", "x", 5, None)]
    assert (result.report.ratings.kept, result.report.ratings.repeats) == (2, 3)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("cy,z,", "the rating is missing"),
        ("cy,z", "so the rating is missing"),
        ("cy,z,NaN", "'NaN' is not a finite number"),
        ("cy,z,-inf", "'-inf' is not a finite number"),
        ("cy,z,good", "'good' is not a finite number"),
        ("cy,z,1e300", "past the limit"),
        (",z,3", "the user is missing"),
        ("cy,z,4,5", "it has 4 cells where the table has 3"),
        ('cy,"z,3', "a quote is opened and never closed"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_or_skipped_and_listed(read_texts, row, cause):
    text = f'user,item,rating\n\nana,"two\nlines",4\n{row}\nbob,y,2\n'
    with pytest.raises(InputError, match=f"(?s)line 5: .*{cause}.*--skip-bad-rows"):
        read_texts(text)
    result = read_texts(text, skip_bad_rows=True)
    assert result.users == ["ana", "bob"]
    assert [bad.line for bad in result.report.ratings.bad_rows] == [5]
    assert cause in result.notes


def test_invalid_json_line_is_named(read_texts):
    with pytest.raises(InputError, match="line 3: it is not one valid JSON object"):
        read_texts('{"user": 1, "item": 2}\n\n{"user": 1,\n{"user": 3, "item": 2}\n')


def test_skipping_every_row_is_refused(read_texts):
    with pytest.raises(InputError, match="No row is usable"):
        read_texts("user,item,rating\nana,a,good\n", skip_bad_rows=True)


def test_self_links_and_distrust_are_counted_and_not_followed(read_texts):
    result = read_texts(trust="a,b,1\nb,b,1\nb,c,-1\nc,a,1\nc,a,0\nd,d,1\n")
    counts = result.report.trust
    assert (result.users, result.graph.n_trusts) == (["a", "b", "c", "d"], 1)
    assert (counts.kept, counts.self_links, counts.non_positive, counts.repeats) == (1, 2, 2, 1)


def test_undirected_mirrors_links_unless_the_reverse_is_stated(read_texts):
    result = read_texts(trust="a,b,1\nb,c,0.5\nc,b,0.25\na,c,1\nc,a,0\n", undirected=True)
    assert result.trust == [
        ("a", "b", 1),
        ("a", "c", 1),
        ("b", "a", 1),
        ("b", "c", 0.5),
        ("c", "b", 0.25),
    ]


def test_rows_of_one_item_add_up_their_categories(read_texts):
    result = read_texts(items='id,name,genres\n1,Old,A|B\n1,New,"[""B"", ""C|D""]"\n2,,\n')
    assert result.items == [("1", "New", ("A", "B", "C|D")), ("2", None, ())]


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"trust": "u1,u2\nu2,u3\n"}, "share no users (one has '1', the other 'u1')"),
        ({"trust": ""}, "it is empty, so no trust came from it"),
        ({"trust": "source,target\n"}, "it is empty, so no trust came from it"),
        ({"items": "item,title\nb,Heat\n"}, "None of the listed items is rated"),
    ],
)
def test_empty_or_disjoint_tables_get_a_note(read_texts, files, note):
    assert note in read_texts("1,a,5\n", **files).notes


def test_the_command_names_a_bad_file_without_a_traceback(tmp_path):
    path = write_file(tmp_path / "ratings.csv", "ana,a,4\nbob,a,?\n")
    assert run_command("stats", "--ratings", path, exit_code=1).stderr == (
        f"Error: {path}, line 2: the rating '?' is not a finite number.\n"
        "Correct that row, or pass --skip-bad-rows to go on without.\n"
    )
    for bad_path in (tmp_path / "absent.csv", tmp_path):
        assert "Cannot read" in run_command("stats", "--ratings", bad_path, exit_code=1).stderr
