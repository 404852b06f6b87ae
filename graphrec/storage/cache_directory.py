"""Locking and deleting cache files. A cache is optional, so neither raises OSError."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def lock_if_writable(lock_path: Path) -> Iterator[None]:
    """Hold the inter-process lock at `lock_path`, or no lock if it cannot be created."""
    with ExitStack() as stack:
        with suppress(OSError):
            lock_path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(FileLock(lock_path))
        yield


def delete_files(directory: Path, patterns: Iterable[str]) -> list[Path]:
    """Delete the files in `directory` that match `patterns`, and return those that remain."""
    remaining = []
    for pattern in patterns:
        for path in directory.glob(pattern):
            try:
                path.unlink(missing_ok=True)
            except OSError:
                remaining.append(path)
    return remaining
