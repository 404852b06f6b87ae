"""The options of all methods, each declared and validated once."""

from dataclasses import dataclass
from typing import Literal, get_args

from graphrec.errors import InputError
from graphrec.runtime import limits
from graphrec.runtime.options import declare_option

Rank = Literal["estimate", "evidence"]
Walk = Literal["exact", "sampled"]
TrustLevel = Literal["item", "profile"]


@dataclass(frozen=True)
class MethodSettings:
    """Method options. `Method.options` lists those that a method supports."""

    rank: Rank = declare_option("estimate", "What to order by.")
    unweighted: bool = declare_option(False, "Give every neighbour the same weight.")
    similar: int = declare_option(70, "How many similar users or items, k1.")
    trusted: int = declare_option(20, "How many trusted users, k2.")
    depth: int = declare_option(2, "The most trust links to follow.")
    walk: Walk = declare_option("exact", "How to take the walk.")
    seed: int = declare_option(0, "The seed of a sampled walk.")
    damping: float = declare_option(0.5, "From 0 to 1: how much to discount frequent items.")
    variance_penalty: float = declare_option(
        0.0, "Subtract this times the variance of the neighbours' ratings."
    )
    max_variance: float | None = declare_option(
        None, "Drop items whose neighbours' ratings have a higher variance."
    )
    diversity: float = declare_option(0.0, "From 0 to 1: how much score to trade for variety.")
    epsilon: float | None = declare_option(
        None, "An error below this counts as right.", default_text="a quarter of the range"
    )
    threshold: float = declare_option(0.5, "The least trust that a rater needs.")
    trust_level: TrustLevel = declare_option("item", "Which trust to use.")

    def __post_init__(self) -> None:
        for name, choices in (("rank", Rank), ("walk", Walk), ("trust_level", TrustLevel)):
            if getattr(self, name) not in get_args(choices):
                allowed = " or ".join(get_args(choices))
                raise InputError(f"{name} must be {allowed}; got {getattr(self, name)!r}.")
        limits.validate_count(self.similar, "similar", limits.MAX_NEIGHBORS)
        limits.validate_count(self.trusted, "trusted", limits.MAX_NEIGHBORS)
        limits.validate_count(self.depth, "depth", limits.MAX_DEPTH)
        if not isinstance(self.seed, int) or not isinstance(self.unweighted, bool):
            raise InputError("seed must be a whole number, and unweighted true or false.")
        if self.epsilon is not None and limits.validate_number(self.epsilon, "epsilon") <= 0:
            raise InputError(f"epsilon must be above 0; got {self.epsilon}.")
        for name in ("variance_penalty", "max_variance"):
            value = getattr(self, name)
            if value is not None and limits.validate_number(value, name) < 0:
                raise InputError(f"{name} must be at least 0; got {value}.")
        for name in ("threshold", "diversity", "damping"):
            if not 0 <= limits.validate_number(getattr(self, name), name) <= 1:
                raise InputError(f"{name} must be from 0 to 1; got {getattr(self, name)}.")
