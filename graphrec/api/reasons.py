"""Reasons for a ranker whose graph holds events as ratings. They never call an event a rating."""

import numpy as np

from graphrec.graph import Graph
from graphrec.methods.base import Ranker
from graphrec.methods.explanations import ScoreAttribution, format_people
from graphrec.runtime.copying import copy_attributes
from graphrec.runtime.dtypes import IndexArray
lazy from graphrec.io.deduplication import encode_pairs

NEIGHBOR_ACTIVITY_REASON = "activity by people with links or items in common with you"


def explain_items(
    ranker: Ranker, rating_graph: Graph, user: int, items: IndexArray
) -> tuple[ScoreAttribution, list[str]]:
    """Return the ratings behind the scores of `items` for `user`, and a reason for each item.

    `rating_graph` is the ranker's graph without events, and has the same indices.
    """
    attribution = ranker.attribute_scores(user, items)
    if rating_graph is ranker.graph:
        return attribution, ranker.build_reasons(user, items, attribution)
    raters, positions = rating_graph.raters, attribution.item_positions
    rater_counts = raters.get_row_lengths(items)
    rated_pairs = encode_pairs(
        np.repeat(items, rater_counts), raters.indices[raters.get_entry_offsets(items)]
    )
    is_rating = np.isin(
        encode_pairs(items[positions], attribution.users), rated_pairs, assume_unique=True
    )
    ratings = ScoreAttribution._make(column[is_rating] for column in attribution)
    if ranker.graph.visitor_index is not None:
        user = len(rating_graph.users) - 1
    explainer = copy_attributes(ranker)
    explainer.graph = rating_graph
    reasons = explainer.build_reasons(user, items, ratings)
    user_counts = ranker.graph.raters.get_row_lengths(items)
    contributor_counts = np.bincount(positions, minlength=len(items))
    for position in np.flatnonzero(np.bincount(ratings.item_positions, minlength=len(items)) == 0):
        if contributor_counts[position]:
            reasons[position] = NEIGHBOR_ACTIVITY_REASON
        elif user_counts[position] > rater_counts[position]:
            reasons[position] = f"popular: activity by {format_people(user_counts[position])}"
    return ratings, reasons
