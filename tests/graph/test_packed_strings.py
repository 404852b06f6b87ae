import pickle
import zlib

import pytest

from graphrec.graph.packed_strings import PackedIds

# Each pair has one CRC-32, and so has any concatenation of as many of them.
COLLIDING = ("plumless", "buckeroo")


def test_every_id_is_found_and_no_other():
    ids = sorted({"", "a", "é", "😀", *map(str, range(300))})
    packed = pickle.loads(pickle.dumps(PackedIds.pack(ids)))
    assert [packed.find(id_) for id_ in ids] == list(range(len(ids)))
    assert [packed.find(id_) for id_ in ("300", "A", "\ud800")] == [None] * 3
    assert PackedIds.pack([]).find("a") is None


@pytest.mark.parametrize("absent_index", range(8))
def test_ids_with_equal_checksums_are_told_apart(absent_index):
    ids = sorted(a + b + c for a in COLLIDING for b in COLLIDING for c in COLLIDING)
    assert len({zlib.crc32(id_.encode()) for id_ in ids}) == 1
    absent_id = ids.pop(absent_index)
    packed = PackedIds.pack(ids)
    assert [packed.find(id_) for id_ in (*ids, absent_id)] == [*range(7), None]
