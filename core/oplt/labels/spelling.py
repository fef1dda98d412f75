"""The label that a mistyped one was most likely meant to be."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

# How many names on each side of the typed one are compared, in each order.
_NEIGHBOURS = 6
_LONGEST = 100


def _forwards(name: str) -> tuple[str, str]:
    return name.casefold(), name


def _backwards(name: str) -> tuple[str, str]:
    return name.casefold()[::-1], name


class Speller:
    """A typo leaves a name's prefix or suffix whole, so names are sorted forwards and backwards.

    The answer depends on the set of names alone, so every replica gives the same.
    """

    def __init__(self, labels: Iterable[str], vocabulary: Mapping[str, str]) -> None:
        own = {*labels, *vocabulary}
        self._named = {
            vocabulary[y]: y for y in sorted(vocabulary)[::-1] if vocabulary[y] not in own
        }
        """The label of each display name that is no label itself."""
        names = own | self._named.keys()
        self._orders = {key: sorted(names, key=key) for key in (_forwards, _backwards)}

    def add(self, name: str) -> None:
        self._named.pop(name, None)
        for key, names in self._orders.items():
            at = bisect_left(names, key(name), key=key)
            if names[at : at + 1] != [name]:
                names.insert(at, name)

    def nearest(self, typed: str) -> str | None:
        """
        >>> speller = Speller(["sourdough"], {"gnd:17": "Rye"})
        >>> speller.nearest("Suordough"), speller.nearest("ryee"), speller.nearest("cake")
        ('sourdough', 'gnd:17', None)
        """
        folded = typed.casefold()
        close: dict[str, str] = {}
        for key, names in self._orders.items():
            at = bisect_left(names, key(typed), key=key)
            near = names[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
            close |= {name.casefold()[:_LONGEST]: name for name in near}
        best = get_close_matches(folded[:_LONGEST], close, n=1, cutoff=0.7)
        return self._named.get(close[best[0]], close[best[0]]) if best else None
