"""Models are fitted when needed, and a saved one is used only if it is intact and fresh."""

import shutil

import numpy as np
import pytest

from graphrec import GraphrecError
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.methods.registry import RANKERS, Method
from graphrec.replication import model_cache, refitter
from graphrec.replication.fit_process import SubprocessFitter
from graphrec.replication.model_cache import ModelCache, fit_in_process
from graphrec.replication.updates import GraphUpdate
from graphrec.runtime.hashing import hash_texts
from graphrec.runtime.progress import SILENT
from tests.graphs import generate_graph

AUTO = RANKERS["auto"]
SMALL, SIMILAR = generate_graph(1), generate_graph(1, n_ratings=380)
GROWN = generate_graph(1, n_users=60, n_items=60, n_ratings=700)
DELAY_SECONDS = 60


@pytest.fixture
def training_graphs(monkeypatch):
    """The graph of each fit."""
    graphs, fit_model = [], NeuralNeighborhoodRanker.fit_model

    def record_fit(graph, progress):
        graphs.append(graph)
        return fit_model(graph, progress)

    monkeypatch.setattr(NeuralNeighborhoodRanker, "fit_model", record_fit)
    return graphs


def forget_user(graph, user_id):
    sequence = graph.sequence + 1
    return GraphUpdate([("remove_user", user_id)], sequence, sequence).apply_to(graph)


def rate_on_day(graph, day):
    operation = "set_rating", "u1", "i1", 5.0, day * SECONDS_PER_DAY
    return GraphUpdate([operation], graph.sequence + 1, graph.deletion_sequence).apply_to(graph)


def test_a_model_is_fitted_once_and_again_after_drift(tmp_path, training_graphs):
    for graph in (SMALL, SMALL, SIMILAR, GROWN, GROWN):
        ModelCache(tmp_path).get(AUTO, graph)
    assert training_graphs == [SMALL, GROWN]


def test_fit_replaces_a_fresh_model(tmp_path, training_graphs):
    models = ModelCache(tmp_path)
    assert models.get(AUTO, SMALL) is not models.fit(AUTO, SMALL)
    assert training_graphs == [SMALL, SMALL]


def test_the_time_range_after_writes_is_that_of_the_present_ratings():
    graph = rate_on_day(rate_on_day(generate_graph(1), 9), 5)
    assert model_cache.summarize_graph(graph)[4:6] == (5 * SECONDS_PER_DAY,) * 2


def test_a_model_expires_with_no_scan_of_the_ratings_per_write(training_graphs, monkeypatch):
    models, graph = ModelCache(), rate_on_day(generate_graph(1), 0)
    models.get(AUTO, graph)
    monkeypatch.setattr(model_cache, "summarize_graph", None)
    fit_counts = []
    for day in (0.5, 0.9, 2, 2.5):
        models.get(AUTO, graph := rate_on_day(graph, day))
        fit_counts.append(len(training_graphs))
    assert fit_counts == [1, 1, 2, 2]
    assert training_graphs[-1].is_compact


def test_a_deletion_makes_the_model_stale_in_every_process(tmp_path, training_graphs):
    first, second = ModelCache(tmp_path), ModelCache(tmp_path)
    old_models = first.get(AUTO, SMALL), second.get(AUTO, SMALL)
    graph = forget_user(SMALL, "u1")
    assert first.get(AUTO, graph) not in old_models
    assert second.get(AUTO, graph) not in old_models
    assert second.get(AUTO, SMALL) not in old_models
    assert ["u1" in graph.users for graph in training_graphs] == [True, False]


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:2000] + b"\xff" * 8 + content[2008:],
    ],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_corrupt_model_is_refitted(tmp_path, training_graphs, corrupt):
    first = ModelCache(tmp_path).get(AUTO, SMALL)
    (path,) = tmp_path.glob("*.model")
    path.write_bytes(corrupt(path.read_bytes()))
    second = ModelCache(tmp_path).get(AUTO, SMALL)
    assert len(training_graphs) == 2
    np.testing.assert_equal(dict(first.weights), dict(second.weights))


def test_a_model_of_another_format_or_database_is_not_used(tmp_path, training_graphs, monkeypatch):
    ModelCache(tmp_path / "one").get(AUTO, SMALL)
    shutil.copytree(tmp_path / "one", tmp_path / "other")
    ModelCache(tmp_path / "other").get(AUTO, SMALL)
    monkeypatch.setattr(
        NeuralNeighborhoodRanker, "model_format", NeuralNeighborhoodRanker.model_format + 1
    )
    ModelCache(tmp_path / "one").get(AUTO, SMALL)
    assert len(training_graphs) == 3


def test_a_saved_model_holds_no_user_id_and_no_hash_of_a_forgotten_user(tmp_path):
    def read_saved_model(graph):
        assert ModelCache(tmp_path).get(AUTO, graph).validation
        (path,) = tmp_path.glob("*.model")
        with np.load(path, allow_pickle=False) as saved:
            return b"".join(saved[name].tobytes() for name in saved.files)

    graph = generate_graph(2, n_users=150, n_items=80, n_ratings=3000)
    content, user_hash = read_saved_model(graph), hash_texts(["u123"]).tobytes()
    assert (b"u123" in content, user_hash in content) == (False, True)
    assert user_hash not in read_saved_model(forget_user(graph, "u123"))


def test_an_invalidated_model_is_deleted_and_refitted(tmp_path, training_graphs):
    models = ModelCache(tmp_path)
    models.get(AUTO, SMALL)
    models.invalidate()
    assert not list(tmp_path.glob("*.model"))
    models.get(AUTO, SIMILAR)
    assert training_graphs == [SMALL, SIMILAR]


def test_a_model_invalidated_by_another_process_during_its_fit_is_not_saved(tmp_path):
    def invalidate_then_fit(*arguments):
        ModelCache(tmp_path).invalidate()
        return fit_in_process(*arguments)

    assert ModelCache(tmp_path).fit(AUTO, SMALL, fit_function=invalidate_then_fit).weights
    assert not list(tmp_path.glob("*.model"))


def test_a_failed_fit_subprocess_is_reported():
    method = Method("broken", "missing_module:Scorer", "", "")
    with pytest.raises(GraphrecError, match="fits broken exited with code 1"):
        SubprocessFitter()(method, SMALL, SILENT)


class RefitterHarness:
    """A `ModelRefitter` on `graph`, which only the test polls."""

    def __init__(self, directory, graph):
        self.graph, self.published, cache = graph, [], ModelCache(directory)
        self._refitter = refitter.ModelRefitter(
            AUTO,
            lambda: (cache, self.graph),
            fit_in_process,
            lambda _, model: self.published.append(model),
            DELAY_SECONDS,
        )
        self._refitter.stop()
        self._refitter.start()

    def poll(self, now):
        """Return the number of models published so far."""
        self._refitter.refit_if_due(now)
        return len(self.published)


def test_deletions_share_one_refit_after_the_delay(tmp_path, training_graphs):
    harness = RefitterHarness(tmp_path, SMALL)
    for now, user_id in enumerate(["u1", "u2", "u3"]):
        harness.graph = forget_user(harness.graph, user_id)
        assert harness.poll(now) == 1
    assert [harness.poll(DELAY_SECONDS + offset) for offset in (-1, 0, 1, 500)] == [1, 2, 2, 2]
    assert [len(graph.users) for graph in training_graphs] == [40, 37]


def test_a_restart_serves_the_saved_model_until_drift_is_refitted(tmp_path, training_graphs):
    ModelCache(tmp_path).get(AUTO, SMALL)
    harness = RefitterHarness(tmp_path, GROWN)
    assert (len(harness.published), training_graphs) == (1, [SMALL])
    assert (harness.poll(0), training_graphs) == (2, [SMALL, GROWN])


def test_the_refitter_follows_a_fit_or_a_deletion_of_the_saved_model(tmp_path, training_graphs):
    harness = RefitterHarness(tmp_path, SMALL)
    ModelCache(tmp_path).fit(AUTO, SIMILAR)
    assert (harness.poll(0), len(training_graphs)) == (2, 2)
    ModelCache(tmp_path).invalidate()
    assert (harness.poll(1), harness.poll(1 + DELAY_SECONDS)) == (2, 3)


def test_a_deletion_after_restoring_a_backup_causes_a_refit(tmp_path):
    harness = RefitterHarness(tmp_path, SMALL.derive(sequence=500, deletion_sequence=500))
    harness.graph = forget_user(SMALL, "u1")
    assert [harness.poll(k * DELAY_SECONDS) for k in range(4)] == [1, 2, 2, 2]
