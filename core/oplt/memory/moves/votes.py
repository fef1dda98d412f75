"""The vote by which later entries take the earlier ones of their kind to another label."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE
from oplt.memory.budget import FIND, Budget
from oplt.memory.entries import BY_MACHINE
from oplt.memory.moves.change_points import SURE
from oplt.memory.moves.move import Move
from oplt.memory.store import ExampleStore

# Votes spread for `1 / (1 - _DAMPING)` steps on average. More cross a kind, and leak out of it.
_DAMPING, _STEPS = 0.85, 16
# An entry moves if `for_new > _ODDS * for_old + _QUORUM * for_new of the witnesses' neighbours`.
# Less of either finds more of a kind, and takes more entries from other kinds.
_ODDS, _QUORUM = 0.75, 0.1
# At its former rate the kind would have come at least so often since the change point, and within
# this factor as often as the witnesses did. Otherwise they are a burst, or a new kind.
_MISSED, _FACTOR = 3.0, 2.5


class _Votes(NamedTuple):
    members: Array
    """The entries before the change point that had the old label. The other fields are by these."""
    for_old: Array
    for_new: Array
    cast_old: Array
    cast_new: Array
    """The same votes before they spread."""
    natives: Array
    """Of its earlier neighbours with either label, the share that always had the new one."""


def follow_votes(
    store: ExampleStore, old: int, new: int, start: int, left: Budget
) -> Iterator[Move]:
    members, for_old, for_new, _, cast, _ = votes = _votes(store, old, new, start, left)
    is_moved, witnesses = has_moved(store, old, new)[members], cast.sum()
    wins = for_new > _ODDS * for_old + _QUORUM * (for_new * cast).sum() / (witnesses + 1e-9)
    missed = wins.sum() * (len(store.entries) - start) / start
    is_move = max(_MISSED, witnesses / _FACTOR) <= missed <= witnesses * _FACTOR
    if is_move and _is_surprising(votes, wins) and len(onward := members[wins & ~is_moved]):
        yield Move(onward, old, new)
    if len(back := members[is_moved & (_ODDS * for_old > for_new)]):
        yield Move(back, new, old)


def put_back(store: ExampleStore, old: int, new: int, witness: int, left: Budget) -> Iterator[Move]:
    """The moved entries that lose their vote once this witness is against them."""
    if not (is_moved := has_moved(store, old, new)).any():
        return
    start = int(is_moved[:witness].nonzero()[0].max(initial=-1)) + 1
    members, for_old, for_new, *_ = _votes(store, old, new, start, left, against=witness)
    if len(back := members[is_moved[members] & (for_old > for_new)]):
        yield Move(back, new, old)


def _is_surprising(votes: _Votes, wins: Array) -> bool:
    """Whether the new label's share of the winners' kind has risen by more than chance.

    In a kind that always had both labels, chance alone often wins a vote. So the log-likelihood
    ratio must reach `SURE` where they were even, and nothing where the new one never came.
    """
    before = float(np.median(votes.natives[wins])) + 1e-9
    hits, misses = votes.cast_new[wins].sum(), votes.cast_old[wins].sum()
    after = hits / (hits + misses + 1e-9)
    if after <= before:
        return False
    ratio = hits * math.log(after / before) + misses * math.log((1 - after) / (1 - before))
    return bool(ratio >= 2 * before * SURE)


def has_moved(store: ExampleStore, old: int, new: int) -> Array:
    held = store.entries
    is_noted = (held["moved_from"] == old + 1) & (held["moved_to"] == new + 1)
    return is_noted & (held["removed"] == 0) & (old != new)  # type: ignore[no-any-return]


def _votes(
    store: ExampleStore, old: int, new: int, start: int, left: Budget, against: int = NONE
) -> _Votes:
    """The entry `against` votes for the old label. A vote that is too dear has no members."""
    has_old, has_new = store.holding(old), store.holding(new)
    is_early = np.arange(len(has_old)) < start
    is_member = is_early & (has_old & ~has_new | has_moved(store, old, new)) & ~store.rejecting(new)
    if against != NONE:
        has_old[against] = True
    may_vote = ~is_early & (store.entries["labeller"] != BY_MACHINE)
    (members,), (voters,) = is_member.nonzero(), (may_vote & (has_old | has_new)).nonzero()
    size, places = len(members), np.where(is_member, is_member.cumsum() - 1, 0)
    left.take(FIND * len(has_old))
    if not (size and left.affords(size + len(voters))):
        return _Votes(members[:0], *np.zeros((5, 0)))
    left.take(size + len(voters))

    near, weights = neighbours(store, voters)
    is_native = is_early & has_new & ~is_member
    natives = (weights * is_native[near]).sum(1)
    weights *= is_member[near]
    # A voter among entries that always had the new label is simply one of them.
    sides = has_old[voters], ~has_old[voters] & (weights.sum(1) > natives)
    cast = [np.bincount(places[near[side]].ravel(), weights[side].ravel(), size) for side in sides]

    # Personalised PageRank, on the members' graph of nearest neighbours, made symmetric.
    near, weights = neighbours(store, members)
    natives = (weights * is_native[near]).sum(1)
    natives /= natives + (weights * is_member[near]).sum(1) + 1e-9
    rows, columns = is_member[near].nonzero()
    ends, edges = (rows, places[near[rows, columns]]), np.tile(weights[rows, columns], 2)
    heads, tails = np.concatenate(ends), np.concatenate(ends[::-1])
    degrees = np.bincount(heads, edges, size) + 0.1
    edges, reached = edges / degrees[heads], []
    for votes in cast:
        spread: Array = np.zeros(size)
        for _ in range(_STEPS):
            spread = np.bincount(heads, edges * (votes / degrees + _DAMPING * spread)[tails], size)
        reached.append(spread)
    return _Votes(members, reached[0], reached[1], cast[0], cast[1], natives)


def neighbours(store: ExampleStore, numbers: Array) -> tuple[Array, Array]:
    """For each entry a row of other entries, and their shares of `Σ cosine²`."""
    near, cosines = store.nearest_others(numbers)
    weights = cosines**2
    return np.where(near == NONE, 0, near), weights / (weights.sum(1, keepdims=True) + 1e-9)
