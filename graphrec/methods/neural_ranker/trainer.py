"""Optimizing the network on batches, under a sampled softmax loss."""

from concurrent.futures import Executor

import numpy as np

from graphrec.methods.neural_ranker.batches import TrainingBatch
from graphrec.methods.neural_ranker.config import TrainingConfig
from graphrec.methods.neural_ranker.network import TRAINABLE_NAMES, Parameters, RankingNetwork
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.layers import fit_scaling
from graphrec.nn.losses import compute_softmax_loss
from graphrec.nn.optimizer import AdamOptimizer
from graphrec.runtime.parallel import split_into_slices


class Trainer:
    """Holds the current `network` and its optimizer. Inputs are standardized as in `sample`."""

    def __init__(
        self, network: RankingNetwork, sample: list[TrainingBatch], config: TrainingConfig
    ) -> None:
        self.network, self._config = network, config
        self._rng = np.random.default_rng([config.seed, 2])
        self._fit_scaling(
            "neighbor_scaling", "neighbor_hidden", [b.neighbor_features for b in sample]
        )
        item_inputs = []
        for batch in sample:
            _, items = self.network.forward(*batch[:3])
            item_inputs.append(np.concatenate((items.log_sums, batch.inputs.features)))
        self._fit_scaling("item_scaling", "item_hidden1", item_inputs)
        trainable = {name: self.network.parameters[name] for name in TRAINABLE_NAMES}
        self._optimizer = AdamOptimizer(trainable, config.adam)

    def train_epoch(
        self, batches: list[TrainingBatch], rate_factors: tuple[float, float], executor: Executor
    ) -> None:
        """Train on `batches` as the learning rate's factor moves between `rate_factors`."""
        config = self._config
        batches = [batches[k] for k in self._rng.permutation(len(batches))]
        steps = split_into_slices(len(batches), config.batches_per_step)
        for step, factor in zip(
            steps, np.linspace(*rate_factors, len(steps)).tolist(), strict=True
        ):
            first, *others = batches[step]
            futures = [executor.submit(self._compute_gradient, batch) for batch in others]
            gradient = self._compute_gradient(first)
            for future in futures:
                gradient += future.result()
            parameters = self._optimizer.step(gradient, factor * config.learning_rate)
            self.network = self.network.replace_parameters(**parameters)

    def _fit_scaling(self, name: str, layer_name: str, inputs: list[Float32Array]) -> None:
        """Fit the scaling `name`, and zero the layer's weights for the constant `inputs`."""
        scaling = fit_scaling(inputs, self._config.constant_std, self._config.min_std)
        layer = self.network.parameters[layer_name] * np.append(scaling[:, 1] > 0, True)
        self.network = self.network.replace_parameters(**{name: scaling, layer_name: layer})

    def _compute_gradient(self, batch: TrainingBatch) -> Float32Array:
        weight = self._config.retrieval_loss_weight
        return self._optimizer.flatten(compute_loss_gradients(self.network, batch, weight))


def compute_loss_gradients(
    network: RankingNetwork, batch: TrainingBatch, retrieval_loss_weight: float
) -> Parameters:
    """Return the gradients of the ranking loss plus the weighted retrieval loss on `batch`."""
    neighbors, items = network.forward(*batch[:3])
    _, ranking = _compute_loss(items.logits, batch)
    # Content retrieves the unrated items, so they take no part in the retrieval loss.
    is_rated = batch.inputs.unverified_weights > 0
    logits = np.where(is_rated, network.compute_retrieval_logits(items), f32(-1e3))
    _, retrieval = _compute_loss(
        logits, batch._replace(positive_weights=batch.positive_weights * is_rated)
    )
    return network.backward(
        neighbors, items, batch.inputs.ratings, ranking, f32(retrieval_loss_weight) * retrieval
    )


def _compute_loss(logits: Float32Array, batch: TrainingBatch) -> tuple[Float32Array, Float32Array]:
    corrected = logits + batch.log_q_correction
    return compute_softmax_loss(corrected, batch.positive_weights, batch.list_starts)
