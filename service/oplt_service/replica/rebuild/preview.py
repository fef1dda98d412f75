"""What a rebuild would leave out, worked out before it is asked for."""

from contextlib import closing
from pathlib import Path
from typing import Any

from oplt import InputError
from oplt_service.events import Position, Rebuild
from oplt_service.replica.rebuild.imported import needs_empty_model, start_filter
from oplt_service.replica.rebuild.spool import Spool
from oplt_service.replica.redaction import name_of, read_items
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Exclusion


def check_sources(served: ServedModel, sources: list[str]) -> None:
    """A misspelt source would cost a rebuild, and undo nothing."""
    missing, state = set(sources), served.state
    for entries in served.history.read_available(state.lineage.after, state.cursor.position):
        for entry in entries:
            missing -= {name_of(item, "source") for item in read_items(entry)[0]}
        if not missing:
            return
    if missing:
        rule = f"{min(missing)!r} matches no example in the history; `oplt history` lists sources"
        raise InputError("without.source", rule, code="unknown_source")


def preview(served: ServedModel, request: Rebuild, scratch: Path) -> dict[str, Any]:
    """The counts that the rebuild's status would have, and how many of `left_out` are new."""
    state, history = served.state, served.history
    lineage, through = state.lineage, state.cursor.position
    exclusions = [] if request.reinstate else list(lineage.exclusions)
    earlier = list(exclusions)
    if request.without:
        exclusions.append(Exclusion(request.without, Position(through[0], through[1] + 1)))

    def count(exclusions: list[Exclusion]) -> dict[str, int]:
        with closing(Spool(scratch)) as spool:
            from_import = not needs_empty_model(served.model, request)
            filtered = start_filter(served, lineage, exclusions, spool, from_import)

            def note_gap(_: str) -> None:
                filtered.current = served.model

            for entries in history.read_available(lineage.after, through, note_gap):
                filtered.read(entries)
            return filtered.counts(spool.count_examples())

    counts = count(exclusions)
    before = count(earlier)["left_out"] if earlier else 0
    return {"counts": counts, "newly_left_out": counts["left_out"] - before}
