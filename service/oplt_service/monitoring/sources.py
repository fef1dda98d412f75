"""How often each source agrees with the model, and which ones give implausible labels.

The share of hits cannot judge a source, since an honest one may send only corrections. But the
label that corrects an error is usually near the top, and a bad source's label is not. So Page's
CUSUM test sets each source against the share of near misses among the others' misses. The model
learns a bad source's labels within a few hundred examples, so every example that it ranks counts,
and a flag outlasts its cause. A rejection cannot count: an honest source may send nothing else.
"""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from oplt_service.monitoring.estimate import interval

# An example's outcome. A miss is `UNTOLD` if it has a new label or none, or was stored by 0.2.0.
HIT, NEAR, FAR, UNTOLD = "1nf0"
# The sources that are kept, and the latest outcomes of each that its figures rest on.
_SOURCES, _SAMPLES = 100, 200
# Near is among the best tenth of the labels, so that a random label seldom is. But it goes past
# those that people see, and stops short of where a swapped label soon gets to. With few labels,
# chance would often reach that far, and near is second.
_PAST_SHOWN, _FARTHEST, _FEW_LABELS = 5, 16, 25
# A bad source has at most this share of the others' near misses, or as many as chance gives.
_BAD = 0.1
# An honest one lies at least this far from there toward the others. More flags sooner, but also
# flags a source that sends only labels that were not shown. Few labels cannot spare that one.
_HONEST, _HONEST_WITH_FEW_LABELS = 0.55, 0.75
# A good model has few misses to go by. So many are imagined, and are near this share of its P@1.
_PRIOR_MISSES, _PRIOR_NEAR = 10, 0.9
# The log of the odds that raise a flag. Less flags sooner, and more often in error.
_EVIDENCE = 8.0
# A flag lasts for this many of the model's samples.
_FLAG_SAMPLES = 1000


def outcome_of(place: int | None, n_labels: int, *, has_known_labels: bool) -> str:
    """By the place of an example's best label. `has_known_labels` if it has some, and none new."""
    if place == 0:
        return HIT
    if not has_known_labels:
        return UNTOLD
    near = 2 if n_labels < _FEW_LABELS else min(_FARTHEST, max(_PAST_SHOWN, n_labels // 10))
    return NEAR if place is not None and place < near else FAR


@dataclass
class _Source:
    outcomes: str = ""
    evidence: float = 0.0
    flagged_until: int = 0
    """The model's sample with which the flag ends."""
    flagged_at: float | None = None
    is_machine: bool = False
    """By its latest example."""


class Sources:
    """
    >>> sources = Sources()
    >>> for outcome in [HIT, HIT, HIT, NEAR] * 25:
    ...     sources.add("desk", outcome, 50, 0)
    >>> for _ in range(20):
    ...     sources.add("corrections", NEAR, 50, 0)
    ...     sources.add("bot", FAR, 50, 0)
    >>> sources.flagged()
    ['bot']
    """

    def __init__(self, stored: dict[str, Any] | None = None) -> None:
        self._sampled: int = stored["sampled"] if stored else 0
        self._kept: dict[str | None, _Source] = {
            name: _Source(*fields) for name, *fields in (stored["kept"] if stored else ())
        }
        """The source that was seen longest ago comes first."""
        self._earlier: str = stored["earlier"] if stored else ""
        """Outcomes from before `forget_all`, to judge by until the others have new ones."""

    def add(
        self,
        name: str | None,
        outcome: str,
        n_labels: int,
        milliseconds: int,
        by_machine: bool = False,
    ) -> None:
        """Take in an example. A far miss counts against its source, a hit or a near one for it."""
        source = self._kept.pop(name, None) or _Source()
        source.is_machine = by_machine
        if len(self._kept) == _SOURCES:
            del self._kept[min(self._kept, key=self._is_flagged)]
        can_change = outcome == FAR or (source.evidence and outcome != UNTOLD)
        usual = _share_near(self._of_others(name)) if can_change else 0.0
        if usual > (bad := max(_BAD * usual, 2 / max(1, n_labels))):
            part = _HONEST_WITH_FEW_LABELS if n_labels < _FEW_LABELS else _HONEST
            honest = bad + part * (usual - bad)
            odds = (1 - bad) / (1 - honest) if outcome == FAR else bad / honest
            # Rounded, as platforms differ in a logarithm's last bit.
            source.evidence = min(_EVIDENCE, max(0.0, round(source.evidence + math.log(odds), 6)))
            if source.evidence == _EVIDENCE:
                if source.flagged_until <= self._sampled:
                    source.flagged_at = milliseconds / 1000
                source.flagged_until = self._sampled + _FLAG_SAMPLES
        source.outcomes = (source.outcomes + outcome)[-_SAMPLES:]
        self._kept[name] = source

    def count_sample(self) -> None:
        """Flags last by these, which are fewer than the examples that are ranked."""
        self._sampled += 1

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
        """A machine is no yardstick: a model agrees with it also where it is wrong."""
        sources = (self._kept[name] for name in names)
        outcomes = "".join(source.outcomes for source in sources if not source.is_machine)
        return self._earlier[len(outcomes) :] + outcomes


def _share_near(outcomes: str) -> float:
    """Of the misses. The prior goes by the least P@1, so that a few lucky samples accuse nobody."""
    least_p_at_1 = (_figures(outcomes)["interval"] or [0.0])[0]
    near, far = outcomes.count(NEAR), outcomes.count(FAR)
    return float(near + _PRIOR_MISSES * _PRIOR_NEAR * least_p_at_1) / (near + far + _PRIOR_MISSES)


def _figures(outcomes: str) -> dict[str, Any]:
    figure = round(outcomes.count(HIT) / len(outcomes), 4) if outcomes else None
    return {"sampled": len(outcomes), "p@1": figure, "interval": interval(figure, len(outcomes))}
