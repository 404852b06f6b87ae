"""Availability, dismissals, blocks and privacy, for every method."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from graphrec.errors import UnknownItemError
from graphrec.methods.registry import NEIGHBORHOODS, PREDICTORS, RANKERS
from tests.api.helpers import (
    ITEM_IDS,
    USER_IDS,
    WritableRecommender,
    apply_operations,
    get_item_ids,
    list_edges,
)
from tests.graphs import build_graph
from tests.methods.ranking.reason_checker import ReasonChecker

VIEWER = "u00"


@pytest.fixture(scope="module")
def restricted_graph(graph):
    """The viewer blocks two trustees. Another trustee is private, as is every seventh rating."""
    trustee_ids = [other for user, other, _ in list_edges(graph, "trusts") if user == VIEWER]
    return apply_operations(
        graph,
        *(("set_rating", *rating, 1.6e9, True) for rating in list_edges(graph, "ratings")[::7]),
        *(("add_block", VIEWER, other_id) for other_id in trustee_ids[:2]),
        ("set_user", trustee_ids[2], {"private": True}),
    )


def delete_invisible_edges(graph, viewer_id):
    """Return a graph with no blocks or privacy flags, and only the edges that the viewer sees."""
    community, rows = graph.community, graph.community.to_rows()
    blocked_ids = community.get_blocked(viewer_id)
    operations = [
        ("remove_rating", user, item)
        for user, item, _ in list_edges(graph, "ratings")
        if user in blocked_ids or (user != viewer_id and community.is_private(user, item))
    ]
    operations += [
        ("remove_trust", user, other)
        for user, other, _ in list_edges(graph, "trusts")
        if user in blocked_ids or other in blocked_ids
    ]
    kept_events = [
        (user, item, kind, at)
        for user, item, kind, at in rows["events"]
        if user not in blocked_ids and (user == viewer_id or not community.is_private(user, item))
    ]
    community = type(community).from_rows(dismissals=rows["dismissals"], events=kept_events)
    return apply_operations(graph.compact(), *operations).compact().derive(community=community)


@pytest.mark.parametrize("method", RANKERS)
def test_lists_equal_those_without_the_invisible_edges(restricted_graph, method):
    recommender = WritableRecommender(restricted_graph)
    batch = recommender.batch(n=20, method=method)
    for user_id in (VIEWER, "u01", *restricted_graph.community.private_users):
        visible_graph = delete_invisible_edges(restricted_graph, user_id)
        expected = WritableRecommender(visible_graph)
        page = recommender.recommend(user_id, 20, method)
        assert page == expected.recommend(user_id, 20, method)
        assert batch["item"][batch["user"] == user_id].tolist() == get_item_ids(page)
        arguments = user_id, page.items[0].item, method
        assert recommender.explain(*arguments) == expected.explain(*arguments)
        checker = ReasonChecker(
            *(list_edges(visible_graph, name) for name in ("ratings", "trusts"))
        )
        for entry in page if method != "trending" else ():
            checker.check_entry(user_id, entry)
    expected = WritableRecommender(delete_invisible_edges(restricted_graph, "nobody"))
    arguments = {"i00": 5, "i01": 4, "i02": 1}, USER_IDS[:9], 20, method
    assert recommender.recommend_visitor(*arguments) == expected.recommend_visitor(*arguments)


@pytest.mark.parametrize("method", PREDICTORS)
def test_predictions_equal_those_without_the_invisible_edges(restricted_graph, method):
    recommender = WritableRecommender(restricted_graph)
    expected = WritableRecommender(delete_invisible_edges(restricted_graph, VIEWER))
    for item_id in ITEM_IDS[:5]:
        assert recommender.predict(VIEWER, item_id, method) == expected.predict(
            VIEWER, item_id, method
        )
    pairs = pd.DataFrame({"user": VIEWER, "item": ITEM_IDS})
    assert recommender.predict_pairs(pairs, method).equals(expected.predict_pairs(pairs, method))


def test_neighbors_and_trusted_ratings_omit_the_invisible_edges(restricted_graph):
    recommender = WritableRecommender(restricted_graph)
    visible_graph = delete_invisible_edges(restricted_graph, VIEWER)
    for by in NEIGHBORHOODS:
        expected = WritableRecommender(visible_graph).neighbors(VIEWER, by)
        assert recommender.neighbors(VIEWER, by) == expected
    trustee_ids = {
        other for user, other, _ in list_edges(visible_graph, "trusts") if user == VIEWER
    }
    assert {
        (entry.user, item_id, entry.rating)
        for item_id in ITEM_IDS
        for entry in recommender.get_trusted_ratings(VIEWER, item_id).ratings
    } == {row for row in list_edges(visible_graph, "ratings") if row[0] in trustee_ids}


def draw_operation(rng):
    user, other = rng.choice([*USER_IDS[:6], "a", "u03x"], 2, replace=False).tolist()
    item = str(rng.choice([*ITEM_IDS[:12], "h", "i05x"]))
    flag, at = bool(rng.integers(2)), 1.6e9 + int(rng.integers(300)) * 86_400
    operations = [
        *[("set_rating", user, item, float(rng.integers(1, 6)), at, flag)] * 3,
        *[("add_event", user, item, "view", at)] * 3,
        ("remove_rating", user, item),
        ("set_trust", user, other, 1.0),
        ("remove_trust", user, other),
        ("set_user", user, {"private": flag}),
        ("set_item", item, {"available": flag}),
        ("add_block" if flag else "remove_block", user, other),
        ("add_dismissal" if flag else "remove_dismissal", user, item),
        ("remove_item", item) if flag else ("remove_user", user),
    ]
    return operations[rng.integers(len(operations))]


def test_views_follow_random_writes(graph):
    rng, recommender = np.random.default_rng(1), WritableRecommender(graph)
    for _ in range(40):
        recommender.apply(*(draw_operation(rng) for _ in range(3)))
        user_id = str(rng.choice(recommender.graph.users.ids[:8]))
        expected = WritableRecommender(delete_invisible_edges(recommender.graph, user_id))
        for method in ("auto", "trust-cf"):
            page = recommender.recommend(user_id, 100, method)
            assert page == expected.recommend(user_id, 100, method)


def test_blocker_leaves_the_shared_scorer_and_history_intact(graph):
    recommender = WritableRecommender(graph).apply(("add_block", VIEWER, "u01"))
    before, expected = recommender._get_latest_graph(), recommender.recommend("u02")
    recommender.recommend(VIEWER)
    assert recommender._get_view(VIEWER).graph is recommender._get_view(VIEWER).graph
    assert recommender.recommend("u02") == expected
    recommender.apply(("set_rating", "u05", "new", 5.0, None))
    assert len(recommender._get_latest_graph().get_changes_since(before)) == 1


@pytest.mark.parametrize("method", RANKERS)
def test_hidden_items_are_never_listed_and_change_no_other_score(graph, method):
    recommender = WritableRecommender(graph)
    unavailable, dismissed, *others = recommender.recommend(VIEWER, 100, method).items
    recommender.apply(
        ("set_item", unavailable.item, {"available": False}),
        ("add_dismissal", VIEWER, dismissed.item),
    )
    page = recommender.recommend(VIEWER, 100, method)
    assert [entry[1:] for entry in page] == [entry[1:] for entry in others]
    assert page.notes[0].endswith("The other items are unavailable or dismissed.")
    for entry, cause in ((unavailable, "it is unavailable"), (dismissed, "has dismissed it")):
        explanation = recommender.explain(VIEWER, entry.item, method)
        assert explanation.score is None
        assert explanation.reason.endswith(cause)

    recommender.apply(("remove_item", others[0].item))
    hidden_ids = {unavailable.item, others[0].item}
    visitor_page = recommender.recommend_visitor({"i00": 5, "i01": 1}, USER_IDS, 100, method)
    assert hidden_ids.isdisjoint(get_item_ids(visitor_page))
    assert hidden_ids.isdisjoint(get_item_ids(recommender.recommend(VIEWER, 100, method)))
    batch = recommender.batch(n=100, method=method)
    assert hidden_ids.isdisjoint(batch["item"])
    assert dismissed.item not in set(batch["item"][batch["user"] == VIEWER])
    with pytest.raises(UnknownItemError):
        recommender.explain(VIEWER, others[0].item, method)


def test_reasons_use_display_names_verbatim(graph):
    name = "<b>{0} [red]Ann"
    recommender = WritableRecommender(graph)
    recommender.apply(*(("set_user", user_id, {"name": name}) for user_id in USER_IDS))
    reasons = [entry.reason for entry in recommender.recommend(VIEWER, 30, "trust-bfs")]
    named_reasons = [reason for reason in reasons if "whom you trust" in reason]
    assert named_reasons
    assert all(f"by {name}, whom you trust" in reason for reason in named_reasons)


def test_item_and_user_lookups():

    recommender = WritableRecommender(build_graph([])).apply(
        ("set_item", "x", {"title": "X", "categories": ["a"], "added_at": 5.0}),
        ("set_rating", "ann", "x", 1.0, 7.0, True),
        ("set_rating", "bob", "x", 4.0, None),
        ("set_user", "bob", {"name": "Bob"}),
        ("set_trust", "ann", "bob", 0.5),
        ("set_trust", "bob", "ann", 1.0),
        ("add_block", "ann", "cat"),
        ("add_block", "dan", "ann"),
        ("add_dismissal", "ann", "y"),
        ("add_event", "ann", "y", "view", 9.0),
    )
    item = recommender.get_item("x")
    assert tuple(item.to_dict().values()) == ("x", "X", ["a"], None, True, 5.0, 1, 4.0)
    trusted = recommender.get_trusted_ratings("ann", "x")
    assert trusted.to_dict()["ratings"] == [
        {"user": "bob", "name": "Bob", "rating": 4.0, "at": None, "weight": 0.5}
    ]
    assert recommender.get_trusted_ratings("bob", "x").count == 0
    export = recommender.export_user("ann")
    assert export.to_dict() == {
        "user": "ann",
        "name": None,
        "private": False,
        "ratings": [{"item": "x", "rating": 1.0, "at": 7.0, "private": True}],
        "trusts": [{"user": "bob", "weight": 0.5}],
        "trusted_by": [{"user": "bob", "weight": 1.0}],
        "dismissals": [{"item": "y"}],
        "blocks": [{"user": "cat"}],
        "events": [{"item": "y", "kind": "view", "at": 9.0}],
    }
    assert [len(result.to_frame()) for result in (item, trusted, export)] == [1, 1, 7]


def test_private_ratings_stay_hidden_under_concurrent_writes(graph):
    recommender = WritableRecommender(graph).apply(("set_user", "u01", {"private": True}))
    recommender.apply(("add_block", VIEWER, "u02"), ("add_event", "u03", "i00", "view", None))

    def read_counts(user_id):
        pages = (recommender.recommend(user_id, 5, allow=["secret"]) for _ in range(15))
        return {entry.trusted.count for page in pages for entry in page}

    recommender.apply(*(("set_trust", id_, "u01", 1.0) for id_ in (VIEWER, "u03")))
    recommender.apply(("set_rating", "u01", "secret", 5.0, None))
    with ThreadPoolExecutor() as pool:
        counts = pool.map(read_counts, (VIEWER, "u03"))
        for step in range(30):
            recommender.apply(("set_rating", f"new{step}", f"item{step}", 4.0, None, step % 2 == 0))
            recommender.recommend("u01")
        assert list(counts) == [{0}, {0}]
