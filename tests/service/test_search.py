"""The indexed search, against a plain scan."""

import random

import pytest

from graphrec.graph.packed_strings import PackedIds
from graphrec.graph.persistent import patch_mapping
from graphrec.graph.vocabulary import Vocabulary
from graphrec.service.search import IdSearcher


def scan_ids(vocabulary, labels, query):
    spellings = (query, query.lower(), query.upper(), query.title())
    matches = sorted(
        (not folded.startswith(query.casefold()), len(folded), id_)
        for id_ in vocabulary
        for folded in (id_.casefold(), labels.get(id_, "").casefold())
        if query.casefold() in folded
    )
    return [
        *(id_ for id_ in spellings if id_ in vocabulary),
        *(id_ for id_ in vocabulary if id_.startswith(query)),
        *(id_ for *_, id_ in matches),
    ]


@pytest.mark.parametrize("id_count", [0, 1, 60])
def test_a_search_equals_a_scan_after_any_writes(id_count):
    rng = random.Random(id_count)

    def generate_text(max_length):
        return "".join(rng.choices("aAbßs\0", k=rng.randint(1, max_length)))

    ids = sorted({generate_text(5) for _ in range(id_count)})
    vocabulary, searcher = Vocabulary(PackedIds.pack(ids)), IdSearcher()
    labels = {id_: generate_text(8) for id_ in ids[::-2]}
    for step in range(150):
        query = generate_text(3)
        expected = list(dict.fromkeys(scan_ids(vocabulary, labels, query)))
        assert list(dict.fromkeys(searcher.search(vocabulary, labels, query))) == expected
        vocabulary, index = vocabulary.add(id_ := rng.choice([*ids, generate_text(5)]))
        labels = patch_mapping(labels, id_, generate_text(8) if step % 3 else None)
        if step % 15 == 0:
            vocabulary = vocabulary.remove(index)
