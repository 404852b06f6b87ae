"""Explicit SIMD operations on vectors of LANE_COUNT float32 values, callable only from kernels.

numba vectorizes only long inner loops, so it cannot keep a tile of sums in registers or treat one
short row as a vector. These intrinsics emit LLVM's portable vector instructions instead.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils

LANE_COUNT = 8

_intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_INT32 = ir.IntType(32)
_IR_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_ZEROS = ir.Constant(_IR_VECTOR, None)


class _VectorType(types.Type):  # type: ignore[misc]
    """The numba type of a vector."""


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _IR_VECTOR)


_VECTOR = _VectorType(f"float32x{LANE_COUNT}")


def _emit_call(builder: Any, name: str, result_type: Any, *arguments: Any, **options: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments, **options)


def _emit_broadcast(builder: Any, value: Any) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, LANE_COUNT), ir.Undefined)
    lanes = ir.Constant(ir.VectorType(_INT32, LANE_COUNT), None)
    return builder.shuffle_vector(builder.insert_element(vector, value, _INT32(0)), vector, lanes)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Return a pointer to `matrix[row, column]`, and the number of columns from there on."""
    matrix_type = signature.args[0]
    matrix = context.make_array(matrix_type)(context, builder, arguments[0])
    indices = [context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, matrix_type, matrix, indices)
    width = builder.sub(builder.extract_value(matrix.shape, 1), indices[1])
    return builder.bitcast(pointer, _IR_VECTOR.as_pointer()), width


def _emit_partial_copy(builder: Any, target: Any, source: Any, width: Any) -> None:
    """Copy `width` lanes, or none if it is negative."""
    count = builder.select(builder.icmp_signed(">", width, width.type(0)), width, width.type(0))
    cgutils.raw_memcpy(builder, target, source, count, 4)


def _is_matrix(numba_type: Any) -> bool:
    return bool((numba_type.dtype, numba_type.ndim, numba_type.layout) == (types.float32, 2, "C"))


@_intrinsic
def load_vector(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return `matrix[row, column : column + LANE_COUNT]`, which must be within the row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, arguments)[0], align=4)

    return (_VECTOR(matrix, row, column), generate) if _is_matrix(matrix) else None


@_intrinsic
def store_vector(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` to `matrix[row, column : column + LANE_COUNT]`, within the row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_address(context, builder, signature, arguments)[0]
        builder.store(arguments[3], pointer, align=4)

    return (types.void(matrix, row, column, _VECTOR), generate) if _is_matrix(matrix) else None


@_intrinsic
def load_clipped(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """As `load_vector`, with 0 in the lanes past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, width = _emit_address(context, builder, signature, arguments)
        result, padded = (cgutils.alloca_once(builder, _IR_VECTOR) for _ in range(2))
        is_whole = builder.icmp_signed(">=", width, width.type(LANE_COUNT))
        with builder.if_else(is_whole, likely=True) as (whole_branch, partial_branch):
            with whole_branch:
                builder.store(builder.load(pointer, align=4), result)
            with partial_branch:
                builder.store(_ZEROS, padded)
                _emit_partial_copy(builder, padded, pointer, width)
                builder.store(builder.load(padded), result)
        return builder.load(result)

    return (_VECTOR(matrix, row, column), generate) if _is_matrix(matrix) else None


@_intrinsic
def store_clipped(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """As `store_vector`, dropping the lanes past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, width = _emit_address(context, builder, signature, arguments)
        is_whole = builder.icmp_signed(">=", width, width.type(LANE_COUNT))
        with builder.if_else(is_whole, likely=True) as (whole_branch, partial_branch):
            with whole_branch:
                builder.store(arguments[3], pointer, align=4)
            with partial_branch:
                source = cgutils.alloca_once_value(builder, arguments[3])
                _emit_partial_copy(builder, pointer, source, width)

    return (types.void(matrix, row, column, _VECTOR), generate) if _is_matrix(matrix) else None


@_intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return the vector with `value` in every lane."""
    return _VECTOR(types.float32), lambda _, builder, __, values: _emit_broadcast(builder, *values)


@_intrinsic
def get_lane(_: Any, vector: Any, lane: Any) -> Any:
    """Return `vector[lane]`."""
    signature = types.float32(_VECTOR, types.intp)
    return signature, lambda _, builder, __, values: builder.extract_element(*values)


@_intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, fused where the CPU can."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, f"llvm.fmuladd.v{LANE_COUNT}f32", _IR_VECTOR, *arguments)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


@_intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{LANE_COUNT}f32", ir.FloatType()(-0.0)
        return _emit_call(builder, name, zero.type, zero, *arguments, fastmath=("reassoc",))

    return types.float32(_VECTOR), generate


def _define_binary_operation(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @_intrinsic
    def apply_to_lanes(_: Any, left: Any, right: Any) -> Any:
        return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, values: emit(builder, *values)

    return apply_to_lanes


add = _define_binary_operation(ir.IRBuilder.fadd)
multiply = _define_binary_operation(ir.IRBuilder.fmul)
maximum = _define_binary_operation(
    lambda builder, left, right: builder.select(builder.fcmp_ordered(">", left, right), left, right)
)
