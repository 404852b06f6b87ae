"""The rating that stands in for a user's events on an item that they have not rated."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from graphrec.graph.community import Event


@dataclass(frozen=True)
class EventValues:
    """`by_kind` holds (kind, value) in order of precedence. Any other kind gets `default`."""

    by_kind: tuple[tuple[str, float], ...]
    default: float

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {kind: rank for rank, (kind, _) in enumerate(self.by_kind)}

    def get_rank(self, events: Collection[Event]) -> int:
        """Return the index in `by_kind` of the kind that takes precedence, or its length."""
        return min(self._ranks.get(event.kind, len(self.by_kind)) for event in events)

    def get_entry(self, events: Collection[Event]) -> tuple[float, float]:
        """Return the value of the non-empty `events`, and their latest time or NaN."""
        rank = self.get_rank(events)
        time = max((event.at for event in events if event.at is not None), default=math.nan)
        return self.by_kind[rank][1] if rank < len(self.by_kind) else self.default, time
