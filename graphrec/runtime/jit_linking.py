"""Compiler pipelines that optimize each kernel's code once.

numba optimizes a function and generates its machine code, and then does both again in every caller,
into which it links the function's IR. numba has no option to skip the first time.
"""

from types import SimpleNamespace
from typing import Any, ClassVar

from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Skip the passes on single functions, which those on the linked module repeat."""
        module.data_layout = self._codegen._data_layout


class _InnerKernelLibrary(_KernelLibrary):
    """Holds only IR for callers to link, so it has no address and no environment to set."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Compiles a kernel that Python can call."""

    library_class: ClassVar[type] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class InnerKernelCompiler(KernelCompiler):
    """Compiles a kernel that only other kernels call. Its result cannot be cached."""

    library_class = _InnerKernelLibrary
