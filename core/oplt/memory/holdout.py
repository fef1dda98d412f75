"""Drawing the examples that a refit may hold out, to rank them as if they were new."""

from oplt.compiled.jit import inline, step
from oplt.compiled.records import NONE
from oplt.memory.entries import MENTIONS, StoreArrays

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
