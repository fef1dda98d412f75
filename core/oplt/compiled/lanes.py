"""`Lanes`: sixteen floats, one for each classifier of a block, as one value in a kernel.

Numba does not vectorise loops this short, so the type maps straight to an LLVM vector.
`+`, `-`, `*` and `/` work lane by lane, and a number stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
I16, I32, F32 = ir.IntType(16), ir.IntType(32), ir.FloatType()
VECTOR = ir.VectorType(F32, LANES)

Lanes = Any


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, VECTOR)


register_model(_LanesType)(_model)
lanes_type = _LanesType()


def instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `build(builder, *values)` callable from kernels.

    Each argument is converted to its given type. `...` takes an array, as a pointer to its bytes.
    """

    def declare(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            values = [
                _convert(context, builder, value, kind, wanted)
                for (value, kind), wanted in zip(given, arguments, strict=True)
            ]
            value = build(builder, *values)
            return context.get_dummy_value() if result is types.void else value

        def typer(_context: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        typer.__name__ = build.__name__
        return intrinsic(typer)

    return declare


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if wanted is ...:
        data = context.make_array(kind)(context, builder, value).data
        return builder.bitcast(data, ir.IntType(8).as_pointer())
    if wanted is lanes_type and kind is not lanes_type:
        return splat(builder, context.cast(builder, value, kind, types.float32), LANES)
    return context.cast(builder, value, kind, wanted)


def splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, count)(None))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define_operator(name: str, *operators: Any) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, _keywords: Any) -> Any:
            return lanes_type(*kinds) if lanes_type in kinds else None

    def apply(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        a, b = (_convert(context, builder, value, kind, lanes_type) for value, kind in given)
        return getattr(builder, name)(a, b)

    for each in operators:
        infer_global(each)(Typing)
        lower_builtin(each, lanes_type, lanes_type)(apply)
        lower_builtin(each, lanes_type, types.Number)(apply)
        lower_builtin(each, types.Number, lanes_type)(apply)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


@instruction(lanes_type, lanes_type)
def everywhere(_builder: Any, value: Any) -> Any:
    return value


@instruction(lanes_type, lanes_type, lanes_type)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return larger(builder, a, b)


@instruction(lanes_type, lanes_type)
def square_root(builder: Any, value: Any) -> Any:
    return call(builder, "llvm.sqrt.v16f32", VECTOR, value)


@instruction(lanes_type, types.uint16, lanes_type, lanes_type)
def where(builder: Any, bits: Any, yes: Any, no: Any) -> Any:
    """`yes` in each lane whose bit is set, `no` in the others."""
    return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES)), yes, no)


@instruction(types.int64, lanes_type, lanes_type)
def below(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which `a < b`."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), I16), ir.IntType(64))


@instruction(types.float32, lanes_type, types.int32)
def lane(builder: Any, value: Any, index: Any) -> Any:
    return builder.extract_element(value, index)


@instruction(types.float32, lanes_type)
def largest_magnitude(builder: Any, value: Any) -> Any:
    value = call(builder, "llvm.fabs.v16f32", VECTOR, value)
    for distance in (8, 4, 2, 1):
        order = ir.VectorType(I32, LANES)([index ^ distance for index in range(LANES)])
        value = larger(builder, value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, I32(0))


@instruction(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@instruction(types.int64, types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)
