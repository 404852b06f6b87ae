"""A kernel with no Python wrapper crashes the process if Python calls it."""

import ast
from pathlib import Path

import graphrec

WRAPPERLESS_DECORATORS = {"inner_kernel", "leaf_kernel"}


def get_decorator_names(function):
    return {ast.unparse(decorator) for decorator in function.decorator_list}


def iterate_python_calls(node):
    """Yield the name of each function that `node` calls from outside a kernel."""
    if isinstance(node, ast.Call):
        yield ast.unparse(node.func).rpartition(".")[2]
    for child in ast.iter_child_nodes(node):
        names = get_decorator_names(child) if isinstance(child, ast.FunctionDef) else ()
        if not any(name.endswith("kernel") for name in names):
            yield from iterate_python_calls(child)


def test_only_kernels_call_kernels_without_a_wrapper():
    root = Path(graphrec.__file__).parents[1]
    modules = {
        ".".join(path.relative_to(root).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in (root / "graphrec").rglob("*.py")
    }
    kernels = {
        (module_name, node.name)
        for module_name, module in modules.items()
        for node in module.body
        if isinstance(node, ast.FunctionDef) and get_decorator_names(node) & WRAPPERLESS_DECORATORS
    }
    assert ("graphrec.nn.fast_math", "fast_exp") in kernels
    for module_name, module in modules.items():
        imports = (node for node in module.body if isinstance(node, ast.ImportFrom))
        origins = {alias.name: node.module for node in imports for alias in node.names}
        calls = {(origins.get(name, module_name), name) for name in iterate_python_calls(module)}
        assert calls & kernels == set(), module_name
