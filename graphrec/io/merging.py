"""Merging of validated tables into a `Dataset`: id encoding and deduplication."""

import math
import unicodedata
from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.errors import LimitError
from graphrec.io.arrow import release_free_memory
from graphrec.io.dataset import UNSTATED_FLAG, Dataset, RatingColumns, RelationRow, TrustColumns
from graphrec.io.deduplication import encode_pairs, select_latest
from graphrec.io.id_encoding import encode_ids
from graphrec.io.options import TABLE_NAMES
from graphrec.io.report import ReadReport
from graphrec.io.schema import COUNT_NAMES, ITEMS, normalize_name
from graphrec.io.validation.tables import ValidTable
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.limits import MAX_MAGNITUDE

DEFAULT_EVENT_KIND = "event"


def merge_tables(tables: dict[str, ValidTable], provided_tables: frozenset[str]) -> Dataset:
    """Build the dataset from a table for each of TABLE_NAMES. Their id columns are removed."""
    ratings, trust, items, events, dismissals, profiles = map(tables.__getitem__, TABLE_NAMES)
    relations = {"events": _merge_events(events), "dismissals": _merge_rows(dismissals)}
    profile_ids = _decode_column(profiles, "user")
    user_fields = {role: _merge_field(profiles, role, profile_ids) for role in ("name", "private")}
    _count_distinct_rows(profiles, len(set(profile_ids)))
    user_ids, (raters, sources, targets, *_) = _encode_id_columns(
        (ratings, "user"),
        (trust, "truster"),
        (trust, "trustee"),
        *((table, "user") for table in (events, dismissals, profiles)),
    )
    item_ids, (rated_items, listed_items, *_) = _encode_id_columns(
        *((table, "item") for table in (ratings, items, events, dismissals))
    )
    release_free_memory()
    rating_columns, has_rating, private_flags = _merge_ratings(ratings, raters, rated_items)
    del raters, rated_items
    release_free_memory()
    links, revoked_trust, is_block = _merge_links(trust, sources, targets)
    del sources, targets
    relations["blocks"] = [
        (user_ids[source], user_ids[target])
        for source, target in zip(*(ends[is_block].tolist() for ends in revoked_trust), strict=True)
    ]
    listed_ids = [item_ids[index] for index in listed_items.tolist()]
    titles, categories = (
        _merge_field(items, "title", listed_ids),
        _merge_categories(items, listed_ids),
    )
    item_fields = {role: _merge_field(items, role, listed_ids) for role in ITEMS.rare_roles}
    _count_distinct_rows(items, len(set(listed_ids)))

    report = ReadReport()
    for name, table in tables.items():
        if name in provided_tables:
            setattr(report, name, table.counts)
            if not table.counts.read:
                table.layout.add_note(f"it is empty, so no {name} came from it.")
        report.notes += table.layout.notes
    report.notes += report.describe_skipped_rows()
    if _are_disjoint(len(user_ids), rating_columns.users, links.sources, links.targets):
        report.notes.append(
            f"The ratings and the trust links share no users (one has "
            f"{user_ids[rating_columns.users[0]]!r}, the other {user_ids[links.sources[0]]!r}), "
            "so trust cannot shape any recommendation. Check that both use the same ids."
        )
    if _are_disjoint(len(item_ids), rating_columns.items, listed_items):
        report.notes.append(
            "None of the listed items is rated. Check that ratings and items use the same ids."
        )
    report.notes += _describe_confusable_ids(user_ids, "users")
    report.notes += _describe_confusable_ids(item_ids, "items")
    has_weight = np.broadcast_to("weight" in trust.columns, len(links.weights))
    return Dataset(
        user_ids,
        item_ids,
        rating_columns,
        links,
        titles,
        categories,
        report,
        has_rating,
        has_weight,
        revoked_trust,
        provided_tables,
        private_flags,
        item_fields,
        user_fields,
        relations,
    )


def _encode_id_columns(*columns: tuple[ValidTable, str]) -> tuple[list[str], list[IndexArray]]:
    """Encode the (table, role) `columns` jointly. An id that only dropped rows had is left out."""
    id_columns = [table.columns.pop(role) for table, role in columns]
    masks = [_mark_indices(len(column.values), column.codes) for column in id_columns]
    ids, indices = encode_ids(*(c.values.filter(m) for c, m in zip(id_columns, masks, strict=True)))
    encoded = []
    for column, is_used, used_indices in zip(id_columns, masks, indices, strict=True):
        index_by_code = np.zeros(len(is_used), np.int32)
        index_by_code[is_used] = used_indices
        encoded.append(index_by_code[column.codes])
    return ids, encoded


def _mark_indices(size: int, indices: IndexArray) -> BoolArray:
    mask = np.zeros(size, bool)
    mask[indices] = True
    return mask


def _get_numbers(
    table: ValidTable, role: str, rows: NDArray[Any] | slice = slice(None)
) -> Float64Array:
    values, codes = table.columns[role]
    return np.asarray(values.to_numpy()[codes[rows]])


def _merge_ratings(
    table: ValidTable, users: IndexArray, items: IndexArray
) -> tuple[RatingColumns, BoolArray, NDArray[np.int8]]:
    """Keep one row per (user, item): a rated one before an unrated one, then the latest.

    Return the rows with their `Dataset.has_rating` and `Dataset.private_flags`.
    """
    layout, counts = table.layout, table.counts
    has_values, has_times = "rating" in table.columns, "time" in table.columns
    priorities: list[NDArray[Any]] = []
    if has_values:
        priorities.append(
            ~np.isnan(table.columns["rating"].values.to_numpy())[table.columns["rating"].codes]
        )
    if has_times:
        priorities.append(_get_numbers(table, "time"))
    keys = encode_pairs(users, items)
    order = select_latest(keys, *priorities)
    counts.kept, counts.repeats = len(order), len(keys) - len(order)
    private_flags = np.broadcast_to(np.int8(UNSTATED_FLAG), len(order))
    if column := table.columns.get("private"):
        # The latest stated flag wins, so that a repeat with an empty cell publishes nothing.
        flags = column.values.to_numpy()[column.codes]
        private_flags = flags[select_latest(keys, flags != UNSTATED_FLAG, *priorities)]
    # The output row of each input row, where repeats need more than the winning row.
    needs_groups = layout.options.repeats == "sum" or (counts.repeats and has_times)
    groups = np.searchsorted(keys[order], keys) if needs_groups else None
    del keys
    values = _get_numbers(table, "rating", order) if has_values else np.full(len(order), np.nan)
    times = priorities[-1][order] if has_times else np.broadcast_to(np.nan, len(order))
    if groups is not None and has_times:
        latest_times = np.full(len(order), np.nan)
        np.fmax.at(latest_times, groups, priorities[-1])
        times = np.where(np.isnan(times), latest_times, times)

    if groups is not None and layout.options.repeats == "sum":
        addends = np.nan_to_num(_get_numbers(table, "rating")) if has_values else None
        sums = np.bincount(groups, addends, len(order)).astype(np.float64)
        values = np.where(np.isnan(values) & has_values, np.nan, sums)
        if (np.abs(values) > MAX_MAGNITUDE).any():
            raise LimitError(f"{layout.source}: a sum is past the limit of ±{MAX_MAGNITUDE:g}.")
    elif len(order):
        if not has_values:
            layout.add_note("it has no rating column, so every row counts as a rating of 1.")
        is_count = (
            not has_values or normalize_name(layout.get_name("rating")) in COUNT_NAMES.split()
        )
        if (
            counts.repeats
            and layout.accepts_options
            and (is_count or np.nanmax(values, initial=0) > 10)
        ):
            layout.add_note(
                f"rows that repeat a user and item: {counts.repeats:,}. The latest of each was "
                "kept. If they are counts, pass --repeats sum to add them up."
            )
    has_rating = ~np.isnan(values)
    if has_rating.all():
        has_rating = np.broadcast_to(True, len(values))
    values[~has_rating] = 1
    return RatingColumns(users[order], items[order], values, times), has_rating, private_flags


def _merge_links(
    table: ValidTable, sources: IndexArray, targets: IndexArray
) -> tuple[TrustColumns, tuple[IndexArray, IndexArray], BoolArray]:
    """Return the links whose latest weight is positive, and the endpoints of the others.

    The third result marks those of the others whose weight is negative.
    """
    counts = table.counts
    times = [_get_numbers(table, "time")] if "time" in table.columns else []
    order = select_latest(encode_pairs(sources, targets), *times)
    release_free_memory()
    is_self_link = sources == targets
    order = order[~is_self_link[order]]
    counts.self_links = int(is_self_link.sum())
    counts.repeats = len(sources) - counts.self_links - len(order)
    release_free_memory()
    sources, targets = sources[order], targets[order]
    has_weights = "weight" in table.columns
    weights = _get_numbers(table, "weight", order) if has_weights else np.ones(len(order))
    stated_count = int((weights > 0).sum())
    counts.non_positive = len(order) - stated_count
    if table.layout.options.undirected or table.layout.is_symmetric:
        # The stated links come last, so they win over the reversed ones.
        sources, targets = np.append(targets, sources), np.append(sources, targets)
        order = select_latest(encode_pairs(sources, targets))
        sources, targets, weights = sources[order], targets[order], np.tile(weights, 2)[order]
    del order
    is_positive = weights > 0
    counts.kept = int(is_positive.sum())
    counts.mirrored = counts.kept - stated_count
    revoked = sources[~is_positive], targets[~is_positive]
    is_block = weights[~is_positive] < 0
    if is_block.any():
        table.layout.add_note(f"negative weights read as blocks: {int(is_block.sum()):,}.")
    if len(revoked[0]):
        sources, targets, weights = sources[is_positive], targets[is_positive], weights[is_positive]
    return TrustColumns(sources, targets, weights), revoked, is_block


def _decode_column(table: ValidTable, role: str) -> list[Any]:
    """Return the value of column `role` in each row. Equal values share one object."""
    values, codes = table.columns[role]
    return list(map(values.to_pylist().__getitem__, codes.tolist()))


def _count_distinct_rows(table: ValidTable, distinct_count: int) -> None:
    row_count = table.counts.read - table.counts.bad
    table.counts.kept, table.counts.repeats = distinct_count, row_count - distinct_count


def _merge_rows(table: ValidTable, *extra_columns: list[Any]) -> list[RelationRow]:
    """Return the distinct rows of the user, the item and `extra_columns`."""
    columns = _decode_column(table, "user"), _decode_column(table, "item"), *extra_columns
    rows = list(dict.fromkeys(zip(*columns, strict=True)))
    _count_distinct_rows(table, len(rows))
    return rows


def _merge_events(table: ValidTable) -> list[RelationRow]:
    row_count = len(table.columns["user"].codes)
    kinds, times = [DEFAULT_EVENT_KIND] * row_count, [None] * row_count
    if "kind" in table.columns:
        kinds = _decode_column(table, "kind")
    elif row_count:
        table.layout.add_note(f"it has no kind column, so every kind is {DEFAULT_EVENT_KIND!r}.")
    if "time" in table.columns:
        times = [None if math.isnan(at) else at for at in _decode_column(table, "time")]
    return _merge_rows(table, kinds, times)


def _merge_field(table: ValidTable, role: str, ids: list[str]) -> dict[str, Any]:
    """Return the last stated value of column `role` for each of `ids`, the id of each row."""
    if role not in table.columns:
        return {}
    rows = zip(ids, _decode_column(table, role), strict=True)
    if role in ("private", "available"):
        return {id_: bool(flag) for id_, flag in rows if flag != UNSTATED_FLAG}
    if role == "added_at":
        return {id_: seconds for id_, seconds in rows if not math.isnan(seconds)}
    return {id_: text for id_, text in rows if text}


def _merge_categories(table: ValidTable, item_ids: list[str]) -> dict[str, tuple[str, ...]]:
    """Return the union of the categories in each item's rows."""
    categories: dict[str, tuple[str, ...]] = {}
    if column := table.columns.get("categories"):
        names_by_code = [tuple(names) for names in column.values.to_pylist()]
        later_names: dict[str, list[str]] = {}
        for item_id, code in zip(item_ids, column.codes.tolist(), strict=True):
            if item_id in categories:
                later_names.setdefault(item_id, []).extend(names_by_code[code])
            elif names_by_code[code]:
                categories[item_id] = names_by_code[code]
        for item_id, names in later_names.items():
            categories[item_id] = tuple(dict.fromkeys((*categories[item_id], *names)))
    return categories


def _are_disjoint(size: int, indices: IndexArray, *others: IndexArray) -> bool:
    """Return whether `indices` and `others` are both non-empty and share no index."""
    mask = _mark_indices(size, indices)
    return bool(len(indices) and len(others[0])) and not any(mask[o].any() for o in others)


def _describe_confusable_ids(sorted_ids: list[str], noun: str) -> list[str]:
    """Return a note on the first two ids that differ only in Unicode form or in padding."""
    text = "".join(sorted_ids)
    if text.isascii() and text.isprintable() and " " not in text:
        return []
    for id_ in sorted_ids:
        normalized = unicodedata.normalize("NFKC", id_).strip()
        if normalized != id_:
            index = bisect_left(sorted_ids, normalized)
            if sorted_ids[index : index + 1] == [normalized]:
                return [
                    f"{id_!a} and {normalized!a} look alike but are two {noun}: ids are exact text."
                ]
    return []
