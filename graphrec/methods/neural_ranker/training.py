"""Fitting the ranker: rounds of sampling queries and training on them, then validation.

Nothing depends on the clock or on the CPU count, so a graph always gives the same model.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

import numpy as np

from graphrec.features.content import fit_content_table
from graphrec.features.frozen import serialize_content, serialize_features
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.neural_ranker.batches import TrainingBatch, build_batches
from graphrec.methods.neural_ranker.config import RankerConfig
from graphrec.methods.neural_ranker.dormancy import select_dormant_age, serialize_dormant_network
from graphrec.methods.neural_ranker.freezing import (
    embed_features,
    freeze_features,
    serialize_baseline_features,
)
from graphrec.methods.neural_ranker.network import Parameters, RankingNetwork, initialize_parameters
from graphrec.methods.neural_ranker.replay import get_step_seconds
from graphrec.methods.neural_ranker.sampling import (
    HoldoutSampler,
    QuerySampler,
    QueryStream,
    ReplaySampler,
)
from graphrec.methods.neural_ranker.trainer import Trainer
from graphrec.methods.neural_ranker.validation import (
    evaluate_queries,
    is_significant_regression,
    summarize_metrics,
)
from graphrec.runtime.parallel import get_cpu_count, map_in_threads
from graphrec.runtime.progress import Progress

# The resolution of the progress bar.
_STEPS_PER_ROUND = 100


def fit_model(graph: Graph, config: RankerConfig, progress: Progress) -> Model:
    """Return a model trained on `graph`, or the heuristic baseline if training cannot help."""
    training, table = config.training, fit_content_table(graph.catalog, config.store.content)
    weights = {**initialize_parameters(config.network), **serialize_content(table)}
    frozen = freeze_features(graph, table, config)
    timeline = frozen.statistics.timeline
    query_count = int(
        np.clip(training.queries_per_rating * graph.n_ratings, *training.query_count_range)
    )
    sampler_type = ReplaySampler if timeline.inverse_scale else HoldoutSampler
    sampler = sampler_type(graph, frozen, config, query_count)
    parameters, summary = _fit_network(sampler, config, progress, "Learning to rank")
    if not parameters:
        if sum(graph.get_sizes().values()) >= config.min_frozen_size:
            weights |= serialize_baseline_features(frozen, graph, config)
        return Model(weights, summary)
    if timeline.inverse_scale:
        step_seconds = get_step_seconds(timeline, config.sampling)
        dormant_age = select_dormant_age(graph, timeline, step_seconds, config.dormancy)
        if dormant_age < np.inf:
            query_count = int(config.dormancy.query_share * query_count)
            sampler = HoldoutSampler(graph, frozen, config, query_count)
            if dormant := _fit_network(sampler, config, progress, "Learning for dormant users")[0]:
                weights |= serialize_dormant_network(dormant, dormant_age)
    weights |= serialize_features(embed_features(frozen, graph, config), graph)
    return Model({**weights, **parameters}, summary)


def _fit_network(
    sampler: QuerySampler, config: RankerConfig, progress: Progress, description: str
) -> tuple[Parameters | None, dict[str, float]]:
    """Return the trained parameters, or None unless they pass validation, and their metrics."""
    if sampler.positive_count < config.training.min_positives:
        return None, {}
    baseline = RankingNetwork(initialize_parameters(config.network), config.network)
    with progress.task(description, sampler.round_count * _STEPS_PER_ROUND + 1) as advance:
        network, streams = _train(baseline, sampler, config, advance)
        evaluate = partial(evaluate_queries, (network, baseline), config.retrieval)
        metrics = np.array(list(chain.from_iterable(map_in_threads(evaluate, streams))))
        advance(1)
    if not len(metrics):
        return None, {}
    max_z_score = config.training.max_regression_z_score
    if network is baseline or is_significant_regression(metrics, max_z_score):
        return None, summarize_metrics(metrics[:, 1], metrics[:, 1])
    return dict(network.parameters), summarize_metrics(metrics[:, 0], metrics[:, 1])


def _train(
    network: RankingNetwork,
    sampler: QuerySampler,
    config: RankerConfig,
    advance: Callable[[int], None],
) -> tuple[RankingNetwork, list[QueryStream]]:
    """Return `network` trained on the queries of `sampler`, and the validation queries."""
    training, trainer, round_count = config.training, None, sampler.round_count
    retrieval = config.retrieval._replace(candidate_count=sampler.candidate_count)
    config = config._replace(retrieval=retrieval)
    rate_factor = (training.reference_query_count / sampler.query_count) ** 0.25
    rate_factor *= math.sqrt(min(sampler.positive_count / training.full_rate_positive_count, 1))
    previous_batches: list[TrainingBatch] = []
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        for index in range(round_count):
            fold = sampler.sample_fold(index)
            chunk_count = max(round(fold.query_count / training.queries_per_chunk), 1)
            stream_size = math.ceil(fold.query_count / (chunk_count * max(len(fold.streams), 1)))
            for chunk, steps in enumerate(np.array_split(range(_STEPS_PER_ROUND), chunk_count)):
                jobs = [islice(stream, stream_size) for stream in fold.streams]
                build = partial(build_batches, network, config)
                new_batches = list(chain.from_iterable(executor.map(build, jobs)))
                advance(len(steps))
                if not new_batches:
                    continue
                trainer = trainer or Trainer(network, new_batches, training)
                # The learning rate falls to 0 by the end of the last round.
                start, end = (
                    rate_factor * (1 - (index + k / chunk_count) / round_count)
                    for k in (chunk, chunk + 1)
                )
                trainer.train_epoch(new_batches + previous_batches, (start, end), executor)
                network, previous_batches = trainer.network, new_batches
    return network, fold.validation_streams
