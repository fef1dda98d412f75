"""How often each source agrees with the model, and which ones do so far less than the rest.

The model learns a bad source's labels within a few hundred examples, and its scores fall within a
few samples. So a source is judged by its hits alone, sample by sample, with Page's CUSUM test, and
a flag outlasts the disagreement that raised it.
"""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from oplt_service.monitoring.samples import WINDOW, interval, share

# The sources that are kept, and the latest samples of each that its figures rest on.
_SOURCES, _SAMPLES = 100, 200
# The test tells a source with at least the first share of the others' P@1 from one with at most
# the second. Closer shares find subtler harm, but later, and flag sources with harder records.
_HONEST, _BAD = 0.7, 0.1
# The log of the odds that raise a flag. Less flags sooner, and more often in error.
_EVIDENCE = 8.0


@dataclass
class _Source:
    hits: str = ""
    """A 1 or a 0 for each sample."""
    evidence: float = 0.0
    flagged_until: int = 0
    """The model's sample with which the flag ends."""
    flagged_at: float | None = None


class Sources:
    """
    >>> sources = Sources()
    >>> for hit in [True, True, True, False] * 25:
    ...     sources.add("desk", hit, False, 0)
    >>> for _ in range(20):
    ...     sources.add("bot", False, False, 0)
    >>> sources.flagged()
    ['bot']
    """

    def __init__(self, stored: dict[str, Any] | None = None) -> None:
        self._sampled: int = stored["sampled"] if stored else 0
        self._kept: dict[str | None, _Source] = {
            name: _Source(*fields) for name, *fields in (stored["kept"] if stored else ())
        }
        """The source that was sampled longest ago comes first."""
        self._earlier: str = stored["earlier"] if stored else ""
        """Hits from before `forget_all`, to judge by until the others have new ones."""

    def add(self, name: str | None, hit: bool, has_new_label: bool, milliseconds: int) -> None:
        """Take in a sample. One with a new label counts in its source's favour, like a hit."""
        self._sampled += 1
        source = self._kept.pop(name, None) or _Source()
        if len(self._kept) == _SOURCES:
            del self._kept[min(self._kept, key=self._is_flagged)]
        # The low end of the interval, so that a few lucky samples of others accuse nobody.
        if usual := (self._of_others(name)["interval"] or [0])[0]:
            honest, bad = _HONEST * usual, _BAD * usual
            odds = bad / honest if hit or has_new_label else (1 - bad) / (1 - honest)
            # Rounded, as platforms differ in a logarithm's last bit.
            source.evidence = min(_EVIDENCE, max(0.0, round(source.evidence + math.log(odds), 6)))
            if source.evidence == _EVIDENCE:
                if source.flagged_until <= self._sampled:
                    source.flagged_at = milliseconds / 1000
                source.flagged_until = self._sampled + WINDOW
        source.hits = (source.hits + "01"[hit])[-_SAMPLES:]
        self._kept[name] = source

    def forget_all(self) -> None:
        self._earlier = self._hits_of(n for n in self._kept if not self._is_flagged(n))[-_SAMPLES:]
        self._kept = {}

    def flagged(self) -> list[str | None]:
        return [*filter(self._is_flagged, self._kept)]

    def describe(self, name: str | None) -> dict[str, Any]:
        source = self._kept[name]
        flag = {"flagged": self._is_flagged(name), "flagged_at": source.flagged_at}
        return {"source": name, **_figures(source.hits), "others": self._of_others(name), **flag}

    def report(self) -> list[dict[str, Any]]:
        rows = map(self.describe, self._kept)
        return sorted(rows, key=lambda row: (not row["flagged"], -row["sampled"]))

    def to_json(self) -> dict[str, Any]:
        kept = [[name, *astuple(source)] for name, source in self._kept.items()]
        return {"sampled": self._sampled, "kept": kept, "earlier": self._earlier}

    def _is_flagged(self, name: str | None) -> bool:
        return self._sampled < self._kept[name].flagged_until

    def _of_others(self, name: str | None) -> dict[str, Any]:
        """Without those that are flagged, or two bad sources would excuse each other."""
        now, kept = self._sampled, self._kept.items()
        return _figures(self._hits_of(n for n, s in kept if n != name and s.flagged_until <= now))

    def _hits_of(self, names: Iterable[str | None]) -> str:
        hits = "".join(self._kept[name].hits for name in names)
        return self._earlier[len(hits) :] + hits


def _figures(hits: str) -> dict[str, Any]:
    figure = share(hits.count("1"), len(hits))
    return {"sampled": len(hits), "p@1": figure, "interval": interval(figure, len(hits))}
