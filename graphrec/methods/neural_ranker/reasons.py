"""Reasons for the items that are listed for their recency or content, not for any rater."""

import math
from collections import Counter
from itertools import chain

from graphrec.features.config import TREND_DECAY
from graphrec.features.store import FeatureStore
from graphrec.features.text import get_documents, tokenize_text
from graphrec.graph import Graph
from graphrec.methods.baselines.recency import format_trending_reasons
from graphrec.methods.explanations import is_popularity_reason
from graphrec.runtime.dtypes import IndexArray

# Shorter words are mostly function words, which would explain nothing.
_MIN_WORD_LENGTH = 4


def refine_popularity_reasons(
    graph: Graph, store: FeatureStore, user: int, items: IndexArray, reasons: list[str]
) -> list[str]:
    """Replace each of `reasons` that only counts raters with one of recency or content, if any."""
    positions = [k for k, reason in enumerate(reasons) if is_popularity_reason(reason)]
    rater_counts = {k: len(graph.raters.get_row_indices(items.item(k))) for k in positions}
    rated = [k for k in positions if rater_counts[k]]
    unrated = [k for k in positions if not rater_counts[k]]
    refined: dict[int, str] = {}
    timeline = store.graph_features.timeline
    if rated and timeline.inverse_scale:
        start = float(store.catalog.now) - math.log(2) / timeline.decay_rates[TREND_DECAY]
        since = timeline.reference_time + start / timeline.inverse_scale
        refined |= dict(
            zip(rated, format_trending_reasons(graph, items[rated], since), strict=True)
        )
    if unrated:
        refined |= dict(
            zip(unrated, _format_content_reasons(graph, user, items[unrated]), strict=True)
        )
    return [refined.get(k) or reason for k, reason in enumerate(reasons)]


def _format_content_reasons(graph: Graph, user: int, items: IndexArray) -> list[str]:
    """Name the category, or else the word, that each item shares most with the user's, or ""."""
    rated_ids = graph.items.take(graph.ratings.get_row_indices(user))
    rated_documents = get_documents(graph.catalog, rated_ids)
    category_counts = Counter(chain.from_iterable(set(names) for _, names in rated_documents))
    word_counts = Counter(chain.from_iterable(_find_words(text) for text, _ in rated_documents))
    reasons = []
    for text, categories in get_documents(graph.catalog, graph.items.take(items)):
        if shared := category_counts.keys() & categories:
            count, name = max((category_counts[name], name) for name in shared)
            clause = f'in the category "{name}"'
        elif shared := word_counts.keys() & _find_words(text):
            _, word, count = max((len(word), word, word_counts[word]) for word in shared)
            clause = f'with the word "{word}"'
        else:
            reasons.append("")
            continue
        noun = "item" if count == 1 else "items"
        reasons.append(f"not rated yet: {clause}, like {count:,} {noun} that you rated")
    return reasons


def _find_words(text: str) -> set[str]:
    return {word for word in tokenize_text(text) if len(word) >= _MIN_WORD_LENGTH}
