"""Which items a training query contributes."""

from dataclasses import replace

import numpy as np

from graphrec.features.schema import CANDIDATE, USER
from graphrec.graph import Catalog
from graphrec.methods.neural_ranker.batches import build_batches
from graphrec.methods.neural_ranker.config import DEFAULT_CONFIG
from graphrec.methods.neural_ranker.network import RankingNetwork, initialize_parameters
from graphrec.methods.neural_ranker.sampling import TrainingQuery
from tests.graphs import build_graph
from tests.methods.neural_ranker.helpers import build_ranker


def test_an_unverified_user_trains_on_an_unrated_positive_that_is_no_candidate():
    new_ids = [f"new{k}" for k in range(300)]
    categories = dict.fromkeys(["rated", *new_ids], ("jazz",)) | {"positive": ("folk",)}
    graph = build_graph([("user", "rated", 5)], items=list(categories))
    graph = replace(graph, catalog=Catalog({}, categories))
    store = build_ranker(graph).feature_store
    assert store.frozen.user_features[0, USER.credit] == 0
    query = TrainingQuery(store, 0, graph.items.find_all(["positive"]), np.ones(1))
    network = RankingNetwork(initialize_parameters(), DEFAULT_CONFIG.network)
    [batch] = build_batches(network, DEFAULT_CONFIG, [query])
    assert np.count_nonzero(batch.positive_weights) == 1
    assert len(batch.positive_weights) > DEFAULT_CONFIG.training.negative_count // 2
    assert batch.inputs.features[CANDIDATE.is_unrated].all()
