"""Request ids, and the counts of impressions and clicks."""

import numpy as np
import pytest

from graphrec.graph.mutations import RecordEvent
from graphrec.runtime.limits import MAX_LABEL_LENGTH, MAX_N
from graphrec.service import feedback
from graphrec.service.feedback import ClickCounter, ImpressionCounter, ServedList, find_position

ITEM_IDS = [f"item {index}" for index in range(MAX_N)]


def test_a_request_id_gives_the_position_of_each_item():
    request_id = ServedList("auto", 11, ITEM_IDS[:12]).build_request_id()
    positions = [find_position(request_id, item_id) for item_id in ITEM_IDS[:13]]
    assert positions == [("auto", min(index, 20)) for index in range(10, 22)] + [None]
    long_list_id = ServedList("trustwalker-list-pure", 1, ITEM_IDS).build_request_id()
    assert len(long_list_id) <= MAX_LABEL_LENGTH
    assert find_position(long_list_id, ITEM_IDS[-1]) == ("trustwalker-list-pure", 20)


@pytest.mark.parametrize(
    ("index", "part"),
    [(0, "new-label"), (1, "0"), (1, "x"), (2, "-1"), (2, "3"), (3, "é"), (3, ".")],
)
def test_a_malformed_request_id_has_no_position(index, part):
    parts = ServedList("auto", 1, ["dune"]).build_request_id().split(".")
    parts[index] = part
    assert find_position(".".join(parts), "dune") is None


def test_impressions_are_summed_over_workers():
    counts = np.zeros((2, feedback.IMPRESSION_COUNTER_COUNT))
    counters = [ImpressionCounter(counts, index) for index in range(2)]
    expected, rng = np.zeros(100), np.random.default_rng(0)
    for worker_index, start, length in rng.integers([2, 30, 30], size=(200, 3)).tolist():
        counters[worker_index].record_list(ServedList("auto", start + 1, ITEM_IDS[:length]))
        expected[start : start + length] += 1
    impressions, _ = counters[0].collect({})
    assert [sample.value for sample in impressions.samples] == [*expected[:20], expected[20:].sum()]


def test_a_repeated_click_counts_once_within_the_memory_limit(monkeypatch):
    monkeypatch.setattr(feedback, "MAX_RECENT_CLICKS", 2)
    request_id, clicks = ServedList("auto", 1, list("abc")).build_request_id(), ClickCounter()
    clicks.record_events(RecordEvent("ana", item, "view", 0, request_id) for item in "ababca")
    assert clicks.counts == {("auto", 0): 2, ("auto", 1): 1, ("auto", 2): 1}
