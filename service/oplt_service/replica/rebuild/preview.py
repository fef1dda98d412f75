"""What a rebuild would learn, leave out and lose, worked out before it is asked for."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from oplt import InputError, Settings
from oplt.data.edits import Served
from oplt.features.encoder import check_size
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels
from oplt.model import Model
from oplt.model.capacity import describe_loss
from oplt_service.errors import disk_errors
from oplt_service.events import Position, Rebuild
from oplt_service.replica.fold.catch_up import NO_LABEL_LIMITS
from oplt_service.replica.rebuild.imported import load_imported, needs_empty_model, start_filter
from oplt_service.replica.rebuild.spool import Record, Spool
from oplt_service.replica.redaction import read_items
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Exclusion
from oplt_service.replica.state.erased_records import name_of

_LABELS_LISTED, _LABELS_NAMED = 100, 5


class _Trial(NamedTuple):
    """What a model of some settings makes of the spool."""

    refused: int
    lost_labels: list[str]
    """Those that the present model has examples of, and it has not."""


def check_sources(served: ServedModel, sources: list[str]) -> None:
    """A misspelt source would cost a rebuild, and undo nothing."""
    missing, logged = set(sources), _end_of_log(served)
    for entries in served.history.read_available(served.state.lineage.after, logged):
        for entry in entries:
            missing -= {name_of(item, "source") for item in read_items(entry)[0].values()}
        if not missing:
            return
    if missing:
        rule = f"{min(missing)!r} matches no example in the history; `oplt history` lists sources"
        raise InputError("without.source", rule, code="unknown_source")


@disk_errors()
def preview(served: ServedModel, request: Rebuild, scratch: Path) -> dict[str, Any]:
    """The counts that the rebuild's status would have, what of them is new, and its losses."""
    lineage, through = served.state.lineage, _end_of_log(served)
    earlier = [] if request.reinstate else list(lineage.exclusions)
    added = (
        [Exclusion(request.without, Position(through[0], through[1] + 1))]
        if request.without
        else []
    )

    def read(exclusions: list[Exclusion], spool: Spool) -> tuple[dict[str, int], bool]:
        from_import = not needs_empty_model(served.model, request)
        filtered = start_filter(served, lineage, exclusions, spool, from_import)

        def note_gap(_: str) -> None:
            filtered.current = served.model

        for entries in served.history.read_available(lineage.after, through, note_gap):
            filtered.read(entries)
        return filtered.counts(spool.count_examples()), filtered.uses_import

    with closing(Spool(scratch)) as spool:
        counts, uses_import = read(earlier + added, spool)
        present = _try(served, spool, {}, uses_import)
        wanted = _try(served, spool, request.settings, uses_import) if request.settings else present
    counts["examples"] -= wanted.refused
    counts["refused"] += wanted.refused
    newly_left_out = counts["left_out"] if added else 0
    if earlier and added:
        with closing(Spool(scratch)) as spool:
            newly_left_out -= read(earlier, spool)[0]["left_out"]
    return {
        "counts": counts,
        "newly_left_out": newly_left_out,
        "lost_labels": len(wanted.lost_labels),
        "first_lost_labels": wanted.lost_labels[:_LABELS_LISTED],
        "losses": _refusal_losses(present, wanted)
        + _ceiling_losses(served.model, request, scratch),
    }


def _end_of_log(served: ServedModel) -> Position:
    """A rebuild covers what is logged, also if this replica has yet to learn it."""
    return max(served.position, served.refresh_head().last)


def _try(served: ServedModel, spool: Spool, changes: dict[str, Any], uses_import: bool) -> _Trial:
    """A model refuses an example for its labels or its embedding, so none has to be trained."""
    old = served.model
    settings = old.recipe.with_settings(changes | NO_LABEL_LIMITS).settings
    imported = load_imported(served.history.archive, served.state.lineage) if uses_import else None
    labels, refused = Labels() if imported is None else imported.labels, 0
    labels.set_taxonomy(old.labels.taxonomy, old.recipe.settings)
    for step in spool:
        if isinstance(step, Record):
            refused += not _takes(labels, step, settings)
        elif not isinstance(step, Served):
            with suppress(InputError):
                for label in apply_edit(labels, step, settings).to_teach:
                    labels.add(label)
    numbers = old.labels.numbers
    kept = {numbers.get(name) for name in labels.numbers}
    taught = (str(one.label) for one in old.labels.page()[1] if one.examples and not one.retired)
    return _Trial(refused, [label for label in taught if numbers[label] not in kept])


def _takes(labels: Labels, record: Record, settings: Settings) -> bool:
    if (example := record.example).withdrawn:
        return True
    try:
        if example.embedding is not None:
            check_size(settings, example.embedding)
        labels.check_example(example.labels, settings)
    except InputError:
        return False
    for label in labels.unseen(example.labels, settings):
        labels.add(label)
    return True


def _refusal_losses(present: _Trial, wanted: _Trial) -> list[str]:
    """What the new settings cost. What `without` names is no loss, since it was asked for."""
    losses = []
    if (refused := wanted.refused - present.refused) > 0:
        losses.append(f"The new settings refuse {refused:,} of the model's examples.")
    if labels := sorted(set(wanted.lost_labels) - set(present.lost_labels)):
        named = ", ".join(map(repr, labels[:_LABELS_NAMED])) + " and others" * (
            len(labels) > _LABELS_NAMED
        )
        losses.append(f"They drop {len(labels):,} of its labels: {named}.")
    return losses


def _ceiling_losses(model: Model, request: Rebuild, scratch: Path) -> list[str]:
    """The rebuilt model will be much like the present one, so the ceiling is tried on that."""
    if "max_memory" not in request.settings:
        return []
    try:
        loss = describe_loss(model, {"max_memory": request.settings["max_memory"]}, scratch)
    except InputError as error:  # It is too low even for the model's labels.
        loss = error.rule
    return [f"max_memory: {loss}."] if loss else []
