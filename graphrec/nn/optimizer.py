"""The Adam optimizer."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from graphrec.nn.dtypes import Float32Array, f32


class AdamConfig(NamedTuple):
    """Hyperparameters of `AdamOptimizer`."""

    beta1: float = 0.9
    beta2: float = 0.99
    epsilon: float = 1e-4
    weight_decay: float = 0.1


class AdamOptimizer:
    """Adam with decoupled weight decay towards the initial parameters.

    The first moment has no bias correction, which acts as a learning-rate warm-up of
    `1 - beta1 ** step_count`.
    """

    def __init__(self, parameters: Mapping[str, Float32Array], config: AdamConfig) -> None:
        self.config = config
        self.step_count = 0
        self._shapes = {name: array.shape for name, array in parameters.items()}
        self._offsets = np.cumsum([array.size for array in parameters.values()])[:-1]
        self._initial_values = self._values = self.flatten(parameters)
        self._first_moment = np.zeros_like(self._values)
        self._second_moment = np.zeros_like(self._values)

    def flatten(self, arrays: Mapping[str, Float32Array]) -> Float32Array:
        """Concatenate `arrays`, one per parameter name, into the vector that `step` takes."""
        return np.concatenate([arrays[name].ravel() for name in self._shapes], dtype=f32)

    def step(self, gradient: Float32Array, learning_rate: float) -> dict[str, Float32Array]:
        """Apply the flattened `gradient`, and return the parameters as new arrays."""
        beta1, beta2, epsilon, weight_decay = self.config
        self.step_count += 1
        self._first_moment += (1 - beta1) * (gradient - self._first_moment)
        self._second_moment += (1 - beta2) * (gradient**2 - self._second_moment)
        denominator = np.sqrt(self._second_moment / (1 - beta2**self.step_count)) + epsilon
        decay = weight_decay * (self._values - self._initial_values)
        update = learning_rate * (self._first_moment / denominator + decay)
        self._values = np.asarray(self._values - update, f32)
        parts = zip(self._shapes.items(), np.split(self._values, self._offsets), strict=True)
        return {name: values.reshape(shape) for (name, shape), values in parts}
