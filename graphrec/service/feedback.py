"""Impressions and clicks of served lists, by method and position.

A request id describes its list: `method.first_rank.length.payload`, where the payload is a nonce
and a CRC-32 of each leading item. So attributing an event needs no record of the lists served, and
works on any worker and after a restart.
"""

import base64
import math
import random
import struct
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily

from graphrec.graph.mutations import RecordEvent
from graphrec.methods.registry import RANKERS
from graphrec.runtime.dtypes import Float64Array

SIMILAR_ITEMS_METHOD = "similar-items"
# Later positions share one label.
MAX_POSITION = 20
# A click is counted once if it is repeated within this many other clicks.
MAX_RECENT_CLICKS = 100_000

_METHODS = [*RANKERS, SIMILAR_ITEMS_METHOD]
_METHOD_INDICES = {method: index for index, method in enumerate(_METHODS)}
_POSITION_LABELS = [*map(str, range(1, MAX_POSITION + 1)), f"{MAX_POSITION + 1}+"]
_NONCE_BYTES = 8
# [method, start, stop] counts the lists that cover the 0-based positions start to stop - 1, and
# [method, MAX_POSITION, MAX_POSITION] counts the entries at later positions.
_COUNTS_SHAPE = len(_METHODS), MAX_POSITION + 1, MAX_POSITION + 1
IMPRESSION_COUNTER_COUNT = math.prod(_COUNTS_SHAPE)

# Clicks by method and 0-based position, which is at most MAX_POSITION.
type ClickCounts = Mapping[tuple[str, int], int]


class ServedList(NamedTuple):
    """`first_rank` is above 1 on a later page of a feed."""

    method: str
    first_rank: int
    item_ids: Sequence[str]

    def build_request_id(self) -> str:
        checksums = [crc32(item_id.encode()) for item_id in self.item_ids[:MAX_POSITION]]
        payload = random.randbytes(_NONCE_BYTES) + struct.pack(f"<{len(checksums)}I", *checksums)
        text = base64.urlsafe_b64encode(payload, padded=False).decode()
        return f"{self.method}.{self.first_rank}.{len(self.item_ids)}.{text}"


def find_position(request_id: str, item_id: str) -> tuple[str, int] | None:
    """Return the method and 0-based position of `item_id` in the list with `request_id`.

    Return None if the id is not from a service, or the item was not in that list. Of a list longer
    than MAX_POSITION, any other item is assumed to be in the remainder.
    """
    try:
        method, first_rank, length, text = request_id.split(".")
        start, item_count = int(first_rank) - 1, int(length)
        payload = base64.urlsafe_b64decode(text, padded=False)
        checksums = struct.unpack(f"<{min(item_count, MAX_POSITION)}I", payload[_NONCE_BYTES:])
    except ValueError, struct.error:
        return None
    if method not in _METHOD_INDICES or start < 0:
        return None
    if (checksum := crc32(item_id.encode())) in checksums:
        return method, min(start + checksums.index(checksum), MAX_POSITION)
    return (method, MAX_POSITION) if item_count > MAX_POSITION else None


class ImpressionCounter:
    """`counts` has shape (workers, IMPRESSION_COUNTER_COUNT). Each worker writes only its row."""

    def __init__(self, counts: Float64Array, worker_index: int) -> None:
        self._counts = counts
        self._own_counts = counts[worker_index].reshape(_COUNTS_SHAPE).data

    def record_list(self, served_list: ServedList) -> None:
        """Count one impression at each position of `served_list`, in constant time."""
        method_index, start = _METHOD_INDICES[served_list.method], served_list.first_rank - 1
        stop = start + len(served_list.item_ids)
        if start < MAX_POSITION:
            self._own_counts[method_index, start, min(stop, MAX_POSITION)] += 1
        if stop > MAX_POSITION:
            later_count = stop - max(start, MAX_POSITION)
            self._own_counts[method_index, MAX_POSITION, MAX_POSITION] += later_count

    def collect(self, click_counts: ClickCounts) -> Iterator[Metric]:
        """Yield the impressions of all workers, and `click_counts` under the same labels."""
        lists = self._counts.sum(axis=0).reshape(_COUNTS_SHAPE)
        totals = np.column_stack(
            [lists[:, : index + 1, index + 1 :].sum(axis=(1, 2)) for index in range(MAX_POSITION)]
            + [lists[:, MAX_POSITION, MAX_POSITION]]
        )
        label_names = ["method", "position"]
        impressions = CounterMetricFamily(
            "graphrec_impressions", "List entries served", labels=label_names
        )
        clicks = CounterMetricFamily(
            "graphrec_clicks", "List entries that led to an event", labels=label_names
        )
        for (method_index, position), impression_count in np.ndenumerate(totals):
            method = _METHODS[method_index]
            click_count = click_counts.get((method, position), 0)
            if impression_count or click_count:
                impressions.add_metric([method, _POSITION_LABELS[position]], impression_count)
                clicks.add_metric([method, _POSITION_LABELS[position]], click_count)
        yield from (impressions, clicks)


class ClickCounter:
    """Counts the first event on each entry of a served list. Use it from one thread."""

    def __init__(self) -> None:
        self.counts = Counter[tuple[str, int]]()
        self._recent_hashes = OrderedDict[int, None]()

    def record_events(self, events: Iterable[RecordEvent]) -> None:
        for event in events:
            position = event.request_id and find_position(event.request_id, event.item)
            entry_hash = hash((event.request_id, event.item))
            if position and entry_hash not in self._recent_hashes:
                self.counts[position] += 1
                self._recent_hashes[entry_hash] = None
                if len(self._recent_hashes) > MAX_RECENT_CLICKS:
                    self._recent_hashes.popitem(last=False)
