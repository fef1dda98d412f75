"""What the service keeps of a model's quality: readings over time, alarms and sources.

The present figures are the model's own (`estimate`). The rest is part of the fold. It goes by
counts of examples and by the log's own times, never by a clock or a batch, so replicas agree and a
restart changes nothing.
"""

import threading
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from oplt import Example, InputError, Learned
from oplt.data.batch import Batch
from oplt.data.edits import RefitStep
from oplt.model import Model
from oplt_service.monitoring.decline import Decline
from oplt_service.monitoring.estimate import estimate, with_disagreements
from oplt_service.monitoring.sources import Sources, outcome_of

_READINGS_KEPT, _ALARMS_KEPT = 256, 100
# Examples from one reading to the next. A reading costs as much as learning a few examples.
_FIRST_STRIDE, _LAST_STRIDE = 32, 1024
_FIGURES = "p@1", "p@5", "recall@5"
# A collapse is found within this many examples, so a reading that is older was taken before it.
_ALARM_DELAY = 300
# A model counts as drifting until so many more examples have been predicted first.
_DRIFTING_SAMPLES = 1000
# The rate of new labels is over this many of the latest examples.
_NOVELTY_EXAMPLES = 10_000
_DRIFTING = "Predictions have lately got worse. If bad feedback is the cause, rebuild without it."


class Quality:
    """One thread teaches, and any thread may read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._examples = self._sampled = self.n_alarms = 0
        self._sources, self._decline = Sources(), Decline()
        self._drifting_for = 0
        """The samples that are still to come before the latest alarm is over."""
        self._alarms: deque[dict[str, Any]] = deque(maxlen=_ALARMS_KEPT)
        self._history: list[dict[str, Any]] = []
        self._arrivals: deque[tuple[int, int]] = deque()
        """The number of each recent example that brought new labels, and how many."""
        self._new_labels = 0

    def teach(
        self, model: Model, examples: Sequence[Example], milliseconds: Sequence[int]
    ) -> dict[int, InputError | None]:
        """Have the model learn examples with these log times, and return `Learned.left_out`.

        The examples are cut where a reading is due, which is at fixed counts.
        """
        refused: dict[int, InputError | None] = {}
        start = 0
        while start < len(examples):
            stride = _stride(self._examples)
            due = self._examples - self._examples % stride + stride
            part = slice(start, min(len(examples), start + due - self._examples))
            n_labels = len(model.labels)
            learned = model.learn(Batch.of(examples[part]))
            refused |= {start + index: error for index, error in learned.left_out.items()}
            with self._lock:
                self._observe(learned, examples[part], milliseconds[part], n_labels)
            if self._examples == due:
                self._take_reading(model, stride, milliseconds[part.stop - 1])
            start = part.stop
        return refused

    def refit(self, model: Model) -> None:
        """Have the model take a step. If that lowers its estimate, the old one had flattered it."""
        before = model.assess().p_at_1
        model.edit(RefitStep())
        after = model.assess().p_at_1
        if before is not None and after is not None and after < before:
            with self._lock:
                self._decline.lower(before - after)

    def note_undo(self) -> None:
        """Examples were taken out, so flags and drift end. The history and past alarms stay.

        No source's name is kept, which erasure relies on.
        """
        with self._lock:
            self._drifting_for = 0
            self._sources.forget_all()
            self._decline.forget_peak()

    def warnings(self) -> list[str]:
        """What an operator should read."""
        with self._lock:
            flagged = map(self._sources.describe, self._sources.flagged())
            return [_DRIFTING] * (self._drifting_for > 0) + [*map(_warning, flagged)]

    def summary(self) -> dict[str, Any]:
        """The present counts, which are cheap to read."""
        with self._lock:
            return self._summary()

    def report(self, model: Model) -> dict[str, Any]:
        """The model's estimate and the summary, with the history, the alarms and the sources."""
        now = with_disagreements(model)
        with self._lock:
            lists = {
                "history": list(self._history),
                "alarms": [{"after": now["p@1"]} | alarm for alarm in self._alarms],
                "sources": self._sources.report(),
            }
            return now | self._summary() | lists

    def to_json(self) -> dict[str, Any]:
        """A part of the snapshot's format."""
        with self._lock:
            return {
                "examples": self._examples,
                "sampled": self._sampled,
                "sources": self._sources.to_json(),
                "decline": astuple(self._decline),
                "drifting_for": self._drifting_for,
                "n_alarms": self.n_alarms,
                "alarms": list(self._alarms),
                "history": list(self._history),
                "arrivals": [list(arrival) for arrival in self._arrivals],
            }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Quality":
        quality = cls()
        quality._examples, quality._sampled = data["examples"], data["sampled"]
        quality._sources = Sources(data.get("sources"))  # Version 1 has none.
        quality._decline = Decline(*data.get("decline", ()))  # Nor has version 2 this.
        if "drifting_until" in data:  # Versions 1 and 2.
            data = data | {"drifting_for": max(0, data["drifting_until"] - data["sampled"])}
        quality._drifting_for, quality.n_alarms = data["drifting_for"], data["n_alarms"]
        quality._alarms.extend(data["alarms"])
        quality._history = list(data["history"])
        quality._arrivals.extend((at, count) for at, count in data["arrivals"])
        quality._new_labels = sum(count for _, count in quality._arrivals)
        return quality

    def _observe(
        self, learned: Learned, examples: Sequence[Example], times: Sequence[int], n_labels: int
    ) -> None:
        trials, introduced = {one.index for one in learned.trials}, Counter(learned.introduced)
        left_out = learned.left_out
        for index, example in enumerate(examples):
            if index in left_out:
                continue
            self._examples += 1
            if new_labels := introduced.get(index, 0):
                self._arrivals.append((self._examples, new_labels))
                self._new_labels, n_labels = self._new_labels + new_labels, n_labels + new_labels
            self._sampled += index in trials
            if index in trials or example.partial:
                self._sources.count_sample()
                self._drifting_for = max(0, self._drifting_for - 1)
            if index in learned.places:
                is_known = bool(example.labels) and not new_labels
                outcome = outcome_of(learned.places[index], n_labels, has_known_labels=is_known)
                self._sources.add(
                    example.source, outcome, n_labels, times[index], example.is_by_machine
                )
            if index in learned.collapses:
                self._raise_alarm(times[index], self._before_collapse())
        while self._arrivals and self._arrivals[0][0] <= self._examples - _NOVELTY_EXAMPLES:
            self._new_labels -= self._arrivals.popleft()[1]

    def _before_collapse(self) -> float | None:
        known = [reading for reading in self._history if reading["p@1"] is not None]
        earlier = [one for one in known if one["examples"] <= self._examples - _ALARM_DELAY]
        return (earlier or known[:1])[-1]["p@1"] if known else None

    def _raise_alarm(self, milliseconds: int, before: float | None) -> None:
        """It has no `after` until the next reading."""
        self.n_alarms += 1
        self._drifting_for = _DRIFTING_SAMPLES
        self._alarms.append(self._moment(milliseconds) | {"metric": "p@1", "before": before})

    def _take_reading(self, model: Model, stride: int, milliseconds: int) -> None:
        """A young model's history is its whole life; an old one's is its latest part."""
        now = estimate(model)
        with self._lock:
            figures = {name: now[name] for name in _FIGURES} | self._novelty()
            self._history.append(self._moment(milliseconds) | figures)
            if _stride(self._examples) > _stride(self._examples - 1):
                del self._history[-2::-2]
            del self._history[:-_READINGS_KEPT]
            if self._drifting_for:  # One fall raises one alarm.
                self._decline.forget_peak()
            if self._decline.read(now, stride, model.recipe.settings.sample_every):
                self._raise_alarm(milliseconds, round(self._decline.peak, 4))
            alarms = ({"after": now["p@1"]} | alarm for alarm in self._alarms)
            self._alarms = deque(alarms, _ALARMS_KEPT)

    def _moment(self, milliseconds: int) -> dict[str, Any]:
        return {"time": milliseconds / 1000, "examples": self._examples, "sampled": self._sampled}

    def _novelty(self) -> dict[str, float | None]:
        examples = min(self._examples, _NOVELTY_EXAMPLES)
        return {"new_label_rate": round(self._new_labels / examples, 4) if examples else None}

    def _summary(self) -> dict[str, Any]:
        return {
            "examples": self._examples,
            "sampled": self._sampled,
            **self._novelty(),
            "drifting": self._drifting_for > 0,
            "total_alarms": self.n_alarms,
            "flagged_sources": len(self._sources.flagged()),
        }


def _stride(examples: int) -> int:
    """It doubles whenever the history has 128 readings.

    >>> [_stride(examples) for examples in (0, 4095, 4096, 8192, 10**9)]
    [32, 32, 64, 128, 1024]
    """
    return min(_LAST_STRIDE, max(_FIRST_STRIDE, (1 << examples.bit_length()) // 128))


def _warning(row: dict[str, Any]) -> str:
    name, others = row["source"], row["others"]
    who = "Feedback without a source" if name is None else f"The source {name!r}"
    rest = f", against {others['p@1']:.0%} of {others['sampled']:,}" if others["sampled"] else ""
    return (
        f"{who} has disagreed with the model far more than the rest: it agrees in {row['p@1']:.0%} "
        f"of {row['sampled']} samples{rest}, and its labels were seldom near the top. "
        "Look at its history; if it is bad, rebuild without it."
    )
