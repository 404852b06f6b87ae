import bz2
import datetime
import gzip
import io
import lzma

import openpyxl
import pandas as pd
import pytest

from graphrec.errors import InputError

CLEAN = "user,item,rating\nana,007,4.5\nbob,7,3\nbob,x,1\n"
RATINGS = [("ana", "007", 4.5), ("bob", "7", 3.0), ("bob", "x", 1.0)]
BODY = CLEAN.partition("\n")[2]
FRAME = pd.DataFrame(RATINGS, columns=["userId", "movieId", "stars"])


def build_workbook(**worksheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in worksheets.items():
        worksheet = book.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    book.save(stream)
    return stream.getvalue()


FORMATS = {
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": BODY.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "runs of spaces": " ana  007 4.5\n bob    7 3\n bob    x 1 \n",
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": 'user , item , rating\n "ana" , "007",4.5\nbob,"7" ,3 \nbob,x,"1"',
    "quotes between double colons": '"ana"::007::4.5\nbob::"7"::3\nbob::x::1\n',
    "quotes between spaces": ' "ana"\t007  4.5 \nbob "7" 3\r\nbob x "1" ',
    "R row names": '"","V1","V2","V3"\n"1","ana","007",4.5\n"2","bob",7,3\n"3","bob","x",1\n',
    "pandas numbered columns": FRAME.set_axis(range(3), axis=1).to_csv(),
    "Python dicts": "\n".join(map(repr, FRAME.to_dict("records"))),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "pandas index": FRAME.to_csv(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comments and empty rows": "# Ratings\n\n" + CLEAN.replace("bob,7", ",,\n# more\n\nbob,7"),
    "commented header": "% sym\n# user item rating\n" + BODY.replace(",", " "),
    "Matrix Market": "%%MatrixMarket matrix coordinate\n%\n2 3 3\n" + BODY.replace(",", " "),
    "title rows": "Ratings of our members\nExported 2024-01-31\n\n" + CLEAN,
    "title in a spreadsheet's row": "Ratings,,\n" + CLEAN,
    "joined files": CLEAN.replace("bob,x", "user,item,rating\nbob,x"),
    "other names and order": 'Stars,Review,Product ID,CUSTOMER_ID\n4.5,"So,\n""so""",007,ana\n'
    "3,,7,bob\n1,Bad,x,bob\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "Parquet": FRAME.to_parquet(),
    "Parquet of categories": FRAME.astype({"userId": "category"}).to_parquet(),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON": FRAME.to_json(orient="records", indent=2),
    "xlsx": build_workbook(
        notes=[["ReadResult me"]], data=[["Ratings"], [], list(FRAME), *RATINGS]
    ),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gives_the_same_ratings(read_texts, format_name):
    assert read_texts(FORMATS[format_name]).ratings == RATINGS


def test_each_table_is_read_from_its_own_worksheet(read_texts):
    book = build_workbook(
        links=[["source", "target"], ["ana", "bob"]],
        scores=[["user", "item", "rating", "date"], ["ana", 7, 4, datetime.date(1970, 1, 2)]],
    )
    result = read_texts(book, book)
    assert (result.timed_ratings, result.trust) == ([("ana", "7", 4, 86_400)], [("ana", "bob", 1)])
    assert "only 'scores' was read" in result.notes


def test_an_id_that_excel_has_rounded_is_refused(read_texts):
    with pytest.raises(InputError, match=r"row 2: the user id .* 15 digits"):
        read_texts(build_workbook(data=[["user", "item"], [12345678901234567890, "a"], ["b", "a"]]))


def test_json_numbers_keep_every_digit(read_texts):
    lines = '{"user": 12345678901234567890, "item": 1}\n{"user": "x", "item": "01"}\n'
    assert read_texts(lines).ratings == [("12345678901234567890", "1", 1), ("x", "01", 1)]


@pytest.mark.parametrize("format_name", ["gzip", "bzip2", "xz", "Parquet", "xlsx", "JSON"])
def test_truncated_file_is_refused(read_texts, format_name):
    with pytest.raises(InputError, match=r"damaged|no readable|not valid"):
        read_texts(FORMATS[format_name][:-9])


def test_spaces_within_ids_are_not_separators(read_texts):
    assert read_texts("Ann Lee,Heat 2\nBob Roy,Rocky 3\n").users == ["Ann Lee", "Bob Roy"]
    assert list(read_texts(items="The Matrix\nToy Story\n").graph.items) == [
        "The Matrix",
        "Toy Story",
    ]


def test_a_separator_can_be_named(read_texts):
    assert read_texts(CLEAN.replace(",", "~"), "ana,bob\n", separator="~").ratings == RATINGS


def test_cp1252_items_file_needs_no_option(read_texts):
    result = read_texts(items="1|Les Misérables|1995||0\n2|Heat|1995||1\n".encode("latin-1"))
    assert result.items == [("1", "Les Misérables", ()), ("2", "Heat", ())]
    assert "read as cp1252" in result.notes


def test_the_encoding_of_ids_is_never_guessed(read_texts):
    content = "user,item\nana,a\nЮлия,b\n".encode("cp1251")
    with pytest.raises(InputError, match=r"line 3: not UTF-8 text.*--encoding ratings:"):
        read_texts(content)
    result = read_texts(content, "ana,Zoë\n", encoding="ratings:cp1251")
    assert result.users == ["Zoë", "ana", "Юлия"]
    with pytest.raises(InputError, match="not a known encoding"):
        read_texts(content, encoding="klingon")
