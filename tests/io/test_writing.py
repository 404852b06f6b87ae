import csv
import os

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from graphrec import from_files
from graphrec.errors import InputError
from graphrec.graph import export_graph
from graphrec.io import export as export_module
from graphrec.io import read_pairs, write_table
from tests.commands import run_command
from tests.io.helpers import dump_graph, write_file

FORMULAS = ["=1+1", "+1", "-a", "@SUM(1)", " =1", "\t=1"]
IDS = [*FORMULAS, "'=1", "-1", "007", 'a,"b"', "# x", "é\nz"]
TABLE = pa.table({"user": pa.array(IDS).dictionary_encode(), "item": IDS[::-1]})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "jsonl", "json"])
def test_every_output_format_round_trips(tmp_path, suffix):
    write_table(tmp_path / f"out.{suffix}", [TABLE[:5], TABLE[:0], TABLE[5:]], TABLE.schema)
    assert read_pairs(tmp_path / f"out.{suffix}").to_dict("list") == TABLE.to_pydict()


def test_no_cell_runs_as_a_formula(tmp_path):
    for name in ("out.csv", "out.xlsx"):
        write_table(tmp_path / name, [TABLE], TABLE.schema)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        users = [row["user"] for row in csv.DictReader(stream)]
    assert users == [*(f"'{text}" for text in IDS[:7]), *IDS[7:]]
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in column] == [(id_, "s") for id_ in IDS]


def test_parquet_holds_plain_text(tmp_path):
    write_table(tmp_path / "out.parquet", [TABLE], TABLE.schema)
    assert pd.api.types.is_string_dtype(pd.read_parquet(tmp_path / "out.parquet")["user"].dtype)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def tables():
        yield TABLE
        raise KeyboardInterrupt

    path = write_file(tmp_path / name, "old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, tables(), TABLE.schema)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_bad_destination_is_refused_before_any_work(tmp_path):
    tables = iter([TABLE])
    for path in (tmp_path, tmp_path / "absent" / "out.csv"):
        with pytest.raises(InputError, match=r"is a directory|Cannot write"):
            write_table(path, tables, TABLE.schema)
    assert next(tables) is TABLE


def test_export_writes_three_plain_files(read_texts, tmp_path):
    read_texts(
        "ana,=a,4.5,1700000000\nana,b,3,\n", "ana,bob,0.5\ncy,cy,1\n", "item,name,genre\nc,=C,X|Y"
    )
    files = [
        word for name in ("ratings", "trust", "items") for word in (f"--{name}", tmp_path / name)
    ]
    run_command("export", tmp_path / "out", *files)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        "ratings.csv": "user,item,rating,time\nana,'=a,4.5,1700000000\nana,b,3,\n",
        "trust.csv": "truster,trustee,weight\nana,bob,0.5\ncy,cy,0\n",
        "items.csv": "item,title,categories\n'=a,,\nb,,\nc,'=C,X|Y\n",
    }


@pytest.mark.parametrize("step", ["write_csv", "fsync"])
def test_a_failed_export_replaces_none_of_the_files(read_texts, tmp_path, monkeypatch, step):
    old, directory = read_texts("ana,a,1\n", "ana,bob\n").graph, tmp_path / "out"
    paths = export_graph(old, directory)
    owner = export_module if step == "write_csv" else os
    original, calls = getattr(owner, step), []

    def fail_on_third_call(*arguments):
        calls.append(step)
        if len(calls) == 3:
            raise OSError(28, "No space left on device")
        original(*arguments)

    monkeypatch.setattr(owner, step, fail_on_third_call)
    with pytest.raises(InputError, match="No space left"):
        export_graph(read_texts("cy,b,2\n", "cy,dee\n").graph, directory)
    assert sorted(directory.iterdir()) == sorted(paths)
    assert dump_graph(from_files(*paths).graph) == dump_graph(old)
