"""The registry: a model's labels by name and by number, and how feedback is read."""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, compress, count, filterfalse
from operator import not_
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, bounds_from, lengthened
from oplt.data.batch import Batch
from oplt.data.concept import Concept
from oplt.data.editions import Edition, compare
from oplt.data.edits import Taxonomy
from oplt.data.example import Example, check_name, entry_field
from oplt.data.families import Families
from oplt.data.results import Label, LabelInfo, Learned
from oplt.errors import ConflictError, InputError, UnknownLabelError
from oplt.labels import counting
from oplt.labels.broader import Broader
from oplt.labels.concepts import Concepts
from oplt.labels.search import search as find_matches
from oplt.labels.spelling import Speller
from oplt.settings import Settings

_CANDIDATES_SHOWN = 5

# What Python spends on a name beyond its characters, and a tree on a leaf at the very most.
_NAME_BYTES, _LEAF_BYTES = 160, 256
_DETAILS_BYTES = 100


def name_bytes(name: Label) -> int:
    return _NAME_BYTES + len(str(name).encode())


def _details_bytes(details: str) -> int:
    return _DETAILS_BYTES + len(details.encode()) if details else 0


def taxonomy_bytes(taxonomy: Taxonomy) -> int:
    """Each link is also held by present names, and downward."""
    links = chain(taxonomy.parents, *taxonomy.parents.values())
    return 2 * sum(map(name_bytes, links)) + sum(map(name_bytes, taxonomy.names.values()))


class Resolved(NamedTuple):
    """The examples that were not refused."""

    places: Sequence[int]
    """Their indexes in the batch."""
    answers: Answers


class Labels:
    """A label's number is that of its first leaf, in every tree. 7 and "7" are one label."""

    def __init__(self) -> None:
        self.names: list[Label] = []
        """By leaf: the label as it was first given, or last renamed."""
        self.numbers: dict[Label, int] = {}
        """By name, former names included. An integer label is there in both forms."""
        self.merged: dict[int, list[int]] = {}
        """All the leaves of each label that has several."""
        self.counts = np.zeros(0, np.int64)
        """By number: the label's examples, without those that were replaced or withdrawn."""
        self.shown = np.zeros(0, np.int64)
        """By leaf: the number of the label that is predicted for it; NONE if retired or unused.

        Both arrays may be longer than `names`, and are replaced as they grow.
        """
        self.unused: set[int] = set()
        """The labels that have lost all their examples. They are neither predicted nor listed."""
        self.kept: set[int] = set()
        """The labels that a person has edited. Like a vocabulary's, they are never unused."""
        self.concepts = Concepts()
        self.vocabulary = self.concepts.names
        self.taxonomy = Taxonomy()
        self.families: Families | None = None
        """Set on the registry of a model that has them."""
        self.retired: set[str] = set()
        self.withdrawn: set[str] = set()
        """The retired labels that a vocabulary retired, and so may restore."""
        self.other_bytes = 0
        """What former names, the vocabulary and the taxonomy take."""
        self._bytes = array("q", [0])
        self._edits = 0
        self._speller: Speller | None = None
        self._spelled = 0, 0
        """The edits and the labels that the speller knows of."""
        self._spelling = Lock()
        self._listed: tuple[int, list[str]] = -1, []
        self._broader: tuple[int, Broader] | None = None

    def without_labels(self) -> "Labels":
        """A registry that reads feedback as this one does. It shares parts: do not edit it."""
        empty = Labels()
        empty.concepts, empty.vocabulary = self.concepts, self.vocabulary
        empty.retired, empty.withdrawn = self.retired, self.withdrawn
        empty.taxonomy, empty.other_bytes = self.taxonomy, self.other_bytes
        return empty

    def __len__(self) -> int:
        """Unused labels count, as they keep their leaves."""
        if not self.merged:
            return len(self.names)
        return len(self.names) - sum(len(leaves) - 1 for leaves in self.merged.values())

    @property
    def n_in_use(self) -> int:
        return len(self) - len(self.unused)

    @property
    def may_have_links(self) -> bool:
        """A test that costs nothing. `broader.exists` is exact."""
        return bool(self.taxonomy.parents or self.concepts.details)

    @property
    def broader(self) -> Broader:
        edits, kept = self._edits, self._broader
        if kept is None or kept[0] != edits:
            kept = self._broader = edits, Broader(self)
        return kept[1]

    def describe(self, label: Label, language: str | None = None) -> dict[str, Any]:
        """As `OPLT.describe_label`."""
        shown = self.broader.describe(str(label), language)
        if self.families and (family := self.families.of(label).name):
            shown["family"] = family
        return shown

    def bytes(self, leaves: int | None = None) -> int:
        """The memory that was taken when there were this many leaves."""
        return self.other_bytes + self._bytes[-1 if leaves is None else leaves]

    def number(self, label: object, field: str = "label", *, hint: bool = True) -> int:
        number = self.numbers.get(name := check_name(field, label))
        if number is not None:
            return number
        if self.is_listed(name):
            advice = "; it is only in the vocabulary, until it is taught or used"
        else:
            advice = self._hint(name) if hint else ""
        raise UnknownLabelError(field, f"is not a label of this model{advice}")

    def find(self, label: Label) -> LabelInfo | None:
        """The label of this name, or the one that it has become."""
        number = self.numbers.get(str(label))
        return None if number is None or number in self.unused else self.info(number)

    def page(
        self,
        search: str = "",
        offset: int = 0,
        limit: int | None = None,
        retired: bool | None = None,
    ) -> tuple[int, list[LabelInfo]]:
        """As `OPLT.list_labels`. With `retired`, only those that are, or are not."""
        if offset < 0 or (limit is not None and limit < 0):
            raise InputError("offset" if offset < 0 else "limit", "must not be negative")
        owners = self.owners()
        numbers = np.flatnonzero(owners == np.arange(len(owners)))
        numbers = numbers[~np.isin(numbers, list(self.unused))]
        order = numbers[np.argsort(-self.counts[numbers], kind="stable")].tolist()
        if search.strip():
            fits = {self.numbers.get(one.label): one.fit for one in find_matches(self, search)}
            order = sorted(filter(fits.__contains__, order), key=fits.__getitem__)
        if retired is not None:
            order = [number for number in order if self.is_retired(number) == retired]
        stop = None if limit is None else offset + limit
        return len(order), [self.info(number) for number in order[offset:stop]]

    def display_names(self) -> dict[str, str | None]:
        """By label, with None for each that a vocabulary retired."""
        entries = self.vocabulary | dict.fromkeys(self.withdrawn.copy())
        return {label: entries[label] for label in sorted(entries) if not self.is_former(label)}

    def concept(self, label: str) -> Concept:
        concept = self.concepts.get(label)
        concept.deprecated = label in self.withdrawn or concept.replaced_by is not None
        return concept

    def listed(self) -> list[str]:
        """The labels that a vocabulary has named, retired or replaced, sorted."""
        edits, kept = self._edits, self._listed
        if kept[0] != edits:
            labels = self.display_names().keys() | self.concepts.replacements.copy()
            kept = self._listed = edits, sorted(labels)
        return kept[1]

    def compare(self, concepts: Mapping[str, Concept]) -> Edition:
        """What loading these would change."""
        live = [str(info.label) for info in self.page()[1] if not info.retired]
        old = {label: self.concept(label) for label in self.listed()}
        return compare(old, concepts, live, self.present_names())

    def former_names(self) -> list[str]:
        return sorted(
            name for name in list(self.numbers) if isinstance(name, str) and self.is_former(name)
        )

    def present_names(self) -> dict[str, str]:
        """What each former name leads to."""
        return {name: str(self.names[self.numbers[name]]) for name in self.former_names()}

    def is_listed(self, name: str) -> bool:
        """Whether a vocabulary has named or retired it."""
        return name in self.vocabulary or name in self.withdrawn

    def is_former(self, name: str) -> bool:
        """Whether the name leads to a label that now has another."""
        return name in self.numbers and str(self.names[self.numbers[name]]) != name

    def leaves_of(self, number: int) -> list[int]:
        return self.merged.get(number) or [number]

    def owners(self) -> Array:
        """By leaf: its label's number."""
        # Read first: another thread may add a label and merge it, but never the other way round.
        merged = self.merged
        owners = np.arange(len(self.names))
        for number, leaves in merged.items():
            owners[leaves] = number
        return owners

    def tally(self, answers: Answers) -> None:
        counting.tally(self.counts, answers.labels, answers.bounds)

    def follow_counts(self, numbers: Iterable[int]) -> list[int]:
        """Note which of these labels are unused, now that their counts have changed.

        Returns those that went, or came back.
        """
        changed = []
        for number in numbers:
            stays = self.counts[number] or number in self.kept
            is_unused = not (stays or self._is_named(str(self.names[number])))
            if is_unused != (number in self.unused):
                self.unused ^= {number}
                changed.append(number)
        self.update_shown(changed)
        return changed

    def _is_named(self, name: str) -> bool:
        return name in self.vocabulary or name in self.retired

    def is_retired(self, number: int) -> bool:
        return str(self.names[number]) in self.retired

    def info(self, number: int) -> LabelInfo:
        label = self.names[number]
        name = self.vocabulary.get(str(label))
        return LabelInfo(label, name, int(self.counts[number]), self.is_retired(number))

    def add(self, name: Label) -> int:
        number = len(self.names)
        if number == len(self.counts):
            self._make_room(number + 1)
        self.counts[number], self.shown[number] = 0, NONE if str(name) in self.retired else number
        self._bytes.append(self._bytes[-1] + name_bytes(name))
        self.names.append(name)
        self.numbers[name] = self.numbers[str(name)] = number
        return number

    def fill(self, names: list[Label]) -> None:
        """As `add` for each, on an empty registry, in a fraction of the time."""
        self._make_room(len(names))
        self._bytes.extend(accumulate(map(name_bytes, names)))
        self.names.extend(names)
        self.numbers.update(zip(map(str, names), range(len(names)), strict=True))
        self.numbers.update((name, n) for n, name in enumerate(names) if type(name) is int)

    def _make_room(self, labels: int) -> None:
        self.counts, self.shown = lengthened(self.counts, labels), lengthened(self.shown, labels)

    def update_shown(self, numbers: Iterable[int] | None = None) -> None:
        """Follow an edit of these labels; by default, of all."""
        if numbers is None:
            self.shown[: len(self.names)] = self.owners()
            numbers = self.known(self.retired) | self.unused
        for number in numbers:
            is_hidden = number in self.unused or self.is_retired(number)
            self.shown[self.leaves_of(number)] = NONE if is_hidden else number

    def truncate(self, leaves: int) -> None:
        """Forget the labels past this many, which no tree has placed."""
        while len(self.names) > leaves:
            name = self.names.pop()
            self.numbers.pop(name)
            self.numbers.pop(str(name), None)
            self._bytes.pop()
            self._edits += 1

    def rename(self, number: int, name: Label) -> None:
        """The former name still leads to the label."""
        self.names[number] = name
        self.numbers[name] = self.numbers[str(name)] = number
        self._edits += 1

    def set_retired(self, name: str, retired: bool) -> None:
        self.withdrawn.discard(name)
        (self.retired.add if retired else self.retired.discard)(name)
        self._edits += 1

    def withdraw(self, name: str) -> None:
        self.retired.add(name)
        self.withdrawn.add(name)
        self._edits += 1

    def concept_bytes(self, label: str, name: str, details: str) -> int:
        """What giving a label this display name and these details would add."""
        old = self.vocabulary.get(label)
        more = _details_bytes(details) - _details_bytes(self.concepts.details.get(label, ""))
        return (
            more + len(name.encode()) + (name_bytes(label) if old is None else -len(old.encode()))
        )

    def set_concept(self, label: str, name: str, details: str) -> None:
        self.other_bytes += self.concept_bytes(label, name, details)
        self.concepts.put(label, name, details)
        self._edits += 1

    def set_taxonomy(self, taxonomy: Taxonomy, settings: Settings) -> None:
        more = taxonomy_bytes(taxonomy) - taxonomy_bytes(self.taxonomy)
        if more > 0:
            self.check_room("taxonomy", more, 0, settings)
        self.other_bytes, self.taxonomy = self.other_bytes + more, taxonomy
        self._edits += 1

    def set_replacement(self, label: str, replacement: str | None) -> None:
        if old := self.concepts.replacements.pop(label, None):
            self.other_bytes -= name_bytes(old)
        if replacement:
            self.concepts.replacements[label] = replacement
            self.other_bytes += name_bytes(replacement)
        self._edits += 1

    def check_room(self, field: str, more: int, leaves: int, settings: Settings) -> None:
        """Labels cannot be evicted, so they may take only half of the memory."""
        in_trees = (len(self.names) + leaves) * _LEAF_BYTES * settings.trees
        families, most = settings.label_families, settings.max_memory
        if (
            self.bytes() + more + in_trees
            > (families.memory_share(most) if families else most) // 2
        ):
            share = "a family's share of " * bool(families)
            rule = f"the labels need over half of {share}max_memory ({most}); raise it"
            raise ConflictError(field, rule)

    def _hint(self, name: str) -> str:
        return "" if (near := self.nearest(name)) is None else f"; did you mean {near!r}?"

    def nearest(self, name: str) -> str | None:
        """The label that a mistyped name was most likely meant to be."""
        with self._spelling:
            # Read first: an edit is counted after it is made, so a stale index never looks fresh.
            edits, count = self._edits, len(self.names)
            if self._speller is None or self._spelled[0] != edits:
                self._speller = Speller(map(str, self.names[:count]), dict(self.vocabulary))
            else:
                for label in self.names[self._spelled[1] : count]:
                    self._speller.add(str(label))
            self._spelled = edits, count
            near = self._speller.nearest(name)
        return None if near is None or self.numbers.get(near) in self.unused else near

    # Reading feedback

    def known(self, labels: Iterable[Label], settings: Settings | None = None) -> set[int]:
        """The numbers of those that the model has. With `settings`, they are read as feedback."""
        numbers = set()
        for name in map(str, labels):
            with suppress(UnknownLabelError):
                numbers.add(
                    self.numbers.get(self.meant(name, settings) if settings else name, NONE)
                )
        return numbers - {NONE}

    def meant(self, name: str, settings: Settings | None) -> str:
        """The label that feedback means: a deprecated one's replacement, or the one so named."""
        if name in self.numbers:
            return name
        if self.is_listed(name):
            return self.concepts.successor(name)
        if not (settings and self.vocabulary) or settings.names_as_labels == "new":
            return name
        ranks: dict[str, tuple[bool, bool]] = {}
        for is_synonym, label in sorted(self.concepts.named(name), reverse=True):
            present = label if label in self.numbers else self.concepts.successor(label)
            present = str(self.names[self.numbers[present]]) if present in self.numbers else present
            ranks[present] = present in self.retired, is_synonym
        best = sorted(label for label, rank in ranks.items() if rank == min(ranks.values()))
        if len(best) > 1 or (best and settings.names_as_labels == "refuse"):
            shown = ", ".join(map(repr, best[:_CANDIDATES_SHOWN]))
            rule = f"is a name, not a label; send {'one of ' * (len(best) > 1)}{shown} instead"
            raise UnknownLabelError(entry_field("labels", name), rule, code="name_for_label")
        return best[0] if best else name

    def as_meant(self, example: Example, settings: Settings) -> Example:
        """An example that is not refused, with labels in the place of names."""
        labels = tuple(dict.fromkeys(self.meant(label, settings) for label in example.labels))
        rejected = []
        for label in example.rejected:
            with suppress(UnknownLabelError):
                rejected.append(self.meant(label, settings))
        if labels == example.labels and tuple(rejected) == example.rejected:
            return example
        return replace(
            example, labels=labels, rejected=tuple(y for y in rejected if y not in labels)
        )

    def unseen(self, labels: Iterable[Any], settings: Settings) -> list[Label]:
        """The labels that would be new, in a fixed order. Raises if they may not be added."""
        new: dict[str, Label] = {}
        families = settings.label_families
        for label in filterfalse(families.is_mark, labels) if families else labels:
            if type(label) in (str, int) and label in self.numbers:
                continue
            name = self.meant(given := check_name("labels", label), settings)
            if name not in self.numbers:
                as_text = isinstance(label, str) or new.get(name) == name or name != given
                new[name] = name if as_text else int(label)
        if not new:
            return []
        names = [new[name] for name in sorted(new)]
        if settings.closed_vocabulary:
            for name in sorted(filterfalse(self.broader.lists, filterfalse(self.is_listed, new))):
                rule = f"is not in the closed vocabulary{self._hint(name)}"
                raise UnknownLabelError(entry_field("labels", name), rule)
        if len(self) + len(new) > settings.max_labels:
            rule = f"a new label would pass max_labels ({settings.max_labels}); raise that setting"
            raise ConflictError("labels", rule)
        self.check_room("labels", sum(map(name_bytes, names)), len(new), settings)
        return names

    def resolve(
        self, batch: Batch, start: int, stop: int, settings: Settings, learned: Learned
    ) -> Resolved:
        """Turn the names of a part of a batch into sorted numbers, adding new labels.

        `learned` gets the refusals, and who brought each new label. A refused example adds none.
        """
        places: Sequence[int] = range(start, stop)
        label_sets, partial = batch.labels[start:stop], batch.partial[start:stop]
        numbers, refused, before = self.numbers, learned.refused, len(self.names)
        if self.may_have_links:
            label_sets = [self.broader.most_specific(one, settings) for one in label_sets]
        for place in places if settings.one_label else ():
            try:
                self.check_one(batch.labels[place], settings)
            except InputError as error:
                refused[place] = error
        if not all(map(numbers.__contains__, chain.from_iterable(label_sets))):
            numbers = self._add_new(label_sets, start, settings, learned)
        if refused:
            places = [place for place in places if place not in refused]
            label_sets = [label_sets[place - start] for place in places]
            partial = [batch.partial[place] for place in places]
        labels = np.fromiter(map(numbers.__getitem__, chain.from_iterable(label_sets)), np.int64)
        bounds = bounds_from(map(len, label_sets))
        labels = labels[: counting.sort(labels, bounds)]
        answers = Answers.of(labels, bounds, np.array(partial, np.bool_))
        if batch.weights:
            answers.weights[:] = [batch.weights.get(place, 1.0) for place in places]
        if batch.rejected:
            rejected = [batch.rejected.get(place, ()) for place in places]
            if self.may_have_links:
                rejected = [
                    self.broader.with_rejected_branches(own, given, settings) if is_partial else own
                    for own, given, is_partial in zip(rejected, label_sets, partial, strict=True)
                ]
            answers = self._with_rejected(answers, rejected, before, settings)
        return Resolved(places, answers)

    def _with_rejected(
        self, answers: Answers, rejected: list[Collection[Any]], before: int, settings: Settings
    ) -> Answers:
        """`before` counts the labels that came before the batch.

        An example can reject only a label that came before it, however the stream was cut.
        """
        newest = np.maximum.accumulate(np.append(before - 1, answers.labels))[answers.bounds]
        lists = []
        for index, names in enumerate(rejected):
            # After a merge, one label may be both given and rejected, under two names.
            numbers = self.known(names, settings).difference(answers.labels_at(index).tolist())
            lists.append(sorted(number for number in numbers if number <= newest[index]))
        flat = np.fromiter(chain.from_iterable(lists), np.int64)
        return answers._replace(rejected=flat, rejected_bounds=bounds_from(map(len, lists)))

    def _add_new(
        self,
        label_sets: Sequence[Collection[Any]],
        start: int,
        settings: Settings,
        learned: Learned,
    ) -> dict[Label, int]:
        """Returns the number of each label, in the form in which it was given."""
        numbers = {y: self.numbers.get(y, NONE) for y in set(chain.from_iterable(label_sets))}
        unknown = {label for label, number in numbers.items() if number == NONE}
        # Lazily, so that only the first example with each unknown label takes the slow way.
        slow = compress(count(start), map(not_, map(unknown.isdisjoint, label_sets)))
        for place in filterfalse(learned.refused.__contains__, slow):
            new = [label for label in label_sets[place - start] if label in unknown]
            try:
                for name in self.unseen(new, settings):
                    self.add(name)
                    learned.introduced.append(place)
            except InputError as error:
                learned.refused[place] = error
                continue
            for label in new:
                numbers[label] = self.numbers[self.meant(check_name("labels", label), settings)]
            unknown.difference_update(new)
        return numbers

    def check_example(self, labels: Collection[Any], settings: Settings) -> None:
        """Raise the error for which an example with these labels would now be refused."""
        self.unseen(labels, settings)
        if settings.one_label or settings.families:
            self.check_one(labels, settings)

    def check_one(self, labels: Collection[Any], settings: Settings) -> None:
        """Refuse two labels where `one_label` or their family allows one."""
        names = [self.meant(check_name("labels", label), settings) for label in labels]
        specific = self.broader.most_specific(names, settings) if self.may_have_links else names
        if families := settings.label_families:
            families.check(map(self.broader.present, specific))
            return
        distinct = len({self.numbers.get(name, name) for name in specific})
        if distinct > 1:
            rule = f"must hold at most one label, as one_label is set; it holds {distinct}"
            raise InputError("labels", rule)
