"""Compiled scalar functions."""

import math

import numpy as np

from graphrec.runtime.jit import kernel


@kernel
def round_score(value: float) -> float:
    """Round `value` to 9 decimals, so that floating-point noise breaks no tie."""
    return float(np.rint(value * 1e9) / 1e9)


@kernel
def sigmoid(value: float) -> float:
    """Return the logistic function of `value`."""
    return 1.0 / (1.0 + math.exp(-value))
