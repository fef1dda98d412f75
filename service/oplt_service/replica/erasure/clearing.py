"""Clears a model's part of the store of erased examples, once the log and the model are clear."""

import time
from collections.abc import Callable

from oplt_service.archive import ModelArchive, archived_models
from oplt_service.archive.directory import DirectoryStore
from oplt_service.archive.model_archive import Segment
from oplt_service.config import Config
from oplt_service.errors import DamagedError, UnavailableError
from oplt_service.events import Entry, Position
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor
from oplt_service.replica.state import State

# An uploaded model that no switch names yet may be about to get one, for this long.
_UPLOAD_SECONDS = 3600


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
    archive: ModelArchive, redactor: Redactor, check: Callable[[], None], *, may_delete: bool
) -> list[str]:
    """Returns what could not be done. `check` raises if the work is no longer this replica's.

    With `may_delete`, a damaged segment is deleted.
    """
    problems = []

    def redacted(segment: Segment) -> list[Entry]:
        check()
        return [redactor.redact(entry) for entry in archive.read_segment(segment)]

    for segment in archive.segments():
        if segment.through.position < redactor.discarded:
            archive.delete_segment(segment)
            continue
        if not redactor.reaches(segment.after.position, segment.through.position):
            continue
        try:
            check()
            if any(redactor.redact(one) is not one for one in archive.read_segment(segment)):
                archive.replace_segment(segment, redacted)
        except DamagedError as error:
            if may_delete:
                archive.delete_segment(segment)
            elif segment in archive.segments():  # Else it has just expired.
                advice = "Erase again with accept_incomplete, which deletes it."
                problems.append(f"In the store, {error}, and may hold their texts. {advice}")
    return problems


def left_over_files(config: Config, name: str) -> list[str]:
    """What an earlier set-up left in the data folder. It may be the only copy of a history, so it
    is reported and not deleted."""
    unused = [*config.data_dir.glob("log.sqlite*")] if config.redis_url else []
    names = sorted(path.name for path in unused)
    if config.store_url and name in archived_models(DirectoryStore(config.data_dir)):
        names.append("the folder models")
    advice = "Delete that once nothing in it is needed, and erase again."
    cause = (
        f"The data folder has {', '.join(names)} from before a move, which may hold their texts."
    )
    return [f"{cause} {advice}"] if names else []
