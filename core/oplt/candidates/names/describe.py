"""What the mentions in a text say of each candidate."""

import math

from oplt.candidates.evidence import BASE, EXAMPLES, MENTION, Columns, Evidence, add
from oplt.candidates.names.mentions import Mentions
from oplt.compiled.arrays import Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.records import NONE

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
