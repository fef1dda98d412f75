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
from oplt_service.replica.fold.fold import Fold, Outcome, Queued
from oplt_service.replica.rebuild.rollback import Rollback
from oplt_service.replica.rebuild.spool import Record, Spool
from oplt_service.replica.state import Attempt, Lineage, State

if TYPE_CHECKING:
    from oplt import OPLT

# The settings that may change, and by which an example is refused.
_GATES = ("max_memory", "max_labels", "closed_vocabulary")


class HistoryFilter(Fold):
    def __init__(self, lineage: Lineage, rebuild: Attempt, spool: Spool) -> None:
        # Nothing is asked of the stand-in's tree, so it should cost as little as it can.
        self.stand_in = oplt.OPLT(growth="root", sample_every=0)
        super().__init__(State(model=self.stand_in))
        self._spool = spool
        # A rebuild may change it, which no model can follow, so the filter applies it itself.
        self._one_label = False
        self._rules, self._given_up = deque(lineage.rules), set(lineage.given_up)
        self._rollback = Rollback(rebuild.exclusions, self.state)
        self._former: dict[str, str] = {}
        """Where each former name led in its day, though the stand-in may lack its label."""
        self._arbiter: OPLT | None = None
        self.first_names: dict[str, str] = {}
        """For each name that an edit brought in, the name under which its label first came."""
        self.taken = self._refused = 0

    @property
    def counts(self) -> dict[str, int]:
        left_out, repeats = self._rollback.left_out, self._rollback.repeats
        return {"left_out": left_out, "repeats": repeats, "refused": self._refused}

    @property
    def retried_keys(self) -> set[bytes]:
        return self._rollback.retried_keys

    @property
    def is_incomplete(self) -> bool:
        return self._arbiter is not None

    def read(self, entries: list[Entry]) -> None:
        for entry in entries:
            while self._rules and self._rules[0].since < entry.position:
                rules = self._rules.popleft()
                self._judge_by(rules.settings, Limits(**rules.limits))
            if entry.position not in self._given_up and self.add(entry):
                self.mark_applied(entry, Outcome())
        self.finish()

    def defer_to(self, present: "OPLT") -> None:
        """With a part of the history missing, only the present model knows a closed vocabulary."""
        self.finish()
        self._arbiter = present
        self.stand_in.reconfigure(closed_vocabulary=False)

    def admit(
        self, examples: dict[int, Example], key: bytes | None, position: Position
    ) -> dict[int, Example]:
        return self._rollback.admit(examples, key, position, self._learn_queue)

    def learn(
        self, model: "OPLT", examples: list[Example], queue: list[Queued]
    ) -> dict[int, InputError]:
        refused = {i: error for i, one in enumerate(examples) if (error := self._objection(one))}
        places = [index for index in range(len(examples)) if index not in refused]
        for index in places if model.settings.closed_vocabulary else ():
            self._allow_lost_labels(examples[index], queue[index].position)
        bare = [Example("", None, examples[i].labels, examples[i].partial) for i in places]
        refused |= {places[i]: error for i, error in model.learn_examples(bare).refused.items()}
        for index, (example, queued) in enumerate(zip(examples, queue, strict=True)):
            if index not in refused:
                self._spool.add(
                    Record(self._last_form(example), str(queued.position), queued.example)
                )
                self.taken += 1
        self._refused += len(refused)
        return refused

    def change(self, event: Event, position: Position) -> None:
        """Only labels matter here: the lineage has the settings, and where the model began."""
        if not isinstance(event, Edit | Vocabulary):
            return
        if isinstance(event, Vocabulary):
            names = {name: v for name, v in event.names.items() if name not in self._former}
            event = Vocabulary(names=names, teach=event.teach)
        elif isinstance(event, Rename | Merge):
            self._note_former_names(event)
        brought = {}
        if isinstance(event, Rename) and self._present_name(event.to) is None:
            brought[event.to] = event.label
        elif isinstance(event, Merge) and event.labels and self._present_name(event.into) is None:
            brought[event.into] = event.labels[0]
        super().change(event, position)
        self._spool.add_change(event)
        self.first_names |= {new: self.first_names.get(old, old) for new, old in brought.items()}

    def _note_former_names(self, edit: Rename | Merge) -> None:
        former = self._former
        if isinstance(edit, Rename):
            names, target = [edit.label], edit.to
        else:
            names, target = list(edit.labels), former.get(edit.into, edit.into)
        ended = {former.get(name, name) for name in names}
        former |= {name: target for name, now in former.items() if now in ended}
        former |= dict.fromkeys(ended, target)
        former.pop(target, None)

    def _allow_lost_labels(self, example: Example, position: Position) -> None:
        """A closed vocabulary had the labels of what is left out now, and their later names."""
        for label in example.labels:
            if self._present_name(label) is None and (
                self._rollback.had_brought(label, position)
                or label in self._former
                or label in self._former.values()
            ):
                with suppress(InputError):
                    self.stand_in.import_vocabulary({label: label})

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
