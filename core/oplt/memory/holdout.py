"""Drawing the examples that a refit may hold out, to rank them as if they were new."""

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import inline, step
from oplt.compiled.records import NONE
from oplt.memory.entries import BY_MACHINE, BY_PERSON, MENTIONS, UNTESTED, StoreArrays

# At most this share of the entries, and about so many. More validate the ranker better, and leave
# a model that is less like the whole.
SHARE, MOST = 1 / 5, 3000


@inline
def share_of(entries: int) -> float:
    return min(SHARE, MOST / max(1, entries))


@step
def draw(store: StoreArrays, number: int, earlier: int, is_fair: bool) -> bool:
    """Whether a new entry may be held out. A correction takes after the entry that it replaces."""
    entry = store.entries[number]
    if earlier != NONE:
        old = store.entries[earlier]
        entry.draw = old.draw
        for at in range(MENTIONS):
            entry.mentioned[at] = old.mentioned[at]
            entry.mention_bits[0, at] = old.mention_bits[0, at]
            entry.mention_bits[1, at] = old.mention_bits[1, at]
    elif is_fair:
        # Steps of √2 are even, and in step with no period of a stream.
        drawn = ((entry.serial * 0x6A09E667 & 0xFFFFFFFF) + 1) / 2**32
        entry.draw = drawn * (drawn < share_of(number))
    return bool(entry.draw)


def set_aside(held: Array, *, machine_leads: bool) -> Array:
    """Hold out an even sample of the entries that were drawn, and the latest untested ones."""
    is_drawn = (held["draw"] > 0) & (held["draw"] < share_of(len(held)))
    held["set_aside"] = is_drawn & (
        held["labeller"] == (BY_MACHINE if machine_leads else BY_PERSON)
    )
    (untested,) = ((held["labeller"] == UNTESTED) & (held["removed"] == 0)).nonzero()
    held["set_aside"][untested[::-1][: int(share_of(len(held)) * len(held))]] = 1
    return held["set_aside"].nonzero()[0]


def take_back(held: Array) -> tuple[Array, float, Array]:
    """The sample that was set aside, the share of its labeller's entries that it stands for, and
    the untested entries, which now count as tested."""
    is_live = held["removed"] == 0
    (numbers,), held["set_aside"] = (is_live & (held["set_aside"] > 0)).nonzero(), 0
    is_untested = held["labeller"][numbers] == UNTESTED
    sample, untested = numbers[~is_untested], numbers[is_untested]
    whole = (is_live & np.isin(held["labeller"], held["labeller"][sample[:1]])).sum()
    held["labeller"][untested] = BY_PERSON
    return sample, min(1.0, len(sample) / max(1, share_of(len(held)) * whole)), untested
