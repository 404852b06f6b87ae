"""The registry of methods by name, which the CLI, API, service and evaluation all read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, cast

from graphrec.errors import InputError
from graphrec.methods.settings import MethodSettings
lazy from graphrec.methods.base import Predictor, Ranker, Scorer

JAMALI = "Jamali and Ester 2009"
ODONOVAN = "O'Donovan and Smyth 2005"
_DEFAULT_SETTINGS = MethodSettings()
DESHPANDE = "Deshpande and Karypis 2004"
KIM = "Kim and others 2007"
MCLAUGHLIN = "McLaughlin and Herlocker 2004"


@dataclass(frozen=True)
class Method[ScorerT: Scorer]:
    """A registry entry. `location` is imported on first use, so listing methods loads no numba."""

    name: str
    location: str
    summary: str
    citation: str
    options: tuple[str, ...] = ()
    follows_links: bool = False
    learns: bool = False
    # Whether the method is fitted and bound to a graph in which events stand in for ratings.
    # Its scorer must read deltas.
    reads_events: bool = False

    @cached_property
    def scorer(self) -> type[ScorerT]:
        """The class that implements the method."""
        return cast("type[ScorerT]", resolve_name(f"graphrec.methods.{self.location}"))

    def resolve_settings(self, options: Mapping[str, Any]) -> MethodSettings:
        """Validate `options`, where None means the default. An unsupported option is an error."""
        overrides = {name: value for name, value in options.items() if value is not None}
        for name in overrides:
            if name not in self.options:
                hint = f"It takes: {', '.join(self.options)}." if self.options else "It has none."
                raise InputError(f"The method {self.name} has no option {name!r}. {hint}")
        return MethodSettings(**overrides) if overrides else _DEFAULT_SETTINGS


def _index_by_name[ScorerT: Scorer](*methods: Method[ScorerT]) -> Mapping[str, Method[ScorerT]]:
    return {method.name: method for method in methods}


def _index_rankers(*methods: Method[Ranker]) -> Mapping[str, Method[Ranker]]:
    """Index `methods`, adding the option that `Ranker.rank` implements for all of them."""
    return _index_by_name(*(replace(m, options=(*m.options, "diversity")) for m in methods))


_VARIANCE_OPTIONS = ("variance_penalty", "max_variance")
_AGGREGATION_OPTIONS = ("rank", "unweighted", *_VARIANCE_OPTIONS)
_WALK_OPTIONS = ("depth", "walk", "seed")
_REPUTATION_OPTIONS = ("epsilon", "trust_level")

RANKERS: Mapping[str, Method[Ranker]] = _index_rankers(
    Method(
        "auto",
        "neural_ranker:NeuralNeighborhoodRanker",
        "Learns how far to believe each kind of neighbour",
        "graphrec",
        follows_links=True,
        learns=True,
        reads_events=True,
    ),
    Method("popular", "baselines.popular:Popular", "The most rated items", "baseline"),
    Method(
        "trending",
        "baselines.trending:Trending",
        "The most rated items lately",
        "baseline",
        learns=True,
    ),
    Method(
        "cf-user",
        "knn.user_knn:CfUser",
        "What the most similar users rated",
        JAMALI,
        (*_AGGREGATION_OPTIONS, "similar"),
    ),
    Method(
        "cf-item",
        "knn.item_knn:CfItem",
        "Items similar to the user's favourites",
        JAMALI,
        ("similar", "unweighted"),
    ),
    Method(
        "trust-bfs",
        "knn.user_knn:TrustBfs",
        "What the closest trusted users rated",
        JAMALI,
        (*_AGGREGATION_OPTIONS, "trusted"),
        follows_links=True,
    ),
    Method(
        "trustwalker-list",
        "knn.user_knn:TrustWalkerList",
        "Random walks along trust that tend to stop at similar users",
        JAMALI,
        (*_AGGREGATION_OPTIONS, *_WALK_OPTIONS),
        follows_links=True,
    ),
    Method(
        "trustwalker-list-pure",
        "knn.user_knn:TrustWalkerListPure",
        "Random walks along trust that ignore similarity",
        JAMALI,
        (*_AGGREGATION_OPTIONS, *_WALK_OPTIONS),
        follows_links=True,
    ),
    Method(
        "trust-cf",
        "knn.user_knn:TrustCf",
        "cf-user merged with trust-bfs",
        JAMALI,
        (*_AGGREGATION_OPTIONS, "similar", "trusted"),
        follows_links=True,
    ),
    Method(
        "trust-cf-weighted",
        "knn.user_knn:TrustCfWeighted",
        "trust-cf with estimates merged in the ratio similar : trusted",
        JAMALI,
        (*_AGGREGATION_OPTIONS, "similar", "trusted"),
        follows_links=True,
    ),
    Method(
        "trust-cf-rw",
        "knn.user_knn:TrustCfRw",
        "cf-user merged with the most probable stops of the walk",
        JAMALI,
        (*_AGGREGATION_OPTIONS, "similar", "trusted", *_WALK_OPTIONS),
        follows_links=True,
    ),
    Method(
        "item-cosine",
        "knn.binary_item_knn:ItemCosine",
        "Items that share raters with the user's, by cosine",
        DESHPANDE,
        ("similar", "unweighted"),
    ),
    Method(
        "item-probability",
        "knn.binary_item_knn:ItemProbability",
        "Items that share raters with the user's, by conditional probability",
        DESHPANDE,
        ("similar", "unweighted", "damping"),
    ),
    Method(
        "error-cf",
        "knn.error_cf:ErrorCf",
        "item-cosine's items, by a predicted rating corrected for past errors",
        KIM,
        ("similar",),
    ),
    Method(
        "belief-cf",
        "knn.belief_cf:BeliefCf",
        "What the most similar users rated, by a belief that grows with their number",
        MCLAUGHLIN,
        ("similar", *_VARIANCE_OPTIONS),
    ),
)

# The method whose neighbours `neighbors` shows, for each way of finding them.
NEIGHBORHOODS = {"trust": "trust-bfs", "similarity": "cf-user", "walk": "trust-cf-rw"}

PREDICTORS: Mapping[str, Method[Predictor]] = _index_by_name(
    Method(
        "auto",
        "ridge_predictor:RidgeRatingPredictor",
        "A learned blend of biases, neighbours and trust that always answers",
        "graphrec",
        follows_links=True,
        learns=True,
    ),
    Method("resnick", "knn.resnick:Resnick", "Other raters, weighted by similarity", ODONOVAN),
    Method(
        "witem",
        "knn.resnick:WItem",
        "Other raters, weighted by similarity and by how often they were right",
        ODONOVAN,
        _REPUTATION_OPTIONS,
    ),
    Method(
        "fitem",
        "knn.resnick:FItem",
        "resnick over the raters who were right often enough",
        ODONOVAN,
        (*_REPUTATION_OPTIONS, "threshold"),
    ),
    Method(
        "citem",
        "knn.resnick:CItem",
        "witem over the raters who were right often enough",
        ODONOVAN,
        (*_REPUTATION_OPTIONS, "threshold"),
    ),
    Method(
        "tidaltrust",
        "trust.propagation:TidalTrust",
        "The nearest raters along the strongest paths of trust",
        "Golbeck 2005",
        follows_links=True,
    ),
    Method(
        "moletrust",
        "trust.propagation:MoleTrust",
        "All raters within a depth, by trust that decays with distance",
        "Massa and Avesani 2007",
        ("depth",),
        follows_links=True,
    ),
    Method(
        "trustwalker",
        "trust.trustwalker:TrustWalker",
        "Random walks that return a rating of the item or of a similar one",
        JAMALI,
        follows_links=True,
    ),
    Method(
        "error-cf",
        "knn.error_cf:ErrorCfPredictor",
        "The user's ratings of similar items, corrected by the user's and the item's mean error",
        KIM,
    ),
    Method(
        "belief-cf",
        "knn.belief_cf:BeliefCfPredictor",
        "The mean of the most similar users' beliefs and a prior",
        MCLAUGHLIN,
        ("similar",),
    ),
)


def get_method[ScorerT: Scorer](
    methods: Mapping[str, Method[ScorerT]], name: str
) -> Method[ScorerT]:
    """Return the entry of `methods` called `name`, or raise InputError with the choices."""
    if name not in methods:
        other_task = " predicts ratings" if name in PREDICTORS else " ranks items"
        problem = other_task if name in PREDICTORS or name in RANKERS else " is unknown"
        raise InputError(f"The method {name!r}{problem}. Choose from: {', '.join(methods)}.")
    return methods[name]
