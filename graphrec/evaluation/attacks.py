"""Shilling attacks: fake profiles that promote target items, injected into a copy of the graph."""

from typing import NamedTuple

import numpy as np

from graphrec.errors import InputError
from graphrec.evaluation.splits import list_pairs
from graphrec.graph import Edges, Graph
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import Float64Array, IndexArray

_BANDWAGON_ITEM_COUNT = 10
_LINKS_PER_PROFILE = 10


class AttackedGraph(NamedTuple):
    """A graph with attack profiles. Items keep their indices, and user u becomes `users[u]`."""

    graph: Graph
    users: IndexArray
    targets: IndexArray


def pick_targets(graph: Graph, count: int = 5, seed: int = 0) -> IndexArray:
    """Sample `count` rated items that have no more raters than the median rated item."""
    raters = graph.raters.get_row_lengths()
    long_tail_items = np.flatnonzero((raters > 0) & (raters <= np.median(raters[raters > 0])))
    return np.sort(np.random.default_rng(seed).permutation(long_tail_items)[:count]).astype(
        np.int32
    )


def inject_profiles(
    graph: Graph,
    attack: str,
    targets: IndexArray,
    size: float = 0.01,
    fillers: int = 50,
    seed: int = 0,
    link_count: int = 0,
) -> AttackedGraph:
    """Add `size` profiles per user, which give `targets` the top rating and rate `fillers` others.

    `attack` is random, average or bandwagon, with `-linked` if the profiles trust one another.
    `link_count` real users whom someone trusts each trust a profile, which trusts them back.
    """
    kind, _, is_linked = attack.partition("-")
    rng, count = np.random.default_rng(seed), count_attack_profiles(graph, size)
    users, (real_users, fake_users) = Vocabulary.encode(
        graph.users.ids, _generate_user_ids(graph.users, count, rng)
    )
    profiles, items, values = _generate_profile_ratings(graph, kind, targets, count, fillers, rng)
    pairs, trusts = list_pairs(graph), graph.trusts
    times = graph.times
    if times is not None:
        times = np.append(times, np.full(len(items), np.nanmax(times)))
    ring_offsets = np.arange(1, min(_LINKS_PER_PROFILE + 1, count) if is_linked else 1)
    trustees = fake_users[(np.arange(count)[:, None] + ring_offsets) % count].ravel()
    trusters = fake_users.repeat(len(ring_offsets))
    linked_users = real_users[_sample_linked_users(graph, link_count, rng)]
    linked_profiles = rng.choice(fake_users, link_count, replace=link_count > count)
    trusters = np.concatenate((trusters, linked_users, linked_profiles))
    trustees = np.concatenate((trustees, linked_profiles, linked_users))
    ratings = Edges(
        np.append(real_users[pairs.users], fake_users[profiles]),
        np.append(pairs.items, items),
        np.append(pairs.ratings, values),
        times,
    )
    trust = Edges(
        np.append(real_users[trusts.get_entry_rows()], trusters),
        np.append(real_users[trusts.indices], trustees),
        np.append(trusts.values, np.full(len(trustees), trusts.values.max(initial=1.0))),
    )
    attacked = Graph.from_indices(users, graph.items, ratings, trust, graph.catalog)
    return AttackedGraph(attacked, real_users, targets)


def count_attack_profiles(graph: Graph, size: float) -> int:
    return max(1, round(size * len(graph.users)))


def _sample_linked_users(graph: Graph, count: int, rng: np.random.Generator) -> IndexArray:
    """Return `count` distinct users whom someone trusts, since nobody else can vouch."""
    users = np.flatnonzero(graph.trusters.get_row_lengths()).astype(np.int32)
    if count > len(users):
        raise InputError(
            f"{count:,} attack links need as many users whom someone trusts, and the graph has "
            f"{len(users):,}. Lower --attack-links."
        )
    return rng.choice(users, count, replace=False)


def _generate_user_ids(users: Vocabulary, count: int, rng: np.random.Generator) -> list[str]:
    """Return `count` new ids interleaved with the real ones, so that ties by id are unbiased."""
    user_ids = []
    for profile_index, user in enumerate(rng.integers(len(users), size=count).tolist()):
        user_id = f"{users[user]} fake {profile_index}"
        while user_id in users:
            user_id += "'"
        user_ids.append(user_id)
    return user_ids


def _generate_profile_ratings(
    graph: Graph,
    kind: str,
    targets: IndexArray,
    count: int,
    fillers: int,
    rng: np.random.Generator,
) -> tuple[IndexArray, IndexArray, Float64Array]:
    """Return (profile, item, rating) arrays. `targets` come last, as the last duplicate wins.

    Fillers are drawn in proportion to popularity: uniform ones from a long tail would overlap with
    almost nobody, and make every method look robust.
    """
    raters, values = graph.raters, graph.raters.values
    popularity = raters.get_row_lengths()
    filler_items = rng.choice(graph.ratings.indices, count * fillers)
    means, deviations = values.mean(keepdims=True), values.std(keepdims=True)
    if kind == "average":
        entry_items = raters.get_entry_rows()
        means = np.bincount(entry_items, values)[filler_items] / popularity[filler_items]
        mean_squares = np.bincount(entry_items, values**2)[filler_items] / popularity[filler_items]
        deviations = np.sqrt(np.maximum(mean_squares - means**2, 0.0))
    levels = np.unique(values)
    samples = rng.normal(means, deviations, len(filler_items))
    filler_ratings = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, samples)]
    top_rated_items = targets
    if kind == "bandwagon":
        top_rated_items = np.append(
            np.argsort(-popularity, kind="stable")[:_BANDWAGON_ITEM_COUNT], targets
        )
    profiles = np.arange(count, dtype=np.int32)
    return (
        np.append(profiles.repeat(fillers), profiles.repeat(len(top_rated_items))),
        np.append(filler_items, np.tile(top_rated_items, count)).astype(np.int32),
        np.append(filler_ratings, np.full(count * len(top_rated_items), levels[-1])),
    )
