"""Reads a history as the fold did, but for what is left out, and spools what is to be learned.

What was a duplicate, or was refused, depends on the labels of the time. A label registry without a
model gives those answers at little cost.
"""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oplt import Example, InputError, Recipe, UnknownLabelError
from oplt.data import edits
from oplt.data.answer import Answer, amend, with_input
from oplt.data.families import families_of, regrouped
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels
from oplt.model import Model
from oplt_service.events import Edit, Entry, Event, Limits, Position, Taxonomy, Vocabulary, as_edit
from oplt_service.replica.fold.catch_up import NO_LABEL_LIMITS
from oplt_service.replica.fold.fold import Outcome, Queued, Replay
from oplt_service.replica.rebuild.rollback import Rollback
from oplt_service.replica.rebuild.spool import Record, Sink
from oplt_service.replica.state import Exclusion, Lineage, State
from oplt_service.replica.state.lineage import Rules
from oplt_service.replica.traffic import UNKNOWN_SCORES, learned_alike, score_alike

_UNLIMITED = Recipe.from_dict({"settings": NO_LABEL_LIMITS | {"max_memory": 10**11}}).settings


class HistoryFilter(Replay):
    """`labels` are those that the history began with, as after an import. They are changed."""

    def __init__(
        self,
        served: State,
        lineage: Lineage,
        exclusions: list[Exclusion],
        spool: Sink,
        labels: Labels | None = None,
    ) -> None:
        super().__init__(State(), served)
        self._spool, self.uses_import = spool, labels is not None
        self._labels, self._settings = Labels() if labels is None else labels, _UNLIMITED
        self._edited = Labels()
        """The names in all renames and merges, also of labels whose examples are gone."""
        self._rules, self._given_up = deque(lineage.rules), set(lineage.given_up)
        self.rollback = Rollback(exclusions, self.state)
        self.current: Model | None = None
        """Set if a part of the history is missing. Only it then knows a closed vocabulary."""
        self.first_names: dict[str, str] = {}
        """For each name that an edit brought in, the name under which its label first came."""
        self.erased_from: Labels | None = None
        """The model's labels, if examples were ever erased. Those may have brought some in."""
        self.new_settings: dict[str, Any] = {}
        """Served scores are spooled where the model of their day scored as the new one will."""
        self._scores_alike = False
        self._dropped_before = 0
        """Those before the latest change of rules, which marks each switch to a rebuilt model."""
        self.taken = self.refused = self.outranked = 0

    def read(self, entries: list[Entry]) -> None:
        for entry in entries:
            while self._rules and self._rules[0].since < entry.position:
                self._use_rules(self._rules.popleft())
            if entry.position not in self._given_up and self.add(entry):
                self.mark_applied(entry, Outcome())
        self.finish()

    def counts(self, examples: int) -> dict[str, int]:
        """What became of the examples, given how many are in the spool."""
        rollback, replaced = self.rollback, self.taken + self.outranked - examples
        others = {"left_out": rollback.left_out, "repeats": rollback.repeats, "replaced": replaced}
        return {"examples": examples, **others, "refused": self.refused}

    def check_model(self) -> None:
        """The history starts with the model's creation, so the model exists throughout."""

    def admit(
        self, examples: dict[int, Example], key: bytes | None, position: Position
    ) -> dict[int, Example]:
        admitted = self.rollback.admit(examples, key, position, self._learn_queue, self._is_closed)
        if len(admitted) < len(examples):
            self._learn_queue()  # It may hold an earlier withdrawal.
            for index in sorted(examples.keys() - admitted.keys()):
                self._spool.keep_input(examples[index])
        return admitted

    def learn(self, examples: list[Example], queue: list[Queued]) -> dict[int, InputError | None]:
        refused, is_closed = dict[int, InputError | None](), self._is_closed
        settings = replace(self._settings, closed_vocabulary=is_closed)
        for index, (example, queued) in enumerate(zip(examples, queue, strict=True)):
            if example.is_by_machine and example.id and self._spool.is_by_person(example.id):
                refused[index], self.outranked = None, self.outranked + 1
                continue
            try:
                if (settings.one_label or settings.families) and not example.withdrawn:
                    self._labels.check_one(example.labels, settings)
                if is_closed:
                    self._allow_lost_labels(example, queued.position)
                self._check_current_vocabulary(example)
                for label in self._labels.unseen(example.labels, settings):
                    self._labels.add(label)
            except InputError as error:
                refused[index], self.refused = error, self.refused + 1
            else:
                example = self._with_input(self._labels.as_meant(example, settings))
                self.taken += not example.withdrawn
                self._spool.add(
                    Record(self._amended(example), str(queued.position), queued.example)
                )
        return refused

    def count_served(self, served: edits.Served) -> None:
        lacking = self._count_dropped() - self._dropped_before
        holds = self._scores_alike and learned_alike(self.taken, lacking)
        self._spool.add_edit(served if holds else UNKNOWN_SCORES)

    def change(self, event: Event, position: Position) -> None:
        """Only labels matter here: the lineage has the settings, and where the model began."""
        if isinstance(event, Taxonomy):  # The new model has the latest one from its start.
            apply_edit(self._labels, as_edit(event), _UNLIMITED)
        if not isinstance(event, Edit | Vocabulary):
            return
        edit, brought = as_edit(event), {}
        match edit:
            case edits.Vocabulary(names):
                kept = {name: v for name, v in names.items() if not self._edited.is_former(name)}
                edit = replace(edit, names=kept)
            case edits.Rename(old, new):
                brought = self._note_names(edit, [str(old)], str(new))
            case edits.Merge(parts, new):
                brought = self._note_names(edit, [*map(str, parts)], str(new))
        for label in apply_edit(self._labels, edit, self._settings).to_teach:
            self._labels.add(label)
        self._spool.add_edit(edit)
        self.first_names |= brought

    @property
    def _is_closed(self) -> bool:
        return self._settings.closed_vocabulary and self.current is None

    def _count_dropped(self) -> int:
        return self.rollback.left_out + self.redacted

    def _note_names(self, edit: edits.LabelEdit, old: list[str], new: str) -> dict[str, str]:
        """Returns what `first_names` gains if the edit finds its labels."""
        for label in self._edited.unseen(old, _UNLIMITED):
            self._edited.add(label)
        with suppress(InputError):
            apply_edit(self._edited, edit, _UNLIMITED)
        is_new = old and self._labels.find(new) is None
        return {new: self.first_names.get(old[0], old[0])} if is_new else {}

    def _allow_lost_labels(self, example: Example, position: Position) -> None:
        """A closed vocabulary had the labels of what is left out now, and their later names."""
        for label in example.labels:
            if self._labels.find(label) is None and (
                self.rollback.had_brought(label, position)
                or self._edited.find(label)
                or self._came_with_an_example(label)
            ):
                with suppress(InputError):
                    apply_edit(self._labels, edits.Vocabulary({label: label}), self._settings)

    def _came_with_an_example(self, label: str) -> bool:
        labels = self.erased_from
        return labels is not None and bool(labels.find(label)) and not labels.is_listed(label)

    def _use_rules(self, rules: Rules) -> None:
        self.finish()
        self.state.limits = Limits(**rules.limits)
        self._scores_alike = score_alike(rules.settings, self.new_settings)
        self._dropped_before = self._count_dropped()
        # A rebuild may have shed labels that the registry still has, and then added trees or
        # lowered the ceiling. Neither may refuse what the model took.
        settings = Recipe.from_dict({"settings": rules.settings | {"trees": 1}}).settings
        try:
            self._labels.check_room("max_memory", 0, 0, settings)
        except InputError:
            settings = replace(settings, max_memory=self._settings.max_memory)
        self._settings = settings

    def _check_current_vocabulary(self, example: Example) -> None:
        if (model := self.current) and model.recipe.settings.closed_vocabulary:
            try:
                model.labels.unseen(example.labels, model.recipe.settings)
            except InputError as error:
                if isinstance(error, UnknownLabelError):
                    raise

    def _with_input(self, example: Example) -> Example:
        """A correction that finds none is left to the model, which may be an imported one."""
        lacks = example.is_by_id and not example.withdrawn
        earlier = self._spool.input_of(str(example.id)) if lacks else None
        return with_input(example, earlier) if earlier else example

    def _amended(self, example: Example) -> Example:
        """With what still stands of its earlier forms, and in the terms of the new families."""
        old = new = self._settings.label_families
        if self.new_settings:
            new = families_of(self.new_settings.get("families", ""), self.new_settings["one_label"])
        if example.withdrawn or not (example.partial or old or new):
            return example
        answer = Answer(example.labels, example.rejected, example.partial)
        if example.id and (old or example.partial) and (found := self._spool.find(example.id)):
            earlier, numbers = (
                Answer(found.labels, found.rejected, found.partial),
                self._labels.numbers,
            )
            if answer.partial and self._labels.may_have_links:
                answer = self._rejecting_beneath(answer, earlier.labels)
            if old:
                answer = old.amend(earlier, answer, lambda name: numbers.get(name, name))
            else:
                one_label = self._settings.one_label
                answer = amend(earlier, answer, one_label, lambda name: numbers.get(name, name))
        if new is not old:
            answer = regrouped(answer, old, new)
        return replace(example, **answer._asdict())

    def _rejecting_beneath(self, answer: Answer[str], earlier: tuple[str, ...]) -> Answer[str]:
        """To reject a branch takes back the earlier labels beneath it."""
        broader = self._labels.broader
        beneath = {*broader.with_rejected_branches(answer.rejected, answer.labels, self._settings)}
        lost = (label for label in earlier if broader.present(label) in beneath)
        return answer._replace(rejected=(*dict.fromkeys([*answer.rejected, *lost]),))
