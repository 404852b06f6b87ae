"""Kernels that check a score attribution against the graph and count the groups in a reason."""

import threading

import numpy as np
from numpy.typing import NDArray

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import (
    find_entry,
    get_row_bounds,
    get_row_length,
    get_sort_key,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import gil_kernel, to_int64
from graphrec.runtime.numerics import round_score

# The values of `RelationType`.
RELATION_COUNT = 6
TRUSTED, TRUSTS_USER, TRUSTED_INDIRECTLY, SIMILAR, SAME_CIRCLE, CO_RATED = range(RELATION_COUNT)

# Two ratings agree if they differ by at most this fraction of the larger. A relative tolerance
# needs no rating scale, so it suits stars and counts, and no third user's outlier changes it.
AGREEMENT_TOLERANCE = 0.25
# Two users agree if they do on this many items, and on this fraction of their co-rated items.
MIN_AGREED_ITEMS, MIN_AGREED_FRACTION = 3, 0.75
# The fewest untrusted users whose mean rating a reason gives.
MIN_GROUP_SIZE = 3
# A mean is suppressed if one rating's magnitude exceeds the others' mean by this factor.
MAX_DOMINANCE = 5.0
# A binary search costs about this many steps of a linear scan.
_SEARCH_COST = 16


class _Workspace(threading.local):
    """Arrays with an element per user, reused so that no call takes time linear in all users.

    `flags` (capacity,) and `counts` (capacity, 2) are all zero between calls. `users` (capacity,)
    is scratch space.
    """

    def __init__(self) -> None:
        self._allocate(0)

    def reserve(self, user_count: int) -> _Workspace:
        if user_count >= len(self.flags):
            self._allocate(2 * user_count + 1)
        return self

    def _allocate(self, capacity: int) -> None:
        self.flags = np.zeros(capacity, np.uint8)
        self.counts, self.users = np.zeros((capacity, 2), np.int32), np.empty(capacity, np.int32)


_workspace = _Workspace()


@gil_kernel
def _ratings_agree(first: float, second: float) -> bool:
    return (
        round_score(abs(first - second) - AGREEMENT_TOLERANCE * max(abs(first), abs(second))) <= 0
    )


def find_agreeing_users(ratings: CSRMatrix, raters: CSRMatrix, user: int) -> IndexArray:
    """Return the other users who agree with `user`, in no particular order.

    `raters` is the transpose of `ratings`.
    """
    workspace = _workspace.reserve(ratings.row_count)
    return _find_agreeing_users(ratings, raters, int(user), workspace.counts, workspace.users)


@gil_kernel
def _find_agreeing_users(
    ratings: CSRMatrix, raters: CSRMatrix, user: int, counts: IndexArray, visited: IndexArray
) -> IndexArray:
    """`counts` and `visited` are the `counts` and `users` of a `_Workspace`.

    The raters of the user's most popular item are not scanned: only the users who can still
    qualify are looked up among them.
    """
    start, end = get_row_bounds(ratings, user)
    if end - start < MIN_AGREED_ITEMS:
        return np.empty(0, np.int32)
    deferred_offset, max_rater_count = start, 0
    for offset in range(start, end):
        item = ratings.indices[offset]
        if get_row_length(raters, item) > max_rater_count:
            deferred_offset, max_rater_count = offset, get_row_length(raters, item)

    # Column 0 of `counts` holds co-rated items, and column 1 those on which the ratings agree.
    visited_count = 0
    for offset in range(start, end):
        if offset == deferred_offset:
            continue
        item, rating = ratings.indices[offset], ratings.values[offset]
        for rater_offset in range(*get_row_bounds(raters, item)):
            rater = np.uint32(raters.indices[np.uint64(rater_offset)])
            visited[np.uint64(visited_count)] = rater
            visited_count += counts[rater, 0] == 0
            counts[rater, 0] += 1
            counts[rater, 1] += _ratings_agree(rating, raters.values[np.uint64(rater_offset)])

    deferred_item, result_count = to_int64(ratings.indices[deferred_offset]), 0
    for k in range(visited_count):
        rater = np.uint32(visited[k])
        co_rated_count, agreed_count = to_int64(counts[rater, 0]), to_int64(counts[rater, 1])
        counts[rater, 0] = counts[rater, 1] = 0
        if agreed_count < MIN_AGREED_ITEMS - 1 or rater == user:
            continue
        rater_offset = find_entry(raters, deferred_item, to_int64(rater))
        if rater_offset >= 0:
            co_rated_count += 1
            agreed_count += _ratings_agree(
                ratings.values[deferred_offset], raters.values[rater_offset]
            )
        if agreed_count >= max(MIN_AGREED_ITEMS, MIN_AGREED_FRACTION * co_rated_count):
            visited[result_count] = rater
            result_count += 1
    return visited[:result_count].copy()


@gil_kernel
def _add_group(flags: NDArray[np.uint8], users: IndexArray, relation: int) -> IndexArray:
    """Set bit `relation` in `flags` (n_users,) for those `users` not yet flagged as TRUSTED.

    Return those users.
    """
    members, member_count = np.empty(len(users), np.int32), 0
    for user in users:
        if not flags[user] & (1 << TRUSTED):
            flags[user] |= 1 << relation
            members[member_count] = user
            member_count += 1
    return members[:member_count]


@gil_kernel
def _clear_flags(flags: NDArray[np.uint8], users: IndexArray) -> None:
    for user in users:
        flags[user] = 0


@gil_kernel
def _aggregate_group(
    raters: CSRMatrix, item: int, members: IndexArray, flags: NDArray[np.uint8], relation: int
) -> tuple[int, float, bool]:
    """Return the count and sum of the ratings of `item` by `members`, and if their mean is safe.

    `members` are the users with bit `relation` set in `flags`. The time follows the smaller of the
    group and the item's raters. A mean is unsafe, because it reveals an individual rating, if the
    group is small or unanimous or if one rating dominates it.
    """
    start, end = get_row_bounds(raters, item)
    rater_count = end - start
    scans_raters = rater_count <= _SEARCH_COST * len(members)
    count, total, total_magnitude, lowest, highest = 0, 0.0, 0.0, np.inf, -np.inf
    for k in range(rater_count if scans_raters else len(members)):
        if scans_raters:
            offset = start + k if flags[raters.indices[start + k]] & (1 << relation) else -1
        else:
            offset = find_entry(raters, item, to_int64(members[k]))
        if offset >= 0:
            rating = raters.values[offset]
            count, total, total_magnitude = count + 1, total + rating, total_magnitude + abs(rating)
            lowest, highest = min(lowest, rating), max(highest, rating)
    largest = max(abs(lowest), abs(highest))
    is_dominated = largest * (count - 1) > MAX_DOMINANCE * (total_magnitude - largest)
    return count, total, count >= MIN_GROUP_SIZE and lowest < highest and not is_dominated


def aggregate_trusted_ratings(
    raters: CSRMatrix, trustees: IndexArray, user_count: int, items: IndexArray
) -> Float64Array:
    """Return the count and mean of each item's ratings by `trustees`, with shape (len(items), 2).

    The mean is NaN where the count is 0.
    """
    return _aggregate_trusted_ratings(raters, trustees, items, _workspace.reserve(user_count).flags)


@gil_kernel
def _aggregate_trusted_ratings(
    raters: CSRMatrix, trustees: IndexArray, items: IndexArray, flags: NDArray[np.uint8]
) -> Float64Array:
    members = _add_group(flags, trustees, to_int64(TRUSTED))
    result = np.empty((len(items), 2))
    for k in range(len(items)):
        count, total, _ = _aggregate_group(
            raters, to_int64(items[k]), members, flags, to_int64(TRUSTED)
        )
        result[k, 0], result[k, 1] = count, round_score(total / count)
    _clear_flags(flags, members)
    return result


def summarize_attribution(
    graph: Adjacency,
    user: int,
    items: IndexArray,
    item_positions: IndexArray,
    contributors: IndexArray,
    contributions: Float64Array,
    reported_relations: IndexArray,
) -> tuple[IndexArray, IndexArray, Float64Array]:
    """Return the verified relations (m,), and each item's named entry (n,) and figures (n, 6).

    `items` has shape (n,). The last four arguments are columns of a `ScoreAttribution`, each (m,).
    The named entry is that of the trusted user who contributes most, or -1. The figures are:

    0, 1: the count and sum of the item's ratings by all trusted users.
    2: the relation of the untrusted contributors who add most, or -1. CO_RATED is a last resort.
    3: for SIMILAR and TRUSTS_USER, the count of all untrusted raters in that relation; otherwise
       that of the contributors, which is only a lower bound.
    4: that group's mean rating, or NaN if it is unknown or would reveal an individual rating.
    5: 1 if that group adds more to the score than the trusted users do, otherwise 0.
    """
    workspace = _workspace.reserve(graph.ratings.row_count)
    return _summarize_attribution(
        graph,
        user,
        items,
        item_positions,
        contributors,
        contributions,
        reported_relations,
        workspace.flags,
        workspace.counts,
        workspace.users,
    )


@gil_kernel
def _summarize_attribution(
    graph: Adjacency,
    user: int,
    items: IndexArray,
    item_positions: IndexArray,
    contributors: IndexArray,
    contributions: Float64Array,
    reported_relations: IndexArray,
    flags: NDArray[np.uint8],
    counts: IndexArray,
    visited: IndexArray,
) -> tuple[IndexArray, IndexArray, Float64Array]:
    raters, trusts, trusters = graph.raters, graph.trusts, graph.trusters
    start, end = get_row_bounds(trusts, user)
    trustees = _add_group(flags, trusts.indices[start:end], to_int64(TRUSTED))
    is_reported = np.zeros(RELATION_COUNT, np.bool_)
    for relation in reported_relations:
        is_reported[relation] = True
    followers = agreeing_users = np.empty(0, np.int32)
    if is_reported[TRUSTS_USER]:
        start, end = get_row_bounds(trusters, user)
        followers = _add_group(flags, trusters.indices[start:end], to_int64(TRUSTS_USER))
    if is_reported[SIMILAR] or is_reported[CO_RATED]:
        agreeing_users = _add_group(
            flags,
            _find_agreeing_users(graph.ratings, raters, user, counts, visited),
            to_int64(SIMILAR),
        )

    relations = np.empty(len(contributors), np.int32)
    named_entries = np.full(len(items), -1, np.int32)
    weights = np.zeros((len(items), RELATION_COUNT))
    sizes = np.zeros((len(items), RELATION_COUNT))
    for k in range(len(contributors)):
        position, user_flags = item_positions[k], flags[contributors[k]]
        relations[k] = relation = reported_relations[k]
        if user_flags & (1 << TRUSTED):
            relations[k], named = TRUSTED, named_entries[position]
            if named < 0 or (
                round_score(contributions[k]),
                -get_sort_key(raters.column_order, to_int64(contributors[k])),
            ) > (
                round_score(contributions[named]),
                -get_sort_key(raters.column_order, to_int64(contributors[named])),
            ):
                named_entries[position] = k
        elif relation in (SIMILAR, CO_RATED):
            relations[k] = SIMILAR if user_flags & (1 << SIMILAR) else CO_RATED
        elif relation in (TRUSTED, TRUSTS_USER) and not user_flags & (1 << relation):
            relations[k] = SAME_CIRCLE
        weights[position, relations[k]] += contributions[k]
        sizes[position, relations[k]] += 1.0

    figures = np.empty((len(items), 6))
    for position in range(len(items)):
        item = to_int64(items[position])
        count, total, _ = _aggregate_group(raters, item, trustees, flags, to_int64(TRUSTED))
        figures[position, 0], figures[position, 1] = count, total
        group, group_weight, group_size, mean = -1, -np.inf, 0.0, np.nan
        for candidate in range(TRUSTED + 1, RELATION_COUNT):
            weight, size = round_score(weights[position, candidate]), sizes[position, candidate]
            if size and weight > group_weight and (candidate != CO_RATED or group < 0):
                group, group_weight, group_size = candidate, weight, size
        if group in (SIMILAR, TRUSTS_USER):
            members = agreeing_users if group == SIMILAR else followers
            count, total, is_safe = _aggregate_group(raters, item, members, flags, to_int64(group))
            # Users know who trusts them, so a small or complete count would identify the raters.
            if group == TRUSTS_USER and not MIN_GROUP_SIZE <= count < len(followers):
                group = SAME_CIRCLE
            else:
                group_size, mean = float(count), total / count if is_safe else np.nan
        figures[position, 2], figures[position, 3], figures[position, 4] = group, group_size, mean
        figures[position, 5] = group_weight > round_score(weights[position, TRUSTED])
    for members in (trustees, followers, agreeing_users):
        _clear_flags(flags, members)
    return relations, named_entries, figures
