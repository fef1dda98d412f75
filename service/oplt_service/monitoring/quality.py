"""A model's live quality: each sampled example is predicted first, and then learned.

It is part of the fold. All of it goes by counts of examples and by the log's own times, never by
a clock or a batch, so replicas agree and a restart changes nothing.
"""

import threading
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from oplt import Learned, Trial
from oplt_service.monitoring.drift import Drift
from oplt_service.monitoring.samples import WINDOW, Sample, Samples, share, thresholds
from oplt_service.monitoring.sources import Sources

_POINTS = 256
_FIRST_STRIDE, _LAST_STRIDE = 4, 1024
_ALARMS_KEPT = 100
# The rate of new labels is over this many of the latest examples.
_NOVELTY_EXAMPLES = 10_000
_DRIFTING = "Predictions have lately got worse. If bad feedback is the cause, rebuild without it."


class Quality:
    """One thread observes, and any thread may read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._examples = self._sampled = self.n_alarms = 0
        self._samples = Samples()
        self._sources = Sources()
        self._drift = Drift()
        self._drifting_until = 0
        """The sample with which the latest alarm leaves the window."""
        self._alarms: deque[dict[str, Any]] = deque(maxlen=_ALARMS_KEPT)
        self._history: list[dict[str, Any]] = []
        self._stride = _FIRST_STRIDE
        """Samples from one point of the history to the next."""
        self._arrivals: deque[tuple[int, int]] = deque()
        """The number of each recent example that brought new labels, and how many."""
        self._new_labels = 0

    def observe(
        self, learned: Learned, milliseconds: Sequence[int], sources: Sequence[str | None]
    ) -> None:
        """Take in one call of `learn_examples`, given the log time and source of each example."""
        refused, introduced = sorted(learned.refused), set(learned.introduced)
        arrivals = deque(Counter(learned.introduced).items())
        with self._lock:
            first = self._examples + 1

            def move_to(index: int) -> None:
                while arrivals and arrivals[0][0] <= index:
                    at, count = arrivals.popleft()
                    self._arrivals.append((first + at - bisect_left(refused, at), count))
                    self._new_labels += count
                self._examples = first + index - bisect_left(refused, index + 1)
                while self._arrivals and self._arrivals[0][0] <= self._examples - _NOVELTY_EXAMPLES:
                    self._new_labels -= self._arrivals.popleft()[1]

            for trial in learned.trials:
                move_to(index := trial.index)
                self._add(trial, milliseconds[index])
                source, hit = sources[index], any(trial.hits[:1])
                self._sources.add(source, hit, index in introduced, milliseconds[index])
            move_to(len(milliseconds) - 1)

    def empty_window(self) -> None:
        """The samples so far say nothing of the model from here on. History and alarms stay.

        No source's name is kept, which erasure relies on.
        """
        with self._lock:
            self._samples, self._drift, self._drifting_until = Samples(), Drift(), 0
            self._sources.forget_all()

    def warnings(self) -> list[str]:
        """What an operator should read."""
        with self._lock:
            flagged = map(self._sources.describe, self._sources.flagged())
            return [_DRIFTING] * (self._sampled < self._drifting_until) + [*map(_warning, flagged)]

    def summary(self) -> dict[str, Any]:
        """The present figures, which are cheap to read."""
        with self._lock:
            return self._summary()

    def report(self) -> dict[str, Any]:
        """The summary, with the history, the alarms, and the figures by threshold and source."""
        with self._lock:
            summary, samples = self._summary(), list(self._samples.kept)
            history, alarms = list(self._history), list(self._alarms)
            summary["sources"] = self._sources.report()
        return summary | {"history": history, "thresholds": thresholds(samples), "alarms": alarms}

    def to_json(self) -> dict[str, Any]:
        """A part of the snapshot's format."""
        with self._lock:
            return {
                "examples": self._examples,
                "sampled": self._sampled,
                "samples": [list(sample) for sample in self._samples.kept],
                "sources": self._sources.to_json(),
                "drift": self._drift.values.hex(),
                "drifting_until": self._drifting_until,
                "n_alarms": self.n_alarms,
                "alarms": list(self._alarms),
                "history": list(self._history),
                "stride": self._stride,
                "arrivals": [list(arrival) for arrival in self._arrivals],
            }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Quality":
        quality = cls()
        quality._examples, quality._sampled = data["examples"], data["sampled"]
        quality._samples = Samples(Sample(*sample) for sample in data["samples"])
        quality._sources = Sources(data.get("sources"))  # Version 1 has none.
        quality._drift = Drift(bytes.fromhex(data["drift"]))
        quality._drifting_until, quality.n_alarms = data["drifting_until"], data["n_alarms"]
        quality._alarms.extend(data["alarms"])
        quality._history, quality._stride = list(data["history"]), data["stride"]
        quality._arrivals.extend((at, count) for at, count in data["arrivals"])
        quality._new_labels = sum(count for _, count in quality._arrivals)
        return quality

    def _add(self, trial: Trial, milliseconds: int) -> None:
        self._sampled += 1
        self._samples.add(Sample.of(trial))
        if fall := self._drift.update(any(trial.hits[:1])):
            self.n_alarms += 1
            self._drifting_until = self._sampled + WINDOW
            change = {"before": round(fall.before, 4), "after": round(fall.after, 4)}
            self._alarms.append(self._moment(milliseconds) | {"metric": "p@1"} | change)
        if self._sampled % self._stride == 0:
            self._history.append(self._moment(milliseconds) | self._figures())
            self._thin_history()

    def _thin_history(self) -> None:
        """A young model's history is its whole life; an old one's is its latest part."""
        if self._stride < _LAST_STRIDE and len(self._history) == _POINTS:
            del self._history[::2]
            self._stride *= 2
        elif len(self._history) > _POINTS:
            del self._history[0]

    def _moment(self, milliseconds: int) -> dict[str, Any]:
        return {"time": milliseconds / 1000, "examples": self._examples, "sampled": self._sampled}

    def _figures(self) -> dict[str, Any]:
        rate = share(self._new_labels, min(self._examples, _NOVELTY_EXAMPLES))
        return self._samples.figures() | {"new_label_rate": rate}

    def _summary(self) -> dict[str, Any]:
        return {
            "examples": self._examples,
            "sampled": self._sampled,
            "window": len(self._samples.kept),
            **self._figures(),
            **self._samples.certainty(),
            "drifting": self._sampled < self._drifting_until,
            "total_alarms": self.n_alarms,
            "flagged_sources": len(self._sources.flagged()),
        }


def _warning(row: dict[str, Any]) -> str:
    name, others = row["source"], row["others"]
    who = "Feedback without a source" if name is None else f"The source {name!r}"
    rest = f", against {others['p@1']:.0%} of {others['sampled']:,}" if others["sampled"] else ""
    return (
        f"{who} has disagreed with the model far more than the rest: it agrees in {row['p@1']:.0%} "
        f"of {row['sampled']} samples{rest}. Look at its history; if it is bad, rebuild without it."
    )
