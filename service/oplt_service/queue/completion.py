"""The labels that someone may mean by what they have typed, in the order to offer them."""

import heapq
from typing import NamedTuple

from oplt.labels.registry import Labels
from oplt.labels.search import Fit, Match, search
from oplt_service.replica.priority import PRIORITY


class Completions(NamedTuple):
    total: int
    matches: list[Match]


def complete(labels: Labels, text: str, count: int, *, retired: bool) -> Completions:
    """The first `count`: the closest fit, then the most used. A typo gets the nearest name."""

    def order(match: Match) -> tuple[object, ...]:
        number = labels.numbers.get(match.label)
        uses = 0 if number is None else int(labels.counts[number])
        is_hidden = match.label in labels.retired and match.fit != Fit.EXACT
        length = len(match.name) if text else 0
        is_other = match.label != text
        return is_hidden, match.fit, is_other, match.is_other_name, -uses, length, match.name

    found = [*search(labels, text, PRIORITY.yield_to_predictions)]
    if not found and text and (near := labels.nearest(text)) and not labels.is_former(near):
        found = [Match(Fit.ALL_WORDS, False, near, near)]
    found = [match for match in found if retired or match.label not in labels.retired]
    return Completions(len(found), heapq.nsmallest(count, found, key=order))
