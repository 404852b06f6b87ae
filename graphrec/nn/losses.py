"""Ranking losses."""

import math

import numpy as np

from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import gil_kernel

_MIN_ODDS = f32(1e-20)


@gil_kernel
def compute_softmax_loss(
    logits: Float32Array, positive_weights: Float32Array, list_starts: IndexArray
) -> tuple[Float32Array, Float32Array]:
    """Return each list's loss, and the gradient of their sum with respect to `logits`.

    `logits` concatenates non-empty lists that begin at `list_starts`. Each positive adds its entry
    of `positive_weights` times its cross entropy against the list's negatives, whose weight is 0.
    """
    losses, gradients = np.zeros(len(list_starts), logits.dtype), np.empty_like(logits)
    odds = np.empty_like(logits)
    for k in range(len(list_starts)):
        start = list_starts[k]
        end = list_starts[k + 1] if k + 1 < len(list_starts) else len(logits)
        max_logit, negative_sum, share_sum = logits[start], f32(0), f32(0)
        for n in range(start, end):
            max_logit = max(max_logit, logits[n])
        for n in range(start, end):
            odds[n] = math.exp(logits[n] - max_logit) + _MIN_ODDS
            negative_sum += f32(0) if positive_weights[n] else odds[n]
        for n in range(start, end):
            if positive_weights[n]:
                share = positive_weights[n] / (odds[n] + negative_sum)
                share_sum += share
                gradients[n] = -share * negative_sum
                losses[k] += positive_weights[n] * math.log1p(negative_sum / odds[n])
        for n in range(start, end):
            if not positive_weights[n]:
                gradients[n] = odds[n] * share_sum
    return losses, gradients
