from collections import defaultdict

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.errors import InputError
from graphrec.evaluation import splits
from graphrec.evaluation.attacks import inject_profiles, pick_targets
from graphrec.evaluation.config import ATTACKS
from tests.evaluation.helpers import add_times, get_ratings_by_id, get_result_row
from tests.graphs import build_graph, generate_graph

GRAPH = add_times(generate_graph(3, n_users=60, n_items=50, n_ratings=600))
TARGETS = pick_targets(GRAPH, 2)


def get_trust_edges(graph):
    ends = graph.trusts.get_entry_rows(), graph.trusts.indices
    return set(zip(*map(graph.users.take, ends), strict=True))


def get_attack_profiles(graph, attacked):
    profiles = defaultdict(dict)
    for (user, item), rating in get_ratings_by_id(attacked.graph).items():
        if user not in graph.users:
            profiles[user][item] = rating
    return profiles


@pytest.mark.parametrize("attack", ATTACKS)
def test_profiles_promote_targets_and_preserve_real_users(attack):
    attacked = inject_profiles(GRAPH, attack, TARGETS, size=0.1, fillers=8)
    profiles = get_attack_profiles(GRAPH, attacked)
    assert len(profiles) == 6
    for profile in profiles.values():
        assert [profile[item] for item in GRAPH.items.take(TARGETS)] == [5, 5]
        assert set(profile.values()) <= {1, 2, 3, 4, 5}
    assert get_ratings_by_id(GRAPH).items() <= get_ratings_by_id(attacked.graph).items()
    assert attacked.graph.users.take(attacked.users) == GRAPH.users.ids
    ring_edges = {(a, b) for a in profiles for b in profiles if a != b}
    assert get_trust_edges(attacked.graph) == get_trust_edges(GRAPH) | (
        ring_edges if "linked" in attack else set()
    )


def test_attack_links_join_real_users_and_profiles_both_ways():
    attacked = inject_profiles(GRAPH, "random", TARGETS, size=0.1, link_count=3)
    edges = get_trust_edges(attacked.graph) - get_trust_edges(GRAPH)
    assert len({a for a, b in edges if a in GRAPH.users and b not in GRAPH.users}) == 3
    assert edges == {(b, a) for a, b in edges}
    with pytest.raises(InputError, match="Lower --attack-links"):
        Recommender(GRAPH).evaluate("cf-user", attack="random", attack_links=1000)


def test_attack_types_differ_in_filler_ratings():
    rows = [(f"u{k}", item, r) for k in range(30) for item, r in (("bad", 1), ("good", 5))]
    graph = build_graph([*rows, ("u0", "target", 3)])

    def get_filler_ratings(attack):
        attacked = inject_profiles(
            graph, attack, np.array([graph.get_item_index("target")]), size=1
        )
        return {profile["bad"] for profile in get_attack_profiles(graph, attacked).values()}

    assert get_filler_ratings("average") == {1}
    assert get_filler_ratings("random") == {1, 3, 5}
    assert get_filler_ratings("bandwagon") == {5}


def test_metrics_match_direct_queries_on_attacked_graph():
    split, target_ids = splits.one_per_user(GRAPH), GRAPH.items.take(TARGETS)
    options = {"attack": "average", "attack_size": 0.2, "fillers": 20, "push": target_ids}
    result = Recommender(GRAPH).evaluate("cf-user", **options)
    lists = Recommender(inject_profiles(split.train, "average", TARGETS, 0.2, 20).graph).batch(
        n=10, method="cf-user", users=GRAPH.users.take(split.users)
    )
    list_count = get_result_row(
        result, "cf-user", "lists@10", stage="attack", attack="average"
    ).value
    assert list_count == pytest.approx(lists["item"].isin(target_ids).sum() / 2)
    assert (
        list_count
        > 2 * get_result_row(result, "cf-user", "lists@10", stage="attack", attack="none").value
    )


def test_prediction_shift_matches_manual_calculation():
    train = build_graph([("ana", "x", 1), ("bo", "y", 5), ("cy", "y", 5), ("di", "y", 3)])
    test = build_graph([("bo", "z", 2), ("cy", "z", 2), ("ana", "y", 2)])
    result = Recommender(train).evaluate(
        "popular", task="predict", test=test, attack="random", attack_size=0.75, push="x"
    )
    filters = {"stage": "attack", "attack": "random"}
    assert get_result_row(result, "popular", "prediction_shift", **filters)[-4::3] == (
        (1 + 3 * 5) / 4 - 1,
        2,
    )
    assert get_result_row(result, "popular", "hit_rate", **filters).value == 1


def test_untrusted_profiles_do_not_shift_trust_only_methods():
    result = Recommender(GRAPH).evaluate("trust-bfs,moletrust", attack="all", attack_size=0.3)
    shifts = [
        get_result_row(result, method, "prediction_shift", stage="attack", attack=attack).value
        for method in ("trust-bfs", "moletrust")
        for attack in ATTACKS
    ]
    assert shifts == [0] * 12
