"""Starts this replica's rebuilds, tells the others how they fare, and notices when theirs die."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

import oplt
from oplt import Settings
from oplt_service.config import Config
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Abandon, Position, Rebuild
from oplt_service.replica.fold import check_no_rebuild
from oplt_service.replica.follow import Follower
from oplt_service.replica.rebuild.job import LACKS, Append, Job, incomplete
from oplt_service.replica.state import Attempt

_STOPPED = "The replica that ran it stopped, or lost touch with the log."


class Rebuilds:
    """A rebuild is never taken over: one that ran out of memory would end each replica in turn."""

    def __init__(self, config: Config, append: Append) -> None:
        self._config, self._append = config, append
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._abandoned: set[str] = set()

    def begin(self, follower: Follower, order: Rebuild) -> Position:
        """Refuse at once what can be foreseen. The fold may still refuse, if two come together."""
        state = follower.served
        settings = Settings.from_dict(follower.model.settings.to_dict() | order.settings)
        if order.tree is not None:
            oplt.OPLT(**settings.to_dict()).plan([], tree=order.tree, **order.options)
        check_no_rebuild(state)
        if not order.accept_incomplete:
            if state.lineage.lacks and not state.lineage.is_lack_accepted:
                raise incomplete(LACKS[state.lineage.lacks], follower.model)
            if not follower.history.is_whole(state.lineage.after):
                cause = "some of its events have expired from the archive, or are lost"
                raise incomplete(cause, follower.model)
        # The lease comes first: once the order is in the log, its lack means that we died.
        self._hold(follower, order.token, "runner")
        position = self._append(follower, order)
        job = Job(follower, order, self._append, self._config.data_dir)
        with self._lock:
            self._jobs[order.token] = job
        name = f"rebuild {follower.name}"
        threading.Thread(target=self._run, args=(job, position), name=name, daemon=True).start()
        return position

    def progress(self, follower: Follower, rebuild: Attempt) -> dict[str, Any]:
        """The stage, its share done and the counts so far, from whichever replica is at work."""
        if job := self._jobs.get(rebuild.token):
            return _progress_of(job)
        with suppress(UnavailableError, orjson.JSONDecodeError):
            noted = orjson.loads(follower.log.note(_note_key(follower)) or "{}")
            return dict(noted.get(rebuild.token, {}))
        return {}

    def tend(self, followers: Iterable[Follower]) -> None:
        with self._lock:
            jobs = dict(self._jobs)
        with suppress(UnavailableError, UnknownModelError):
            for token, job in jobs.items():
                self._hold(job.follower, token, "runner")
                if job.follower.served.is_rebuilding(token):
                    self._publish(job)
            for follower in followers:
                rebuild = follower.served.running_rebuild
                if rebuild and rebuild.token not in jobs and follower.has_caught_up:
                    self._abandon_if_dead(follower, rebuild.token)

    def close(self) -> None:
        """Jobs are not waited for, as a planner cannot be interrupted."""
        with self._lock:
            jobs = dict(self._jobs)
        for token, job in jobs.items():
            job.stopping.set()
            with suppress(UnavailableError, UnknownModelError):
                self._append(job.follower, Abandon(rebuild=token, reason=_STOPPED))

    def _run(self, job: Job, position: Position) -> None:
        try:
            job.run(position)
            if job.stage.name == "switching" and not job.stopping.is_set():
                self._publish(job)
        finally:
            with self._lock:
                del self._jobs[job.order.token]

    def _publish(self, job: Job) -> None:
        note = orjson.dumps({job.order.token: _progress_of(job)}).decode()
        with suppress(UnavailableError):  # A full Redis takes no note, but still renews leases.
            job.follower.log.note(_note_key(job.follower), note, force=True)

    def _abandon_if_dead(self, follower: Follower, token: str) -> None:
        """If its switch is in the log already, the event that this adds changes nothing."""
        if token not in self._abandoned and self._hold(follower, token, "watcher"):
            self._append(follower, Abandon(rebuild=token, reason=_STOPPED))
            self._abandoned.add(token)

    def _hold(self, follower: Follower, token: str, holder: str) -> bool:
        return follower.log.lease(f"{follower.name}/{token}", holder, self._config.lease_seconds)


def _progress_of(job: Job) -> dict[str, Any]:
    name, done, total = job.stage
    share = round(min(1.0, done / total), 4) if total and total > 0 else None
    return {"stage": name, "progress": share, "counts": dict(job.counts)}


def _note_key(follower: Follower) -> str:
    return f"{{{follower.name}}}:rebuild"
