import pytest

from graphrec.errors import InputError
from graphrec.io import preview_tables, read_ids, read_pairs
from tests.io.helpers import write_file

SIX_COLUMNS = "1 101 9 5 3 1300000000\n2 102 9 4 2 1300000001\n"
NOON = 1706702400  # 2024-01-31 12:00 UTC


def test_unnamed_columns_in_unknown_order_get_no_concrete_example(read_texts):
    with pytest.raises(InputError) as error:
        read_texts(SIX_COLUMNS)
    assert "'1', '101', '9', '5', '3', '1300000000'" in str(error.value)
    assert "--columns ratings:user=N,item=N,rating=N,time=N" in str(error.value)
    result = read_texts(SIX_COLUMNS, columns=("user,item,-,rating,-,time",))
    assert result.timed_ratings == [("1", "101", 5, 1300000000), ("2", "102", 4, 1300000001)]


def test_refusal_mentions_that_a_doubtful_header_may_be_data(read_texts):
    text = "ana,book\nbob,lamp\n"
    with pytest.raises(InputError, match="If line 1 is data, add --columns ratings:header=none"):
        read_texts(text)
    assert read_texts(text, columns=("header=none",)).users == ["ana", "bob"]


def test_column_numbers_are_not_mistaken_for_names(read_texts):
    result = read_texts("1,1,2,5\n2,7,4,3\n", columns=("user=1,item=2,rating=4",))
    assert result.ratings == [("1", "1", 5), ("2", "7", 3)]


def test_columns_can_be_picked_by_name_for_each_file(read_texts):
    result = read_texts(
        "wer,was,note\nana,a,2\n",
        "an,von\nbob,ana\n",
        columns=("user=wer,item=was,rating=note", "truster=von,trustee=an"),
    )
    assert (result.ratings, result.trust) == ([("ana", "a", 2)], [("ana", "bob", 1)])


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("wer,was,note\nana,a,2\n", (), "no column is recognised as the user or the item"),
        ("user,item,liking\nana,a,2\n", (), "'liking' may or may not be the rating"),
        ("user,item,stars,score\nana,a,2,3\n", (), "'stars' and 'score' could each be the rating"),
        ("user,item,date\nana,a,01/02/2024\n", (), "the day or the month first"),
        ('user,item,plays\nana,a,"1,200"\n', (), "a decimal mark or a thousands mark"),
        ("ana,a,2\n", ("user,item,-,rating",), "column 4 of 3"),
        ("user,item\nana,a\n", ("rating=stars",), "no column has that name"),
        ("ana,a,2\n", ("user,user",), "names user twice"),
        ("ana,a,2\n", ("user,colour",), "does not name the roles of one file"),
        ("ana,a,2\n", ("truster,trustee",), "pass --trust too"),
    ],
)
def test_ambiguous_columns_are_refused_with_the_cause(read_texts, text, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_texts(text, columns=columns)


@pytest.mark.parametrize("text", ["ana,a\nbob,a\n", "user,item,price\nana,a,9\nbob,a,3\n"])
def test_without_a_rating_column_every_row_counts_as_one(read_texts, text):
    result = read_texts(text)
    assert result.ratings == [("ana", "a", 1), ("bob", "a", 1)]
    assert "no rating column" in result.notes


@pytest.mark.parametrize(
    "header", ["", "source,target\n", "Trustor,Trustee\n", "user_id,friend_id\n", "user1,user2\n"]
)
def test_trust_in_two_columns(read_texts, header):
    assert read_texts(trust=f"{header}ana,bob\nbob,cy\n").trust == [
        ("ana", "bob", 1),
        ("bob", "cy", 1),
    ]


@pytest.mark.parametrize("text", ["user1,user2\nuser2,user3\n", "user2,user3\nuser1,user2\n"])
def test_numbered_ids_are_not_taken_for_a_header(read_texts, text):
    assert read_texts(trust=text).trust == [("user1", "user2", 1), ("user2", "user3", 1)]


def test_follower_column_is_the_truster(read_texts):
    assert read_texts(trust="user_id,follower_id\nana,bob\n").trust == [("bob", "ana", 1)]


def test_boolean_ratings_become_one_and_zero(read_texts):
    assert read_texts("user,item,liked\na,x,True\nb,x,false\n").ratings == [
        ("a", "x", 1),
        ("b", "x", 0),
    ]


def test_a_date_is_preferred_to_a_time_of_day(read_texts):
    assert read_texts("user,item,date,time\nana,a,20240131,12:00\n").times == [NOON - 43_200]


def test_a_title_that_could_name_a_column_is_a_title(read_texts):
    assert read_texts(items="a,Heat\nb,Movie\n").items == [("a", "Heat", ()), ("b", "Movie", ())]


@pytest.mark.parametrize(
    "spelling",
    [
        "1706702400",
        "1706702400000",
        "2024-01-31T12:00:00Z",
        "2024-01-31 13:00:00+01:00",
        "2024-01-31 12:00",
        "2024/01/31 12:00:00",
        "31.01.2024 12:00",
        "1/31/2024 12:00 PM",
        "31 Jan 2024 12:00",
        "45322.5",
        "20240131120000",
    ],
)
def test_time_formats_give_unix_seconds(read_texts, spelling):
    assert read_texts(f"user,item,timestamp\nana,a,{spelling}\nbob,a,\n").times == [NOON, None]


def test_the_order_of_day_and_month_can_be_given(read_texts):
    result = read_texts("user,item,date\nana,a,01/02/2024 12:00\n", columns=("dates=day-first",))
    assert result.times == [NOON + 86_400]


def test_a_preview_shows_a_file_that_has_bad_rows(tmp_path):
    (result,) = preview_tables(
        write_file(tmp_path / "r", "Ratings\nmovieId;note;userId;stars\na;hi;ana;?\n")
    )
    assert (result.separator, result.header_line, result.ignored) == (";", 2, ["note"])
    assert result.columns == {"user": "userId", "item": "movieId", "rating": "stars"}
    assert result.rows == [{"user": "ana", "item": "a", "rating": "?"}]


@pytest.mark.parametrize(
    "text", ["b,007\na,x\nb,007\n", "item,user\n007,b\nx,a\n007,b\n", "b 007 5\na x 1\nb 007 2\n"]
)
def test_pairs_keep_their_order_and_repeats(tmp_path, text):
    pairs = read_pairs(write_file(tmp_path / "pairs", text))
    assert pairs.to_dict("list") == {"user": ["b", "a", "b"], "item": ["007", "x", "007"]}


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("\ufeff007\r\n\r\n ana \r\n", ["007", "ana"]),
        ("Lee, Ann\nRoy, Bob\n", ["Lee, Ann", "Roy, Bob"]),
        ('user_id\n"Lee, Ann"\n# who left\n#42\n', ["Lee, Ann", "#42"]),
        ("ana\nuser\nbob\n", ["ana", "user", "bob"]),
        ("name;userId\nAnn;007\n", ["007"]),
        ("user,\nana,\n", ["ana"]),
        ("", []),
    ],
)
def test_lists_of_ids(tmp_path, text, ids):
    assert read_ids(write_file(tmp_path / "ids", text)) == ids
