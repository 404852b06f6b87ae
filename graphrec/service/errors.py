"""The errors that only the service raises. Each can be pickled, to pass between processes."""

from graphrec.errors import GraphrecError


class ReadOnlyError(GraphrecError):
    """The argument, if any, replaces the message for a service on files."""

    def __str__(self) -> str:
        return super().__str__() or (
            "This service reads from files and cannot store anything. To write, load the files "
            "with `graphrec load` and serve without --ratings and --trust."
        )


class OverloadedError(GraphrecError):
    """A queue is full. The argument is a clause that says which."""

    def __str__(self) -> str:
        return f"The service is overloaded: {self.args[0]}. Repeat the request later."


class DeadlineExceededError(GraphrecError):
    """The argument is the request timeout in seconds."""

    def __str__(self) -> str:
        return (
            f"The request did not finish within {self.args[0]:g} s, and was cancelled. Repeat it, "
            "ask for less, or serve with a longer --timeout."
        )


class ClientDisconnectedError(GraphrecError):
    """The client closed the connection before the response."""
