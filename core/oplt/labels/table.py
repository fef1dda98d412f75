"""The table of labels: the names of a model's labels, and the leaves that stand for them."""

from array import array
from collections.abc import Mapping
from itertools import accumulate
from operator import itemgetter
from threading import Lock

import numpy as np

from oplt.compiled.arrays import Array
from oplt.concept import Concept
from oplt.editions import Edition, compare
from oplt.errors import ConflictError, InputError, UnknownLabelError
from oplt.example import check_name
from oplt.labels import targets
from oplt.labels.concepts import Concepts
from oplt.labels.spelling import Speller
from oplt.results import Label, LabelInfo
from oplt.settings import Settings

# What Python spends on a name beyond its characters, and a tree on a leaf at the very most.
_NAME_BYTES, _LEAF_BYTES = 160, 256
_DETAILS_BYTES = 100


def name_bytes(name: Label) -> int:
    return _NAME_BYTES + len(str(name).encode())


def _details_bytes(details: str) -> int:
    return _DETAILS_BYTES + len(details.encode()) if details else 0


class LabelTable:
    """A label's number is that of its first leaf, in every tree. 7 and "7" are one label."""

    def __init__(self) -> None:
        self.forms: list[Label] = []
        """By leaf: the label as it was first given."""
        self.numbers: dict[Label, int] = {}
        """By name, former names included. An integer label is there in both forms."""
        self.merged: dict[int, list[int]] = {}
        """All the leaves of each label that has several."""
        self.examples = array("q")
        self.concepts = Concepts()
        self.vocabulary = self.concepts.names
        self.retired: set[str] = set()
        self.withdrawn: set[str] = set()
        """The retired labels that a vocabulary retired, and so may restore."""
        self.other_bytes = 0
        """What former names and the vocabulary take."""
        self._bytes = array("q", [0])
        self._edits = 0
        self._speller: Speller | None = None
        self._spelled = 0, 0
        """The edits and the labels that the speller knows of."""
        self._spelling = Lock()
        self._listed: tuple[int, list[str]] = -1, []

    def __len__(self) -> int:
        if not self.merged:
            return len(self.forms)
        return len(self.forms) - sum(len(leaves) - 1 for leaves in self.merged.values())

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
        return None if number is None else self.info(number)

    def page(
        self, search: str = "", offset: int = 0, limit: int | None = None
    ) -> tuple[int, list[LabelInfo]]:
        """As `OPLT.list_labels`."""
        if offset < 0 or (limit is not None and limit < 0):
            raise InputError("offset" if offset < 0 else "limit", "must not be negative")
        owners = self.owners()
        numbers = np.flatnonzero(owners == np.arange(len(owners)))
        order = numbers[np.argsort(-self.example_counts()[numbers], kind="stable")].tolist()
        if wanted := search.casefold():
            places = ((self._match(number, wanted), number) for number in order)
            order = [n for _, n in sorted((one for one in places if one[0]), key=itemgetter(0))]
        stop = None if limit is None else offset + limit
        return len(order), [self.info(number) for number in order[offset:stop]]

    def _match(self, number: int, wanted: str) -> int:
        """1 if the label or its display name is the text, 2 if one starts so, 3 if one holds it."""
        label = str(self.forms[number])
        names = label.casefold(), self.vocabulary.get(label, "").casefold()
        if wanted not in names[0] and wanted not in names[1]:
            return 0
        return 1 if wanted in names else 2 if any(name.startswith(wanted) for name in names) else 3

    def display_names(self) -> dict[str, str | None]:
        """As `OPLT.vocabulary`."""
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
        return {name: str(self.forms[self.numbers[name]]) for name in self.former_names()}

    def is_listed(self, name: str) -> bool:
        """Whether a vocabulary has named or retired it."""
        return name in self.vocabulary or name in self.withdrawn

    def is_former(self, name: str) -> bool:
        """Whether the name leads to a label that now has another."""
        return name in self.numbers and str(self.forms[self.numbers[name]]) != name

    def leaves_of(self, number: int) -> list[int]:
        return self.merged.get(number) or [number]

    def owners(self) -> Array:
        """By leaf: its label's number."""
        # Read first: another thread may add a label and merge it, but never the other way round.
        merged = self.merged
        owners = np.arange(len(self.forms))
        for number, leaves in merged.items():
            owners[leaves] = number
        return owners

    def tally(self, leaves: Array, bounds: Array) -> None:
        targets.tally(np.frombuffer(self.examples, np.int64), leaves, bounds)

    def example_counts(self) -> Array:
        """By leaf. A copy, made in one step, as the array cannot grow while it is viewed."""
        return np.frombuffer(self.examples.tobytes(), np.int64)

    def first_leaves(self, leaves: Array, bounds: Array) -> tuple[Array, Array]:
        """Examples' leaves and their bounds, without the further leaves of merged labels."""
        if not self.merged:
            return leaves, bounds
        leaves = leaves[bounds[0] : bounds[-1]]
        further = [leaf for n, group in self.merged.items() for leaf in group if leaf != n]
        kept = ~np.isin(leaves, further)
        return leaves[kept], np.append(0, np.cumsum(kept))[bounds - bounds[0]]

    def is_retired(self, number: int) -> bool:
        return str(self.forms[number]) in self.retired

    def info(self, number: int) -> LabelInfo:
        form = self.forms[number]
        name = self.vocabulary.get(str(form))
        return LabelInfo(form, name, self.examples[number], self.is_retired(number))

    def add(self, form: Label) -> int:
        number = len(self.forms)
        self.examples.append(0)
        self._bytes.append(self._bytes[-1] + name_bytes(form))
        self.forms.append(form)
        self.numbers[form] = self.numbers[str(form)] = number
        return number

    def fill(self, forms: list[Label]) -> None:
        """As `add` for each, on an empty registry, in a fraction of the time."""
        self.examples.frombytes(bytes(self.examples.itemsize * len(forms)))
        self._bytes.extend(accumulate(map(name_bytes, forms)))
        self.forms.extend(forms)
        self.numbers.update(zip(map(str, forms), range(len(forms)), strict=True))
        self.numbers.update((form, n) for n, form in enumerate(forms) if type(form) is int)

    def truncate(self, leaves: int) -> None:
        """Forget the labels past this many, which no tree has placed."""
        while len(self.forms) > leaves:
            form = self.forms.pop()
            self.numbers.pop(form)
            self.numbers.pop(str(form), None)
            self.examples.pop()
            self._bytes.pop()
            self._edits += 1

    def rename(self, number: int, form: Label) -> None:
        """The former name still leads to the label."""
        self.forms[number] = form
        self.numbers[form] = self.numbers[str(form)] = number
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

    def set_replacement(self, label: str, replacement: str | None) -> None:
        if old := self.concepts.replacements.pop(label, None):
            self.other_bytes -= name_bytes(old)
        if replacement:
            self.concepts.replacements[label] = replacement
            self.other_bytes += name_bytes(replacement)
        self._edits += 1

    def check_room(self, field: str, more: int, leaves: int, settings: Settings) -> None:
        """Labels cannot be evicted, so they may take only half of the memory."""
        in_trees = (len(self.forms) + leaves) * _LEAF_BYTES * settings.trees
        if self.bytes() + more + in_trees > settings.max_memory // 2:
            rule = f"the labels need over half of max_memory ({settings.max_memory}); raise it"
            raise ConflictError(field, rule)

    def _hint(self, name: str) -> str:
        with self._spelling:
            # Read first: an edit is counted after it is made, so a stale index never looks fresh.
            edits, count = self._edits, len(self.forms)
            if self._speller is None or self._spelled[0] != edits:
                self._speller = Speller(map(str, self.forms[:count]), dict(self.vocabulary))
            else:
                for form in self.forms[self._spelled[1] : count]:
                    self._speller.add(str(form))
            self._spelled = edits, count
            near = self._speller.nearest(name)
        return "" if near is None else f"; did you mean {near!r}?"
