"""The accessors through which kernels read a `CSRMatrix`. Rows must be in range.

The first two are intrinsics: a call that passes a matrix would count references to its arrays,
which costs more than the two loads that it makes.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.id_order import IdOrder
from graphrec.runtime.jit import kernel, to_int64


def _load_bounds(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Emit the loads of `matrix.bounds[2 * row]` and `matrix.bounds[2 * row + 1]`, as int64."""
    (matrix_type, row_type), (matrix, row) = signature.args, arguments
    bounds = context.make_array(matrix_type[0])(context, builder, builder.extract_value(matrix, 0))
    row = context.cast(builder, row, row_type, types.int64)
    first = builder.add(row, row)
    positions = first, builder.add(first, row.type(1))
    return [builder.zext(builder.load(builder.gep(bounds.data, [p])), row.type) for p in positions]


def _define_row_bounds(_: Any, matrix: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bounds = _load_bounds(context, builder, signature, arguments)
        return context.make_tuple(builder, signature.return_type, bounds)

    return types.UniTuple(types.int64, 2)(matrix, row), generate


def _define_row_length(_: Any, matrix: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, end = _load_bounds(context, builder, signature, arguments)
        return builder.sub(end, start)

    return types.int64(matrix, row), generate


# Return the start and end offsets of a row, and their difference. Callable only from kernels.
get_row_bounds = cast(Callable[[CSRMatrix, Any], tuple[int, int]], intrinsic(_define_row_bounds))
get_row_length = cast(Callable[[CSRMatrix, Any], int], intrinsic(_define_row_length))


@kernel
def get_row_count(matrix: CSRMatrix) -> int:
    return len(matrix.bounds) // 2


@kernel
def get_sort_key(order: IdOrder, index: int) -> float:
    """Return a key that orders `index` as its id is ordered, as `IdOrder.get_key` does."""
    offset = index - order.sorted_count
    if offset < 0:
        return float(index)
    return float(order.appended_keys[offset]) if offset < len(order.appended_keys) else np.inf


@kernel
def lower_bound(matrix: CSRMatrix, low: int, high: int, column: int) -> int:
    """Return the first offset in `low:high`, part of one row, not sorted before `column`.

    The result is `high` if there is none.
    """
    indices, (sorted_count, appended_keys) = matrix.indices, matrix.column_order
    key = get_sort_key(matrix.column_order, column)
    while low < high:
        middle = (low + high) >> 1
        index = indices[np.uint64(middle)]
        if (index if index < sorted_count else appended_keys[index - sorted_count]) < key:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def find_entry(matrix: CSRMatrix, row: int, column: int) -> int:
    """Return the offset of (`row`, `column`) in `matrix.values`, or -1."""
    start, end = get_row_bounds(matrix, row)
    offset = lower_bound(matrix, start, end, to_int64(column))
    return offset if offset < end and matrix.indices[offset] == column else -1
