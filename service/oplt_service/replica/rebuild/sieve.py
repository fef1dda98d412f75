"""Reads a history as the fold did, but for what is left out, and spools what is to be learned.

What was a duplicate, or was refused, depends on the labels of the time. A stand-in model, which
is taught the labels without the inputs, gives those answers at little cost.
"""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import oplt
from oplt import Example, InputError, UnknownLabelError
from oplt_service.events import Edit, Entry, Event, Limits, Merge, Position, Rename, Vocabulary
from oplt_service.replica.fold import Fold, Outcome, Queued
from oplt_service.replica.identity import content_hash, key_hash
from oplt_service.replica.lineage import Attempt, Exclusion, Lineage
from oplt_service.replica.pace import Pace
from oplt_service.replica.rebuild.spool import Record, Spool
from oplt_service.replica.state import State

if TYPE_CHECKING:
    from oplt import OPLT

# The settings that may change, and by which an example is refused.
_GATES = ("max_memory", "max_labels", "closed_vocabulary")


class Sieve(Fold):
    def __init__(self, lineage: Lineage, rebuild: Attempt, spool: Spool, pace: Pace) -> None:
        # Nothing is asked of the stand-in's tree, so it should cost as little as it can.
        self.stand_in = oplt.OPLT(growth="random", sample_every=0)
        super().__init__(State(model=self.stand_in), pace)
        self._spool = spool
        # A rebuild may change it, which no model can follow, so the sieve applies it itself.
        self._one_label = False
        self._rules, self._given_up = deque(lineage.rules), set(lineage.given_up)
        self._filters = [_Filter(exclusion) for exclusion in rebuild.exclusions]
        self._arbiter: OPLT | None = None
        self.first_names: dict[str, str] = {}
        """For each name that an edit brought in, the name under which its label first came."""
        self.most_labels = 0
        self.taken = self.left_out = self.refused = 0

    def sift(self, entries: list[Entry]) -> None:
        for entry in entries:
            while self._rules and self._rules[0].since < entry.position:
                _, settings, limits = self._rules.popleft()
                self._judge_by(settings, Limits(**limits))
            if entry.position not in self._given_up and self.add(entry):
                self.pass_over(entry, Outcome())
        self.finish()

    def defer_to(self, present: "OPLT") -> None:
        """With a part of the history missing, only the present model knows a closed vocabulary."""
        self.finish()
        self._arbiter = present
        self.stand_in.reconfigure(closed_vocabulary=False)

    def admit(
        self, examples: dict[int, Example], key: bytes | None, position: Position
    ) -> dict[int, Example]:
        """The key of what is left out is remembered, so that no retry brings it back.

        Its id is not, so that the same record counts if it comes from elsewhere, or again.
        """
        window, admitted = self.state.window, {}
        for index, example in examples.items():
            if not any(one.catches(example, position) for one in self._filters):
                admitted[index] = example
                continue
            number = window.advance(self.state.limits.duplicate_window)
            self.left_out += 1
            if key:
                content = content_hash(example)
                identity = key_hash(key, index, content)
                self.left_out -= window.get(identity) == content
                window.put(identity, content, number)
        return admitted

    def teach(
        self, model: "OPLT", examples: list[Example], queue: list[Queued]
    ) -> dict[int, InputError]:
        refused = {i: error for i, one in enumerate(examples) if (error := self._objection(one))}
        places = [index for index in range(len(examples)) if index not in refused]
        bare = [Example("", None, examples[i].labels, examples[i].partial) for i in places]
        refused |= {places[i]: error for i, error in model.learn_examples(bare).refused.items()}
        self.most_labels = max(self.most_labels, model.n_labels)
        for index, (example, queued) in enumerate(zip(examples, queue, strict=True)):
            if index not in refused:
                self._spool.add(
                    Record(self._last_form(example), str(queued.position), queued.example)
                )
                self.taken += 1
        self.refused += len(refused)
        return refused

    def change(self, event: Event, position: Position) -> None:
        """Only labels matter here: the lineage has the settings, and where the model began."""
        if not isinstance(event, Edit | Vocabulary):
            return
        brought = {}
        if isinstance(event, Rename) and self._present_name(event.to) is None:
            brought[event.to] = event.label
        elif isinstance(event, Merge) and event.labels and self._present_name(event.into) is None:
            brought[event.into] = event.labels[0]
        super().change(event, position)
        self._spool.add_change(event)
        self.first_names |= {new: self.first_names.get(old, old) for new, old in brought.items()}
        self.most_labels = max(self.most_labels, self.stand_in.n_labels)

    def _judge_by(self, settings: dict[str, Any], limits: Limits) -> None:
        self.finish()
        self.state.limits, self._one_label = limits, settings["one_label"]
        gates = {name: settings[name] for name in _GATES}
        gates["closed_vocabulary"] &= self._arbiter is None
        # A rebuild may have shed labels that the stand-in still has, and then lowered the ceiling.
        with suppress(InputError):
            self.stand_in.reconfigure(max_memory=gates.pop("max_memory"))
        self.stand_in.reconfigure(**gates)

    def _objection(self, example: Example) -> InputError | None:
        """A refusal that the stand-in cannot give."""
        if self._one_label and len(example.labels) != 1:
            distinct = len({self._present_name(name) or name for name in example.labels})
            if distinct > 1 or not (distinct or example.partial):
                return InputError("labels", "must hold exactly one label")
        if self._arbiter is not None and self._arbiter.settings.closed_vocabulary:
            try:
                self._arbiter.check_example(example)
            except InputError as error:
                return error if isinstance(error, UnknownLabelError) else None
        return None

    def _last_form(self, example: Example) -> Example:
        """A partial example amends the record's earlier form; where they differ, it is right."""
        earlier = self._spool.find(example.id) if example.partial and example.id else None
        if earlier is None:
            return example
        if self._one_label and example.labels:
            earlier = replace(earlier, labels=())
        judged = {self._present_name(name) or name for name in example.labels + example.rejected}

        def unjudged(labels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(
                name for name in labels if (self._present_name(name) or name) not in judged
            )

        labels = unjudged(earlier.labels) + example.labels
        rejected = unjudged(earlier.rejected) + example.rejected
        partial = earlier.partial or (self._one_label and not labels)
        return replace(example, labels=labels, rejected=rejected, partial=partial)

    def _present_name(self, label: str) -> str | None:
        with suppress(UnknownLabelError):
            return str(self.stand_in.label_info(label).label)
        return None


class _Filter:
    def __init__(self, exclusion: Exclusion) -> None:
        without, self._before = exclusion
        self._sources, self._ids = frozenset(without.sources), frozenset(without.ids)
        self._has_range = bool(without.first or without.last)
        self._first = Position.parse(without.first or "0-0")
        self._last = Position.parse(without.last) if without.last else self._before

    def catches(self, example: Example, position: Position) -> bool:
        return position < self._before and (
            example.source in self._sources
            or example.id in self._ids
            or (self._has_range and self._first <= position <= self._last)
        )
