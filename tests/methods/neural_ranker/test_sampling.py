"""A training query never sees its positives, nor, with times, anything after them."""

from dataclasses import replace

import numpy as np

from graphrec.features.content import fit_content_table
from graphrec.methods.neural_ranker.config import DEFAULT_CONFIG
from graphrec.methods.neural_ranker.freezing import freeze_features
from graphrec.methods.neural_ranker.sampling import HoldoutSampler, ReplaySampler
from tests.graphs import generate_graph


def test_replayed_queries_see_neither_their_positives_nor_the_future():
    graph, config = generate_graph(1, n_users=80, n_items=200, n_ratings=2000), DEFAULT_CONFIG
    graph = replace(graph, times=1.6e9 + 1e7 * np.random.default_rng(0).random(graph.n_ratings))
    frozen = freeze_features(graph, fit_content_table(graph.catalog, config.store.content), config)
    fold = ReplaySampler(graph, frozen, config, 600).sample_fold(3)
    future_count = 0
    for stream in fold.streams:
        for store, user, items, _ in stream:
            ratings, raters, times, *_ = store.graph_features
            assert not np.isin(items, ratings.get_row_indices(user)).any()
            assert not any(user in raters.get_row_indices(item) for item in items)
            newest_time = times[ratings.get_entry_offsets(np.arange(80))].max()
            positive_times = graph.times[[graph.ratings.find(user, int(i))[0] for i in items]]
            # The first midnight after the visible ratings separates a future query's positives.
            future_count += bool((positive_times // 86_400 > newest_time // 86_400).all())
    assert future_count >= int(config.sampling.future_query_share * 100)


def test_a_holdout_keeps_the_times_and_its_validation_users_supply_no_training_query():
    graph, config = generate_graph(1, n_users=80, n_items=200, n_ratings=2000), DEFAULT_CONFIG
    graph = replace(graph, times=1.6e9 + 1e7 * np.random.default_rng(0).random(graph.n_ratings))
    frozen = freeze_features(graph, fit_content_table(graph.catalog, config.store.content), config)
    sampler = HoldoutSampler(graph, frozen, config, 120)
    folds = list(map(sampler.sample_fold, range(sampler.round_count)))
    training, validation = (
        [query for fold in folds for stream in getattr(fold, name) for query in stream]
        for name in ("streams", "validation_streams")
    )
    assert len(training) == 120
    assert validation
    assert not {query.user for query in training} & {query.user for query in validation}
    for store, user, items, _ in training + validation:
        assert not np.isnan(store.graph_features.times).any()
        assert not np.isin(items, store.graph_features.ratings.get_row_indices(user)).any()
