"""Credits from the trust flow, and the weight of unverified raters."""

import numpy as np
import pytest

from graphrec.features.config import FeatureConfig, SybilConfig
from graphrec.features.sybil import compute_credits, compute_unverified_weight
from tests.graphs import build_graph, generate_rows


def get_credits(links):
    graph = build_graph([], links)
    return dict(zip(graph.users.ids, compute_credits(graph.trusts, SybilConfig()), strict=True))


@pytest.mark.parametrize("attack_link_count", [0, 1, 10])
@pytest.mark.parametrize("sybil_count", [20, 80])
def test_a_rings_credit_is_bounded_by_its_attack_links_not_its_size(attack_link_count, sybil_count):
    _, links = generate_rows(0, n_users=300, n_links=2400)
    links = [link[:2] for link in links]
    ring = [(f"s{k}", f"s{(k + n) % sybil_count}") for k in range(sybil_count) for n in (1, 2, 7)]
    attack_links = [(f"u{k}", f"s{k}") for k in range(attack_link_count)]
    credits = get_credits([*links, *ring, *attack_links, ("s0", "u0")])
    assert sum(credits[f"s{k}"] for k in range(sybil_count)) <= 0.5 * attack_link_count + 0.01
    assert np.mean([credits[f"u{k}"] for k in range(300)]) > SybilConfig().seed_share


def test_nobody_has_credit_without_a_trust_cycle():
    assert not any(get_credits([("a", "b"), ("b", "c")]).values())


def test_a_few_newcomers_count_in_full_and_a_crowd_counts_as_a_few():
    def count_raters(verified_count, unverified_count):
        arguments = FeatureConfig(), 0.2, verified_count, unverified_count
        return unverified_count * compute_unverified_weight.py_func(*arguments)

    assert count_raters(0, 3) == 3
    # An item that suits casual users has many times the usual share of unverified raters.
    assert count_raters(100, 300) == 300
    assert count_raters(2, 1000) == pytest.approx(FeatureConfig().unverified_base)
