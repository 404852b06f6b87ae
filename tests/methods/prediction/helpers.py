import itertools

import numpy as np

from graphrec.methods.bulk_prediction import predict_all
from graphrec.methods.registry import PREDICTORS
from tests.graphs import fit_scorer

# c's mean is 3. p agrees with c (sim 1), q disagrees (sim -1), and r shares too little.
#      a  b  x   mean  deviation on x  x less the mean of the others
#   c  4  2
#   p  4  2  5   11/3       4/3          2
#   q  1  5  1    7/3      -4/3         -2
#   r  3     4    7/2       1/2          1
PROFILES = {
    "c": {"a": 4, "b": 2},
    "p": {"a": 4, "b": 2, "x": 5},
    "q": {"a": 1, "b": 5, "x": 1},
    "r": {"a": 3, "x": 4},
}


def fit_predictor(name, graph, **options):
    method = PREDICTORS[name]
    return fit_scorer(method, graph, method.resolve_settings(options))


def predict_id_pairs(predictor, pairs):
    users, items = zip(*pairs, strict=True)
    graph = predictor.graph
    return predict_all(predictor, graph.users.find_all(users), graph.items.find_all(items))


def explain_id_pair(predictor, user, item):
    return predictor.explain_prediction(
        predictor.graph.get_user_index(user), predictor.graph.get_item_index(item)
    )


def sample_pairs(graph, count):
    """Return `count` random (user, item) pairs, both rated and unrated."""
    pairs = list(itertools.product(graph.users, graph.items))
    return [pairs[k] for k in np.random.default_rng(0).permutation(len(pairs))[:count]]
