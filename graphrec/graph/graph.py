"""The in-memory graph of users, items, ratings and trust that every method reads."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
lazy import networkx as nx
lazy import pandas as pd
lazy import pyarrow as pa

from graphrec.errors import UnknownItemError, UnknownUserError
from graphrec.graph.catalog import Catalog
from graphrec.graph.community import EMPTY_COMMUNITY, Community
from graphrec.graph.csr import (
    Adjacency,
    CSRMatrix,
    build_indptr,
    compact_csr,
    coo_to_csr,
    freeze_csr,
    transpose_csr,
)
from graphrec.graph.deltas import DeltaState, EdgeChange, RatingHistogram
from graphrec.graph.event_values import EventValues
from graphrec.graph.malformed import MalformedRecord
from graphrec.graph.row_arena import MatrixVersion
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.limits import validate_id
lazy from graphrec.graph.interchange import (
    build_arrow_tables,
    build_catalog,
    build_community,
    build_networkx_graph,
    convert_to_frames,
)
lazy from graphrec.io import Dataset, ReadOptions, read_dataset


class Edges(NamedTuple):
    """Ratings (user to item) or links (truster to trustee) as aligned, validated columns."""

    sources: Any = ()
    targets: Any = ()
    values: Any = ()
    times: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Users, items, ratings and trust, immutable.

    `ratings` is the user-item matrix and `trusts` the truster-trustee matrix; `raters` and
    `trusters` are their transposes.
    `times` holds each rating's Unix time (NaN where unknown), or is None if no rating has one.
    `known_scale` carries the whole graph's lowest and highest rating into a subgraph.
    `malformed` lists the stored records that were skipped in reading this graph from Neo4j.
    `sequence` and `deletion_sequence` number the last write, and the last deletion of a user, in
    the change log. `community` holds profiles, privacy flags, dismissals, blocks and events.

    After a write, the entry arrays also hold superseded rows and indices are not in id order.
    Code that reads whole arrays must then call `compact`. See `graphrec.graph.editor`.
    """

    users: Vocabulary
    items: Vocabulary
    ratings: CSRMatrix
    raters: CSRMatrix
    trusts: CSRMatrix
    trusters: CSRMatrix
    times: Float64Array | None = None
    catalog: Catalog = field(default_factory=Catalog)
    known_scale: tuple[float, float] | None = None
    malformed: tuple[MalformedRecord, ...] = ()
    sequence: int = 0
    deletion_sequence: int = 0
    community: Community = EMPTY_COMMUNITY
    # Set by `derive`.
    is_compact: ClassVar[bool] = True
    overlay_base: ClassVar[Graph | None] = None
    # Set on a projection. See `graphrec.graph.projection`.
    source_graph: ClassVar[Graph | None] = None
    event_values: ClassVar[EventValues | None] = None

    @classmethod
    def from_frames(
        cls,
        ratings: pd.DataFrame,
        trust: pd.DataFrame | None = None,
        items: pd.DataFrame | None = None,
        *,
        undirected: bool = False,
    ) -> Graph:
        """Build a graph from DataFrames, with the column and row rules of files."""
        options = ReadOptions(undirected=undirected)
        return cls.from_dataset(read_dataset(ratings, trust, items, options))

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Graph:
        """Build a graph that shares the arrays of `dataset`, whose rows are in CSR order."""
        raters, rated_items, values, times = dataset.ratings
        sources, targets, weights = dataset.trust
        user_count = len(dataset.users)
        graph = cls._from_matrices(
            Vocabulary(dataset.users),
            Vocabulary(dataset.items),
            freeze_csr(build_indptr(raters, user_count), rated_items, values),
            freeze_csr(build_indptr(sources, user_count), targets, weights),
            times,
            build_catalog(dataset),
        )
        return replace(graph, community=build_community(dataset))

    @classmethod
    def from_edges(
        cls,
        ratings: Edges,
        trust: Edges,
        *,
        users: Any = (),
        items: Any = (),
        catalog: Catalog | None = None,
    ) -> Graph:
        """Build a graph from edges of ids, plus extra `users` and `items`. Last duplicate wins."""
        user_ids, (raters, trusters, trustees, _) = Vocabulary.encode(
            ratings.sources, trust.sources, trust.targets, users
        )
        item_ids, (rated, _) = Vocabulary.encode(ratings.targets, items)
        return cls.from_indices(
            user_ids,
            item_ids,
            Edges(raters, rated, ratings.values, ratings.times),
            Edges(trusters, trustees, trust.values),
            catalog,
        )

    @classmethod
    def from_indices(
        cls,
        users: Vocabulary,
        items: Vocabulary,
        ratings: Edges,
        trust: Edges,
        catalog: Catalog | None = None,
    ) -> Graph:
        """Build a graph from edges that hold indices into `users` and `items`."""
        values = np.asarray(ratings.values, np.float64)
        rating_matrix, order = coo_to_csr(ratings.sources, ratings.targets, values, len(users))
        weights = np.asarray(trust.values, np.float64)
        is_valid = (weights > 0) & (trust.sources != trust.targets)
        trusts, _ = coo_to_csr(
            trust.sources[is_valid], trust.targets[is_valid], weights[is_valid], len(users)
        )
        times = None if ratings.times is None else np.asarray(ratings.times, np.float64)[order]
        return cls._from_matrices(users, items, rating_matrix, trusts, times, catalog or Catalog())

    @classmethod
    def _from_matrices(
        cls,
        users: Vocabulary,
        items: Vocabulary,
        ratings: CSRMatrix,
        trusts: CSRMatrix,
        times: Float64Array | None,
        catalog: Catalog,
    ) -> Graph:
        raters, trusters = transpose_csr(ratings, len(items)), transpose_csr(trusts, len(users))
        if times is not None and np.isnan(times).all():
            times = None
        return cls(users, items, ratings, raters, trusts, trusters, times, catalog)

    def __post_init__(self) -> None:
        if self.ratings.row_count and self.ratings.bounds[-1] != len(self.ratings.indices):
            raise ValueError("A constructed graph must be compact. Call compact() first.")

    def __getstate__(self) -> dict[str, Any]:
        graph = self.compact()
        return {member.name: getattr(graph, member.name) for member in fields(self)}

    def derive(self, **attributes: Any) -> Graph:
        """Return a shallow copy with other `attributes`. Unlike `replace`, it keeps the deltas."""
        graph, state = object.__new__(type(self)), vars(self) | {"deltas": self.deltas}
        for name in ("adjacency", "scale", "_compacted"):
            state.pop(name, None)
        vars(graph).update(state, **attributes)
        return graph

    def compact(self) -> Graph:
        """Return an equal graph with adjacent rows and indices in id order, cached per version."""
        return self if self.is_compact else self._compacted

    @cached_property
    def _compacted(self) -> Graph:
        (users, user_indices), (items, item_indices) = self.users.compact(), self.items.compact()
        ratings, offsets = compact_csr(self.ratings, user_indices, item_indices)
        times = None if self.times is None else self.times[offsets]
        return replace(
            self,
            users=users,
            items=items,
            ratings=ratings,
            raters=compact_csr(self.raters, item_indices, user_indices)[0],
            trusts=compact_csr(self.trusts, user_indices, user_indices)[0],
            trusters=compact_csr(self.trusters, user_indices, user_indices)[0],
            times=None if times is None or np.isnan(times).all() else times,
        ).derive(rating_histogram=self.rating_histogram)

    @cached_property
    def deltas(self) -> DeltaState:
        return DeltaState(
            {
                name: MatrixVersion(
                    matrix, self.times if name == "ratings" else None, len(matrix.values)
                )
                for name, matrix in self.adjacency._asdict().items()
            }
        )

    def descends_from(self, earlier: Graph) -> bool:
        """Return whether this graph is `earlier` after zero or more writes, with its indices."""
        return self.deltas.descends_from(earlier.deltas)

    def get_changes_since(self, earlier: Graph) -> list[EdgeChange] | None:
        """Return the changes to ratings and links, or None unless this descends from `earlier`."""
        return self.deltas.get_changes(earlier.deltas) if self.descends_from(earlier) else None

    @property
    def visitor_index(self) -> int | None:
        """The index of the visitor, if this graph is an overlay."""
        return None if self.overlay_base is None else len(self.users) - 1

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(self.ratings, self.raters, self.trusts, self.trusters)

    @cached_property
    def rating_histogram(self) -> RatingHistogram:
        """The distinct ratings and their counts. Each write updates it."""
        if self.overlay_base is not None:  # An overlay's `values` end in uninitialized space.
            return self.overlay_base.rating_histogram
        return RatingHistogram(*np.unique(self.ratings.values, return_counts=True))

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and highest rating."""
        if self.known_scale is not None:
            return self.known_scale
        values = self.rating_histogram.values
        return (float(values[0]), float(values[-1])) if len(values) else (0.0, 0.0)

    @property
    def n_ratings(self) -> int:
        return self.deltas.matrices["ratings"].entry_count

    @property
    def n_trusts(self) -> int:
        return self.deltas.matrices["trusts"].entry_count

    def get_sizes(self) -> dict[str, int]:
        """Return the numbers of users, items, ratings and trust links."""
        return {
            "users": self.users.id_count,
            "items": self.items.id_count,
            "ratings": self.n_ratings,
            "trusts": self.n_trusts,
        }

    def get_user_index(self, user_id: str | int) -> int:
        index = self.users.find(validate_id(user_id, "user"))
        if index is None:
            raise UnknownUserError(str(user_id))
        return index

    def get_item_index(self, item_id: str | int) -> int:
        index = self.items.find(validate_id(item_id, "item"))
        if index is None:
            raise UnknownItemError(str(item_id))
        return index

    def filter_ratings(self, mask: BoolArray) -> Graph:
        """Return a copy with only the ratings that `mask` selects, in the order of `ratings`."""
        ratings = freeze_csr(
            build_indptr(self.ratings.get_entry_rows()[mask], len(self.users)),
            self.ratings.indices[mask],
            self.ratings.values[mask],
        )
        return replace(
            self,
            ratings=ratings,
            raters=transpose_csr(ratings, len(self.items)),
            times=None if self.times is None else self.times[mask],
            known_scale=None,
        )

    def drop_trust(self) -> Graph:
        """Return a copy with no trust links."""
        no_indices: IndexArray = np.empty(0, np.int32)
        empty = freeze_csr(build_indptr(no_indices, len(self.users)), no_indices, np.empty(0))
        return replace(self, trusts=empty, trusters=empty)

    def to_arrow(self) -> tuple[pa.Table, pa.Table, pa.Table]:
        """Return the ratings, trust and items as Arrow tables."""
        graph = self.compact()
        return build_arrow_tables(
            graph.users, graph.items, graph.adjacency, graph.times, graph.catalog, graph.community
        )

    def to_frames(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """Return the ratings, trust and items in the form that `from_frames` takes."""
        return convert_to_frames(*self.to_arrow())

    def to_networkx(self) -> nx.DiGraph:
        """Return a DiGraph of `("user", id)` and `("item", id)` nodes, RATED and TRUSTS edges."""
        graph = self.compact()
        return build_networkx_graph(
            graph.users, graph.items, graph.adjacency, graph.times, graph.catalog
        )

    def __repr__(self) -> str:
        return (
            f"<Graph of {self.users.id_count:,} users, {self.items.id_count:,} items, "
            f"{self.n_ratings:,} ratings and {self.n_trusts:,} trust links>"
        )
