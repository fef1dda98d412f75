"""The names of a model's labels, and the leaves that stand for them."""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, compress, count, filterfalse
from operator import not_
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from oplt.errors import ConflictError, InputError, UnknownLabelError
from oplt.example import check_name, entry_field
from oplt.kernels import targets
from oplt.kernels.jit import Array
from oplt.kernels.layout import NONE
from oplt.results import Label, LabelInfo
from oplt.settings import Settings
from oplt.spelling import Speller

# What Python spends on a name beyond its characters, and a tree on a leaf at the very most.
_NAME_BYTES, _LEAF_BYTES = 160, 256
_COLLECTIONS = (list, tuple, set)


class Resolved(NamedTuple):
    """The leaves of the examples that were not refused, sorted, and bounded as in `Vectors`."""

    leaves: Array
    bounds: Array
    refused: dict[int, InputError]


def name_bytes(name: Label) -> int:
    return _NAME_BYTES + len(str(name).encode())


def as_collection(field: str, labels: Any) -> Collection[Any]:
    """The labels that apply, from a collection of them or from River's `{label: bool}`."""
    if isinstance(labels, _COLLECTIONS):
        return labels
    if isinstance(labels, Mapping):
        if not all(applies in (True, False) for applies in labels.values()):
            raise InputError(field, "must map each label to True or False")
        return [label for label, applies in labels.items() if applies]
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(field, 'must be a collection of labels, as in {"bread"}')
    return list(labels)


class Labels:
    """A label's number is that of its first leaf, in every tree. 7 and "7" are one label."""

    def __init__(self) -> None:
        self.forms: list[Label] = []
        """By leaf: the label as it was first given."""
        self.numbers: dict[Label, int] = {}
        """By name, former names included. An integer label is there in both forms."""
        self.merged: dict[int, list[int]] = {}
        """All the leaves of each label that has several."""
        self.examples = array("q")
        self.vocabulary: dict[str, str] = {}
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
            mend = "; it is only in the vocabulary, until it is taught or used"
        else:
            mend = self._hint(name) if hint else ""
        raise UnknownLabelError(field, f"is not a label of this model{mend}")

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

    def counts_per_example(self, leaves: Array, bounds: Array) -> Array:
        """How many labels each example has. A merged one counts once."""
        if not self.merged:
            return bounds[1:] - bounds[:-1]
        further = [leaf for n, group in self.merged.items() for leaf in group if leaf != n]
        return np.diff(np.append(0, np.cumsum(~np.isin(leaves, further)))[bounds])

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

    def withdraw(self, name: str) -> None:
        self.retired.add(name)
        self.withdrawn.add(name)

    def display_bytes(self, label: str, name: str) -> int:
        """What giving a label this display name would add."""
        old = self.vocabulary.get(label)
        return len(name.encode()) + (name_bytes(label) if old is None else -len(old.encode()))

    def set_display_name(self, label: str, name: str) -> None:
        self.other_bytes += self.display_bytes(label, name)
        self.vocabulary[label] = name
        self._edits += 1

    def unseen(self, labels: Iterable[Any], settings: Settings) -> list[Label]:
        """The labels that would be new, in a fixed order. Raises if they may not be added."""
        new: dict[str, Label] = {}
        for label in labels:
            if type(label) in (str, int) and label in self.numbers:
                continue
            name = check_name("labels", label)
            if name not in self.numbers:
                as_text = isinstance(label, str) or new.get(name) == name
                new[name] = name if as_text else int(label)
        if not new:
            return []
        forms = [new[name] for name in sorted(new)]
        if settings.closed_vocabulary:
            for name in sorted(filterfalse(self.is_listed, new)):
                rule = f"is not in the closed vocabulary{self._hint(name)}"
                raise UnknownLabelError(entry_field("labels", name), rule)
        if len(self) + len(new) > settings.max_labels:
            rule = f"a new label would pass max_labels ({settings.max_labels}); raise that setting"
            raise ConflictError("labels", rule)
        self.check_room("labels", sum(map(name_bytes, forms)), len(new), settings)
        return forms

    def check_room(self, field: str, more: int, leaves: int, settings: Settings) -> None:
        """Labels cannot be evicted, so they may take only half of the memory."""
        in_trees = (len(self.forms) + leaves) * _LEAF_BYTES * settings.trees
        if self.bytes() + more + in_trees > settings.max_memory // 2:
            rule = f"the labels need over half of max_memory ({settings.max_memory}); raise it"
            raise ConflictError(field, rule)

    def resolve(
        self, label_sets: Sequence[Collection[Any]], partial: Sequence[bool], settings: Settings
    ) -> Resolved:
        """Turn names into leaves, adding new labels. A refused example adds none."""
        refused: dict[int, InputError] = {}
        for index, labels in enumerate(label_sets if settings.one_label else ()):
            try:
                self.check_one(labels, partial[index])
            except InputError as error:
                refused[index] = error
        distinct = set(chain.from_iterable(label_sets))
        numbers = {label: self.numbers.get(label, NONE) for label in distinct}
        unknown = {label for label, number in numbers.items() if number == NONE}
        # Lazily, so that only the first example with each unknown label takes the slow way.
        slow = compress(count(), map(not_, map(unknown.isdisjoint, label_sets))) if unknown else ()
        for index in filterfalse(refused.__contains__, slow):
            new = [label for label in label_sets[index] if label in unknown]
            try:
                for form in self.unseen(new, settings):
                    self.add(form)
            except InputError as error:
                refused[index] = error
                continue
            for label in new:
                numbers[label] = self.numbers[check_name("labels", label)]
            unknown.difference_update(new)
        kept = (
            [y for at, y in enumerate(label_sets) if at not in refused] if refused else label_sets
        )
        if self.merged:
            kept = [[leaf for label in y for leaf in self.leaves_of(numbers[label])] for y in kept]
        flat = chain.from_iterable(kept)
        leaves = np.fromiter(flat if self.merged else map(numbers.__getitem__, flat), np.int64)
        bounds = np.fromiter(accumulate(map(len, kept), initial=0), np.int64)
        return Resolved(*targets.sort(leaves, bounds), refused)

    def check_one(self, labels: Collection[Any], partial: bool) -> None:
        names = [check_name("labels", label) for label in labels]
        distinct = len({self.numbers.get(name, name) for name in names})
        if distinct > 1 or not (distinct or partial):
            rule = f"must hold exactly one label, as one_label is set; it holds {distinct}"
            raise InputError("labels", rule)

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
