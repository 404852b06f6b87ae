import bz2
import gzip
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphrec.errors import LimitError
from graphrec.runtime import limits
from tests.io.helpers import write_file

CAPPED_READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from graphrec.errors import LimitError
from graphrec.io import read_dataset
for path in sys.argv[1:]:
    try:
        read_dataset(path)
    except LimitError as error:
        print(error)
"""


def test_an_id_may_be_as_long_as_the_limit_and_no_longer(read_texts):
    longest = "é" * limits.MAX_ID_LENGTH
    assert read_texts(f"{longest},a,1\n").users == [longest]
    with pytest.raises(LimitError, match="line 2: the item id has 1,001 characters"):
        read_texts(f"ana,a,1\nbob,{longest}x,1\n")


def test_a_line_may_be_as_long_as_the_limit_and_no_longer(read_texts):
    text = "user,item,review\n" + "ana,a,".ljust(limits.MAX_LINE_BYTES, "x")
    assert read_texts(text + "\n").users == ["ana"]
    with pytest.raises(LimitError, match="line 2: it is longer than the limit"):
        read_texts(text + "x\n")


def write_oversized_files(directory):
    """Small files that hold 3 GB or more, and what the refusal of each must say."""
    rows = b"1,1,5\n" * 500_000
    yield write_file(directory / "rows.gz", gzip.compress(rows) * 1000), "expands past the limit"
    yield (
        write_file(directory / "empty.bz2", bz2.compress(b"\n" * 3_000_000) * 1000),
        "expands past",
    )
    yield (
        write_file(directory / "line.gz", gzip.compress(b"x" * 3_000_000) * 1000),
        "line 1: it is longer",
    )
    yield "/dev/zero", "line 1: it is longer"

    with (directory / "sparse.csv").open("wb") as stream:
        stream.truncate(limits.MAX_FILE_BYTES + 1)
    yield directory / "sparse.csv", "holds more than the limit"

    repeated = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 100_000])
    table = pa.table({"user": repeated, "item": repeated})
    pq.write_table(table, directory / "ids.parquet", store_schema=False)
    yield directory / "ids.parquet", "the limit of"

    with zipfile.ZipFile(directory / "book.xlsx", "w") as book:
        book.writestr("xl/sharedStrings.xml", "<sst/>")
        book.filelist[0].file_size = 3 << 30
    yield directory / "book.xlsx", "expands past the limit"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory")
def test_oversized_files_are_refused_within_resource_limits(tmp_path):
    paths, causes = zip(*write_oversized_files(tmp_path), strict=True)
    process = subprocess.run(
        [sys.executable, "-c", CAPPED_READER, *paths], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    for error, path, cause in zip(process.stdout.splitlines(), paths, causes, strict=True):
        assert error.startswith(str(path))
        assert cause in error
