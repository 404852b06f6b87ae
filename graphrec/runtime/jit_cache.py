"""The on-disk cache of compiled kernels.

numba's own cache is keyed by the file that defines a kernel, although the machine code inlines
callees and constants from other files. It also raises where no directory is writable.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from graphrec.runtime.paths import get_cache_directory

_IMPORT_PATTERN = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def hash_module_closure(module_name: str) -> str:
    """Hash the source of `module_name` and of every module of its package that it imports."""
    closure, pending = {module_name}, [module_name]
    while pending:
        imported = set(_read_module(pending.pop())[1]) - closure
        closure |= imported
        pending += imported
    digest = hashlib.sha256(b"".join(_read_module(name)[0] for name in sorted(closure)))
    return digest.hexdigest()[:24]


@cache
def _read_module(module_name: str) -> tuple[bytes, list[str]]:
    """Return the digest of a loaded module's source, and the modules that it imports eagerly."""
    source = Path(str(sys.modules[module_name].__file__)).read_text(encoding="utf-8")
    package_name = module_name.partition(".")[0]
    imported = [name for name in _list_imports(source, package_name) if name in sys.modules]
    return hashlib.sha256(source.encode()).digest(), imported


def _list_imports(source: str, package_name: str) -> Iterator[str]:
    for parent, members in _IMPORT_PATTERN.findall(source):
        if parent.partition(".")[0] == package_name:
            yield parent
            yield from (f"{parent}.{member}" for member in re.findall(r"\w+", members))


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source_path: str) -> None:
        self._py_file = source_path  # numba names it in a warning.
        self._line_number = function.__code__.co_firstlineno
        self._source_hash = hash_module_closure(function.__module__)

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_path: str) -> _Locator:
        return cls(function, source_path)

    def get_cache_path(self) -> str:
        root = numba.config.CACHE_DIR or get_cache_directory() / "kernels"
        return str(Path(root, self._source_hash))

    def get_source_stamp(self) -> str:
        return self._source_hash

    def get_disambiguator(self) -> str:
        return str(self._line_number)


class _CacheImplementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """An optional cache: any failure to read or write it only costs a compilation."""

    _impl_class = _CacheImplementation

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # A corrupt pickle raises many kinds of error.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compile_result)
