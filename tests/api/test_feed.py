"""Cursors, diversity and unknown users."""

from itertools import combinations

import pytest

from graphrec import Recommender
from graphrec.errors import InputError, LimitError, UnknownUserError
from graphrec.methods.registry import RANKERS
from graphrec.retrieval.cursor import MAX_CURSOR_ITEMS, MAX_CURSOR_LENGTH
from tests.api.helpers import WritableRecommender, get_item_ids
from tests.graphs import build_graph


@pytest.mark.parametrize("method", RANKERS)
def test_pages_concatenate_to_the_full_list(graph, method):
    recommender, entries, cursor = WritableRecommender(graph), [], ""
    while cursor is not None:
        page = recommender.recommend("u00", 15, method, cursor=cursor)
        entries, cursor = entries + page.items, page.next_cursor
    assert entries == recommender.recommend("u00", 100, method).items
    assert page.notes[0].endswith("The other items were on earlier pages.")


@pytest.mark.parametrize("diversity", [0, 0.7])
def test_cursor_repeats_no_item_across_writes_and_processes(graph, diversity):
    served_ids, cursor = [], None
    for step in range(8):
        recommender = WritableRecommender(graph.compact())
        # Each new id sorts first, so compaction renumbers every item.
        recommender.apply(*(("set_rating", f"u1{k}", f"a{step}", 5.0, None) for k in range(9)))
        page = recommender.recommend("u00", 6, cursor=cursor, diversity=diversity)
        served_ids, cursor, graph = (
            served_ids + get_item_ids(page),
            page.next_cursor,
            recommender.graph,
        )
    assert len(set(served_ids)) == 48


def test_invalid_cursors_are_refused(graph):
    recommender = WritableRecommender(graph)
    cursor = recommender.recommend("u00").next_cursor
    other_cursor = recommender.recommend("u01").next_cursor
    for invalid in (cursor[:-1], cursor[6:], f"{cursor} ", other_cursor, "é", "=", "AAAAAA", 7):
        with pytest.raises(InputError, match="next_cursor"):
            recommender.recommend("u00", cursor=invalid)
    with pytest.raises(LimitError):
        recommender.recommend("u00", cursor="A" * (MAX_CURSOR_LENGTH + 1))


def test_feed_ends_with_a_note_at_the_cursor_limit():
    ratings = [("ann", "own", 5), *(("bob", f"i{k}", 5) for k in range(MAX_CURSOR_ITEMS + 50))]
    recommender = Recommender(build_graph(ratings))
    cursor = recommender.recommend("ann", MAX_CURSOR_ITEMS, "popular").next_cursor
    page = recommender.recommend("ann", 10, "popular", cursor=cursor)
    assert (len(page), page.next_cursor) == (10, None)
    assert "at most 1,000 items" in page.notes[0]


@pytest.mark.parametrize("method", RANKERS)
def test_diverse_lists_are_prefixes_and_keep_their_entries(graph, method):
    recommender = WritableRecommender(graph)
    short, long = (recommender.recommend("u00", n, method, diversity=0.6) for n in (5, 100))
    assert short.items == long.items[:5]
    assert {entry[1:] for entry in long} == {
        e[1:] for e in recommender.recommend("u00", 100, method)
    }
    batch = recommender.batch(n=5, method=method, users=["u00"], diversity=0.6)
    assert batch["item"].tolist() == get_item_ids(short)


def test_diversity_trades_score_for_variety(graph):
    recommender, categories = WritableRecommender(graph), graph.catalog.categories
    scores, repeat_counts = [], []
    for diversity in (0, 0.5, 1):
        batch = recommender.batch(n=4, method="popular", diversity=diversity)
        scores.append(batch["score"].sum())
        pairs = (pair for _, ids in batch.groupby("user")["item"] for pair in combinations(ids, 2))
        repeat_counts.append(sum(categories[a] == categories[b] for a, b in pairs))
    assert scores[0] > scores[1] > scores[2]
    assert repeat_counts[0] > repeat_counts[1] >= repeat_counts[2]
    with pytest.raises(InputError, match="diversity must be from 0 to 1"):
        recommender.recommend("u00", diversity=1.5)


def test_evaluate_sweeps_diversity(graph):
    evaluation = Recommender(graph).evaluate("trust-bfs", sweep={"diversity": [0.0, 0.8]})
    assert "diversity=0.8" in str(evaluation.to_dict())


def test_unknown_user_is_served_as_a_visitor_and_keeps_the_cursor(graph):
    recommender = WritableRecommender(graph)
    with pytest.raises(UnknownUserError):
        recommender.recommend("new")
    page = recommender.recommend("new", allow_unknown_user=True)
    assert (page.user, page.items) == ("new", recommender.recommend_visitor().items)
    recommender.apply(("set_trust", "new", "u01", 1.0))
    next_page = recommender.recommend("new", cursor=page.next_cursor)
    assert set(get_item_ids(page)).isdisjoint(get_item_ids(next_page))


def test_request_ids_differ_without_affecting_equality(graph):
    first, second = (WritableRecommender(graph).recommend("u00") for _ in range(2))
    assert first == second
    assert first.request_id != second.request_id
