"""Fitted models on disk, as NumPy archives with a JSON header and no pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.runtime.atomic import open_atomic
from graphrec.storage.cache_directory import delete_files, lock_if_writable

type Arrays = Mapping[str, NDArray[Any]]


class ModelStore:
    """A cache: an unreadable file is a miss, and a failed write is ignored."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def load(self, name: str) -> tuple[dict[str, Any], Arrays] | None:
        """Return the header and arrays saved as `name` in this directory, if they are intact."""
        try:
            with self._get_path(name).open("rb") as stream, np.load(stream) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("_header").item())
            return (header, arrays) if header["directory"] == self.directory.name else None
        except Exception:  # Corruption raises many kinds of error.
            return None

    def save(self, name: str, header: Mapping[str, Any], arrays: Arrays) -> None:
        encoded_header = np.array(json.dumps({**header, "directory": self.directory.name}))
        members: dict[str, Any] = {"_header": encoded_header, **arrays}
        with suppress(OSError), open_atomic(self._get_path(name), private=True) as stream:
            np.savez(stream, allow_pickle=False, **members)

    def get_version(self, name: str) -> tuple[int, int] | None:
        """Return a value that changes whenever `name` is saved, or None if there is no file."""
        try:
            status = self._get_path(name).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Return a lock that lets one process fit the model while the others wait to load it."""
        return lock_if_writable(self._get_path(name).with_suffix(".lock"))

    @contextmanager
    def guard_fit(self, name: str) -> Iterator[None]:
        """Delete a model saved in this block if any process called `delete_all` during it."""
        marker = self._get_path(name).with_suffix(".fitting")
        with suppress(OSError):
            marker.touch()
        yield
        try:
            marker.unlink()
        except OSError:
            delete_files(self.directory, [self._get_path(name).name])

    def delete_all(self) -> list[Path]:
        """Delete every model, and return the files that could not be deleted."""
        return delete_files(self.directory, ("*.fitting", ".*.model.*.part", "*.model"))

    def _get_path(self, name: str) -> Path:
        return self.directory / f"{name}.model"
