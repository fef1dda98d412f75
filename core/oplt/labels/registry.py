"""The registry: how the labels in feedback become leaves, and which may be added."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress, count, filterfalse
from operator import not_
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, bounds_from
from oplt.errors import ConflictError, InputError, UnknownLabelError
from oplt.example import Example, check_name, entry_field
from oplt.labels import targets
from oplt.labels.table import LabelTable, name_bytes
from oplt.model import Batch
from oplt.results import Label, Learned
from oplt.settings import Settings

_CANDIDATES_SHOWN = 5


class Resolved(NamedTuple):
    """The examples that were not refused."""

    places: Sequence[int]
    """Their indexes in the batch."""
    leaves: Array
    bounds: Array
    partial: Array


class Labels(LabelTable):
    """A model's labels, with the rules for reading feedback."""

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
            present = str(self.forms[self.numbers[present]]) if present in self.numbers else present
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
        for label in labels:
            if type(label) in (str, int) and label in self.numbers:
                continue
            name = self.meant(given := check_name("labels", label), settings)
            if name not in self.numbers:
                as_text = isinstance(label, str) or new.get(name) == name or name != given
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

    def resolve(
        self, batch: Batch, start: int, stop: int, settings: Settings, learned: Learned
    ) -> Resolved:
        """Turn the names of a part of a batch into sorted leaves, adding new labels.

        `learned` gets the refusals, and who brought each new label. A refused example adds none.
        """
        places: Sequence[int] = range(start, stop)
        label_sets, partial = batch.labels[start:stop], batch.partial[start:stop]
        numbers, refused = self.numbers, learned.refused
        for place in places if settings.one_label else ():
            try:
                self.check_one(batch.labels[place], batch.partial[place], settings)
            except InputError as error:
                refused[place] = error
        if not all(map(numbers.__contains__, chain.from_iterable(label_sets))):
            numbers = self._add_new(label_sets, start, settings, learned)
        if refused:
            places = [place for place in places if place not in refused]
            label_sets = [batch.labels[place] for place in places]
            partial = [batch.partial[place] for place in places]
        if self.merged:
            label_sets = [[n for a in y for n in self.leaves_of(numbers[a])] for y in label_sets]
        flat = chain.from_iterable(label_sets)
        leaves = np.fromiter(flat if self.merged else map(numbers.__getitem__, flat), np.int64)
        bounds = bounds_from(map(len, label_sets))
        leaves = leaves[: targets.sort(leaves, bounds)]
        return Resolved(places, leaves, bounds, np.array(partial, np.bool_))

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
                for form in self.unseen(new, settings):
                    self.add(form)
                    learned.introduced.append(place)
            except InputError as error:
                learned.refused[place] = error
                continue
            for label in new:
                numbers[label] = self.numbers[self.meant(check_name("labels", label), settings)]
            unknown.difference_update(new)
        return numbers

    def check_example(self, labels: Collection[Any], partial: bool, settings: Settings) -> None:
        """Raise the error for which an example with these labels would now be refused."""
        self.unseen(labels, settings)
        if settings.one_label:
            self.check_one(labels, partial, settings)

    def check_one(
        self, labels: Collection[Any], partial: bool, settings: Settings | None = None
    ) -> None:
        names = [self.meant(check_name("labels", label), settings) for label in labels]
        distinct = len({self.numbers.get(name, name) for name in names})
        if distinct > 1 or not (distinct or partial):
            rule = f"must hold exactly one label, as one_label is set; it holds {distinct}"
            raise InputError("labels", rule)
