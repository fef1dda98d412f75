"""Takes each model's erasures a step further, on whichever replica gets their lease."""

import secrets
import threading
import time
from contextlib import suppress
from functools import partial

from oplt import OpltError
from oplt_service.config import Config
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Erased, Mark, Position, Rebuild
from oplt_service.log import Log
from oplt_service.replica.erasure import clearing, queued
from oplt_service.replica.erasure.survey import Survey
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.rebuild.rebuilds import Rebuilds
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.erasure import ErasedNames, Erasure, name_hash
from oplt_service.replica.writer import Writer

# Requests share a rebuild if they come within the first of each other, for the second at most.
_GATHER_SECONDS, _GATHER_AT_MOST = 1.0, 10.0
_POLL_SECONDS = 0.05


class _LostError(Exception):
    """Another replica has the lease, or this one is closing."""


class Eraser:
    def __init__(
        self,
        config: Config,
        log: Log,
        loaded: LoadedModels,
        rebuilds: Rebuilds,
        writer: Writer,
        closing: threading.Event,
    ) -> None:
        self._config, self._log, self._loaded = config, log, loaded
        self._rebuilds, self._append, self._closing = rebuilds, writer.append, closing
        self._holder = secrets.token_hex(8)
        self._logged: dict[str, Position] = {}
        """The latest event that it logged for a model. The next step waits for its effect."""
        self.obstacles: dict[str, str] = {}
        """By model: why the latest step failed here. It is tried again."""

    def advance(self) -> None:
        for name, follower in self._loaded.followers.copy().items():
            served, state = follower.served, follower.served.state
            if not state.is_erasing or state.running_rebuild or served.fault:
                self.obstacles.pop(name, None)
            elif served.has_caught_up and served.position >= self._logged.get(name, START.position):
                self._try_step(served)

    def _try_step(self, served: ServedModel) -> None:
        unfinished = [one for one in served.state.erasures if one.ended is None]
        try:
            self._check(served)
            if rebuilt := [one for one in unfinished if one.rebuilt]:
                self._clear(served, rebuilt)
            elif unfinished and not _is_gathering(unfinished):
                self._begin_rebuild(served, unfinished)
            self.obstacles.pop(served.name, None)
        except _LostError:
            pass
        except OpltError as error:
            if self.obstacles.get(served.name) != str(error):
                served.logger.warning("an erasure waits. %s", error)
            self.obstacles[served.name] = str(error)
        finally:
            with suppress(UnavailableError):
                self._log.leases.hold(f"{served.name}/erasure", self._holder, 0)

    def _begin_rebuild(self, served: ServedModel, erasures: list[Erasure]) -> None:
        """Remembered inputs go first, while the texts by which they are known are still there."""
        name, history = served.name, served.history
        survey = Survey(history, self._log.queue, erasures, partial(self._check, served))
        is_accepted = any(one.accept_incomplete for one in erasures)
        if is_accepted and not history.is_complete(served.state.lineage.after):
            self._log.inputs.forget(name)
        self._log.inputs.erase(name, survey.is_erased)
        # An imported model that stays may have learned any label.
        labels = () if served.state.lineage.imported and not is_accepted else survey.labels
        request = Rebuild(
            token=secrets.token_hex(8),
            recipe=served.model.recipe.to_dict(),
            accept_incomplete=is_accepted,
            erases={str(one.position): survey.counts(one) for one in erasures},
            erased_labels=sorted(map(name_hash, labels)),
        )
        self._logged[name] = self._rebuilds.start(served, request)

    def _clear(self, served: ServedModel, erasures: list[Erasure]) -> None:
        """Whoever writes to the store looks at the log after making its draft. So once the log is
        trimmed and the drafts of that moment are gone, nothing from before can come back."""
        history, archive, check = (
            served.history,
            served.history.archive,
            partial(self._check, served),
        )
        files = archive.files()
        end = served.refresh_head().last
        while served.position < end and not served.fault:
            self._pause(served)
        state = served.state
        if served.fault or not any(one.rebuilt and not one.ended for one in state.erasures):
            return
        since = max(state.snapshot_due, *(one.rebuilt or START.position for one in erasures))
        if not clearing.is_trimmed(history, since):
            self._snapshot(served)
            return
        drafts = archive.drafts()
        while drafts := drafts & archive.drafts():
            self._pause(served)
        clearing.delete_snapshots(history, since)
        clearing.delete_files(archive, files, state)
        problems = clearing.redact_segments(archive, erasures, check)
        if any(one.labels for one in erasures):
            queued.erase_suggestions(self._log.queue, served.name, ErasedNames(erasures).has_label)
        notes = self._log.compact(served.name, partial(self._pause, served))
        ended = Erased(through=str(erasures[-1].position), problems=problems, notes=notes)
        self._logged[served.name] = self._append(served, ended)

    def _snapshot(self, served: ServedModel) -> None:
        """The log is trimmed to the older of two snapshots. A mark gives a place for one more."""
        if served.state.cursor in served.history.archive.snapshots():
            self._logged[served.name] = self._append(served, Mark())
        if snapshotter := self._loaded.snapshotters.get(served.name):
            snapshotter.run_if_due(urgent=True)
            self._loaded.note_summary(served)
        if served.snapshot_error:
            raise UnavailableError(served.snapshot_error)

    def _pause(self, served: ServedModel) -> None:
        self._closing.wait(_POLL_SECONDS)
        self._check(served)

    def _check(self, served: ServedModel) -> None:
        lease = f"{served.name}/erasure", self._holder, self._config.lease_seconds
        if self._closing.is_set() or not self._log.leases.hold(*lease):
            raise _LostError


def _is_gathering(erasures: list[Erasure]) -> bool:
    """A log whose clock is far from this replica's delays nothing."""
    oldest, newest = (time.time() - erasures[at].position.milliseconds / 1000 for at in (0, -1))
    return abs(newest) < _GATHER_SECONDS and oldest < _GATHER_AT_MOST
