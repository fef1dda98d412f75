"""Completes a label from a part of any of its names, also one that only the vocabulary has."""

import heapq
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from oplt.model import Model
from oplt_service.replica.priority import PRIORITY

_EXACT, _START, _WORD, _INSIDE = range(4)
# Labels searched before a prediction may go first.
_RUN = 500


class Match(NamedTuple):
    """The best sorts first."""

    place: int
    is_other_name: bool
    disuse: int
    length: int
    label: str
    name: str
    """The one that holds the text."""

    @property
    def is_exact(self) -> bool:
        return self.place == _EXACT


def complete(model: Model, text: str, limit: int) -> list[Match]:
    """Whole names, then those that start so, and so on; the most used first. None is retired."""
    return heapq.nsmallest(limit, _matches(model, _folded(text.strip())))


def _matches(model: Model, wanted: str) -> Iterator[Match]:
    labels, concepts = model.labels, model.labels.concepts
    for index, label in enumerate({*map(str, labels.numbers.copy()), *concepts.names.copy()}):
        if not index % _RUN:
            PRIORITY.yield_to_predictions()
        names = [label, concepts.names.get(label, label)]
        # Details are kept as JSON, which is searched far sooner than it is parsed.
        if wanted not in _folded("\n".join([*names, concepts.details.get(label, "")])):
            continue
        info = labels.find(label)
        if label in labels.retired or (info and (info.retired or str(info.label) != label)):
            continue
        if label in concepts.details:
            concept = concepts.get(label)
            names += filter(None, [concept.notation, *concept.all_names()])
        disuse = -info.examples if info else 0
        found = [
            Match(_place(wanted, folded), at > 1, disuse, len(name), label, name)
            for at, name in enumerate(names)
            if wanted in (folded := _folded(name))
        ]
        yield from sorted(found)[:1]


def _place(wanted: str, name: str) -> int:
    """
    >>> [_place("rye", name) for name in ("rye", "ryegrass", "dark rye", "fryer")]
    [0, 1, 2, 3]
    """
    if name.startswith(wanted):
        return _EXACT if name == wanted else _START
    return _INSIDE if name[name.index(wanted) - 1].isalnum() else _WORD


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
