"""Every ranker answers on a graph with deltas exactly as on the same rows, freshly built."""

import pytest

from graphrec import Recommender
from graphrec.methods.registry import RANKERS
from tests.graphs import MutableRecommender, generate_graph, generate_mutations


@pytest.mark.parametrize("method", RANKERS)
def test_lists_reasons_and_visitors_equal_those_of_a_fresh_graph(method):
    live = MutableRecommender(generate_graph(3, n_users=25, n_items=15, n_ratings=150, n_links=50))
    for step, mutation in enumerate(generate_mutations(3, 150), 1):
        live.apply(mutation)
        user_ids = list(live.graph.users)
        live.recommend(user_ids[step % len(user_ids)], method=method)
        if step % 30:
            continue
        fresh = Recommender(live.graph, models=live.models)
        for user_id in user_ids[::3]:
            expected = fresh.recommend(user_id, 40, method)
            assert live.recommend(user_id, 40, method) == expected
            for entry in expected.items[:1]:
                arguments = user_id, entry.item, method
                assert live.explain(*arguments) == fresh.explain(*arguments)
        visitor = {"i1": 5, "i20": 2, "i3": 4, "i25": 1}, user_ids[::9], 40, method
        assert live.recommend_visitor(*visitor) == fresh.recommend_visitor(*visitor)
