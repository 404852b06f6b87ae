"""Sybil resistance: each user's credit, which is bounded by the trust that flows into them."""

import numpy as np
lazy import scipy.sparse as sp
lazy from scipy.sparse.csgraph import connected_components

from graphrec.features.config import FeatureConfig, SybilConfig
from graphrec.graph.csr import CSRMatrix
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import BoolArray
from graphrec.runtime.jit import leaf_kernel


def compute_credits(trusts: CSRMatrix, config: SybilConfig) -> Float32Array:
    """Return each user's credit in [0, 1], from the compact matrix `trusts`.

    Seeds have credit 1. Every other user has what flows in, and passes on only a damped part of
    that. So, as in Levien's metric, the links into a group bound its total credit, however many
    profiles it has.
    """
    count = trusts.row_count
    if not len(trusts.indices):
        return np.zeros(count, f32)
    links = sp.csr_array((trusts.values, trusts.indices, trusts.get_indptr()), (count, count))
    # The smoothing keeps a user's only link from carrying all their credit.
    smoothed_weights = links.sum(axis=1) * (
        1 + config.degree_smoothing / np.maximum(trusts.get_row_lengths(), 1)
    )
    scales = config.damping / np.maximum(smoothed_weights, np.finfo(float).tiny)
    transition = (sp.diags_array(scales) @ links).T.tocsr().astype(f32)
    credits = seeds = _select_seeds(links, transition, config).astype(f32)
    for _ in range(config.iteration_count):
        credits = np.clip(transition @ credits, seeds, 1)
    # Squared, so that a little flow that is spread over many profiles adds up to almost nothing.
    return credits**2


def _select_seeds(links: sp.csr_array, transition: sp.csr_array, config: SybilConfig) -> BoolArray:
    """Mark the most trusted part of the core, which is the largest strongly connected component.

    As in SybilRank, short walks spread trust from a few sources, and are divided by the in-degree.
    No source is known to be honest, so a user's flow is the median over the sources, which a
    minority of them cannot raise.
    """
    labels = connected_components(links, connection="strong")[1]
    is_core = labels == np.bincount(labels).argmax()
    if np.count_nonzero(is_core) < 2:
        return np.zeros(len(labels), np.bool_)
    sources = np.random.default_rng(config.seed).choice(
        np.flatnonzero(is_core), config.source_count
    )
    mass = np.zeros((len(labels), len(sources)), f32)
    mass[sources, np.arange(len(sources))] = 1
    flows = mass.copy()
    for _ in range(config.iteration_count):
        mass = transition @ mass
        flows += mass
    flow = np.median(flows, axis=1) / np.maximum(
        np.bincount(links.indices, minlength=len(labels)), 1
    )
    return np.asarray(
        (flow >= np.quantile(flow[is_core], 1 - config.seed_share)) & (flow > 0) & is_core
    )


def compute_unverified_ratio(ratings: CSRMatrix, credits: Float32Array) -> float:
    """Return the unverified weight of `ratings` per verified weight, given the users' `credits`."""
    lengths = ratings.get_row_lengths()
    verified = float(np.sum(lengths * credits))
    return (int(lengths.sum()) - verified) / verified if verified else np.inf


@leaf_kernel
def compute_unverified_weight(
    config: FeatureConfig, unverified_ratio: float, verified_count: float, unverified_count: float
) -> float:
    """Return the weight, in (0, 1], of each of an item's `unverified_count` unverified raters.

    They count in full up to an allowance that grows with `verified_count`. A crowd far beyond it
    is worth `unverified_base` raters in all.
    """
    base = config.unverified_base
    max_ratio = config.unverified_factor * unverified_ratio + config.unverified_margin
    allowance = base + max_ratio * (verified_count + 1.0)
    if unverified_count <= allowance:
        return 1.0
    penalty: float = (allowance / unverified_count) ** config.unverified_exponent
    return max(penalty, base / unverified_count)
