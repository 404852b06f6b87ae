"""What one user may see, and what may be listed for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphrec.graph import Graph
from graphrec.runtime.dtypes import BoolArray


@dataclass(frozen=True)
class UserView:
    """The view of `user_id`, or of a visitor if that is None.

    `graph` holds no other user's private rating, and no rating or link of a blocked user.
    """

    graph: Graph
    user_id: str | None

    @cached_property
    def allowed(self) -> BoolArray | None:
        """The (n_items,) mask of the available, undismissed items, or None if that is all."""
        items, catalog = self.graph.items, self.graph.catalog
        dismissed_ids = self.graph.community.get_dismissed(self.user_id or "")
        if not (len(dismissed_ids) or len(catalog.unavailable) or items.removed_indices):
            return None
        mask = np.ones(len(items), np.bool_)
        for indices in catalog.get_unavailable_indices(items), items.find_all(dismissed_ids):
            mask[indices[indices >= 0]] = False
        mask[list(items.removed_indices)] = False
        return mask

    def restrict_mask(self, mask: BoolArray | None) -> BoolArray | None:
        """Return the items that are both in `mask` and allowed. None stands for all."""
        if self.allowed is None or mask is None:
            return mask if self.allowed is None else self.allowed
        return mask & self.allowed

    def format_user(self, user: int) -> str:
        """Return the display name of the user at index `user`."""
        return self.graph.community.get_display_name(self.graph.users[user])
