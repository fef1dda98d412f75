"""Moves of nearly identical inputs, which are tested as soon as a witness comes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from oplt.compiled.arrays import Array
from oplt.memory.budget import COMPARE, FIND, READ, Budget, has_grown
from oplt.memory.moves.change_points import SURE, WITNESSES, change_point
from oplt.memory.moves.move import Move
from oplt.memory.remember import ALIKE
from oplt.memory.store import CHUNK, ExampleStore

# So many of a pair's latest witnesses are compared with the newest.
_LATEST = 64


def follow_copies(store: ExampleStore, left: Budget) -> Iterator[Move]:
    """The newest entry is a witness."""
    held = store.entries
    if not left.affords((FIND + COMPARE) * len(held)):
        return
    left.take(READ * len(held) + COMPARE * _LATEST)
    expected, instead = held[-1]["expected"], held[-1]["instead"]
    (others,) = ((held["instead"] == instead) & (held["expected"] == expected)).nonzero()
    others = others[held["removed"][others] == 0][-_LATEST:]
    if len(others) < WITNESSES:
        return
    witnesses = others[_are_copies(store, others, others[-1:], ())]
    if len(witnesses) < WITNESSES or not has_grown(len(witnesses) - 1, len(witnesses)):
        return
    # The features that all witnesses share are their kind, and must be most of what they are. A
    # copy has every one, since one that it lacks, such as another account, may be why they differ.
    _, keys, values = store.unit_vectors(witnesses)
    keys, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_shared = counts >= len(witnesses)
    if (values[is_shared[places]] ** 2).sum() < ALIKE * len(witnesses):
        return
    old, new = int(expected) - 1, int(instead) - 1
    has_new = store.holding(new)
    (numbers,) = (store.holding(old) ^ has_new).nonzero()
    left.take(FIND * len(held) + COMPARE * len(numbers))
    copies = numbers[_are_copies(store, numbers, others[-1:], keys[is_shared])]
    ratio, place = change_point(has_new[copies])
    before, after = copies[:place], copies[place:]
    onward = before[~(has_new | store.rejecting(new))[before]]
    is_move = ratio >= SURE and 2 * len(onward) > len(before) and has_new[after].mean() > 0.5
    if is_move and not _came_by_label(store, onward[len(onward) // 2], after):
        yield Move(onward, old, new)


def _came_by_label(store: ExampleStore, middle: int, late: Array) -> bool:
    """Whether the order is that of the labels, and not of time.

    It is if each label came in about one block, or if most other entries among the `late` ones
    have labels that no entry had up to `middle`.
    """
    held = store.entries
    (numbers,) = held["labels"].nonzero()
    firsts = store.held.cells[(held["start"] + held["features"])[numbers]]
    is_sorted = np.count_nonzero(firsts[1:] != firsts[:-1]) < 2 * len(np.unique(firsts))
    others = firsts[(numbers > late[0]) & ~np.isin(numbers, late)]
    return bool(is_sorted or 2 * np.isin(others, firsts[numbers <= middle]).sum() < len(others))


def _are_copies(store: ExampleStore, numbers: Array, original: Array, shared: ArrayLike) -> Array:
    """By entry: whether it is nearly identical to the original, and has all the `shared` keys."""
    _, keys, values = store.unit_vectors(original)
    order, result = keys.argsort(), np.zeros(len(numbers), np.bool_)
    for start in range(0, len(numbers), CHUNK):
        rows, own, weights = store.unit_vectors(numbers[start : start + CHUNK])
        places = order[np.minimum(keys.searchsorted(own, sorter=order), len(keys) - 1)]
        cosines = np.bincount(rows, weights * values[places] * (keys[places] == own))
        has_shared = np.bincount(rows, np.isin(own, shared)) >= np.size(shared)
        result[start : start + CHUNK] = (cosines >= ALIKE) & has_shared
    return result
