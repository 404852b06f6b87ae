"""Similar items and users to trust: eligibility, reasons, privacy, live graphs and learning."""

import re

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.graph.csr import freeze_csr
from graphrec.graph.editor import edit_graph
from graphrec.methods.related import base, paths, reranker
from tests.graphs import build_graph, generate_graph, generate_mutations, generate_rows

WORDS = "red", "blue", "green", "fox", "owl"


class LiveRecommender(Recommender):
    def apply(self, *operations):
        with edit_graph(self._graph) as editor:
            for operation in operations:
                editor.apply(operation)
            self._graph = editor.build()
        return self


def list_items(recommender, item, n=100, **options):
    return [entry.item for entry in recommender.recommend_similar(item, n, **options)]


def list_users(recommender, user):
    return [entry.user for entry in recommender.recommend_users(user, 100)]


def generate_catalog_edit(rng):
    item = f"i{rng.integers(45)}"
    title, description, category = rng.choice(WORDS, 3).tolist()
    return (
        ("set_item", item, {"title": title, "categories": [category]}),
        ("set_item", item, {"description": description, "available": rng.random() < 0.8}),
        ("set_item", item, {"title": None}),
        ("remove_item", item),
    )[rng.choice(4, p=[0.5, 0.25, 0.15, 0.1])]


def test_an_unrated_item_has_neighbors_by_content_at_once():
    recommender = LiveRecommender(build_graph([("ana", "old", 5), ("ben", "other", 4)]))
    assert list_items(recommender, "old") == []
    recommender.apply(
        ("set_item", "old", {"title": "The Snow Fox", "categories": ["nature"]}),
        ("set_item", "new", {"description": "A FOX story", "categories": ["nature", "kids"]}),
    )
    assert list_items(recommender, "old") == ["new"]
    (entry,) = recommender.recommend_similar("new")
    assert (entry.item, entry.reason) == ("old", 'both are in nature; both mention "fox"')
    recommender.apply(("set_item", "old", {"title": None, "categories": None}))
    assert list_items(recommender, "new") == []


def test_similar_items_respect_filters_availability_ratings_and_dismissals():
    recommender = LiveRecommender(generate_graph(1))
    all_items = list_items(recommender, "i0")
    rated = {item for user, item, _ in generate_rows(1)[0] if user == "u1"}
    unavailable, dismissed, excluded, *others = (id_ for id_ in all_items if id_ not in rated)
    recommender.apply(
        ("set_item", unavailable, {"available": False}),
        ("add_dismissal", "u1", dismissed),
        ("set_item", others[-1], {"categories": ["rare"]}),
    )
    assert set(list_items(recommender, "i0")) == set(all_items) - {unavailable, "i0"}
    assert set(list_items(recommender, "i0", user="u1", exclude=excluded)) == set(others)
    assert list_items(recommender, "i0", 1, category="rare") == others[-1:]
    assert list_items(recommender, "i0", allow=[unavailable, others[0], "unknown"]) == others[:1]


def test_trust_personalizes_similar_items():
    ratings = [("ben", "x", 5), ("ben", "y", 5), ("ben", "z", 5), ("cy", "z", 5), ("dee", "y", 5)]
    recommender = Recommender(build_graph(ratings, [("ana", "cy")]))
    assert list_items(recommender, "x") == ["y", "z"]
    assert list_items(recommender, "x", user="ana") == ["z", "y"]


def test_item_reasons_hold_true_counts():
    ratings, links = generate_rows(2, n_ratings=120)
    recommender = Recommender(build_graph(ratings, links))
    raters = {item: {user for user, i, _ in ratings if i == item} for _, item, _ in ratings}
    trusted = {other for user, other, _ in links if user == "u2"}
    for item in raters:
        for entry in recommender.recommend_similar(item, user="u2"):
            for pattern, users in (("rated both", raters[item]), ("you trust", trusted)):
                match = re.search(rf"(\d+) (person|people) {pattern}", entry.reason)
                assert (int(match[1]) if match else 0) == len(users & raters[entry.item])


def test_suggestions_are_eligible_and_name_only_trusted_users():
    ratings, links = generate_rows(3)
    recommender, pairs = Recommender(build_graph(ratings, links)), {link[:2] for link in links}
    for user in recommender.graph.users:
        suggestions = recommender.recommend_users(user)
        assert len(suggestions) == 10
        for other, _, reason in suggestions:
            assert other != user
            assert (user, other) not in pairs
            assert ("trusts you" in reason) == ((other, user) in pairs)
            assert not re.search(r"\bi\d", reason)
            for verb, name in re.findall(r"(\w+) (u\d+)", reason):
                assert (user, name) in pairs
                assert ((name, other) if verb == "by" else (other, name)) in pairs


def test_a_user_with_no_links_gets_co_raters_without_learning_which_item_they_rated():
    ratings = [("ana", "x", 5), ("ben", "x", 4), ("cy", "y", 3)]
    recommender = LiveRecommender(build_graph(ratings))
    assert recommender.recommend_users("ana").users[0][::2] == ("ben", "has rated 1 item")
    recommender.apply(*(("set_rating", "ana", f"new{k}", 4, None) for k in range(4)))
    assert (
        recommender.recommend_users("ana").users[0].reason == "has rated items in common with you"
    )


def test_blocks_exclude_in_both_directions_and_demote_for_others():
    links = [("ana", "ben"), *(("ben", name) for name in ("cy", "dee", "eli", "fay"))]
    recommender = LiveRecommender(build_graph([("zed", "x", 1)], links))
    recommender.apply(("set_user", "ben", {"name": "Ben B."}))
    assert recommender.recommend_users("ana").users[0][::2] == (
        "cy",
        "trusted by Ben B., whom you trust",
    )
    recommender.apply(("add_block", "ana", "eli"), ("add_block", "fay", "ana"))
    recommender.apply(("add_block", "eli", "cy"))
    assert list_users(recommender, "ana") == ["cy", "dee", "zed"]
    recommender.apply(("add_block", "zed", "cy"))
    assert list_users(recommender, "ana")[0] == "dee"


def test_private_ratings_and_blocked_users_change_nothing():
    recommender = LiveRecommender(generate_graph(4))
    recommender.apply(("add_block", "u1", "troll"), ("set_user", "shy", {"private": True}))
    recommender.apply(("set_trust", "u1", "shy", 1.0), ("set_trust", "u1", "u2", 1.0))

    def run_queries():
        return recommender.recommend_similar("i3", user="u1"), recommender.recommend_users("u1")

    expected = run_queries()
    unrated = {f"i{k}" for k in range(8)} - {i for u, i, _ in generate_rows(4)[0] if u == "u2"}
    for item in sorted(unrated):
        recommender.apply(("set_rating", "u2", item, 5.0, None, True))
    for k in range(10):
        recommender.apply(
            ("set_rating", "shy", f"i{k}", 5.0, None),
            ("set_rating", "troll", f"i{k}", 5.0, None),
            ("set_trust", "troll", f"u{k + 2}", 1.0),
        )
    assert run_queries() == expected


def test_a_graph_with_deltas_answers_as_its_compaction(monkeypatch):
    monkeypatch.setattr(base, "_MAX_TRAINING_QUERIES", 40)
    monkeypatch.setattr(reranker, "CONFIG", reranker.CONFIG._replace(min_examples=1))
    monkeypatch.setattr(paths, "_MAX_ENTRIES_PER_STEP", 30)
    monkeypatch.setattr("graphrec.methods.related.content._CHAMPION_COUNT", 3)
    live, rng = LiveRecommender(generate_graph(5)), np.random.default_rng(5)
    for step, mutation in enumerate(generate_mutations(5, 120), 1):
        live.apply(mutation.to_operation(), generate_catalog_edit(rng))
        if step == 50:
            live._graph = live.graph
        user_ids, item_ids = list(live.graph.users), list(live.graph.items)
        live.recommend_similar(item_ids[step % len(item_ids)])
        if step % 30:
            continue
        fresh = Recommender(live.graph, models=live.models)
        for user, item in zip(user_ids, item_ids, strict=False):
            assert live.recommend_users(user, 50) == fresh.recommend_users(user, 50)
            expected = fresh.recommend_similar(item, 50, user=user)
            assert live.recommend_similar(item, 50, user=user) == expected


def test_the_reranker_learns_a_feature_that_the_prior_ignores():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 4, 10)).astype(np.float32)
    examples = [reranker.TrainingExample(rows, rows[1] == rows[1].max()) for rows in features]

    def count_hits(parameters):
        return sum(
            is_positive[reranker.compute_logits(parameters, rows).argmax()]
            for rows, is_positive in examples[400:]
        )

    assert count_hits(reranker.fit_reranker(examples[:10], rng)) < 25
    assert count_hits(reranker.fit_reranker(examples[:400], rng)) > 75


@pytest.mark.parametrize("row_length", [10, 100_000])
def test_a_step_reads_a_bounded_number_of_entries(row_length):
    matrix = freeze_csr(np.array([0, row_length]), np.arange(row_length), np.ones(row_length))
    accumulator = paths.PathAccumulator(1)
    accumulator.propagate(matrix, np.array([0, 0]), 0, [1, 2])
    expected_count = min(row_length, paths._MAX_ENTRIES_PER_STEP // 2)
    assert accumulator.sums[:, 0].tolist() == [3] * expected_count
    assert accumulator.nodes.max() >= 0.9 * row_length


def test_an_empty_graph_with_one_user_and_item_gives_empty_lists():
    graph = build_graph([], users=["ana"], items=["x"])
    recommender = Recommender(graph)
    assert list_users(recommender, "ana") == list_items(recommender, "x", user="ana") == []
    assert recommender.recommend_users("ana").to_frame().shape == (0, 3)


def test_a_reason_omits_words_that_most_titles_have():
    recommender = LiveRecommender(build_graph([("ana", "i0", 5), ("ana", "i1", 4)]))
    recommender.apply(*(("set_item", f"i{k}", {"title": f"The fox{k // 2}"}) for k in range(10)))
    reasons = {entry.item: entry.reason for entry in recommender.recommend_similar("i0")}
    assert reasons["i1"] == '1 person rated both; both mention "fox0"'
