"""The rules for editing labels. Each edit checks all that it needs before it changes anything."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from oplt.edits import LabelEdit, Merge, Rename, Restore, Retire, Vocabulary
from oplt.errors import ConflictError, InputError
from oplt.example import as_labels, check_name, check_string, entry_field
from oplt.labels.registry import Labels, name_bytes
from oplt.results import Label
from oplt.settings import Settings


class Edited(NamedTuple):
    """What is left for the other stages to do."""

    changed: list[int]
    """The labels that may have gained leaves, or been retired or restored."""
    to_teach: dict[str, str]
    """Labels that are to learn their display names. They are added when they are learned."""


def apply_edit(
    labels: Labels, edit: LabelEdit, settings: Settings, *, has_learned: bool = True
) -> Edited:
    """Without `has_learned`, the labels come from a plan, and none has been taught anything."""
    match edit:
        case Rename(label, to):
            number = labels.number(label)
            if labels.numbers.get(check_name("to", to), number) != number:
                rule = "is already a label, or a former name of one; merge them instead"
                raise ConflictError("to", rule)
            _rename(labels, number, to, settings)
        case Merge(given, into):
            number = _merge(labels, given, into, settings)
        case Retire(label) | Restore(label):
            number = labels.number(label)
            labels.set_retired(str(labels.forms[number]), isinstance(edit, Retire))
        case Vocabulary(names, teach):
            return _import(labels, _check_vocabulary(names), teach, settings, has_learned)
    return Edited([number], {})


def _rename(labels: Labels, number: int, to: Label, settings: Settings) -> None:
    old, new = str(labels.forms[number]), check_name("to", to)
    shown = None if new in labels.vocabulary else labels.vocabulary.get(old)
    more = 0 if new in labels.numbers else name_bytes(new)
    labels.check_room("to", more + (labels.display_bytes(new, shown) if shown else 0), 0, settings)
    labels.other_bytes += more
    if shown:
        labels.set_display_name(new, shown)
    if old != new:
        labels.set_retired(new, old in labels.retired)
        if old in labels.withdrawn:
            labels.withdraw(new)
        labels.set_retired(old, False)
    labels.rename(number, new if isinstance(to, str) else int(to))


def _merge(labels: Labels, given: Iterable[Label], into: Label, settings: Settings) -> int:
    listed = enumerate(as_labels("labels", given))
    numbers = sorted({labels.number(label, f"labels[{index}]") for index, label in listed})
    if not numbers:
        raise InputError("labels", "must name a label to merge")
    target = labels.numbers.get(check_name("into", into))
    if target is None:
        # A new name for the whole: it is shown if any part was. Else a vocabulary may restore it
        # only if it might restore every part.
        target = min(
            numbers, key=lambda n: (labels.is_retired(n), str(labels.forms[n]) in labels.withdrawn)
        )
        _rename(labels, target, into, settings)
    parts = set(numbers) - {target}
    leaves = sorted(leaf for number in {target, *parts} for leaf in labels.leaves_of(number))
    for number in parts:
        labels.set_retired(str(labels.forms[number]), False)
        labels.examples[target] += labels.examples[number]
    labels.numbers = {name: target if n in parts else n for name, n in labels.numbers.items()}
    if parts:
        kept = {number: group for number, group in labels.merged.items() if number not in parts}
        labels.merged = kept | {target: leaves}
    return target


def _import(
    labels: Labels, names: dict[str, str | None], teach: bool, settings: Settings, has_learned: bool
) -> Edited:
    named = {label: name for label, name in names.items() if name is not None}
    # The name of a label that is retired before it is met has to be kept, too.
    unmet = names.keys() - named.keys() - labels.numbers.keys() - labels.retired
    unmet_bytes = sum(map(name_bytes, unmet - labels.vocabulary.keys()))
    more = unmet_bytes + sum(labels.display_bytes(*entry) for entry in named.items())
    taught = labels.numbers if has_learned else {}
    to_teach = {label: name for label, name in named.items() if teach and label not in taught}
    new = labels.unseen(to_teach, replace(settings, closed_vocabulary=False))
    labels.check_room("names", more + sum(map(name_bytes, new)), len(new), settings)
    labels.other_bytes += unmet_bytes
    changed = []
    for label, name in names.items():
        if labels.is_former(label):
            continue  # A former name must not retire or relabel what it has become part of.
        if name is not None:
            labels.set_display_name(label, name)
        # A name undoes only what a vocabulary did, or each import would undo people's edits.
        if name is None and label not in labels.retired:
            labels.withdraw(label)
        elif name is not None and label in labels.withdrawn:
            labels.set_retired(label, False)
        else:
            continue
        if label in labels.numbers:
            changed.append(labels.numbers[label])
    return Edited(changed, to_teach)


def _check_vocabulary(given: Mapping[Label, str | None]) -> dict[str, str | None]:
    if not isinstance(given, Mapping):
        raise InputError("names", "must map each label to its display name, or to None")
    names: dict[str, str | None] = {}
    for label, name in given.items():
        try:
            text = None if name is None else check_string("", name)
            names[check_name("", label)] = text if text and not text.isspace() else None
        except InputError as error:
            raise error.within(entry_field("names", label)) from None
    return names
