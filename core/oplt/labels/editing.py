"""The rules for editing labels. Each edit checks all that it needs before it changes anything."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from oplt.data.concept import Concept
from oplt.data.edits import LabelEdit, Merge, Rename, Restore, Retire, Taxonomy, Vocabulary
from oplt.data.example import as_labels, check_name, check_string, entry_field
from oplt.data.families import Family
from oplt.data.results import Label
from oplt.errors import ConflictError, InputError
from oplt.labels.concepts import pack_details
from oplt.labels.registry import Labels, name_bytes
from oplt.settings import Settings


class Edited(NamedTuple):
    """What is left for the other stages to do."""

    changed: list[int]
    """The labels that may have gained leaves or names, or been retired or restored."""
    to_teach: dict[str, str]
    """Labels that are to learn their names, with the text. They are added when they are learned."""


def check_names(labels: Labels, edit: LabelEdit) -> None:
    """Refuse an edit that would reach another label than its caller means, or hide a live one.

    It is apart from `apply_edit`, which also replays edits that were logged without this check.
    A former name passes where it already leads to the edit's target, so that a retry succeeds.
    """
    match edit:
        case Rename(label, to):
            _check_present(labels, "label", label, check_name("to", to))
            _check_prefix(labels, "to", [label], to)
        case Retire(label) | Restore(label):
            _check_present(labels, "label", label)
        case Merge(given, into):
            parts, target = as_labels("labels", given), check_name("into", into)
            _check_present(labels, "into", into)
            for index, part in enumerate(parts):
                _check_present(labels, f"labels[{index}]", part, target)
            _check_prefix(labels, "into", [*parts], into)
            is_retired = target in labels.numbers and target in labels.retired
            if is_retired and not all(map(labels.is_retired, labels.known(parts))):
                rule = f"{target!r} is retired, so none would be predicted; restore it first"
                raise ConflictError("into", rule)


def _check_prefix(labels: Labels, field: str, edited: list[Label], name: Label) -> None:
    if families := labels.families:
        if families.is_mark(name):
            raise InputError(field, "is a family's prefix, and no label")
        check_one_family(field, [*map(labels.broader.present, edited), name], families.of)


def check_one_family(
    field: str, labels: Sequence[Label], family_of: Callable[[Label], Family]
) -> None:
    for label in (label for label in labels if family_of(label) != family_of(labels[0])):
        rule = f"{label!r} is of another family than {labels[0]!r}, and a label cannot change it"
        raise ConflictError(field, rule)


def _check_present(labels: Labels, field: str, label: Label, target: str | None = None) -> None:
    info = labels.find(name := check_name(field, label))
    if info and (present := str(info.label)) not in (name, target):
        rule = f"{name!r} was renamed or merged, and is now {present!r}; edit it by that name"
        raise ConflictError(field, rule)


def apply_edit(
    labels: Labels, edit: LabelEdit, settings: Settings, *, has_learned: bool = True
) -> Edited:
    """Without `has_learned`, the labels come from a plan, and none has been taught anything."""
    match edit:
        case Rename(label, to):
            number = labels.number(label)
            other = labels.numbers.get(check_name("to", to), number)
            if other != number and other not in labels.unused:
                rule = "is already a label, or a former name of one; merge them instead"
                raise ConflictError("to", rule)
            _rename(labels, number, to, settings)
            if other != number:
                # To its users the name was free. A name leads to one label, so it takes the leaf.
                _join(labels, {number: {other}})
        case Merge(given, into):
            number = _merge(labels, given, into, settings)
        case Retire(label) | Restore(label):
            number = labels.number(label)
            labels.set_retired(str(labels.names[number]), isinstance(edit, Retire))
        case Taxonomy():
            labels.set_taxonomy(edit, settings)
            return Edited([], {})
        case Vocabulary():
            edited = _import(labels, edit, settings, has_learned)
            labels.unused.difference_update(edited.changed)
            labels.update_shown(edited.changed)
            return edited
    labels.kept.add(number)
    labels.unused.discard(number)
    labels.update_shown([number])
    return Edited([number], {})


def _rename(labels: Labels, number: int, to: Label, settings: Settings) -> None:
    old, new = str(labels.names[number]), check_name("to", to)
    shown = None if new in labels.vocabulary else labels.vocabulary.get(old)
    more = 0 if new in labels.numbers else name_bytes(new)
    details = labels.concepts.details.get(old, "")
    copied = labels.concept_bytes(new, shown, details) if shown else 0
    labels.check_room("to", more + copied, 0, settings)
    labels.other_bytes += more
    if shown:
        labels.set_concept(new, shown, details)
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
        # A merge under a new name is retired only if every part was. A vocabulary may then restore
        # it only if it could restore every part.
        target = min(
            numbers, key=lambda n: (labels.is_retired(n), str(labels.names[n]) in labels.withdrawn)
        )
        _rename(labels, target, into, settings)
    _join(labels, {target: set(numbers) - {target}})
    return target


def _join(labels: Labels, parts_of: dict[int, set[int]]) -> None:
    """Merge labels into others. No label is both a part and a target."""
    wholes = {part: whole for whole, parts in parts_of.items() for part in parts}
    if not wholes:
        return
    merged = {number: group for number, group in labels.merged.items() if number not in wholes}
    for whole, parts in parts_of.items():
        merged[whole] = sorted(leaf for n in {whole, *parts} for leaf in labels.leaves_of(n))
    for part, whole in wholes.items():
        labels.counts[whole] += labels.counts[part]
    labels.numbers = {name: wholes.get(number, number) for name, number in labels.numbers.items()}
    labels.merged = merged
    labels.unused.difference_update(wholes, parts_of)
    for part, whole in wholes.items():
        if (name := str(labels.names[part])) != str(labels.names[whole]):
            labels.set_retired(name, False)


def _import(labels: Labels, edit: Vocabulary, settings: Settings, has_learned: bool) -> Edited:
    names, concepts = _check_vocabulary(edit.names), edit.concepts
    named = {
        label: (name, pack_details(concepts.get(label)))
        for label, name in names.items()
        if name is not None
    }
    replaced = {
        label: concept.replaced_by
        for label, concept in concepts.items()
        if concept.replaced_by and label in names and not labels.is_former(label)
    }
    # A label that is retired before its first example also takes room, for its name.
    unmet = [
        label
        for label in names.keys() - named.keys()
        if not (label in labels.numbers or label in labels.retired or label in labels.vocabulary)
    ]
    unmet_bytes = sum(map(name_bytes, unmet))
    more = unmet_bytes + sum(labels.concept_bytes(label, *named[label]) for label in named)
    for old, successor in replaced.items():  # It may take over the old label's leaf and names.
        shown = labels.vocabulary.get(old, ""), labels.concepts.details.get(old, "")
        more += 2 * name_bytes(successor) + max(0, labels.concept_bytes(successor, *shown))
    taught = labels.numbers if has_learned else {}
    is_untaught = {None, *labels.unused}.__contains__
    to_teach = [label for label in named if edit.teach and is_untaught(taught.get(label))]
    new = labels.unseen(to_teach, replace(settings, closed_vocabulary=False, names_as_labels="new"))
    labels.check_room("names", more + sum(map(name_bytes, new)), len(new), settings)
    labels.other_bytes += unmet_bytes
    changed = []
    for label, name in names.items():
        if labels.is_former(label):
            continue  # A former name must not retire or relabel what it has become part of.
        labels.set_replacement(label, replaced.get(label))
        if name is not None and not labels.concepts.has(label, *named[label]):
            labels.set_concept(label, *named[label])
            changed += [labels.numbers[label]] if label in labels.numbers else []
        # A vocabulary restores only labels that a vocabulary retired, never those retired by hand.
        if name is None and label not in labels.retired:
            labels.withdraw(label)
        elif name is not None and label in labels.withdrawn:
            labels.set_retired(label, False)
        else:
            continue
        if label in labels.numbers:
            changed.append(labels.numbers[label])
    changed += _follow_replacements(labels, replaced, settings)
    texts = {label: text_to_teach(named[label][0], concepts.get(label)) for label in to_teach}
    present = (labels.numbers[str(labels.names[number])] for number in changed)
    return Edited([*dict.fromkeys(present)], texts)


def _follow_replacements(labels: Labels, replaced: Iterable[str], settings: Settings) -> list[int]:
    """Merge deprecated labels into their replacements, and return those."""
    parts_of: dict[int, set[int]] = {}
    for label in replaced:
        successor = labels.concepts.successor(label)
        if label not in labels.numbers or successor == label or successor in labels.retired:
            continue
        number = labels.numbers[label]
        if successor not in labels.numbers:
            labels.set_retired(label, False)
            _rename(labels, number, successor, settings)
        # The replacement may be a former name of another deprecated label, which stays retired.
        if not labels.is_retired(whole := labels.numbers[successor]):
            parts_of.setdefault(whole, set()).update({number} - {whole})
    _join(labels, {whole: parts for whole, parts in parts_of.items() if parts})
    return list(parts_of)


def text_to_teach(name: str, concept: Concept | None) -> str:
    """The text that a label learns before its first example."""
    return "\n".join(filter(None, [*concept.all_names(), concept.description])) if concept else name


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
