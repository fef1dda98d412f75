"""Finds labels by a part of any name that they have or had, whatever its case or spacing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from oplt.labels.registry import Labels

# Other scripts' combining marks are vowels, and stay.
_ACCENTS = re.compile("[\u0300-\u036f]")
# Labels searched between two calls of `pause`.
_RUN = 500


class Fit(IntEnum):
    """How a name holds the text. The best is the least."""

    EXACT = 0
    SAME_LETTERS = 1
    START = 2
    WORD = 3
    INSIDE = 4
    ALL_WORDS = 5


class Match(NamedTuple):
    fit: Fit
    is_other_name: bool
    """Whether `name` is neither the label nor its display name."""
    name: str
    label: str


def search(
    labels: "Labels", text: str, pause: Callable[[], None] = lambda: None
) -> Iterator[Match]:
    """The best match of each label in use, and of each that only the vocabulary or taxonomy has."""
    wanted, concepts = _words(text), labels.concepts
    former: defaultdict[str, list[str]] = defaultdict(list)
    parts = [_letters(word) for word in wanted]
    for name, present in labels.present_names().items():
        former[present] += [name, *concepts.all_names(name)]
    known = {*map(str, labels.numbers.copy()), *concepts.names.copy(), *labels.taxonomy.labels()}
    for index, label in enumerate(known):
        if not index % _RUN:
            pause()
        shown = concepts.names.get(label) or labels.taxonomy.names.get(label, label)
        names = [label, shown, *former.get(label, ())]
        # Details are kept as JSON, which is searched far sooner than it is parsed.
        every_name = _folded("\n".join([*names, concepts.details.get(label, "")]))
        if not all(map(_letters(every_name).__contains__, parts)):
            continue
        if labels.is_former(label) or labels.numbers.get(label) in labels.unused:
            continue
        if label in concepts.details:
            concept = concepts.get(label)
            names += filter(None, [concept.notation, *concept.all_names()])
        found = [
            Match(fit, at > 1, name, label)
            for at, name in enumerate(names)
            if (fit := _fit(wanted, _words(name))) is not None
        ]
        if found:
            yield min(found)


def _fit(wanted: list[str], words: list[str]) -> Fit | None:
    """
    >>> names = "Dark_Rye", "darkrye", "dark ryegrass", "a dark rye", "undark rye", "rye, dark"
    >>> [_fit(["dark", "rye"], _words(name)).name for name in names]
    ['EXACT', 'SAME_LETTERS', 'START', 'WORD', 'INSIDE', 'ALL_WORDS']
    """
    part, whole = "".join(wanted), "".join(words)
    if part == whole:
        return Fit.EXACT if wanted == words else Fit.SAME_LETTERS
    if part not in whole:
        return Fit.ALL_WORDS if all(word in whole for word in wanted) else None
    if whole.startswith(part):
        return Fit.START
    starts_word = re.search(rf"\W{re.escape(' '.join(wanted))}", " ".join(words))
    return Fit.WORD if starts_word else Fit.INSIDE


def _words(text: str) -> list[str]:
    """
    >>> _words(" Crème_BRÛLÉE-2")
    ['creme', 'brulee', '2']
    >>> _words("--")
    ['--']
    """
    return _folded(text).replace("_", " ").replace("-", " ").split() or text.split()


def _letters(text: str) -> str:
    return text.replace(" ", "").replace("_", "").replace("-", "")


def _folded(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()
