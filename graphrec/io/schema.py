"""The table schemas: the roles of their columns, and the column names that match each role."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

# Match ranks; the lowest wins. A GUESS is reported in a note. A PLURAL needs lists in its cells,
# since `friends` may also be a count.
EXACT, SYNONYM, GUESS, PLURAL = range(4)

_USER_NOUNS = (
    "user username customer member reviewer rater person visitor account client buyer reader"
)
_ITEM_NOUNS = (
    "item movie product book film artist song track game article business venue place recipe "
    "anime album video post course joke listing content hotel restaurant sku asin isbn"
)
_TIME_NAMES = (
    "time timestamp date datetime ts at when epoch unixtime unixtimestamp unixreviewtime "
    "timestampms eventtime ratedat ratingdate ratingtime reviewdate createdat created "
    "purchasedat purchasedate orderdate invoicedate"
)
# Rating columns of one person's own export.
PERSONAL_RATING_NAMES = ("myrating", "yourrating", "myscore")
GENERIC_USER_NAMES = ("user", "userid", "uid", "username", "member", "memberid")
COUNT_NAMES = "weight count plays playcount listencount listens views clicks quantity qty"


def normalize_name(name: str) -> str:
    """Return `name` without case, spacing, punctuation or a RecBole type such as `:token`."""
    name = re.sub(r":(token|float)(_seq)?$", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\W_]+", "", name)


def _rank_names(synonyms: str, guesses: str = "") -> dict[str, float]:
    return dict.fromkeys(guesses.split(), GUESS) | dict.fromkeys(synonyms.split(), SYNONYM)


def _rank_id_names(nouns: str, synonyms: str = "", guesses: str = "") -> dict[str, float]:
    """Rank `movieId` before `movie`, and the first noun's `user_id` before `customer_id`."""
    ranks = _rank_names(f"{nouns} {synonyms}", guesses)
    for index, noun in enumerate(nouns.split()):
        rank = (SYNONYM if index else EXACT) - 0.5
        ranks |= dict.fromkeys((f"{noun}id", f"{noun}idx", f"{noun}key", f"id{noun}"), rank)
    return ranks


def _rank_plurals(nouns: str) -> dict[str, float]:
    suffixes = ("s", "ids", "list", "idlist")
    return {noun + suffix: PLURAL for noun in nouns.split() for suffix in suffixes}


@dataclass(frozen=True)
class TableSchema:
    """`roles` maps each role, `id_roles` first, to the ranks of the names that match it.

    `rare_roles` are those that the advice in error messages omits.
    """

    name: str
    roles: Mapping[str, Mapping[str, float]]
    id_roles: tuple[str, ...]
    value_role: str | None = None
    rare_roles: tuple[str, ...] = ()

    def rank_name(self, role: str, name: str) -> float | None:
        """Return how well the column `name` matches `role`, or None if it does not."""
        name = normalize_name(name)
        return EXACT if name == role else self.roles[role].get(name)

    def find_role(self, name: str) -> str | None:
        """Return the role that the column `name` matches best."""
        ranks = [(r, role) for role in self.roles if (r := self.rank_name(role, name)) is not None]
        return min(ranks)[1] if ranks else None


_PRIVATE_ROLE = {"private": _rank_names("isprivate")}
_PAIR_ROLES = {
    "user": _rank_id_names(_USER_NOUNS, "uid", "author authorid"),
    "item": _rank_plurals(_ITEM_NOUNS)
    | _rank_id_names(_ITEM_NOUNS, "iid parentasin stockcode", "title itemname productname")
    | {"movietitle": GUESS, "const": GUESS - 0.5},
}
RATINGS = TableSchema(
    "ratings",
    _PAIR_ROLES
    | {
        "rating": _rank_names(
            "ratings stars star starrating score overall rate grade bookrating userrating "
            f"reviewscore ratingvalue preference {' '.join(PERSONAL_RATING_NAMES)}",
            f"value vote like liked recommended {COUNT_NAMES}",
        ),
        "time": _rank_names(_TIME_NAMES, "updatedat updated reviewtime day dateread daterated"),
    }
    | _PRIVATE_ROLE,
    ("user", "item"),
    "rating",
    rare_roles=("private",),
)
TRUST = TableSchema(
    "trust",
    {
        "truster": _rank_id_names(
            "truster trustor source src from follower fromuser sourceuser fromnode",
            "user1 userid1 user1id usera node1",
        )
        | dict.fromkeys(GENERIC_USER_NAMES, SYNONYM + 0.5),
        "trustee": _rank_id_names(
            "trustee trusted target dst dest destination to followee followed following friend "
            "touser targetuser trusteduser tonode",
            "user2 userid2 user2id userb node2 trusts follows other otheruser otheruserid "
            "accountaddress",
            # Next to `follower`, the `user` column is the followee.
            "user userid",
        )
        | _rank_plurals("trustee friend followee following neighbor target"),
        "weight": _rank_names("trust trustvalue trustscore value strength score rating sign level"),
        "time": _rank_names(_TIME_NAMES),
    },
    ("truster", "trustee"),
    "weight",
)
ITEMS = TableSchema(
    "items",
    {
        "item": _rank_id_names(_ITEM_NOUNS, "iid parentasin stockcode") | {"id": SYNONYM - 0.25},
        "title": _rank_names(
            "name itemname itemtitle productname producttitle movietitle moviename booktitle",
            "label originaltitle",
        ),
        "categories": _rank_names(
            "category genres genre categoryname productcategory", "tags tag categoryid class"
        ),
        "description": {},
        "available": _rank_names("isavailable"),
        "added_at": _rank_names("addedat"),
    },
    ("item",),
    rare_roles=("description", "available", "added_at"),
)
EVENTS = TableSchema(
    "events",
    _PAIR_ROLES
    | {
        "kind": _rank_names(
            "event eventtype eventname eventkind action actiontype feedbacktype behavior "
            "behaviortype interactiontype",
            "type",
        ),
        "time": _rank_names(_TIME_NAMES),
    },
    ("user", "item"),
)
DISMISSALS = TableSchema("dismissals", _PAIR_ROLES, ("user", "item"))
PROFILES = TableSchema(
    "profiles",
    {
        "user": _PAIR_ROLES["user"] | {"id": SYNONYM - 0.25},
        "name": _rank_names("displayname screenname nickname"),
    }
    | _PRIVATE_ROLE,
    ("user",),
)
PAIRS = TableSchema("pairs", _PAIR_ROLES, ("user", "item"))
# The id lists of `--users` and the filters. A bare noun such as `book` may itself be an id.
_SUFFIXED_NOUNS = {f"{noun}id": SYNONYM for noun in f"{_USER_NOUNS} {_ITEM_NOUNS}".split()}
IDS = TableSchema(
    "ids", {"id": _rank_id_names("user item", "users items username") | _SUFFIXED_NOUNS}, ("id",)
)
DATASET_SCHEMAS = (RATINGS, TRUST, ITEMS, EVENTS, DISMISSALS, PROFILES)
SCHEMAS = {schema.name: schema for schema in (*DATASET_SCHEMAS, PAIRS)}
