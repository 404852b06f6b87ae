"""Running GIL-free kernels on every core, with ordered results and bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


def split_into_slices(length: int, slice_size: int) -> list[slice]:
    """Cover `range(length)` with consecutive slices of at most `slice_size`."""
    return [slice(start, min(start + slice_size, length)) for start in range(0, length, slice_size)]


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """Like `map`, on one thread per CPU, buffering at most two results per thread."""
    thread_count = get_cpu_count()
    with ThreadPoolExecutor(thread_count) as executor:
        yield from map_ordered(lambda job: executor.submit(function, job), jobs, 2 * thread_count)


def map_ordered[Job, Result](
    submit: Callable[[Job], Future[Result]], jobs: Iterable[Job], buffer_size: int
) -> Iterator[Result]:
    """Yield each job's result in order, submitting at most `buffer_size` jobs in advance."""
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(submit(job))
            if len(pending) > buffer_size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
