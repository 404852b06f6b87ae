"""Searching users and items by a substring of their id, name or title."""

import heapq
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import takewhile

import numpy as np

from graphrec.graph.persistent import PatchedMapping
from graphrec.graph.vocabulary import Vocabulary

# Whether the text fails to start with the query, its length, and the id: the order of results.
type _Match = tuple[bool, int, str]


class _TextIndex:
    """The case-folded `texts` in one string, shortest first, so that a search can stop early.

    `ids` ascends, and is aligned with `texts`.
    """

    def __init__(self, ids: Sequence[str], texts: Sequence[str]) -> None:
        folded_texts = [text.casefold() for text in texts]
        lengths = np.fromiter(map(len, folded_texts), np.int64, len(folded_texts))
        self._ids, self._rows = ids, np.argsort(lengths, kind="stable").astype(np.int32)
        # Each text follows a separator, whose position is its bound.
        self._bounds = np.append(0, np.cumsum(lengths[self._rows] + 1))
        self._text = "\0" + "\0".join(map(folded_texts.__getitem__, self._rows.tolist()))

    def find_matches(self, folded_query: str) -> Iterator[_Match]:
        """Yield the matches in order. A text that starts with the query is yielded twice."""
        for is_inner, pattern in ((False, "\0" + folded_query), (True, folded_query)):
            position = 0
            while (position := self._text.find(pattern, position)) >= 0:
                rank = int(self._bounds.searchsorted(position, "right")) - 1
                if rank == len(self._rows):
                    break
                start, end = self._bounds[rank : rank + 2].tolist()
                # A text or the query may hold the separator.
                if (position > start) == is_inner and position + len(pattern) <= end:
                    yield is_inner, end - start - 1, self._ids[self._rows.item(rank)]
                    position = end
                else:
                    position += 1


class IdSearcher:
    """Keeps an index of the ids and labels of the last snapshot, and scans only later writes."""

    def __init__(self) -> None:
        self._indexes: dict[str, tuple[object, _TextIndex]] = {}

    def search(self, vocabulary: Vocabulary, labels: Mapping[str, str], text: str) -> Iterator[str]:
        """Yield the ids whose id or label contains `text`, the closest first, possibly repeated."""
        query = text.strip()
        spellings = text, query, query.lower(), query.upper(), query.title()
        yield from (id_ for id_ in spellings if id_ in vocabulary)
        yield from takewhile(lambda id_: id_.startswith(query), vocabulary.iterate_from(query))

        sorted_ids, folded_query = vocabulary.sorted_ids, query.casefold()
        patches: Mapping[str, str | None] = {}
        if isinstance(labels, PatchedMapping):
            patches, labels = labels.patches, labels.base
        id_index = self._get_index("ids", sorted_ids, lambda: _TextIndex(sorted_ids, sorted_ids))
        label_index = self._get_index("labels", labels, lambda: _index_labels(labels))
        appended_ids = map(vocabulary.__getitem__, range(len(sorted_ids), len(vocabulary)))
        recent_matches = sorted(
            (not folded.startswith(folded_query), len(folded), id_)
            for id_, label in (*((id_, id_) for id_ in appended_ids), *patches.items())
            if label and folded_query in (folded := label.casefold())
        )
        matches = heapq.merge(
            id_index.find_matches(folded_query),
            _drop_matches(label_index.find_matches(folded_query), patches),
            recent_matches,
        )
        yield from (id_ for *_, id_ in matches if id_ in vocabulary)

    def _get_index(self, name: str, source: object, build: Callable[[], _TextIndex]) -> _TextIndex:
        entry = self._indexes.get(name)
        if entry is None or entry[0] is not source:
            entry = self._indexes[name] = source, build()
        return entry[1]


def _index_labels(labels: Mapping[str, str]) -> _TextIndex:
    pairs = sorted(labels.items())
    return _TextIndex([id_ for id_, _ in pairs], [label for _, label in pairs])


def _drop_matches(matches: Iterator[_Match], ids: Container[str]) -> Iterator[_Match]:
    return (match for match in matches if match[-1] not in ids)
