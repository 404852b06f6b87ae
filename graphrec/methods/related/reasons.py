"""The reasons for similar items and suggested users, each counted on the graph that it is given."""

from collections.abc import Callable
from itertools import islice

from graphrec.graph import Graph
from graphrec.methods.related.content import CATEGORY_PREFIX, ContentIndex, extract_terms
from graphrec.methods.related.paths import Intersection, get_degree, intersect

_MAX_LISTED_TERMS = 3
# A word as common as this, such as "the", is quoted only if the items share nothing else.
_COMMON_WORD_SHARE, _MIN_COMMON_WORD_ITEMS = 0.02, 6
# "Rated items in common" would identify the item if the user had rated only one, or a few.
_MIN_RATINGS_FOR_ANONYMITY = 5


def format_item_reasons(
    graph: Graph, content: ContentIndex, item: int, similar_items: list[int], user: int | None
) -> list[str]:
    """Return what each of `similar_items` shares with `item`. No user or rating value is named."""
    terms = extract_terms(graph.catalog, graph.items[item])
    terms.sort(key=lambda term: len(content.get_postings(term).items))
    categories = [term for term in terms if term.startswith(CATEGORY_PREFIX)]
    words = [term for term in terms if not term.startswith(CATEGORY_PREFIX)]
    max_item_count = max(_MIN_COMMON_WORD_ITEMS, _COMMON_WORD_SHARE * graph.items.id_count)
    rare_words = [word for word in words if len(content.get_postings(word).items) < max_item_count]
    reasons = []
    for other in similar_items:
        clauses = []
        if (raters := intersect(graph.raters, item, graph.raters, other)).size:
            clauses.append(f"{_format_people(raters)} rated both")
        other_terms = set(extract_terms(graph.catalog, graph.items[other]) if terms else ())
        clauses += _describe_terms(other_terms, categories, rare_words)
        clauses = clauses or _describe_terms(other_terms, [], words)
        clauses = clauses or ["shares raters with related items"]
        if (
            user is not None
            and (trusted := intersect(graph.trusts, user, graph.raters, other)).size
        ):
            clauses.append(f"rated by {_format_people(trusted)} you trust")
        reasons.append("; ".join(clauses))
    return reasons


def format_user_reason(
    graph: Graph, user: int, other: int, format_user: Callable[[int], str]
) -> str:
    """Return why `user` may trust `other`. Only a user whom `user` trusts is named."""
    clauses = []
    if graph.trusts.find(other, user)[1]:
        clauses.append("trusts you")
    if (trusters := intersect(graph.trusts, user, graph.trusters, other)).size:
        clauses.append(f"trusted by {_name_trusted_users(trusters, format_user)}")
    elif (trustees := intersect(graph.trusts, user, graph.trusts, other)).size:
        clauses.append(f"trusts {_name_trusted_users(trustees, format_user)}")
    if (
        get_degree(graph.ratings, user) >= _MIN_RATINGS_FOR_ANONYMITY
        and intersect(graph.ratings, user, graph.ratings, other).size
    ):
        clauses.append("has rated items in common with you")
    return "; ".join(clauses) or _describe_activity(graph, other)


def _describe_activity(graph: Graph, user: int) -> str:
    if truster_count := get_degree(graph.trusters, user):
        return f"trusted by {_format_people(Intersection(truster_count, -1, True))}"
    if rating_count := get_degree(graph.ratings, user):
        return f"has rated {rating_count:,} {'item' if rating_count == 1 else 'items'}"
    return f"trusts {_format_people(Intersection(get_degree(graph.trusts, user), -1, True))}"


def _describe_terms(terms: set[str], categories: list[str], words: list[str]) -> list[str]:
    """Return a clause for the first few `categories` that are in `terms`, and one for `words`."""
    clauses = []
    for verb, candidates in (("both are in", categories), ("both mention", words)):
        shared_terms = islice(filter(terms.__contains__, candidates), _MAX_LISTED_TERMS)
        names = [term[1:] if candidates is categories else f'"{term}"' for term in shared_terms]
        if names:
            clauses.append(f"{verb} {', '.join(names)}")
    return clauses


def _name_trusted_users(users: Intersection, format_user: Callable[[int], str]) -> str:
    name = format_user(users.first)
    if users.size == 1:
        return f"{name}, whom you trust"
    return f"{name} and {_format_people(users._replace(size=users.size - 1), 'more ')} you trust"


def _format_people(people: Intersection, qualifier: str = "") -> str:
    prefix = "" if people.is_exact else "at least "
    return f"{prefix}{people.size:,} {qualifier}{'person' if people.size == 1 else 'people'}"
