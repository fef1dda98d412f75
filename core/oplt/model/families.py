"""A model with families of labels: a pipeline for each family, behind one registry.

Each pipeline learns only the examples that mention its family, so it is exactly the model that the
family would have by itself. The registry in front reads feedback, checks every edit and limit, and
has all the labels. Their counts are copied from the pipelines.

The families share `max_memory` evenly, and cannot have planned trees or be forests. In a taxonomy,
broader labels need the prefix too. To add families to a served model, rename its labels, and then
run `oplt rebuild --families`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import fields, replace
from itertools import pairwise
from threading import RLock
from typing import IO, Any

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import Answers
from oplt.data import edits
from oplt.data.answer import Answer
from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.example import Example, as_labels, check_name
from oplt.data.families import Family
from oplt.data.results import (
    TOP_LABELS,
    Assessment,
    Explanation,
    Label,
    Learned,
    Node,
    Progress,
    Ranking,
    Shape,
)
from oplt.data.served import SHAPE
from oplt.errors import ConflictError, InputError, UnknownLabelError
from oplt.features.encoder import wrong_sizes
from oplt.labels.editing import apply_edit, check_one_family
from oplt.labels.ledger import Ledger, keys_of
from oplt.labels.registry import Labels
from oplt.labels.stored import StoredLabels
from oplt.model import family_answers
from oplt.model.labellers import not_outranked
from oplt.model.pipeline import Pipeline
from oplt.recipe import Recipe
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage import contents
from oplt.storage.checks import count, require
from oplt.threads import uninterrupted

# Examples that are learned between two chances to interrupt.
_RUN = 1024
_NO_LABELS = Answers.of(np.zeros(0, np.int64), np.zeros(2, np.int64), np.zeros(1, np.bool_))


class FamilyModel:
    """A `Model`. Its methods are described there."""

    def __init__(self, recipe: Recipe) -> None:
        self.labels, self.is_converted, self.age = Labels(), False, 0
        self._changing = RLock()
        self._take(recipe)
        self._members = [Pipeline(self._recipe_of(family)) for family in self._families.all]
        self._ids = Ledger(self._members[0].recipe.settings, Labels())
        """It has no labels, and only counts each record once."""
        self._numbers: dict[int, tuple[Array, Array]] = {}
        """By member: the numbers of its labels, and those that they have here."""

    def _take(self, recipe: Recipe) -> None:
        families = recipe.settings.label_families
        assert families is not None
        self.recipe, self._families, self.labels.families = recipe, families, families

    def _recipe_of(self, family: Family) -> Recipe:
        """The registry in front has already read names, and applied the limits on labels."""
        share = self._families.memory_share(self.recipe.settings.max_memory)
        own = {"families": "", "one_label": family.is_exclusive, "max_memory": share}
        lenient = {"closed_vocabulary": False, "max_labels": 10**8, "names_as_labels": "new"}
        return self.recipe.with_settings(own | lenient)

    def _member(self, family: Family) -> Pipeline:
        return self._members[self._families.all.index(family)]

    def _family_of(self, label: Label) -> Family:
        """By its prefix. But a rebuild takes a label through former names, which may differ."""
        family = self._families.of(label)
        if label in self._member(family).labels.numbers:
            return family
        holding = zip(self._families.all, self._members, strict=True)
        return next((own for own, member in holding if label in member.labels.numbers), family)

    @property
    def n_examples(self) -> int:
        return self.age - self._ids.uncounted

    @property
    def stages(self) -> dict[str, Stage]:
        stages = {"labels": StoredLabels(self.labels, self.recipe.settings), "ledger": self._ids}
        for place, member in enumerate(self._members):
            stages[f"{place}.age"] = _Age(member)
            stages |= {f"{place}.{name}": stage for name, stage in member.stages.items()}
        return stages

    def save(self, file: IO[bytes]) -> None:
        with self._changing:
            contents.write(self, file)

    @property
    def memory_bytes(self) -> int:
        members = sum(member.memory_bytes for member in self._members)
        return self.labels.bytes() + self._ids.bytes + members

    @property
    def at_ceiling(self) -> bool:
        return any(member.at_ceiling for member in self._members)

    def holdings(self) -> Counter[str]:
        return sum((member.holdings() for member in self._members), Counter())

    # Learning

    def learn(self, batch: Batch, *, again: bool = False) -> Learned:
        learned, total = Learned({}, [], []), len(batch.partial)
        # Whether an id is enough depends on all that came before it.
        apart = {*batch.by_id, *(at + 1 for at in batch.by_id)}
        cuts = {*range(0, total, _RUN), total, *apart, *batch.turns}
        with self._changing:
            if self.recipe.settings.embedding_size and isinstance(batch.inputs, list):
                learned.refused.update(wrong_sizes(self.recipe.settings, batch.inputs))
            for start, stop in pairwise(sorted(cuts)):
                if again and start in batch.by_id:
                    continue
                for part in not_outranked(batch, range(start, stop), self._is_by_person, learned):
                    with uninterrupted:
                        self._learn(batch, part, again, learned)
        return learned

    def _learn(self, batch: Batch, places: range, again: bool, learned: Learned) -> None:
        answers: dict[Family, dict[int, Answer[Label]]] = {one: {} for one in self._families.all}
        for place in (place for place in places if place not in learned.refused):
            try:
                for family, answer in self._read(batch, place, learned).items():
                    answers[family][place] = answer
            except InputError as error:
                learned.refused[place] = error
            else:
                if not again:
                    self._count(batch, place)
        for family, own in answers.items():
            if own:
                found = self._member(family).learn(_part(batch, own), again=again)
                _add_findings(learned, found, list(own))
        self._copy_counts()

    def _is_by_person(self, id: str) -> bool:
        return any(member.is_by_person(id) for member in self._members)

    def _read(self, batch: Batch, place: int, learned: Learned) -> dict[Family, Answer[Label]]:
        """Check an example, add its new labels, and split it by family."""
        labels, settings = self.labels, self.recipe.settings
        if batch.by_id.get(place):
            self.check_id(id := str(batch.ids[place]), withdraws=True)
            holding = (one for one in self._families.all if self._counts(one, id))
            return dict.fromkeys(holding, Answer((), (), True))
        own, rejected = batch.labels[place], []
        labels.check_one(own, settings)
        own = labels.broader.most_specific(own, settings) if labels.may_have_links else own
        new = labels.unseen(own, settings)
        for label in batch.rejected.get(place, ()):
            with suppress(UnknownLabelError):
                rejected.append(self._meant(label))
        forms = {str(form): form for form in new}
        meant = tuple(forms.get(name, name) for name in map(self._meant, own))
        parts = self._families.split(
            Answer(meant, tuple(rejected), batch.partial[place]), self._family_of
        )
        if place in batch.by_id:
            self._check_inputs(str(batch.ids[place]), parts)
        for form in new:
            labels.add(form)
            learned.introduced.append(place)
        return parts

    def _meant(self, label: Any) -> str:
        name = self.labels.meant(check_name("labels", label), self.recipe.settings)
        return self.labels.broader.present(name)

    def _count(self, batch: Batch, place: int) -> None:
        id = batch.ids[place] if batch.ids else None
        if batch.by_id.get(place):
            self._ids.withdraw(keys_of([id])[0], None)
            return
        self.age += 1
        if id is not None:
            self._ids.count(keys_of([id]), _NO_LABELS, None)

    def _copy_counts(self) -> None:
        labels, unused = self.labels, set[int]()
        for place, member in enumerate(self._members):
            theirs, ours = self._numbering(place)
            labels.counts[ours] = member.labels.counts[theirs]
            unused.update(labels.numbers[member.labels.names[n]] for n in member.labels.unused)
        changed, labels.unused = labels.unused ^ unused, unused
        labels.update_shown(changed)

    def _numbering(self, place: int) -> tuple[Array, Array]:
        """It has an entry for each leaf, and grows with the member's labels."""
        labels, own = self.labels, self._members[place].labels
        theirs, ours = self._numbers.get(place, (_NO_LABELS.labels,) * 2)
        if forms := own.names[len(theirs) :]:
            theirs = np.append(theirs, [own.numbers[form] for form in forms])
            ours = np.append(ours, [labels.numbers[form] for form in forms])
            self._numbers[place] = theirs, ours
        return theirs, ours

    def _counts(self, family: Family, id: str) -> bool:
        with suppress(InputError):
            self._member(family).check_id(id, withdraws=True)
            return True
        return False

    def check_id(self, id: str, *, withdraws: bool) -> None:
        """A correction may be about any family."""
        if not withdraws:
            uses_unnamed = bool(self._members[-1].labels.names)
            self._check_inputs(id, self._families.all if uses_unnamed else self._families.declared)
        elif not any(self._counts(family, id) for family in self._families.all):
            self._members[0].check_id(id, withdraws=True)

    def _check_inputs(self, id: str, families: Iterable[Family]) -> None:
        for family in families:
            try:
                self._member(family).check_id(id, withdraws=False)
            except InputError as error:
                if error.code != "unknown_id" or not self._ids.has(keys_of([id])[0]):
                    raise
                cause = f"no example of it was about the family {family.name!r}"
                rule = f"is not enough, as {cause}; send the text or features with it"
                raise InputError("id", rule, code="input_needed") from None

    @property
    def needs_refit(self) -> bool:
        return any(member.needs_refit for member in self._members)

    @property
    def refit_left(self) -> int:
        return sum(member.refit_left for member in self._members)

    @contextmanager
    def loading(self) -> Iterator[None]:
        with ExitStack() as stack:
            for member in self._members:
                stack.enter_context(member.loading())
            yield
            with self._changing:  # The refits must not run while it is saved.
                stack.close()

    def first_training(
        self, threads: int | None = None, progress: Progress | None = None
    ) -> AbstractContextManager[None]:
        return self.loading()

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        raise ConflictError("tree", "plans one tree, and each family grows its own; leave it out")

    # Predicting

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        members = dict(zip(self._families.all, self._members, strict=True))
        return family_answers.rank(self.labels, members, batch, query)

    def assess(self) -> Assessment:
        used = [member for member in self._members if member.labels.names] or self._members[:1]
        return family_answers.combined([member.assess() for member in used])

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        explained = []
        for label in as_labels("labels", labels):
            present = self.labels.names[self.labels.number(label, "labels")]
            place = self._families.all.index(self._family_of(present))
            [one] = self._members[place].explain(x, [present])
            path = [(self._node_id(place, node), factor) for node, factor in one.path]
            explained.append(replace(one, path=path))
        return explained

    @property
    def shape(self) -> Shape:
        shapes = [member.shape for member in self._members]
        sizes = [len(member.labels.names) for member in self._members]
        sums = {one.name: sum(getattr(s, one.name) for s in shapes) for one in fields(Shape)}
        depths = sum(size * shape.mean_depth for size, shape in zip(sizes, shapes, strict=True))
        depth = {"depth": max(s.depth for s in shapes), "mean_depth": depths / max(1, sum(sizes))}
        return Shape(**(sums | depth))  # type: ignore[arg-type]

    def node(self, id: int | None = None) -> Node:
        """The root is imagined. Its children are the roots of the families' trees."""
        if not id:
            used = (place for place, member in enumerate(self._members) if member.labels.names)
            roots = [self._node(place, None) for place in used]
            top = [info.label for info in self.labels.page(limit=TOP_LABELS)[1]]
            return Node(0, None, None, sum(r.leaves for r in roots), [r.id for r in roots], top)
        own, place = divmod(id - 1, len(self._members))
        return self._node(place, own)

    def _node(self, place: int, id: int | None) -> Node:
        node = self._members[place].node(id)
        parent = 0 if node.parent is None else self._node_id(place, node.parent)
        children = [self._node_id(place, child) for child in node.children]
        return replace(node, id=self._node_id(place, node.id), parent=parent, children=children)

    def _node_id(self, place: int, id: int) -> int:
        return 1 + id * len(self._members) + place

    # Editing

    def edit(self, edit: edits.Edit) -> None:
        with self._changing, uninterrupted:
            if isinstance(edit, edits.Served):
                self._count_served(edit.counts)
            elif isinstance(edit, edits.RefitStep):
                if due := [member for member in self._members if member.needs_refit]:
                    due[0].edit(edit)
            elif isinstance(edit, edits.Configure):
                self._configure(self.recipe.with_settings(edit.settings))
            else:
                self._edit_labels(edit)

    def _count_served(self, counts: Sequence[Sequence[int]]) -> None:
        """Counts that were served under other families still say that feedback is live."""
        rows, total = SHAPE[0], SHAPE[0] * len(self._members)
        counts = counts if len(counts) == total else [[0] * SHAPE[1]] * total
        for place, member in enumerate(self._members):
            member.edit(edits.Served(counts[place * rows : (place + 1) * rows]))

    def _edit_labels(self, edit: edits.LabelEdit) -> None:
        """A member has fewer labels and as much room, so it takes what the registry has taken."""
        parts = self._split_edit(edit)
        for label in apply_edit(self.labels, edit, self.recipe.settings).to_teach:
            if label not in self.labels.numbers:
                self.labels.add(label)
        for family, own in parts.items():
            self._member(family).edit(own)
        self._numbers.clear()
        self._copy_counts()

    def _split_edit(self, edit: edits.LabelEdit) -> Mapping[Family, edits.LabelEdit]:
        match edit:
            case edits.Taxonomy():
                return dict.fromkeys(self._families.all, edit)
            case edits.Vocabulary():
                return self._split_vocabulary(edit)
            case edits.Merge(labels, into):
                involved = [*as_labels("labels", labels), into]
            case edits.Rename(label, to):
                involved = [label, to]
            case edits.Retire(label) | edits.Restore(label):
                involved = [label]
        known = [str(label) for label in involved if str(label) in self.labels.numbers]
        check_one_family("into", known, self._family_of)
        return {self._family_of(label): edit for label in known}

    def _split_vocabulary(self, edit: edits.Vocabulary) -> dict[Family, edits.Vocabulary]:
        names: dict[Family, dict[Any, str | None]] = {}
        for label, name in edit.names.items():
            if self._families.is_mark(label):
                raise InputError("names", f"has {label!r}, which is a family's prefix and no label")
            names.setdefault(self._family_of(label), {})[label] = name
        for label, concept in edit.concepts.items():
            if concept.replaced_by:
                check_one_family("replaced_by", [label, concept.replaced_by], self._family_of)
        return {family: replace(edit, names=own) for family, own in names.items()}

    def _configure(self, recipe: Recipe) -> None:
        old, new = self.recipe.settings, recipe.settings
        fixed = (setting.name for setting in fields(Settings) if not setting.metadata["live"])
        for name in (name for name in fixed if getattr(old, name) != getattr(new, name)):
            if self.age or self.labels.names or name == "families":
                raise ConflictError(name, "cannot change once the model has learned; rebuild it")
        if new.max_memory < old.max_memory or new.trees > old.trees:
            self.labels.check_room("max_memory", 0, 0, new)
        self._take(recipe)
        for family, member in zip(self._families.all, self._members, strict=True):
            member.edit(edits.Configure(self._recipe_of(family).settings.to_dict()))
        self._ids.resize(self._members[0].recipe.settings)


class _Age(Stage):
    """A member's, as the model file has only one of its own."""

    def __init__(self, member: Pipeline) -> None:
        self._member = member

    def header(self) -> Any:
        return self._member.age

    def restore(self, header: Any) -> None:
        require(type(header) is int, "a family's age is no number")
        self._member.age = count(header)


def _part(batch: Batch, answers: Mapping[int, Answer[Label]]) -> Batch:
    """These examples of a batch, with one family's answers."""
    places, own = list(answers), list(answers.values())
    is_list = isinstance(batch.inputs, list)
    return Batch(
        [batch.inputs[place] for place in places] if is_list else batch.inputs[places],
        [answer.labels for answer in own],
        [answer.partial for answer in own],
        {at: answer.rejected for at, answer in enumerate(own) if answer.rejected},
        [batch.ids[place] for place in places] if batch.ids else (),
        {at: batch.weights[place] for at, place in enumerate(places) if place in batch.weights},
        {at: batch.by_id[place] for at, place in enumerate(places) if place in batch.by_id},
        {at for at, place in enumerate(places) if place in batch.by_machine},
        batch.wants_trials,
    )


def _add_findings(learned: Learned, found: Learned, places: list[int]) -> None:
    """An example's place in the ranking is the worst that it has in any family."""
    learned.refused.update((places[at], error) for at, error in found.refused.items())
    learned.trials.extend(replace(trial, index=places[trial.index]) for trial in found.trials)
    learned.collapses.extend(places[at] for at in found.collapses)
    for at, rank in found.places.items():
        other = learned.places.get(places[at], 0)
        learned.places[places[at]] = None if rank is None or other is None else max(rank, other)
