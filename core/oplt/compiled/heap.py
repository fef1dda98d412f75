"""A binary min-heap of integers, with the bits `cost:32, place:32`.

The bits of a float that is not negative sort as its value does.
"""

from typing import Any

from numba import types

from oplt.compiled.arrays import Array
from oplt.compiled.jit import inline, u64
from oplt.compiled.lanes import F32, I32, instruction

LAST = 2**63 - 1


@instruction(types.int64, types.float32, types.int64)
def entry(builder: Any, cost: Any, place: Any) -> Any:
    bits = builder.zext(builder.and_(builder.bitcast(cost, I32), I32(0x7FFFFFFF)), place.type)
    return builder.or_(builder.shl(bits, place.type(32)), place)


@instruction(types.float32, types.int64)
def cost_of(builder: Any, packed: Any) -> Any:
    return builder.bitcast(builder.trunc(builder.lshr(packed, packed.type(32)), I32), F32)


@inline
def place_of(packed: int) -> int:
    return packed & 0xFFFFFFFF


@inline
def push(heap: Array, size: int, packed: int) -> int:
    at = size
    while at and heap[u64((at - 1) >> 1)] > packed:
        heap[u64(at)] = heap[u64((at - 1) >> 1)]
        at = (at - 1) >> 1
    heap[u64(at)] = packed
    return size + 1


@inline
def replace_least(heap: Array, size: int, packed: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[u64(min(child + 1, size - 1))] < heap[u64(child)]
        if heap[u64(child)] >= packed:
            break
        heap[u64(at)] = heap[u64(child)]
        at = child
    heap[u64(at)] = packed
