"""`Lanes`: a few float64 that numba holds in one vector register and operates on at once.

LLVM's own vectorizer handles only long inner loops, and a Kalman update has none. So kernels are explicit: they
`load` a row of an array whose last axis is `LANES` long, apply ordinary arithmetic to it (a scalar stands for the same
value in every lane), and `store` it. LLVM lowers the vectors to whatever the processor has.

The vectors exist only inside compiled code. Nothing checks bounds: a row counts from the start of a C-ordered array.
"""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_cast, models, overload, register_model

from rigstate.core.arrays import Floats

LANES = 4
"""One AVX2 register. Stored filter states have this layout, so it must not depend on the processor."""

type Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INTEGER_VECTOR = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52
_CACHE_LINE_BYTES = 64


def allocate_aligned(*shape: int) -> Floats:
    """Return zeros of `shape` that start on a cache line. NumPy's own alignment makes half of all loads cross one."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE_BYTES // 8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // 8
    return buffer[start : start + size].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _is_dense(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


def _get_data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _get_row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    element = builder.gep(_get_data_pointer(context, builder, array_type, array), [builder.mul(row, row.type(LANES))])
    return builder.bitcast(element, _VECTOR.as_pointer())


def _build_vector(builder: Any, elements: list[Any]) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for index, element in enumerate(elements):
        vector = builder.insert_element(vector, element, ir.IntType(32)(index))
    return vector


def _emit_on_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `build(builder, *vectors)` as a code generator that first broadcasts any scalar argument."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(context.cast(builder, value, value_type, _lanes) for value, value_type in pairs))

    return emit


@lower_cast(types.Number, _LanesType)
def _cast_scalar(context: Any, builder: Any, number_type: Any, _: Any, number: Any) -> Any:
    return _build_vector(builder, [context.cast(builder, number, number_type, types.float64)] * LANES)


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Return `number` in every lane."""
    return _lanes(number), _emit_on_lanes(lambda _, vector: vector)


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Return `array.reshape(-1, LANES)[row]`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_get_row_pointer(context, builder, array, *values), align=8)

    return (_lanes(array, types.intp), emit) if _is_dense(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Assign `value` to `array.reshape(-1, LANES)[row]`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _get_row_pointer(context, builder, array, *values[:2]), align=8)

    return (types.void(array, types.intp, _lanes), emit) if _is_dense(array) and value == _lanes else None


@intrinsic
def gather(_: Any, array: Any, indices: Any, offset: Any) -> Any:
    """Return `array.ravel()[index + offset]` for each of a tuple of `LANES` `indices`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = builder.gep(_get_data_pointer(context, builder, array, values[0]), [values[2]])
        pointers = [builder.gep(start, [builder.extract_value(values[1], lane)]) for lane in range(LANES)]
        return _build_vector(builder, [builder.load(pointer) for pointer in pointers])

    return (_lanes(array, types.UniTuple(types.intp, LANES), types.intp), emit) if _is_dense(array) else None


@intrinsic
def get_lane(_: Any, value: Any, index: Any) -> Any:
    """Return the number in lane `index` of `value`."""
    return types.float64(_lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def select_greater(_: Any, left: Any, right: Any, if_greater: Any, otherwise: Any) -> Any:
    """Return `if_greater` in each lane where `left` > `right`, and `otherwise` in the rest, including for NaN."""

    def build(builder: Any, *vectors: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *vectors[:2]), *vectors[2:])

    return _lanes(left, right, if_greater, otherwise), _emit_on_lanes(build)


@intrinsic
def mask_greater(_: Any, left: Any, right: Any) -> Any:
    """Return an integer whose bit i is set if `left` > `right` in lane i."""

    def build(builder: Any, *vectors: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *vectors), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(left, right), _emit_on_lanes(build)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """Return the square root of each lane of `value`."""

    def build(builder: Any, vector: Any) -> Any:
        name = f"llvm.sqrt.v{LANES}f64"
        function = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), name
        )
        return builder.call(function, [vector])

    return _lanes(value), _emit_on_lanes(build)


@intrinsic
def add_to_exponent(_: Any, value: Any, low_bits: Any) -> Any:
    """Multiply `value` by 2 to the power of the signed integer in the last 12 mantissa bits of `low_bits`."""

    def build(builder: Any, *vectors: Any) -> Any:
        bits, exponent = (builder.bitcast(vector, _INTEGER_VECTOR) for vector in vectors)
        return builder.bitcast(builder.add(bits, builder.shl(exponent, _splat(_MANTISSA_BITS))), _VECTOR)

    return _lanes(value, low_bits), _emit_on_lanes(build)


@intrinsic
def split_exponent(_: Any, value: Any) -> Any:
    """Return m from sqrt(1/2) to sqrt(2), and the integer e, such that a positive, normal `value` is m x 2 ** e."""
    [lower_bound_bits] = struct.unpack("q", struct.pack("d", math.sqrt(0.5)))
    result_type = types.UniTuple(_lanes, 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _INTEGER_VECTOR)
        exponent = builder.ashr(builder.sub(bits, _splat(lower_bound_bits)), _splat(_MANTISSA_BITS))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _splat(_MANTISSA_BITS))), _VECTOR)
        narrow_exponent = builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES))
        return context.make_tuple(builder, result_type, [mantissa, builder.sitofp(narrow_exponent, _VECTOR)])

    return result_type(_lanes), emit


def _splat(integer: int) -> Any:
    return ir.Constant(_INTEGER_VECTOR, [integer] * LANES)


def _define_operator(functions: list[Callable[..., Any]], build: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), _emit_on_lanes(build)

    def resolve(left, right):  # type: ignore[no-untyped-def]  # numba requires the exact signature of the lambda
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    for function in functions:
        overload(function)(resolve)


# "contract" allows fused multiply-adds and nothing else: NaN and infinity keep their meaning.
_define_operator([operator.add, operator.iadd], lambda builder, *operands: builder.fadd(*operands, flags=["contract"]))
_define_operator([operator.sub, operator.isub], lambda builder, *operands: builder.fsub(*operands, flags=["contract"]))
_define_operator([operator.mul, operator.imul], lambda builder, *operands: builder.fmul(*operands, flags=["contract"]))
_define_operator([operator.truediv, operator.itruediv], lambda builder, *operands: builder.fdiv(*operands))
