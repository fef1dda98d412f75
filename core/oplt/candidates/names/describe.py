"""What the mentions in a text say of each candidate."""

import math
from typing import Annotated

import numpy as np

from oplt.candidates.evidence import BASE, EXAMPLES, MENTION, Columns, Evidence, add
from oplt.candidates.names.mentions import Mentions, NameIndex, find
from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import inline, kernel
from oplt.compiled.records import NONE
from oplt.features.weigh import Packed
from oplt.memory.entries import ENTRY, MENTIONS

PROPOSALS = 8

COLUMNS = Columns()
COVERAGE = COLUMNS.add("coverage")  # the share of the name that the text holds
WHOLE_NAME = COLUMNS.add("whole_name")  # coverage⁴
STRENGTH = COLUMNS.add("strength", prior=2.2)  # match / 2, where match = ln(1 + 10 strength)

# A label with no example has learned only its name, so the main source says little of it:
#   by_name = _BY_MAIN * odds + _BY_MATCH * match + _OFFSET
#   odds = max(by_name, odds - _DOUBT * (best match - match))
_BY_MAIN, _BY_MATCH, _OFFSET, _DOUBT = 0.1, 1.5, -4.7, 20.0


@kernel
def describe(evidence: Evidence, first: int, mentions: Mentions, rows: Int64s) -> None:
    for index, row in enumerate(rows):
        if row == NONE:
            continue
        for place, label in enumerate(mentions.labels[index]):
            at = NONE if label == NONE else add(evidence, row, label)
            if at != NONE:
                own, coverage = evidence.columns[row, at], mentions.coverages[index, place]
                own[MENTION] = own[first + COVERAGE] = coverage
                own[first + WHOLE_NAME] = coverage**4
                own[first + STRENGTH] = math.log(1 + 10 * mentions.strengths[index, place]) / 2
        best = math.log(1 + 10 * mentions.strengths[index, 0])
        for at in range(evidence.lengths[row]):
            own = evidence.columns[row, at]
            if not own[EXAMPLES]:
                odds, match = own[BASE], 2 * own[first + STRENGTH]
                by_name = _BY_MAIN * odds + _BY_MATCH * match + _OFFSET
                own[BASE] = max(by_name, odds - _DOUBT * (best - match))


@kernel
def propose(
    index: NameIndex,
    characters: UInt32s,
    inputs: Packed,
    evidence: Evidence,
    first: int,
    rows: Int64s,
    drawn: Int64s,
    entries: Annotated[Array, ENTRY],
) -> None:
    """Find the mentions of the inputs that have a row, and `describe` them.

    No text is kept, so an entry that may be held out keeps what its text mentions. `drawn` is
    empty, or as in the store's schedule.
    """
    shape, wanted = (len(rows), PROPOSALS), np.empty(len(rows), np.bool_)
    found = Mentions(np.full(shape, NONE), np.zeros(shape, np.float32), np.zeros(shape, np.float32))
    for at, row in enumerate(rows):
        wanted[at] = row != NONE or (at < len(drawn) and drawn[at] != NONE)
    if len(index.keys):
        find(index, characters, inputs, wanted, found)
    describe(evidence, first, found, rows)
    for at, number in enumerate(drawn):
        for place in range(MENTIONS if number != NONE and found.labels[at, 0] != NONE else 0):
            entry = entries[number]
            entry.mentioned[place] = found.labels[at, place] + 1
            entry.mention_bits[0, place] = _half(found.coverages[at, place])
            entry.mention_bits[1, place] = _half(found.strengths[at, place])


@inline
def _half(value: float) -> int:
    """The bits of the nearest 16-bit float, for a value that is not negative. Numba has none."""
    bits = int(np.float32(value).view(np.int32))
    return max(0, min((bits + 0x1000 >> 13) - (112 << 10), 0x7BFF))
