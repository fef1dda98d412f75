"""How often each source agrees with the model, and which ones give implausible labels.

The share of hits cannot judge a source, since an honest one may send only corrections. But the
label that corrects an error is usually near the top, and a bad source's label is not. So Page's
CUSUM test sets each source against the share of near misses among the others' misses. The model
learns a bad source's labels within a few hundred examples, so a flag outlasts its cause.
"""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from oplt import Trial
from oplt_service.monitoring.estimate import interval

# A sample's outcome. A miss is `UNTOLD` if it has a new label or none, or was stored by 0.2.0.
HIT, NEAR, FAR, UNTOLD = "1nf0"
# The sources that are kept, and the latest samples of each that its figures rest on.
_SOURCES, _SAMPLES = 100, 200
# The test tells a source with at least the first share of the others' near misses from one with at
# most the second. Closer shares find subtler harm, but later, and flag sources with harder records.
_HONEST, _BAD = 0.8, 0.2
# A good model has few misses to go by. So many are imagined, and are near this share of its P@1.
_PRIOR_MISSES, _PRIOR_NEAR = 10, 0.9
# The log of the odds that raise a flag. Less flags sooner, and more often in error.
_EVIDENCE = 8.0
# A flag lasts for this many of the model's samples.
_FLAG_SAMPLES = 1000


def outcome_of(trial: Trial, n_labels: int, *, has_new_label: bool) -> str:
    """Near is among the best tenth of the labels, so that a random label seldom is."""
    if any(trial.hits[:1]):
        return HIT
    if has_new_label or not trial.true_labels:
        return UNTOLD
    return NEAR if any(trial.hits[: max(2, n_labels // 10)]) else FAR


@dataclass
class _Source:
    outcomes: str = ""
    evidence: float = 0.0
    flagged_until: int = 0
    """The model's sample with which the flag ends."""
    flagged_at: float | None = None


class Sources:
    """
    >>> sources = Sources()
    >>> for outcome in [HIT, HIT, HIT, NEAR] * 25:
    ...     sources.add("desk", outcome, 0)
    >>> for _ in range(20):
    ...     sources.add("corrections", NEAR, 0)
    ...     sources.add("bot", FAR, 0)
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
        """Outcomes from before `forget_all`, to judge by until the others have new ones."""

    def add(self, name: str | None, outcome: str, milliseconds: int) -> None:
        """Take in a sample. All but a far miss count in its source's favour."""
        self._sampled += 1
        source = self._kept.pop(name, None) or _Source()
        if len(self._kept) == _SOURCES:
            del self._kept[min(self._kept, key=self._is_flagged)]
        if usual := _share_near(self._of_others(name)):
            honest, bad = _HONEST * usual, _BAD * usual
            odds = (1 - bad) / (1 - honest) if outcome == FAR else bad / honest
            # Rounded, as platforms differ in a logarithm's last bit.
            source.evidence = min(_EVIDENCE, max(0.0, round(source.evidence + math.log(odds), 6)))
            if source.evidence == _EVIDENCE:
                if source.flagged_until <= self._sampled:
                    source.flagged_at = milliseconds / 1000
                source.flagged_until = self._sampled + _FLAG_SAMPLES
        source.outcomes = (source.outcomes + outcome)[-_SAMPLES:]
        self._kept[name] = source

    def forget_all(self) -> None:
        unflagged = (name for name in self._kept if not self._is_flagged(name))
        self._earlier = self._outcomes_of(unflagged)[-_SAMPLES:]
        self._kept = {}

    def flagged(self) -> list[str | None]:
        return [*filter(self._is_flagged, self._kept)]

    def describe(self, name: str | None) -> dict[str, Any]:
        source = self._kept[name]
        flag = {"flagged": self._is_flagged(name), "flagged_at": source.flagged_at}
        others = _figures(self._of_others(name))
        return {"source": name, **_figures(source.outcomes), "others": others, **flag}

    def report(self) -> list[dict[str, Any]]:
        rows = map(self.describe, self._kept)
        return sorted(rows, key=lambda row: (not row["flagged"], -row["sampled"]))

    def to_json(self) -> dict[str, Any]:
        kept = [[name, *astuple(source)] for name, source in self._kept.items()]
        return {"sampled": self._sampled, "kept": kept, "earlier": self._earlier}

    def _is_flagged(self, name: str | None) -> bool:
        return self._sampled < self._kept[name].flagged_until

    def _of_others(self, name: str | None) -> str:
        """Without those that are flagged, or two bad sources would excuse each other."""
        now, kept = self._sampled, self._kept.items()
        return self._outcomes_of(n for n, s in kept if n != name and s.flagged_until <= now)

    def _outcomes_of(self, names: Iterable[str | None]) -> str:
        outcomes = "".join(self._kept[name].outcomes for name in names)
        return self._earlier[len(outcomes) :] + outcomes


def _share_near(outcomes: str) -> float:
    """Of the misses. The prior goes by the least P@1, so that a few lucky samples accuse nobody."""
    least_p_at_1 = (_figures(outcomes)["interval"] or [0.0])[0]
    near, far = outcomes.count(NEAR), outcomes.count(FAR)
    return float(near + _PRIOR_MISSES * _PRIOR_NEAR * least_p_at_1) / (near + far + _PRIOR_MISSES)


def _figures(outcomes: str) -> dict[str, Any]:
    figure = round(outcomes.count(HIT) / len(outcomes), 4) if outcomes else None
    return {"sampled": len(outcomes), "p@1": figure, "interval": interval(figure, len(outcomes))}
