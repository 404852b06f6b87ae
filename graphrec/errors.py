"""The exceptions of graphrec. Each message states the cause and the remedy."""


class GraphrecError(Exception):
    """The base class of errors caused by the input or the environment."""


class InputError(GraphrecError, ValueError):
    """An invalid file, table, id or option."""


class LimitError(InputError):
    """Input that exceeds one of the limits in `graphrec.runtime.limits`."""


class NotFoundError(GraphrecError, LookupError):
    """An id that the graph does not contain."""


class UnknownUserError(NotFoundError):
    def __init__(self, user_id: str) -> None:
        super().__init__(
            f"There is no user {user_id!r}. Ids are exact text, so 007 is not 7; "
            "a user exists once they have a rating or a trust link."
        )


class UnknownItemError(NotFoundError):
    def __init__(self, item_id: str) -> None:
        super().__init__(
            f"There is no item {item_id!r}. Ids are exact text, so 007 is not 7; "
            "an item exists once it is rated or listed in an items file."
        )


class DatabaseError(GraphrecError):
    """Neo4j rejected a query, or contains data that graphrec cannot read."""


class UnavailableError(DatabaseError):
    """Neo4j is unreachable, rejected the credentials or failed to start."""


class MissingExtraError(GraphrecError, ImportError):
    """`feature` requires the optional dependencies of `extra`, which are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the {extra!r} extra. In a clone of graphrec, run: "
            f'pip install ".[{extra}]"'
        )
