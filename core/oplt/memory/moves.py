"""Noticing that a kind of input has moved from one label to another, and finding its old entries.

Each entry notes the label that its neighbours *expected*. If it had another instead, it is a
*witness* of that pair of labels. A move shows as a change point in one of two sequences:

- The entries that expected the old label, among which the witnesses become more frequent. The
  entries since then vote, each for its own label, and their votes diffuse among the older ones.
- The entries that are nearly identical to a witness, whose label changes. All older ones follow.

All evidence is kept in the entries. A pair is judged anew as further witnesses come, so an entry
that was moved too soon is put back. A test that the budget cannot pay for is skipped, and waits for
more witnesses. Only people's entries are witnesses, and only theirs vote.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE
from oplt.memory import budget
from oplt.memory.budget import Budget
from oplt.memory.entries import BY_MACHINE
from oplt.memory.rehearsal import recall
from oplt.memory.remember import ALIKE, COPIES
from oplt.memory.store import CHUNK, ExampleStore

# A change point needs so many witnesses, and this log-likelihood ratio.
_WITNESSES, _SURE = 3, 9.0
# Moves come together. Once this share of the entries have moved, and until the store has grown by
# the second share, a pair is put to the vote if its witnesses have risen by the ratio `_LIKELY`.
_REORGANISED, _LASTING, _LIKELY = 0.005, 1 / 3, 0.5
# Pairs are tested once in so many examples, or in a large store so many times as it doubles.
_PERIOD, _SCANS = 128, 64
# A test reads every entry of a label, so the next one waits until its witnesses, for and
# against, have grown by this factor. Less follows a move sooner, and slows a stream of repeats.
_GROWTH = 1.2
# In searches, what it costs for each entry to read a field, to find a label, or to compare inputs.
_READ, _FIND, _COMPARE = 2**-11, 2**-6, 2**-3
# Votes spread for `1 / (1 - _DAMPING)` steps on average. More cross a kind, and leak out of it.
_DAMPING, _STEPS = 0.85, 16
# An entry moves if `for_new > _ODDS * for_old + _QUORUM * for_new of the witnesses' neighbours`.
# Less of either finds more of a kind, and takes more entries from other kinds.
_ODDS, _QUORUM = 0.75, 0.1
# At its former rate the kind would have come at least so often since the change point, and within
# this factor as often as the witnesses did. Otherwise they are a burst, or a new kind.
_MISSED, _FACTOR = 3.0, 2.5
# Samples of so many examples since the change point must agree with those before it, by this share
# of the usual. They do not where labels come in stages, or where only errors get feedback.
_SAMPLE, _STEADY = 64, 2 / 3


class Move(NamedTuple):
    """Entries that are to have one label in the place of another."""

    numbers: Array
    old: int
    new: int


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


def after_run(store: ExampleStore, age: int, cosines: Array) -> Iterator[Move]:
    """The moves that are due at this age. Each must be made before the next is asked for.

    `cosines` are those of the last example's neighbours.
    """
    if cosines[COPIES - 1] >= ALIKE:
        newest = store.entries[-1]
        if newest["instead"] and newest["serial"] == age - 1:
            yield from _follow_copies(store, store.budget(budget.COPIES, age))
    if age % _PERIOD == 0 and (size := len(store.entries)):
        period = max(_PERIOD, 2 ** size.bit_length() // (2 * _SCANS))
        if age % period == 0:
            yield from _follow_pairs(store, age, period)


def after_removal(store: ExampleStore, number: int, age: int) -> Iterator[Move]:
    """A witness that is corrected or withdrawn votes against the move that it helped to make."""
    held, left = store.entries, store.budget(budget.UNDOING, age)
    old, new = int(held[number]["expected"]) - 1, int(held[number]["instead"]) - 1
    if new == NONE or not left.affords(len(held)):
        return
    left.take(_READ * len(held))
    if not (is_moved := _is_moved(store, old, new)).any():
        return
    start = int(is_moved[:number].nonzero()[0].max(initial=-1)) + 1
    members, for_old, for_new, *_ = _votes(store, old, new, start, left, against=number)
    if len(back := members[is_moved[members] & (for_old > for_new)]):
        yield Move(back, new, old)


def change_point(is_new: Array) -> tuple[float, int]:
    """The highest log-likelihood ratio for a rise in the rate of `is_new`, and the rise's place."""
    places = is_new.nonzero()[0][: 1 - _WITNESSES]
    if not len(places):
        return 0.0, len(is_new)
    ratios = _rise(is_new, places)
    return float(ratios.max()), int(places[ratios.argmax()])


def _rise(is_new: Array, places: Array) -> Array:
    """The log-likelihood ratio for a higher rate from each place on, against one rate."""
    (hits,), total = is_new.nonzero(), len(is_new)
    before = hits.searchsorted(places)
    split = _fit(before, places) + _fit(len(hits) - before, total - places)
    return (split - _fit(len(hits), total)) * (before * total < len(hits) * places)  # type: ignore[no-any-return]


def _fit(hits: Array | int, trials: Array | int) -> Array:
    """The greatest log-likelihood of so many Bernoulli trials."""
    counts = np.array([hits, trials - hits, trials])
    terms = counts * np.log(np.maximum(counts, 1))
    return terms[0] + terms[1] - terms[2]  # type: ignore[no-any-return]


# Nearly identical inputs


def _follow_copies(store: ExampleStore, left: Budget) -> Iterator[Move]:
    """The newest entry is a witness."""
    held = store.entries
    if not left.affords((_FIND + _COMPARE) * len(held)):
        return
    left.take(_READ * len(held) + _COMPARE * _SAMPLE)
    expected, instead = held[-1]["expected"], held[-1]["instead"]
    (others,) = ((held["instead"] == instead) & (held["expected"] == expected)).nonzero()
    others = others[held["removed"][others] == 0][-_SAMPLE:]
    if len(others) < _WITNESSES:
        return
    witnesses = others[_are_copies(store, others, others[-1:], ())]
    if len(witnesses) < _WITNESSES or not _has_grown(len(witnesses) - 1, len(witnesses)):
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
    left.take(_FIND * len(held) + _COMPARE * len(numbers))
    copies = numbers[_are_copies(store, numbers, others[-1:], keys[is_shared])]
    ratio, place = change_point(has_new[copies])
    before, after = copies[:place], copies[place:]
    onward = before[~(has_new | store.rejecting(new))[before]]
    is_move = ratio >= _SURE and 2 * len(onward) > len(before) and has_new[after].mean() > 0.5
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


# Kinds of inputs


def _follow_pairs(store: ExampleStore, age: int, period: int) -> Iterator[Move]:
    held, left = store.entries, store.budget(budget.VOTES, age)
    (live,) = ((held["removed"] == 0) & (held["expected"] > 0)).nonzero()
    by_expected = _groups(live, held["expected"][live] - 1)

    def expecting(label: int, instead: int) -> tuple[Array, Array]:
        """The entries that expected the label, and whether each had the other instead."""
        numbers = by_expected.get(label, live[:0])
        return numbers, held["instead"][numbers] == instead + 1

    # By pair: the entries that have moved.
    (noted,) = (held["moved_from"] != held["moved_to"]).nonzero()
    noted = noted[held["removed"][noted] == 0]
    moved = _by_pair(noted, held["moved_from"][noted], held["moved_to"][noted])
    lately = [own for own in moved.values() if own[-1] * (1 + _LASTING) > len(held)]
    is_reorganised = sum(map(len, lately)) >= max(1, _REORGANISED * len(held))
    shared = int(np.median([own[-1] + 1 for own in lately])) if is_reorganised else 0

    recent = held["serial"].searchsorted(age - period * (1 + is_reorganised))
    late = live[live >= recent]
    fresh = {*_by_pair(late, held["expected"][late], held["instead"][late])}
    sample = cache(lambda: _sample(store))
    pairs = fresh | moved.keys() & {pair[::-1] for pair in fresh}
    # The cheapest come first, lest one frequent label use up the budget.
    for old, new in sorted(pairs, key=lambda pair: (len(by_expected.get(pair[0], ())), pair)):
        if not left.affords(_FIND * len(held) + len(by_expected.get(old, ()))):
            return
        numbers, is_witness = expecting(old, new)
        left.take(_READ * len(numbers))
        ratio, place = change_point(is_witness)
        if ratio >= _SURE:
            start = int(numbers[place])
        elif (old, new) in moved:
            start = int(moved[old, new][-1]) + 1
        elif shared and _rise(is_witness, numbers.searchsorted([shared]))[0] >= _LIKELY:
            start = shared
        else:
            continue
        others, is_against = expecting(new, old)
        voters = np.append(numbers[is_witness], others[is_against])
        voters = voters[voters >= start]
        is_due = _has_grown(int((voters < recent).sum()), len(voters))
        if is_due and 0 < start < len(held) and _is_steady(sample(), start):
            yield from _follow_votes(store, old, new, start, left)


def _has_grown(before: int, now: int) -> bool:
    """Whether a count has passed a power of `_GROWTH`.

    >>> _has_grown(0, 1), _has_grown(3, 4), _has_grown(100, 101), _has_grown(100, 120)
    (True, True, False, True)
    """
    return not before or int(math.log(before, _GROWTH)) < int(math.log(now, _GROWTH))


def _groups(numbers: Array, keys: Array) -> dict[int, Array]:
    """The entries by their keys, each group in order."""
    order = keys.argsort(kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(numbers[order], firsts)[1:], strict=True))


def _by_pair(numbers: Array, olds: Array, news: Array) -> dict[tuple[int, int], Array]:
    """The entries by the two labels that they note, where those differ."""
    is_pair = (olds > 0) & (news > 0) & (olds != news)
    groups = _groups(numbers[is_pair], ((olds - 1).astype(np.int64) << 32 | news - 1)[is_pair])
    return {divmod(code, 2**32): own for code, own in groups.items()}


def _sample(store: ExampleStore) -> tuple[Array, Array, Array]:
    """Entries spread over the store, and then its latest; their neighbours; and the weights of
    those that share a label with them."""
    total = len(store.entries)
    spans = (0, total - 1, _SAMPLE), (max(0, total - _SAMPLE), total - 1, _SAMPLE)
    numbers = np.concatenate([np.linspace(*span) for span in spans]).astype(np.int64)
    near, weights = _neighbours(store, numbers)
    own, other = (recall(store.held, part)[1] for part in (numbers, near.ravel()))
    rows = np.repeat(np.arange(len(numbers)), np.diff(own.bounds))
    places = np.repeat(np.arange(near.size), np.diff(other.bounds))
    is_shared = np.isin(places // near.shape[1] << 32 | other.labels, rows << 32 | own.labels)
    agrees = np.bincount(places[is_shared], minlength=near.size).reshape(near.shape) > 0
    return numbers, near, weights * agrees


def _is_steady(sample: tuple[Array, Array, Array], start: int) -> bool:
    """Whether the entries from `start` on agree with the earlier ones as those do together."""
    numbers, near, weights = sample
    agreement, is_late = (weights * (near < start)).sum(1), numbers >= start
    since = min(agreement[is_late].mean(), agreement[_SAMPLE:][is_late[_SAMPLE:]].mean())
    return bool(since >= _STEADY * agreement[~is_late].mean())


def _follow_votes(
    store: ExampleStore, old: int, new: int, start: int, left: Budget
) -> Iterator[Move]:
    members, for_old, for_new, _, cast, _ = votes = _votes(store, old, new, start, left)
    is_moved, witnesses = _is_moved(store, old, new)[members], cast.sum()
    wins = for_new > _ODDS * for_old + _QUORUM * (for_new * cast).sum() / (witnesses + 1e-9)
    missed = wins.sum() * (len(store.entries) - start) / start
    is_move = max(_MISSED, witnesses / _FACTOR) <= missed <= witnesses * _FACTOR
    if is_move and _is_surprising(votes, wins) and len(onward := members[wins & ~is_moved]):
        yield Move(onward, old, new)
    if len(back := members[is_moved & (_ODDS * for_old > for_new)]):
        yield Move(back, new, old)


def _is_surprising(votes: _Votes, wins: Array) -> bool:
    """Whether the new label's share of the winners' kind has risen by more than chance.

    In a kind that always had both labels, chance alone often wins a vote. So the log-likelihood
    ratio must reach `_SURE` where they were even, and nothing where the new one never came.
    """
    before = float(np.median(votes.natives[wins])) + 1e-9
    hits, misses = votes.cast_new[wins].sum(), votes.cast_old[wins].sum()
    after = hits / (hits + misses + 1e-9)
    if after <= before:
        return False
    ratio = hits * math.log(after / before) + misses * math.log((1 - after) / (1 - before))
    return bool(ratio >= 2 * before * _SURE)


def _is_moved(store: ExampleStore, old: int, new: int) -> Array:
    held = store.entries
    is_noted = (held["moved_from"] == old + 1) & (held["moved_to"] == new + 1)
    return is_noted & (held["removed"] == 0) & (old != new)  # type: ignore[no-any-return]


def _votes(
    store: ExampleStore, old: int, new: int, start: int, left: Budget, against: int = NONE
) -> _Votes:
    """The entry `against` votes for the old label. A vote that is too dear has no members."""
    has_old, has_new = store.holding(old), store.holding(new)
    is_early = np.arange(len(has_old)) < start
    is_member = is_early & (has_old & ~has_new | _is_moved(store, old, new)) & ~store.rejecting(new)
    if against != NONE:
        has_old[against] = True
    may_vote = ~is_early & (store.entries["labeller"] != BY_MACHINE)
    (members,), (voters,) = is_member.nonzero(), (may_vote & (has_old | has_new)).nonzero()
    size, places = len(members), np.where(is_member, is_member.cumsum() - 1, 0)
    left.take(_FIND * len(has_old))
    if not (size and left.affords(size + len(voters))):
        return _Votes(members[:0], *np.zeros((5, 0)))
    left.take(size + len(voters))

    near, weights = _neighbours(store, voters)
    is_native = is_early & has_new & ~is_member
    natives = (weights * is_native[near]).sum(1)
    weights *= is_member[near]
    # A voter among entries that always had the new label is simply one of them.
    sides = has_old[voters], ~has_old[voters] & (weights.sum(1) > natives)
    cast = [np.bincount(places[near[side]].ravel(), weights[side].ravel(), size) for side in sides]

    # Personalised PageRank, on the members' graph of nearest neighbours, made symmetric.
    near, weights = _neighbours(store, members)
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


def _neighbours(store: ExampleStore, numbers: Array) -> tuple[Array, Array]:
    """For each entry a row of other entries, and their shares of `Σ cosine²`."""
    near, cosines = store.nearest_others(numbers)
    weights = cosines**2
    return np.where(near == NONE, 0, near), weights / (weights.sum(1, keepdims=True) + 1e-9)
