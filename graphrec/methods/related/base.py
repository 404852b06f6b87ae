"""What the two related-entity scorers share: their model, and ranking candidates with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.id_order import IdOrder
from graphrec.methods.base import Model, Scorer
from graphrec.methods.related.reranker import TrainingExample, fit_reranker
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.top_k import select_top_k
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.progress import SILENT, Progress

_MAX_TRAINING_QUERIES = 4_000
# Each round withholds other records, and rebuilds the graph without them.
_MAX_TRAINING_ROUNDS = 12


class RelatedScorer(Scorer, ABC):
    """A scorer whose model holds the reranker's parameters and the ids of the popular nodes."""

    reads_deltas = True
    task_description: ClassVar[str]
    model: Model

    @property
    def popular_ids(self) -> list[str]:
        """The ids that were the most popular when the model was fitted, in descending order."""
        return list(self.model.weights["popular_ids"].tolist())

    @classmethod
    def fit_model(cls, graph: Graph, progress: Progress = SILENT) -> Model:
        rng = np.random.default_rng(0)
        weights = {"popular_ids": np.array(cls._find_popular_ids(graph), np.str_)}
        scorer = cls(graph, MethodSettings(), Model(weights, {}))
        queries = (
            example
            for _ in range(_MAX_TRAINING_ROUNDS)
            for example in scorer._generate_examples(rng)
        )
        with progress.task(cls.task_description):
            examples = [
                example
                for example in islice(queries, _MAX_TRAINING_QUERIES)
                if example.is_positive.any()
            ]
            return Model(weights | dict(fit_reranker(examples, rng)), {})

    @classmethod
    @abstractmethod
    def _find_popular_ids(cls, graph: Graph) -> list[str]:
        """Return the value of `popular_ids` for the compact `graph`."""

    @abstractmethod
    def _generate_examples(self, rng: np.random.Generator) -> Iterator[TrainingExample]:
        """Withhold a random part of the compact graph, and yield queries that should recover it."""


def rank_by_logit(
    nodes: IndexArray, logits: Float64Array, n: int, id_order: IdOrder
) -> tuple[IndexArray, Float64Array]:
    """Return the top `n` `nodes`, and each one's softmax probability among all of them."""
    positions = select_top_k(nodes, logits, logits, n, id_order)
    odds = np.exp(logits - logits.max(initial=-np.inf))
    return nodes[positions], (odds[positions] / odds.sum()).round(9)
