"""Takes each model's erasures a step further, on whichever replica gets their lease."""

import asyncio
import secrets
import threading
import time
from contextlib import suppress
from functools import partial
from itertools import chain

import orjson

from oplt import OpltError
from oplt_service.config import Config
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Erased, KeepOut, Mark, Position, Rebuild
from oplt_service.log import Log
from oplt_service.replica.erasure import clearing, queued
from oplt_service.replica.erasure.earlier import find_earlier
from oplt_service.replica.erasure.survey import Survey
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.rebuild.last_built import as_last_built
from oplt_service.replica.rebuild.rebuilds import Rebuilds
from oplt_service.replica.redaction import Redactor
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.erased_records import Row, row_text
from oplt_service.replica.state.erasure import ErasedNames, Erasure, name_hash
from oplt_service.replica.writer import Writer

# Requests share a rebuild if they come within the first of each other, for the second at most.
_GATHER_SECONDS, _GATHER_AT_MOST = 1.0, 10.0
_POLL_SECONDS = 0.05
# A step that keeps failing is tried again after as long as it has failed for, up to this.
_RETRY_AT_MOST = 10.0
# A step says what it is waiting for once it has taken this long.
_PATIENCE_SECONDS = 5.0
# A producer may log strays all day. Removing them rewrites the log's files, so it gets no more
# than this share of the time.
_STRAYS_SHARE = 0.05
_ROWS_AN_EVENT, _ENTRIES_AN_EVENT = 50_000, 500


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
        self._began = 0.0
        """When the present step did. Like the times below, by the monotonic clock."""
        self._failures: dict[str, tuple[float, float]] = {}
        """By model: since when its step has failed, and when to try it again."""
        self._strays_not_before: dict[str, float] = {}
        self.obstacles: dict[str, str] = {}
        """By model: what its step waits for here."""

    def advance(self) -> None:
        for name, follower in self._loaded.followers.copy().items():
            served = follower.served
            if not served.has_erasing_to_do or served.state.running_rebuild or served.fault:
                self._forget_failure(name)
            elif (
                served.has_caught_up
                and served.position >= self._logged.get(name, START.position)
                and time.monotonic() >= self._failures.get(name, (0, 0))[1]
            ):
                self._try_step(served)

    async def wait_until_cleared(self, served: ServedModel, seconds: float) -> None:
        """Until what a deleted or emptied model was taught is gone, or something holds that up."""
        deadline = time.monotonic() + seconds
        while served.cleared < served.state.discarded and time.monotonic() < deadline:
            if served.name in self.obstacles or served.fault or served.outage:
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _try_step(self, served: ServedModel) -> None:
        name, self._began = served.name, time.monotonic()
        try:
            self._step(served)
            self._forget_failure(name)
        except _LostError:
            self._forget_failure(name)
        except Exception as error:
            is_foreseen = isinstance(error, OpltError)
            cause = str(error) if is_foreseen else f"{type(error).__name__}; see the service's log."
            if self.obstacles.get(name) != cause:
                served.logger.warning("an erasure waits. %s", cause, exc_info=not is_foreseen)
            now = time.monotonic()
            since = self._failures.get(name, (now, now))[0]
            self.obstacles[name] = cause
            self._failures[name] = since, now + min(now - since, _RETRY_AT_MOST)
        finally:
            with suppress(UnavailableError):
                self._log.leases.hold(f"{name}/erasure", self._holder, 0)

    def _forget_failure(self, name: str) -> None:
        self.obstacles.pop(name, None)
        self._failures.pop(name, None)

    def _step(self, served: ServedModel) -> None:
        """An erasure's survey comes before any other clearing, which could take its texts."""
        name, state = served.name, served.state
        if served.cleared < state.discarded and (noted := self._log.notes.get(_note_key(name))):
            served.cleared = Position.parse(noted)
        if not served.has_erasing_to_do:
            return
        self._check(served)
        unfinished = [one for one in state.erasures if one.ended is None and served.exists]
        if state.has_unremembered_erasures:
            self._remember_earlier(served)
        elif rebuilt := [one for one in unfinished if one.rebuilt]:
            self._clear(served, rebuilt)
        elif unfinished:
            if not _is_gathering(unfinished):
                self._begin_rebuild(served, unfinished)
        elif served.cleared < state.discarded or (
            state.strays and self._began >= self._strays_not_before.get(name, 0)
        ):
            self._clear(served, [])

    def _remember_earlier(self, served: ServedModel) -> None:
        check = partial(self._check, served)
        rows, are_back, lost = find_earlier(served.history, served.state.erasures, check)
        if lost:
            served.warn(
                f"The names in {lost:,} of release 0.2.0's erasures are lost, as the model was "
                "emptied or deleted, or its history expired. Their records are not kept out. "
                "Erase those ids again, and do not send those sources' old records."
            )
        if are_back:
            served.warn(
                f"Of the ids and sources that release 0.2.0 erased, {are_back:,} have been sent "
                "again since. Erase them again, unless that was meant."
            )
        self._keep_out(served, "", rows)  # In one event, which also says that this is done.

    def _keep_out(self, served: ServedModel, key: str, rows: list[Row]) -> None:
        event = KeepOut(key=key, records=[*map(row_text, rows)])
        self._logged[served.name] = self._append(served, event)

    def _mark_as_strays(self, served: ServedModel, repeats: dict[Position, list[int]]) -> None:
        """No request names them, so the rebuild and the clearing are told their places."""
        places = [(str(position), indexes) for position, indexes in repeats.items()]
        for start in range(0, len(places), _ENTRIES_AN_EVENT):
            event = KeepOut(strays=dict(places[start : start + _ENTRIES_AN_EVENT]))
            self._logged[served.name] = self._append(served, event)

    def _begin_rebuild(self, served: ServedModel, erasures: list[Erasure]) -> None:
        """Remembered inputs go first, while the texts by which they are known are still there."""
        name, history, lineage = served.name, served.history, served.state.lineage
        before = served.state.cursor
        survey = Survey(history, self._log.queue, erasures, partial(self._check, served))
        for erasure in erasures:
            rows = [] if erasure.attempts else survey.rows(erasure)
            for start in range(0, len(rows), _ROWS_AN_EVENT):
                self._keep_out(served, erasure.key, rows[start : start + _ROWS_AN_EVENT])
        # The fold itself finds the repeats that come after those rows.
        meanwhile = chain.from_iterable(history.read_available(before, served.refresh_head().last))
        self._mark_as_strays(served, survey.repeats | survey.repeats_among(meanwhile))
        is_accepted = any(one.accept_incomplete for one in erasures)
        if is_accepted and not history.is_complete(lineage.after):
            self._log.inputs.forget(name)
        self._log.inputs.erase(name, survey.is_erased)
        # An imported model that stays may have learned any label.
        labels = () if lineage.imported and not is_accepted else survey.labels
        request = Rebuild(
            token=secrets.token_hex(8),
            recipe=served.model.recipe.to_dict(),
            accept_incomplete=is_accepted,
            erases={str(one.position): survey.counts(one) for one in erasures},
            unmatched={str(one.position): survey.unmatched(one) for one in erasures},
            erased_labels=sorted(name_hash(label, erasures[-1].key) for label in labels),
        )
        request = as_last_built(served, request, partial(self._check, served))
        self._logged[name] = self._rebuilds.start(served, request)
        queued.erase_records(self._log.queue, name, survey.is_queued_for_erasure)

    def _clear(self, served: ServedModel, erasures: list[Erasure]) -> None:
        """Whoever writes to the store looks at the log after making its draft. So once the log is
        trimmed and the drafts of that moment are gone, nothing from before can come back."""
        name, history, archive = served.name, served.history, served.history.archive
        files = archive.files()
        end = served.refresh_head().last
        while served.position < end and not served.fault:
            self._pause(served, "This replica is behind the log.")
        state = served.state
        unfinished = {one.position for one in state.erasures if one.ended is None}
        erasures = [one for one in erasures if one.position in unfinished]
        strays, discarded = state.strays.copy(), state.discarded
        is_discarded = served.cleared < discarded
        if served.fault or state.running_rebuild or not (erasures or strays or is_discarded):
            return
        since = max([state.snapshot_due, *(one.rebuilt or START.position for one in erasures)])
        first = self._log.events.head(name).first or START.position
        if first < since or (strays and served.exists and first <= min(strays)):
            self._snapshot(served)
            return
        drafts = archive.drafts()
        while drafts := drafts & archive.drafts():
            self._pause(served, "Another writer has not yet finished a file in the store.")
        clearing.delete_snapshots(history, since)
        clearing.delete_files(archive, files, state)
        problems = clearing.redact_segments(
            archive,
            Redactor(erasures, strays, discarded if is_discarded else START.position),
            partial(self._check, served),
            may_delete=any(one.accept_incomplete for one in erasures),
        )
        problems += self._clear_log(served, erasures)
        problems += clearing.left_over_files(self._config, name)
        if served.exists and (erasures or strays):
            through = erasures[-1].position if erasures else START.position
            before = str(first) if strays else None
            ended = Erased(through=str(through), problems=problems, strays_before=before)
            self._logged[name] = self._append(served, ended)
        if is_discarded:
            self._log.notes.put(_note_key(name), str(discarded))
            served.cleared = discarded
            self._loaded.note_summary(served)
        for problem in () if erasures else problems:
            served.warn(f"Texts that were deleted or erased may still be stored. {problem}")
        self._strays_not_before[name] = (
            self._began + (time.monotonic() - self._began) / _STRAYS_SHARE
        )

    def _clear_log(self, served: ServedModel, erasures: list[Erasure]) -> list[str]:
        """A replica that lagged may have queued or remembered an erased record since the survey."""
        name, log, erased = served.name, self._log, served.state.erased
        if erasures:
            queued.erase_records(log.queue, name, erased.has)
            queued.erase_proposals(log.queue, name, Redactor(erasures))
            log.inputs.erase(name, lambda remembered: erased.has(orjson.loads(remembered)))
        if any(one.labels for one in erasures):
            queued.erase_suggestions(log.queue, name, ErasedNames(erasures).has_label)
        return log.compact(name, partial(self._pause, served, "The log is rewriting its files."))

    def _snapshot(self, served: ServedModel) -> None:
        """The log is trimmed to the older of two snapshots. A mark gives a place for one more."""
        if served.exists and served.state.cursor in served.history.archive.snapshots():
            self._logged[served.name] = self._append(served, Mark())
        if snapshotter := self._loaded.snapshotters.get(served.name):
            snapshotter.run_if_due(urgent=True)
            self._loaded.note_summary(served)
        if served.snapshot_error:
            raise UnavailableError(served.snapshot_error)

    def _pause(self, served: ServedModel, cause: str) -> None:
        if time.monotonic() - self._began > _PATIENCE_SECONDS:
            self.obstacles[served.name] = cause
        self._closing.wait(_POLL_SECONDS)
        self._check(served)

    def _check(self, served: ServedModel) -> None:
        lease = f"{served.name}/erasure", self._holder, self._config.lease_seconds
        if self._closing.is_set() or not self._log.leases.hold(*lease):
            raise _LostError


def _note_key(name: str) -> str:
    """A deleted model's stream takes no event, so a note says how far storage has been cleared."""
    return f"{{{name}}}:cleared"


def _is_gathering(erasures: list[Erasure]) -> bool:
    """A log whose clock is far from this replica's delays nothing."""
    oldest, newest = (time.time() - erasures[at].position.milliseconds / 1000 for at in (0, -1))
    return abs(newest) < _GATHER_SECONDS and oldest < _GATHER_AT_MOST
