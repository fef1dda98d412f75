"""Giving a rebuilt model the names, retirements and vocabulary of the one that it replaces.

Edits are replayed in a rebuild, but one finds no label if its examples were left out, replaced or
not archived. Stored rebuilds are replayed through these steps, so their order must not change.
"""

from collections.abc import Callable, Iterable

from oplt.data.batch import Batch
from oplt.data.edits import Configure, Merge, Rename, Restore, Retire, Vocabulary
from oplt.data.example import Example
from oplt.labels.registry import Labels
from oplt.model import Model


def inherit(
    new: Model,
    old: Labels,
    former_names: Iterable[str],
    *,
    teach_names: bool,
    without: Callable[[str], bool],
) -> None:
    """Make `former_names`, and the new model's own labels, lead where they do in `old`.

    With `teach_names`, a lost label that had learned only its name learns it again. `without` tells
    the names that are not to be brought back if the new model lacks them.
    """
    _inherit_names(new, old, (name for name in former_names if not without(name)))
    if teach_names:
        untaught = (info for info in old.page()[1] if info.name and not info.examples)
        names = {str(one.label): one.name for one in untaught if not new.labels.find(one.label)}
        if names:
            new.edit(Vocabulary(names, True, {label: old.concept(label) for label in names}))
    _restore(new, old)
    _inherit_vocabulary(new, old, without)
    _inherit_exampleless(new, old, without)


def inherit_moved_names(new: Model, old: Labels, without: Callable[[str], bool]) -> None:
    """Before `new` learns: make known the former names that lack their label's family prefix.

    A label that was renamed into a family so brings along the examples from before.
    """
    if families := new.labels.families:
        renamed = (pair for pair in old.present_names().items() if not any(map(without, pair)))
        _inherit_names(new, old, (a for a, b in renamed if families.of(a) != families.of(b)))


def _inherit_names(new: Model, old: Labels, former_names: Iterable[str]) -> None:
    for name in [*(str(info.label) for info in new.labels.page()[1]), *former_names]:
        wanted, found = old.find(name), new.labels.find(name)
        if wanted is None:
            continue
        present = str(wanted.label)
        if found is None and name != present:
            _add(new, present)
            new.edit(Rename(present, name))
            new.edit(Rename(name, present))
        elif found and str(found.label) != present:
            new.edit(Merge([name], present))
            new.edit(Rename(present, present))


def _restore(new: Model, old: Labels) -> None:
    """Restore what `old` has not retired, or not in the same way: by hand or by a vocabulary."""
    wanted, have = old.display_names(), new.labels.display_names()
    for info in old.page()[1]:
        label = str(info.label)
        found, is_withdrawn = new.labels.find(label), have.get(label, "") is None
        is_alike = info.retired and is_withdrawn == (wanted.get(label, "") is None)
        if (is_withdrawn or (found and found.retired)) and not is_alike:
            _add(new, label)
            new.edit(Restore(label))


def _inherit_vocabulary(new: Model, old: Labels, without: Callable[[str], bool]) -> None:
    """A label keeps its display name and stays retired, whether or not it ever had examples."""
    wanted, labels = old.display_names(), old.page()[1]
    # The vocabulary does not show the name of a label that it has retired.
    names = wanted | {str(info.label): info.name for info in labels if info.name}
    withdrawn = {label: name for label, name in wanted.items() if name is None}
    for entries in ({label: name for label, name in names.items() if name}, withdrawn):
        have = new.labels.display_names()
        lost = {
            label: name
            for label, name in entries.items()
            if have.get(label, "") != name or _differs(label, new.labels, old)
        }
        if lost:
            new.edit(Vocabulary(lost, False, {label: old.concept(label) for label in lost}))
    for label in (str(info.label) for info in labels if info.retired):
        stays_out = without(label) and new.labels.find(label) is None
        # Retired by hand, which no later vocabulary may undo.
        if not (label in withdrawn or stays_out):
            _add(new, label)
            new.edit(Retire(label))


def _inherit_exampleless(new: Model, old: Labels, without: Callable[[str], bool]) -> None:
    """A label that was edited or named stays listed, though its last example was replaced."""
    for info in old.page()[1]:
        is_kept = old.numbers[label := str(info.label)] in old.kept
        if (is_kept or info.name) and not (
            info.examples or new.labels.find(label) or without(label)
        ):
            _add(new, label)
            if is_kept:
                new.edit(Rename(label, label))


def _differs(label: str, new: Labels, old: Labels) -> bool:
    ours, theirs = new.concepts, old.concepts
    same_details = ours.details.get(label) == theirs.details.get(label)
    return not same_details or ours.replacements.get(label) != theirs.replacements.get(label)


def _add(model: Model, label: str) -> None:
    """Make a label known with no examples, if it is not: a later epoch counts nothing, and a
    rejection takes back the score that the label got by coming."""
    if model.labels.find(label) is None:
        coming = Example("", labels=(label,), partial=True)
        rejection = Example("", rejected=(label,), partial=True)
        # It must not be taken for another label's name, or be passed on to its replacement.
        if label in model.labels.concepts.replacements:
            model.edit(Vocabulary({label: None}))
        reading = model.recipe.settings.names_as_labels
        model.edit(Configure({"names_as_labels": "new"}))
        learned = model.learn(Batch.of([coming, rejection]), again=True)
        model.edit(Configure({"names_as_labels": reading}))
        for error in learned.refused.values():
            raise error
