"""Sharing one transaction among concurrent writes."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from graphrec.errors import DatabaseError, GraphrecError, UnavailableError
from graphrec.graph.mutations import Mutation
from graphrec.storage.neo4j.mutation_writer import UngroupedMutation, WriteResult

MAX_GROUP_SIZE = 512

type Request = tuple[Mutation, Future[WriteResult]]
type CommitFunction = Callable[[Sequence[Mutation]], Sequence[WriteResult | GraphrecError]]


class GroupCommitter:
    """Commits whatever has been submitted during the previous commit, so no write waits idly.

    Each transaction holds mutations of one kind. Writes that are pending at the same time may
    therefore commit in any order.
    """

    def __init__(self, commit: CommitFunction) -> None:
        self._commit = commit
        self._queue: deque[Request] = deque()
        self._is_drain_scheduled = False
        self._executor = ThreadPoolExecutor(1, "graphrec-commit")

    def submit(self, mutation: Mutation) -> Future[WriteResult]:
        """Queue `mutation`. The future completes after the commit, and can be cancelled before."""
        future: Future[WriteResult] = Future()
        self._queue.append((mutation, future))
        if not self._is_drain_scheduled:
            self._is_drain_scheduled = True
            self._executor.submit(self._drain_queue)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def _drain_queue(self) -> None:
        self._is_drain_scheduled = False  # First, so that any later request is seen or schedules.
        while self._queue:
            self._commit_pending()

    def _commit_pending(self) -> None:
        groups: dict[object, list[Request]] = defaultdict(list)
        for index in range(min(len(self._queue), MAX_GROUP_SIZE)):
            mutation, _ = request = self._queue.popleft()
            key = index if isinstance(mutation, UngroupedMutation) else type(mutation)
            groups[key].append(request)
        for group in groups.values():
            if group := [request for request in group if request[1].set_running_or_notify_cancel()]:
                self._commit_group(group)

    def _commit_group(self, group: list[Request]) -> None:
        results: Sequence[WriteResult | BaseException]
        try:
            results = self._commit([mutation for mutation, _ in group])
        except BaseException as error:  # An unresolved future would block its caller forever.
            is_rejection = isinstance(error, DatabaseError) and not isinstance(
                error, UnavailableError
            )
            if is_rejection and len(group) > 1:  # One mutation must not fail the others.
                for request in group:
                    self._commit_group([request])
                return
            results = [error] * len(group)
        for (_, future), result in zip(group, results, strict=True):
            if isinstance(result, BaseException):
                future.set_exception(result)
            else:
                future.set_result(result)
