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
    if not text:
        return _browse(labels, count, retired)

    def order(match: Match) -> tuple[object, ...]:
        number = labels.numbers.get(match.label)
        uses = 0 if number is None else int(labels.counts[number])
        is_hidden = match.label in labels.retired and match.fit != Fit.EXACT
        is_other = match.label != text
        return is_hidden, match.fit, is_other, match.is_other_name, -uses, len(match.name), match

    found = [*search(labels, text, PRIORITY.yield_to_predictions)]
    if not found and (near := labels.nearest(text)) and not labels.is_former(near):
        found = [Match(Fit.ALL_WORDS, False, near, near)]
    found = [match for match in found if retired or match.label not in labels.retired]
    return Completions(len(found), heapq.nsmallest(count, found, key=order))


def _browse(labels: Labels, count: int, retired: bool) -> Completions:
    """The most used first, then those that only the vocabulary has, and then the retired."""
    hidden, names = labels.retired.copy(), labels.vocabulary.copy()
    total, page = labels.page(limit=count + len(hidden))
    unlearned = names.keys() - labels.numbers.keys()
    listed = [str(info.label) for info in page if not info.retired]
    listed += heapq.nsmallest(count, unlearned - hidden, key=lambda label: (names[label], label))
    known = sorted(y for y in hidden if y in names or y in labels.numbers)
    last = [label for label in known if not labels.is_former(label)]
    total += len(unlearned) - (0 if retired else len(last))
    first = (listed + last * retired)[:count]
    return Completions(total, [Match(Fit.START, False, names.get(y, y), y) for y in first])
