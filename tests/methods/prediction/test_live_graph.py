"""Every predictor answers on a graph with deltas as on the same rows, freshly built."""

import pytest

from graphrec import Graph, Recommender
from graphrec.graph.mutations import Forget, Rate
from graphrec.methods.registry import PREDICTORS
from tests.graphs import MutableRecommender, generate_graph, generate_mutations


def assert_predictions_are_fresh(live, method, user_step):
    fresh = Recommender(live.graph, models=live.models)
    for user_id in list(fresh.graph.users)[::user_step]:
        for item_id in list(fresh.graph.items)[::4]:
            expected = fresh.predict(user_id, item_id, method).to_dict()
            assert live.predict(user_id, item_id, method).to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("method", PREDICTORS)
def test_predictions_equal_those_of_a_fresh_graph(method):
    live = MutableRecommender(generate_graph(3, n_users=25, n_items=15, n_ratings=150, n_links=50))
    mutations = generate_mutations(3, 120)
    mutations[70], mutations[100] = Rate("u1", "i1", 5_000), Rate("u1", "i1", 4)
    for step, mutation in enumerate(mutations, 1):
        live.apply(mutation)
        live.predict(next(iter(live.graph.users)), "i1", method)
        if step % 30 == 0:
            assert_predictions_are_fresh(live, method, user_step=4)


def test_a_long_row_is_sampled_alike_after_ids_are_added_and_removed():
    live = MutableRecommender(generate_graph(0, n_users=900, n_items=6, n_ratings=5_000))
    assert len(live.graph.raters.get_row_indices(live.graph.items.find("i0"))) > 700
    live.predict("u1", "i1")
    for index in range(40):
        live.apply(Rate(f"u1-{index}", "i0", 1 + index % 5))
        live.apply(Forget(f"u{800 + index}"))
    assert_predictions_are_fresh(live, "auto", user_step=60)


@pytest.mark.parametrize("method", PREDICTORS)
def test_a_prediction_after_a_write_does_not_copy_the_graph(method, monkeypatch):
    live = MutableRecommender(generate_graph(3))
    live.predict("u1", "i1", method)
    monkeypatch.setattr(Graph, "compact", None)
    live.apply(Rate("newcomer", "i1", 4))
    assert live.predict("newcomer", "i2", method).basis
