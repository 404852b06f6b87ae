from numpy.testing import assert_array_equal

from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.hashing import hash_texts


def test_hashes_follow_the_ids_through_additions_removals_and_compaction():
    vocabulary = Vocabulary(["b", "d", "f"], hash_texts(["b", "d", "f"]))
    vocabulary = vocabulary.add("e")[0].add("a")[0].remove(1)
    for start in range(6):
        assert_array_equal(vocabulary.get_hashes(start), hash_texts("bdfea"[start:]))
    assert_array_equal(vocabulary.compact()[0].get_hashes(), hash_texts("abef"))
    overlay = vocabulary.add_visitor().compact()[0]
    assert_array_equal(overlay.get_hashes(), hash_texts([*"abef", ""]))
