"""Clears a model's part of the store of erased examples, once the log and the model are clear."""

import time
from collections.abc import Callable

from oplt_service.archive import ModelArchive
from oplt_service.archive.model_archive import Segment
from oplt_service.errors import DamagedError, UnavailableError
from oplt_service.events import Entry, Position
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor
from oplt_service.replica.state import State
from oplt_service.replica.state.erasure import Erasure

# An uploaded model that no switch names yet may be about to get one, for this long.
_UPLOAD_SECONDS = 3600


def is_trimmed(history: History, since: Position) -> bool:
    """Whether the log starts no earlier than this, and so two snapshots lie past it."""
    first = history.events.head(history.name).first
    return first is not None and first >= since


def delete_snapshots(history: History, since: Position) -> None:
    """Delete the earlier ones, and those of a fork that the log has lost."""
    snapshots = history.archive.snapshots()
    kept = [one for one in snapshots if one.position >= since and history.continues(one)]
    if not kept:
        raise UnavailableError("The log follows on from no snapshot.")
    for cursor in snapshots:
        # A log that was flushed meanwhile would seem to continue none.
        if cursor not in kept and history.continues(kept[0]):
            history.archive.delete_snapshot(cursor)


def delete_files(archive: ModelArchive, files: dict[str, float], state: State) -> None:
    """`state` has reached the end that the log had after `files` were listed."""
    imported = state.lineage.imported
    for name, stored in files.items():
        if imported and name == imported.name:
            continue
        is_recent = stored > time.time() - _UPLOAD_SECONDS
        if name not in state.files and is_recent and archive.is_upload(name):
            raise UnavailableError("A model file was uploaded lately, and is not yet in use.")
        archive.delete_file(name)


def redact_segments(
    archive: ModelArchive, erasures: list[Erasure], check: Callable[[], None]
) -> list[str]:
    """Returns what could not be done. `check` raises if the work is no longer this replica's."""
    redactor, problems = Redactor(erasures), []
    through = max(erasure.position for erasure in erasures)

    def redacted(segment: Segment) -> list[Entry]:
        check()
        return [redactor.redact(entry) for entry in archive.read_segment(segment)]

    for segment in archive.segments():
        if segment.after.position >= through:
            continue
        try:
            check()
            if any(redactor.redact(one) is not one for one in archive.read_segment(segment)):
                archive.replace_segment(segment, redacted)
        except DamagedError as error:
            if any(erasure.accept_incomplete for erasure in erasures):
                archive.delete_segment(segment)
            elif segment in archive.segments():  # Else it has just expired.
                advice = "Erase again with accept_incomplete, which deletes it."
                problems.append(f"In the store, {error}, and may hold their texts. {advice}")
    return problems
