"""The result of reading: validated, deduplicated and integer-encoded tables."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.io.report import ReadReport
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

# Stands for an empty cell or an absent column, among flags of 0 and 1.
UNSTATED_FLAG = -1

# (user, item) for a dismissal, (user, other) for a block, or (user, item, kind, time or None).
type RelationRow = tuple[Any, ...]


class RatingColumns(NamedTuple):
    """One row per (user, item), sorted by that pair. `times` is Unix seconds, NaN if unknown."""

    users: IndexArray
    items: IndexArray
    values: Float64Array
    times: Float64Array


class TrustColumns(NamedTuple):
    """One row per (source, target), sorted by that pair, with no self-link and weights above 0."""

    sources: IndexArray
    targets: IndexArray
    weights: Float64Array


@dataclass(frozen=True, eq=False)
class Dataset:
    """The tables of one load. Treat every array as read-only.

    Attributes:
        users, items: Sorted ids, which the index arrays refer to. A user who appears only in a
            skipped link is included.
        has_rating: Per rating row; False where the input had no value and 1 was assumed.
        has_weight: Per trust row; False where the input had no weight and 1 was assumed.
        revoked_trust: The sources and targets of links whose latest weight is 0 or less,
            excluding self-links.
        provided_tables: The names of the tables that had a source.
        private_flags: Per rating row; 1, 0 or UNSTATED_FLAG.
        item_fields: For `description`, `available` and `added_at`, the stated values by item id.
        user_fields: For `name` and `private`, the stated values by user id.
        relations: The distinct rows of `events`, `dismissals` and `blocks`. A block is a link whose
            latest weight is negative.
    """

    users: list[str]
    items: list[str]
    ratings: RatingColumns
    trust: TrustColumns
    titles: dict[str, str]
    categories: dict[str, tuple[str, ...]]
    report: ReadReport
    has_rating: BoolArray
    has_weight: BoolArray
    revoked_trust: tuple[IndexArray, IndexArray]
    provided_tables: frozenset[str]
    private_flags: NDArray[np.int8]
    item_fields: dict[str, dict[str, Any]]
    user_fields: dict[str, dict[str, Any]]
    relations: dict[str, list[RelationRow]]
