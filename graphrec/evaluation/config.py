"""The configuration of an evaluation, validated before any data is read. Imports no numpy."""

from dataclasses import dataclass
from typing import Literal, get_args

from graphrec.errors import InputError
from graphrec.runtime import limits

Task = Literal["recommend", "predict"]
SplitProtocol = Literal[
    "one-per-user", "leave-one-out", "random", "time", "replay", "given", "profiles"
]
Paper = Literal["jamali-ester", "odonovan-smyth"]

PROTOCOLS_WITH_TEST_SHARE = ("random", "time", "replay", "profiles")
TIMED_PROTOCOLS = ("time", "replay")
# The protocols with one training set for all cases, which can therefore be exported.
HOLDOUT_PROTOCOLS = ("one-per-user", "random", "time", "given")
PROTOCOLS_WITH_FOLDS = ("one-per-user", "random", "time", "profiles")
REPLAY_TEST_SHARE = 0.1
LIKED_SCALE_FRACTION = 0.75
SIGNIFICANCE_LEVEL = 0.05
SPLIT_FILE_NAMES = ("train.csv", "test.csv", "trust.csv")
# In the path of a lists file, this stands for the number of the fold.
FOLD_PLACEHOLDER = "{fold}"
ATTACKS = tuple(
    kind + suffix for kind in ("random", "average", "bandwagon") for suffix in ("", "-linked")
)
_MAX_SAMPLE_SIZE = 2**31
_MAX_FILLER_COUNT = 1_000
_MAX_TARGET_COUNT = 100
_MAX_FOLD_COUNT = 50


@dataclass(frozen=True)
class EvaluationConfig:
    """The options of `evaluate`. `cutoffs` is its `n`, and `push` holds the attack's target ids."""

    protocol: SplitProtocol = "one-per-user"
    cutoffs: tuple[int, ...] = (10,)
    sample: int | None = None
    test_share: float = 0.2
    liked: float | None = None
    seed: int = 0
    attacks: tuple[str, ...] = ()
    attack_size: float = 0.01
    fillers: int = 50
    push: tuple[str, ...] = ()
    attack_links: int = 0
    folds: int | None = None

    def __post_init__(self) -> None:
        validate_choice(self.protocol, get_args(SplitProtocol), "protocol")
        for attack in self.attacks:
            validate_choice(attack, ATTACKS, "attack")
        if not self.cutoffs:
            raise InputError("n must hold at least one list length.")
        for n in self.cutoffs:
            limits.validate_count(n, "n", limits.MAX_N)
        if self.sample is not None:
            limits.validate_count(self.sample, "sample", _MAX_SAMPLE_SIZE)
        if self.liked is not None:
            limits.validate_number(self.liked, "liked rating")
        if not 0 < limits.validate_number(self.test_share, "test share") < 1:
            raise InputError(f"The test share must lie between 0 and 1; got {self.test_share}.")
        if not 0 < limits.validate_number(self.attack_size, "attack size") <= 1:
            raise InputError(
                f"The attack size is a share of the users, above 0 and at most 1; "
                f"got {self.attack_size}."
            )
        limits.validate_count(self.fillers, "fillers", _MAX_FILLER_COUNT)
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"seed must be a whole number of at least 0; got {self.seed!r}.")
        if self.attack_links != 0:
            limits.validate_count(self.attack_links, "attack links", _MAX_SAMPLE_SIZE)
            if not self.attacks:
                raise InputError("Attack links need an attack. Pass one, such as --attack average.")
        if self.push:
            limits.validate_count(len(self.push), "The number of pushed items", _MAX_TARGET_COUNT)
        if self.push and not self.attacks:
            raise InputError("Items to push need an attack. Pass one, such as --attack average.")
        if self.folds is not None:
            self._validate_folds(self.folds)

    @property
    def uses_test_share(self) -> bool:
        """Whether `test_share` sets the size of the test. Partitions into folds set their own."""
        return self.protocol == "time" if self.folds else self.protocol in PROTOCOLS_WITH_TEST_SHARE

    def require_holdout_protocol(self, subject: str) -> None:
        """Raise InputError, naming `subject`, unless all cases share one training set."""
        if self.protocol not in HOLDOUT_PROTOCOLS:
            raise InputError(
                f"{subject} needs one training set, and under {self.protocol} the cases have "
                f"different ones. Use {', '.join(HOLDOUT_PROTOCOLS)}, or pass the model to "
                "evaluate as a Python object."
            )

    def _validate_folds(self, fold_count: int) -> None:
        if limits.validate_count(fold_count, "folds", _MAX_FOLD_COUNT) < 2:
            raise InputError(f"folds must be at least 2; got {fold_count}.")
        if self.protocol not in PROTOCOLS_WITH_FOLDS:
            raise InputError(
                f"{self.protocol} has no folds. These have: {', '.join(PROTOCOLS_WITH_FOLDS)}."
            )
        if self.attacks:
            raise InputError("An attack runs on one split. Pass --attack without --folds.")


def validate_choice(value: object, choices: tuple[str, ...], parameter_name: str) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(
            f"There is no {parameter_name} {value!r}. Choose from: {', '.join(choices)}."
        )
