"""Separating dormant users, whom a network of their own ranks, from active ones.

What an active user rates next follows the trend. A dormant user is unlikely to rate anything soon,
so the items that suit their whole history serve them better.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.features.frozen import Arrays
from graphrec.features.store import FeatureStore
from graphrec.features.temporal import Timeline
from graphrec.graph import Graph
from graphrec.methods.neural_ranker.config import DormancyConfig, NetworkConfig
from graphrec.methods.neural_ranker.network import Parameters, RankingNetwork

_PREFIX = "dormant_"


def select_dormant_age(
    graph: Graph, timeline: Timeline, step_seconds: float, config: DormancyConfig
) -> float:
    """Return the relative time without a rating after which a user is dormant, or inf for never.

    It maximizes the share of the users who are dormant, less `config.return_cost` times the share
    of the recent ratings whose user was dormant at the start of their step.
    """
    assert graph.times is not None
    is_dated = ~np.isnan(graph.times)
    users = graph.ratings.get_entry_rows()[is_dated]
    steps = (timeline.reference_time - graph.times[is_dated]) // step_seconds
    ages = steps[np.lexsort((-steps, users))] * step_seconds * timeline.inverse_scale
    is_first = np.diff(users, prepend=-1) != 0
    gaps = np.where(is_first, 0, -np.diff(ages, prepend=0))
    session_starts = np.flatnonzero(is_first | (gaps > 0))
    gaps = np.repeat(gaps[session_starts], np.diff(session_starts, append=len(gaps)))
    thresholds = config.min_age * np.sqrt(2) ** np.arange(config.threshold_count)
    is_last, is_recent = np.roll(is_first, -1), ages <= np.quantile(ages, config.recent_share)
    user_shares, return_shares = (
        1 - np.sort(values).searchsorted(thresholds, "right") / len(values)
        for values in (ages[is_last], gaps[is_recent])
    )
    gains = user_shares - config.return_cost * return_shares
    return float(thresholds[gains.argmax()]) if gains.max() >= config.min_gain else np.inf


def serialize_dormant_network(
    parameters: Parameters, dormant_age: float
) -> dict[str, NDArray[Any]]:
    """Return the entries of a model's weights that `NetworkSelector` reads for dormant users."""
    arrays = {**parameters, "age": np.array(dormant_age)}
    return {_PREFIX + name: array for name, array in arrays.items()}


class NetworkSelector:
    """The one or two networks in a model's `weights`."""

    def __init__(self, weights: Arrays, config: NetworkConfig) -> None:
        self._active, self._dormant = RankingNetwork(weights, config), None
        arrays = {
            name.removeprefix(_PREFIX): weights[name]
            for name in weights
            if name.startswith(_PREFIX)
        }
        if arrays:
            self._dormant, self._dormant_age = RankingNetwork(arrays, config), arrays["age"].item()

    def select_network(self, store: FeatureStore, user: int) -> RankingNetwork:
        """Return the network that ranks for `user`, who is active if no rating has a time."""
        if self._dormant is None:
            return self._active
        graph = store.graph_features
        newest_time = np.fmax.reduce(graph.times[graph.ratings.get_row_slice(user)], initial=np.nan)
        relative_time = (newest_time - graph.timeline.reference_time) * graph.timeline.inverse_scale
        is_dormant = store.catalog.now - relative_time > self._dormant_age
        return self._dormant if is_dormant else self._active
