"""Decorators that compile a function with numba and cache the result on disk."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numba
import numpy as np

from graphrec.runtime.jit_cache import KernelCache
from graphrec.runtime.jit_linking import InnerKernelCompiler, KernelCompiler

# numba compiles a kernel again for each integer type or literal it is called with, and its own
# `int` keeps the type. This widens them all to one, and is an `int` to the type checker.
to_int64 = cast(Callable[[Any], int], np.int64)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` to run without the GIL."""
    return _compile_lazily(function, nogil=True)


def gil_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` to hold the GIL, for calls shorter than reacquiring it would be."""
    return _compile_lazily(function)


def simd_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `kernel`, letting the compiler reorder and fuse floating-point sums to vectorize them."""
    return _compile_lazily(function, nogil=True, fastmath={"contract", "reassoc"})


def inner_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `simd_kernel`, callable only from kernels. Without a Python wrapper it compiles faster."""
    return _compile_lazily(function, fastmath={"contract", "reassoc"}, no_cpython_wrapper=True)


def leaf_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `inner_kernel`, for a function that allocates no array, and so counts no references."""
    options = {"fastmath": {"contract", "reassoc"}, "no_cpython_wrapper": True, "_nrt": False}
    return _compile_lazily(function, **options)


def monomorphic_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `kernel`, callable only from Python, and always with the types of its first call.

    Later calls skip numba's dispatch, which for large tuples costs as much as a short kernel. So
    they must pass the same dtypes, and C-contiguous arrays.
    """
    dispatcher: Any = kernel(function)
    entry_points: list[Callable[..., Any]] = []

    @wraps(function)
    def call_entry_point(*arguments: Any) -> Any:
        if not entry_points:
            entry_points.append(dispatcher.compile(tuple(map(numba.typeof, arguments))))
        return entry_points[0](*arguments)

    return cast(F, call_entry_point)


def _compile_lazily[F: Callable[..., Any]](function: F, **options: Any) -> F:
    is_inner = options.get("no_cpython_wrapper", False)
    # Kernels would otherwise inherit `fastmath` and `_nrt` from the first caller to be compiled.
    options = {"fastmath": False, "_nrt": True} | options
    dispatcher = numba.njit(
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=InnerKernelCompiler if is_inner else KernelCompiler,
        **options,
    )(function)
    if not is_inner:
        # What `cache=True` does, with another cache class, for which numba has no public hook.
        dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)
