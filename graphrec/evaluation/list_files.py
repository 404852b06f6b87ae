"""Files of lists or predictions that another program made from an exported split."""

import os
from pathlib import Path
from typing import NoReturn

import numpy as np
lazy import pandas as pd

from graphrec.errors import InputError
from graphrec.evaluation.config import FOLD_PLACEHOLDER, Task
from graphrec.evaluation.external_models import ExternalModel
from graphrec.evaluation.splits import Split, is_in_sorted, list_pairs
from graphrec.graph.csr import build_indptr
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.deduplication import encode_pairs
from graphrec.io.inference.layout import TableLayout
from graphrec.io.options import ReadOptions
from graphrec.io.readers.files import read_file
from graphrec.io.readers.records import read_frame
from graphrec.io.schema import GUESS, PAIRS, SYNONYM, TableSchema
from graphrec.io.table import RawTable
from graphrec.io.validation.ids import validate_ids
from graphrec.io.validation.numbers import parse_numbers
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array

type ListsSource = str | os.PathLike[str] | pd.DataFrame

_SCORE_NAMES = ("prediction", "predicted", "predictedrating", "estimate", "est", "relevance")
_SCHEMA = TableSchema(
    "lists",
    {
        **PAIRS.roles,
        "rank": dict.fromkeys(("position", "pos", "ranking"), SYNONYM),
        "score": dict.fromkeys(_SCORE_NAMES, SYNONYM) | {"rating": GUESS},
    },
    PAIRS.id_roles,
)
# Lists that ignored the user would have no hit with a probability of about exp(-this).
_MIN_EXPECTED_HITS = 10
_SAME_SPLIT_REMEDY = "Run export-split and evaluate with the same data and options."


class ListsFile(ExternalModel):
    """One list per user or, for the task `predict`, one prediction per pair, read from `source`."""

    def __init__(self, name: str, source: ListsSource, task: Task) -> None:
        super().__init__(name)
        self._source, self.tasks = source, (task,)

    def prepare_split(self, split: Split, fold_number: int, task: Task, n: int) -> list[str]:
        rows = _ListRows(self._read_table(fold_number), split, task)
        if task == "predict":
            return rows.notes + self._load_predictions(rows, split)
        return rows.notes + self._load_lists(rows, split, n)

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        keys = encode_pairs(users, items)
        predictions = self._predictions.take(self._pair_keys.searchsorted(keys), mode="clip")
        return np.where(is_in_sorted(keys, self._pair_keys), predictions, np.nan)

    def _list_items(self, user: int, n: int) -> IndexArray:
        return self._items[self._indptr[user] : self._indptr[user + 1]]

    def _read_table(self, fold_number: int) -> RawTable:
        if isinstance(self._source, str | os.PathLike):
            path = os.fspath(self._source).replace(FOLD_PLACEHOLDER, str(fold_number))
            return read_file(Path(path), TableLayout(_SCHEMA, path, ReadOptions(), False))
        name = f"The DataFrame of {self.name}"
        return read_frame(self._source, TableLayout(_SCHEMA, name, ReadOptions(), False))

    def _load_predictions(self, rows: _ListRows, split: Split) -> list[str]:
        order = rows.keys.argsort()
        self._pair_keys, self._predictions = rows.keys[order], rows.values[order]
        is_missing = ~is_in_sorted(encode_pairs(*split.test[:2]), self._pair_keys)
        if not is_missing.any():
            return []
        rows.refuse_training_pairs(
            "Test pairs are missing too, so the predictions were made for another split."
        )
        if is_missing.all():
            rows.refuse(f"none of its pairs is a test pair. {_SAME_SPLIT_REMEDY}")
        return [f"{self.name} has no row for {is_missing.sum():,} of {len(is_missing):,} pairs."]

    def _load_lists(self, rows: _ListRows, split: Split, n: int) -> list[str]:
        rows.refuse_training_pairs(
            "Either the model does not leave out a user's training items, or the lists were made "
            "for another split, such as that of another --seed or --protocol."
        )
        self._indptr = build_indptr(rows.users, len(split.train.users))
        self._items = rows.items[rows.sort_into_lists(self._indptr)]
        lengths = np.diff(self._indptr)[split.users]
        if not lengths.any():
            rows.refuse(f"none of its users is a test user. {_SAME_SPLIT_REMEDY}")
        notes = [
            f"{self.name} has {problem} for {count:,} of {len(lengths):,} test users. {treatment}"
            for count, problem, treatment in (
                (np.sum(lengths == 0), "no list", "Each counts as a miss."),
                (
                    np.sum((lengths > 0) & (lengths < n)),
                    f"under {n:,} items",
                    "An empty position counts as a miss.",
                ),
            )
            if count
        ]
        is_hit = is_in_sorted(rows.keys, encode_pairs(*split.test[:2]))
        if is_hit.all():
            if rows.has_prediction_column:
                rows.refuse("it holds predictions of test pairs, not lists. Pass --task predict.")
            notes.append(
                f"{self.name} lists only test items. The other methods rank the whole catalogue, "
                "so their figures are not comparable."
            )
        elif not is_hit.any() and _estimate_chance_hits(rows, split) >= _MIN_EXPECTED_HITS:
            notes.append(
                f"{self.name} lists no test item of any user, at any rank. It was probably fitted "
                "on all the ratings, and left those items out as rated. Fit it on train.csv."
            )
        return notes


class _ListRows:
    """The rows of `table` with indices into `split.train`. No pair is unknown or repeated.

    `order_role` is rank, score or None, and `values` holds that column.
    """

    def __init__(self, table: RawTable, split: Split, task: Task) -> None:
        self._table, self._train = table, split.train
        if not len(table.lines):
            table.finish_validation()
            self.refuse("it has no rows.")
        self.order_role = _select_order_role(table.layout, task)
        validate_ids(table)
        self.values = np.arange(len(table.lines), dtype=np.float64)
        if role := self.order_role:
            numbers = parse_numbers(table, role, allows_missing=task == "predict")
            self.values = numbers[table.columns[role].codes]
        table.finish_validation()
        self.notes = table.layout.notes
        self.has_prediction_column = "predict" in table.layout.get_name("score").casefold()
        self.users = self._find_indices("user", split.train.users)
        self.items = self._find_indices("item", split.train.items)
        self.keys = encode_pairs(self.users, self.items)
        is_repeat = np.ones(len(self.keys), np.bool_)
        is_repeat[np.unique(self.keys, return_index=True)[1]] = False
        self._refuse_rows(
            is_repeat, "the item {item!r} is repeated for the user {user!r}", "Keep one row a pair."
        )

    def sort_into_lists(self, indptr: Int64Array) -> Int64Array:
        """Return the rows by user, best first. `indptr` delimits the users in that order."""
        if self.order_role == "score":
            return np.lexsort((self.items, -self.values, self.users))
        order = np.lexsort((self.values, self.users))
        if self.order_role == "rank":
            first_rank = 0 if self.values.min() == 0 else 1
            expected_ranks = np.empty(len(order))
            expected_ranks[order] = np.arange(len(order)) - indptr[self.users[order]] + first_rank
            self._refuse_rows(
                self.values != expected_ranks,
                "the rank {value:g} of the user {user!r} is tied, or follows a gap",
                f"Number each user's items {first_rank}, {first_rank + 1}, {first_rank + 2} and so "
                "on, or replace the rank column with a score.",
            )
        return order

    def refuse_training_pairs(self, cause: str) -> None:
        """Raise InputError with `cause` if any row is a rating of the training data."""
        self._refuse_rows(
            is_in_sorted(self.keys, encode_pairs(*list_pairs(self._train)[:2])),
            "the user {user!r} rated the item {item!r} in the training data",
            f"{cause} {_SAME_SPLIT_REMEDY}",
        )

    def refuse(self, message: str) -> NoReturn:
        raise InputError(f"{self._table.layout.source}: {message}")

    def _find_indices(self, role: str, vocabulary: Vocabulary) -> IndexArray:
        ids, codes = self._table.columns[role]
        indices = vocabulary.find_all(ids.to_pylist())[codes]
        self._refuse_rows(
            indices < 0,
            f"the {role} {{{role}!r}} is not in the data",
            "Write the ids as train.csv has them, as text: not as a model's own indices, and with "
            "any leading zeros.",
        )
        return indices

    def _refuse_rows(self, mask: BoolArray, template: str, remedy: str) -> None:
        """Raise InputError if `mask` marks a row. `template` has fields user, item and value."""
        if not mask.any():
            return
        table, row = self._table, int(mask.argmax())
        ids = {role: table.columns[role] for role in _SCHEMA.id_roles}
        cause = template.format(
            value=self.values[row],
            **{role: column.values[column.codes[row]].as_py() for role, column in ids.items()},
        )
        raise InputError(
            f"{table.layout.source}, {table.unit} {table.lines[row]}: {cause} "
            f"({mask.sum():,} of {len(mask):,} rows are like this). {remedy}"
        )


def _select_order_role(layout: TableLayout, task: Task) -> str | None:
    """Return the role of the column that holds the order or predictions, or None for row order."""
    roles = ("score",) if task == "predict" else ("rank", "score")
    if role := next((role for role in roles if role in layout.indices), None):
        return role
    if task == "predict":
        layout.refuse("no column is recognised as the score, which holds the predicted rating")
    column_count = sum(map(bool, layout.names)) if layout.names else layout.width
    if column_count > len(layout.indices):
        layout.refuse("no column is recognised as the rank or the score")
    return None


def _estimate_chance_hits(rows: _ListRows, split: Split) -> float:
    """Return the expected number of hits if each user were given the list of a random user."""
    listed_users = np.unique(rows.users)
    list_shares = np.bincount(rows.items, minlength=len(split.train.items)) / len(listed_users)
    return float(list_shares[split.test.items[np.isin(split.test.users, listed_users)]].sum())
