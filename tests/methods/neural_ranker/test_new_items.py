"""Items that are listed for their content or their recency, and their reasons."""

from dataclasses import replace

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.graph import Catalog
from graphrec.graph.mutations import SetItem
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker
from tests.evaluation.helpers import get_ratings_by_id
from tests.graphs import apply_mutations, build_graph, generate_rows
from tests.methods.neural_ranker.helpers import build_ranker
from tests.methods.ranking.reason_checker import ReasonChecker

GENRES = "jazz", "metal", "folk", "opera"


@pytest.mark.parametrize("field", ["categories", "title", "description"])
def test_a_new_item_ranks_by_its_content_without_a_refit(field):
    def describe(genre):
        return {field: [genre] if field == "categories" else f"Some {genre} music"}

    rng = np.random.default_rng(0)
    pairs = {(k % 200, 4 * rng.integers(150) + k % 4) for k in range(3000)}
    graph = build_graph([(f"u{user}", f"i{item}", 5) for user, item in pairs])
    graph = apply_mutations(
        graph, *(SetItem(f"i{k}", describe(GENRES[k % 4])) for k in range(600))
    ).compact()
    ranker = build_ranker(graph, NeuralNeighborhoodRanker.fit_model(graph))
    assert ranker.model.weights["item_output"].any()
    graph = apply_mutations(graph, *(SetItem(genre, describe(genre)) for genre in GENRES))
    for k, genre in enumerate(GENRES):
        items = ranker.advance(graph).rank(np.array([graph.get_user_index(f"u{k}")]), 200).items
        assert [item for item in graph.items.take(items) if item in GENRES][:1] == [genre]


def test_trending_and_content_reasons_match_a_recount():
    ratings, links = generate_rows(4, n_users=60, n_items=150, n_ratings=400, n_links=30)
    items, rng = [f"i{k}" for k in range(190)], np.random.default_rng(0)
    titles = {item: f"The {GENRES[k % 3]} show" for k, item in enumerate(items)}
    catalog = Catalog(titles, {item: (rng.choice(GENRES).item(),) for item in items[::2]})
    graph = replace(build_graph(ratings, links, items=items), catalog=catalog)
    # Each item is rated within days of a moment of its own, so recency predicts ratings.
    days = 200 * rng.random(len(items))[graph.ratings.indices] + 5 * rng.random(graph.n_ratings)
    graph = replace(graph, times=1.6e9 + 86_400 * days)
    times = dict(zip(get_ratings_by_id(graph), graph.times, strict=True))
    checker, recommender = ReasonChecker(ratings, links, False, times, catalog), Recommender(graph)
    for user in graph.users.ids[::5]:
        for method in "auto", "trending":
            for entry in recommender.recommend(user, 200, method):
                checker.check_entry(user, entry)
    assert all(checker.claim_counts[kind] for kind in ("trending", "category", "word"))


def test_without_enough_data_to_train_an_isolated_user_gets_the_trending_items():
    ratings = [(f"u{k}", f"i{k // 10}", 5) for k in range(200)]
    ratings += [(f"v{k}", "old hit", 5) for k in range(40)]
    graph = build_graph(ratings, users=["new"])
    days = {user: 2 * int(user[1:]) if user[0] == "u" else 0 for user, _, _ in ratings}
    times = [1.6e9 + 86_400 * days[user] for user, _ in get_ratings_by_id(graph)]
    recommender = Recommender(replace(graph, times=np.array(times)))
    for method in "auto", "trending":
        assert [entry.item for entry in recommender.recommend("new", 2, method)] == ["i19", "i18"]
