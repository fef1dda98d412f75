"""Which pairs of labels are put to the vote, and from which entry on."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from oplt.compiled.arrays import Array
from oplt.memory import budget
from oplt.memory.budget import FIND, READ, has_grown
from oplt.memory.moves.change_points import SURE, change_point, rise
from oplt.memory.moves.move import Move
from oplt.memory.moves.votes import follow_votes, neighbours
from oplt.memory.rehearsal import recall
from oplt.memory.store import ExampleStore

# Moves come together. Once this share of the entries have moved, and until the store has grown by
# the second share, a pair is put to the vote if its witnesses have risen by the ratio `_LIKELY`.
_REORGANISED, _LASTING, _LIKELY = 0.005, 1 / 3, 0.5
# Samples of so many examples since the change point must agree with those before it, by this share
# of the usual. They do not where labels come in stages, or where only errors get feedback.
_SAMPLE, _STEADY = 64, 2 / 3


def follow_pairs(store: ExampleStore, age: int, period: int) -> Iterator[Move]:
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
        if not left.affords(FIND * len(held) + len(by_expected.get(old, ()))):
            return
        numbers, is_witness = expecting(old, new)
        left.take(READ * len(numbers))
        ratio, place = change_point(is_witness)
        if ratio >= SURE:
            start = int(numbers[place])
        elif (old, new) in moved:
            start = int(moved[old, new][-1]) + 1
        elif shared and rise(is_witness, numbers.searchsorted([shared]))[0] >= _LIKELY:
            start = shared
        else:
            continue
        others, is_against = expecting(new, old)
        voters = np.append(numbers[is_witness], others[is_against])
        voters = voters[voters >= start]
        is_due = has_grown(int((voters < recent).sum()), len(voters))
        if is_due and 0 < start < len(held) and _is_steady(sample(), start):
            yield from follow_votes(store, old, new, start, left)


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
    near, weights = neighbours(store, numbers)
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
