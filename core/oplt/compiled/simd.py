"""Vector loads and stores at a byte offset into an array. Nothing here checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types

from oplt.compiled.lanes import (
    F32,
    I16,
    I32,
    LANES,
    VECTOR,
    call,
    instruction,
    lanes_type,
    larger,
    splat,
)

# A 16-bit code holds a float from 1 to 65536, with four bits of exponent and twelve of fraction.
_ONE, _DROPPED_BITS = 0x3F800000, 11


def _at(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def _resize(builder: Any, value: Any, count: int) -> Any:
    """The first `count` elements, padded with zeros."""
    order = [min(index, value.type.count) for index in range(count)]
    return builder.shuffle_vector(value, value.type(None), ir.VectorType(I32, count)(order))


def _float_access(width: int) -> tuple[Any, Any]:
    kind = ir.VectorType(F32, width)

    @instruction(lanes_type, ..., types.int64)
    def load(builder: Any, data: Any, offset: Any) -> Any:
        return _resize(builder, builder.load(_at(builder, data, offset, kind), align=4), LANES)

    @instruction(types.void, ..., types.int64, lanes_type)
    def store(builder: Any, data: Any, offset: Any, value: Any) -> None:
        builder.store(_resize(builder, value, width), _at(builder, data, offset, kind), align=4)

    return load, store


def _short_access(width: int) -> tuple[Any, Any]:
    kind, whole = ir.VectorType(I16, width), ir.VectorType(I32, LANES)

    @instruction(lanes_type, ..., types.int64)
    def load(builder: Any, data: Any, offset: Any) -> Any:
        shorts = builder.load(_at(builder, data, offset, kind), align=2)
        return builder.sitofp(_resize(builder, shorts, LANES), VECTOR)

    @instruction(types.void, ..., types.int64, lanes_type, types.int32)
    def add(builder: Any, data: Any, offset: Any, change: Any, dither: Any) -> None:
        """Add `floor((change + dither) / 256)`, saturating. The dither runs from 0 to 255."""
        limit = 32767.0 * 256
        change = larger(builder, change, VECTOR([-limit] * LANES))
        high = VECTOR([limit] * LANES)
        change = builder.select(builder.fcmp_ordered("<", change, high), change, high)
        fine = builder.add(builder.fptosi(change, whole), splat(builder, dither, LANES))
        coarse = _resize(builder, builder.ashr(fine, whole([8] * LANES)), width)
        place = _at(builder, data, offset, kind)
        old, new = builder.load(place, align=2), builder.trunc(coarse, kind)
        builder.store(call(builder, f"llvm.sadd.sat.v{width}i16", kind, old, new), place, align=2)

    return load, add


load_16_floats, store_16_floats = _float_access(16)
load_4_floats, store_4_floats = _float_access(4)
load_16_shorts, add_16_shorts = _short_access(16)
load_4_shorts, add_4_shorts = _short_access(4)


@instruction(types.float32, ..., types.int64)
def load_code(builder: Any, data: Any, offset: Any) -> Any:
    code = builder.zext(builder.load(_at(builder, data, offset, I16), align=2), I32)
    return builder.bitcast(builder.add(builder.shl(code, I32(_DROPPED_BITS)), I32(_ONE)), F32)


@instruction(types.void, ..., types.int64, types.float32, types.int32)
def store_code(builder: Any, data: Any, offset: Any, value: Any, dither: Any) -> None:
    bits = builder.sub(builder.bitcast(value, I32), I32(_ONE))
    bits = builder.add(bits, builder.shl(dither, I32(_DROPPED_BITS - 8)))
    code = call(builder, "llvm.umin.i32", I32, builder.lshr(bits, I32(_DROPPED_BITS)), I32(0xFFFF))
    builder.store(builder.trunc(code, I16), _at(builder, data, offset, I16), align=2)


@instruction(types.int64, ..., types.int64, types.uint32)
def first_of_8(builder: Any, data: Any, offset: Any, key: Any) -> Any:
    """The place of `key` among eight 32-bit keys, or 8."""
    keys = builder.load(_at(builder, data, offset, ir.VectorType(I32, 8)), align=4)
    equal = builder.icmp_unsigned("==", keys, splat(builder, key, 8))
    bits = builder.zext(builder.bitcast(equal, ir.IntType(8)), ir.IntType(64))
    return builder.cttz(builder.or_(bits, bits.type(256)), ir.IntType(1)(1))


@instruction(types.int64, ..., types.int64, types.uint32, types.uint32)
def matches_of_16(builder: Any, data: Any, offset: Any, mask: Any, value: Any) -> Any:
    """A bit for each of sixteen 32-bit cells in which `cell & mask == value`."""
    cells = builder.load(_at(builder, data, offset, ir.VectorType(I32, 16)), align=4)
    masked = builder.and_(cells, splat(builder, mask, 16))
    equal = builder.icmp_unsigned("==", masked, splat(builder, value, 16))
    return builder.zext(builder.bitcast(equal, I16), ir.IntType(64))


@instruction(types.void, ..., types.int64)
def prefetch(builder: Any, data: Any, offset: Any) -> None:
    place = builder.gep(data, [offset])
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(3), I32(1))
