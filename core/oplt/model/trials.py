"""Telling a caller how examples were ranked just before they were learned."""

from collections.abc import Sequence
from typing import NamedTuple

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE
from oplt.data.results import Learned, Trial
from oplt.ranking.prequential import Judged


class Tested(NamedTuple):
    """The judged rankings of a run. The other parts are by example."""

    judged: Judged
    rows: Array
    sampled: Array
    partial: Array

    def report(self, indexes: Sequence[int], learned: Learned) -> None:
        """`indexes` are the examples' places in their batch."""
        by_row = list(zip(*(part.tolist() for part in self.judged), strict=True))
        by_example = zip(indexes, *(part.tolist() for part in self[1:]), strict=True)
        for index, row, is_sampled, is_partial in by_example:
            if row == NONE:
                continue
            scores, hits, length, true_labels, _, has_collapsed, place = by_row[row]
            learned.places[index] = None if place == NONE else place
            if has_collapsed:
                learned.collapses.append(index)
            if is_sampled and not is_partial:
                learned.trials.append(Trial(index, scores[:length], hits[:length], true_labels))
