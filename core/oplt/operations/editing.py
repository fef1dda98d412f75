"""Changes to a living model's labels and settings.

Each checks all that it needs before it changes anything.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from oplt.errors import ConflictError, InputError
from oplt.example import check_name, check_string, entry_field
from oplt.labels import as_collection, name_bytes
from oplt.model import Model, new_selector
from oplt.operations import learning
from oplt.operations.lessons import Lesson
from oplt.results import Label
from oplt.settings import Settings


def reconfigure(model: Model, changes: Mapping[str, Any]) -> Model:
    """The model under new settings: itself, or a new one if it had learned nothing."""
    old, labels = model.settings, model.labels
    new = Settings.from_dict({**old.to_dict(), **changes})
    if new.max_memory < old.max_memory or new.trees > old.trees:
        labels.check_room("max_memory", 0, 0, new)
    fixed = (setting.name for setting in fields(Settings) if not setting.metadata["live"])
    for name in (name for name in fixed if getattr(old, name) != getattr(new, name)):
        if model.examples or labels.forms:
            raise ConflictError(name, "cannot change once the model has learned; rebuild it")
        model = Model.empty(new)
        model.labels = model.forest.labels = labels
        break
    model.settings, model.selector = new, new_selector(new, model.selector)
    for tree in model.forest.trees:
        tree.state["search_limit"] = new.search_limit
    model.vectorizer.fit(new.max_memory)
    model.share_memory()
    return model


def rename(model: Model, label: Label, to: Label) -> None:
    labels = model.labels
    number, name = labels.number(label), check_name("to", to)
    if labels.numbers.get(name, number) != number:
        raise ConflictError("to", "is already a label, or a former name of one; merge them instead")
    _give_name(model, number, name if isinstance(to, str) else int(to))
    model.forest.show(number)
    model.share_memory()


def _give_name(model: Model, number: int, form: Label) -> None:
    labels = model.labels
    old, new = str(labels.forms[number]), str(form)
    shown = None if new in labels.vocabulary else labels.vocabulary.get(old)
    more = 0 if new in labels.numbers else name_bytes(new)
    labels.check_room(
        "to", more + (labels.display_bytes(new, shown) if shown else 0), 0, model.settings
    )
    labels.other_bytes += more
    if shown:
        labels.set_display_name(new, shown)
    if old != new:
        labels.set_retired(new, old in labels.retired)
        if old in labels.withdrawn:
            labels.withdraw(new)
        labels.set_retired(old, False)
    labels.rename(number, form)


def merge(model: Model, given: Iterable[Label], into: Label) -> None:
    labels = model.labels
    listed = enumerate(as_collection("labels", given))
    numbers = sorted({labels.number(label, f"labels[{index}]") for index, label in listed})
    if not numbers:
        raise InputError("labels", "must name a label to merge")
    name = check_name("into", into)
    target = labels.numbers.get(name)
    if target is None:
        # A new name for the whole: it is shown if any part was. Else a vocabulary may restore it
        # only if it might restore every part.
        target = min(
            numbers, key=lambda n: (labels.is_retired(n), str(labels.forms[n]) in labels.withdrawn)
        )
        _give_name(model, target, name if isinstance(into, str) else int(into))
    parts = set(numbers) - {target}
    leaves = sorted(leaf for number in {target, *parts} for leaf in labels.leaves_of(number))
    for number in parts:
        labels.set_retired(str(labels.forms[number]), False)
        labels.examples[target] += labels.examples[number]
    labels.numbers = {name: target if n in parts else n for name, n in labels.numbers.items()}
    if parts:
        kept = {number: group for number, group in labels.merged.items() if number not in parts}
        labels.merged = kept | {target: leaves}
    model.forest.show(target)
    model.share_memory()


def set_retired(model: Model, label: Label, retired: bool) -> None:
    number = model.labels.number(label)
    model.labels.set_retired(str(model.labels.forms[number]), retired)
    model.forest.show(number)


def import_vocabulary(model: Model, given: Mapping[Label, str | None], teach: bool) -> None:
    labels = model.labels
    names = _check_vocabulary(given)
    named = {label: name for label, name in names.items() if name is not None}
    # The name of a label that is retired before it is met has to be kept, too.
    unmet = names.keys() - named.keys() - labels.numbers.keys() - labels.retired
    unmet -= labels.vocabulary.keys()
    unmet_bytes = sum(map(name_bytes, unmet))
    more = unmet_bytes + sum(labels.display_bytes(*entry) for entry in named.items())
    # A tree that was just planned has leaves for its labels, but has learned nothing of them.
    taught = labels.numbers if model.forest.trees[0].state["updates"] else {}
    untaught = [label for label in named if label not in taught] if teach else []
    new = labels.unseen(untaught, replace(model.settings, closed_vocabulary=False))
    labels.check_room("names", more + sum(map(name_bytes, new)), len(new), model.settings)
    labels.other_bytes += unmet_bytes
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
            model.forest.show(labels.numbers[label])
    model.share_memory()
    if untaught:
        lesson = Lesson([(label,) for label in untaught], [False] * len(untaught), {})
        learning.learn(model, [named[label] for label in untaught], lesson, naming=True)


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
