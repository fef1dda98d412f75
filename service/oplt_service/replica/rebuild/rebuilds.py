"""Starts this replica's rebuilds, shares their progress, and ends those of dead replicas."""

import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

from oplt import ConflictError, Recipe
from oplt.model import factory
from oplt_service.config import Config
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Abandon, Position, Rebuild
from oplt_service.log import Leases, Notes
from oplt_service.replica.fold.changes import check_no_rebuild, check_same_encoder, check_waiting
from oplt_service.replica.fold.erasures import check_no_erasure
from oplt_service.replica.history import EXPIRED, MissingEventsError
from oplt_service.replica.rebuild.imported import missing_history, needs_empty_model
from oplt_service.replica.rebuild.job import Job, incomplete_history
from oplt_service.replica.rebuild.preview import check_sources, preview
from oplt_service.replica.redaction import read_change
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Attempt
from oplt_service.replica.writer import Writer

_STOPPED = "The replica that ran it stopped, or lost touch with the log."
# An erasure gets another rebuild after one that was cut short, up to this many in all.
_ERASURE_ATTEMPTS = 10


class Rebuilds:
    """A rebuild is never taken over: one that ran out of memory would end each replica in turn.

    Only an erasure asks for another.
    """

    def __init__(self, config: Config, leases: Leases, notes: Notes, writer: Writer) -> None:
        self._config, self._leases, self._notes, self._writer = config, leases, notes, writer
        self._jobs: dict[str, Job] = {}
        self._abandoned: set[str] = set()

    def check(self, served: ServedModel, request: Rebuild) -> Rebuild:
        """Refuse what can be foreseen, and return the request with the newest recipe.

        The fold may still refuse it, if two come together.
        """
        state, model = served.state, served.model
        recipe = Recipe(settings=model.recipe.with_settings(request.settings).settings)
        factory.check_training(recipe, request.tree, request.options, request.epochs)
        check_no_erasure(state)
        check_no_rebuild(state)
        check_waiting(state, request)
        check_same_encoder(model.recipe, request.settings)
        if not request.accept_incomplete:
            uses_import = bool(state.lineage.imported) and not needs_empty_model(model, request)
            if cause := missing_history(state.lineage, uses_import):
                raise incomplete_history(cause, model)
            if not served.history.is_complete(state.lineage.after):
                raise incomplete_history(EXPIRED, model)
        if request.without and request.without.sources:
            check_sources(served, request.without.sources)
        return request.model_copy(update={"recipe": recipe.to_dict()})

    def accepted(self, served: ServedModel) -> Rebuild:
        """The request that carries out the waiting rebuild."""
        if (waiting := served.state.waiting_rebuild) is None:
            raise ConflictError("", "No rebuild waits for consent.")
        with suppress(MissingEventsError):
            entries, _ = served.history.next(waiting.after, waiting.position)
            if isinstance(request := read_change(entries[-1]), Rebuild):
                consent = {"accept_worse": True, "accepts": waiting.token}
                return request.model_copy(update={"token": secrets.token_hex(8), **consent})
        detail = "Its request is no longer in the history. Ask for it again, with accept_worse."
        raise ConflictError("", detail)

    def refuse_losses(self, served: ServedModel, request: Rebuild) -> None:
        """Only new settings can cost anything that was not asked for. It reads the history."""
        if request.settings.items() <= served.model.recipe.settings.to_dict().items():
            return
        if losses := preview(served, request, self._config.data_dir)["losses"]:
            detail = f"{' '.join(losses)} Set accept_loss to rebuild all the same."
            raise ConflictError("", detail, code="loss_not_accepted")

    def start(self, served: ServedModel, request: Rebuild) -> Position:
        """Log the request, and begin the work."""
        # The lease comes first: once the request is in the log, its lack means that we died.
        self._hold_lease(served, request.token, "runner")
        # With a ticket, a refusal is not listed among what the model has skipped.
        position = self._writer.append(served, request, ticket=request.token.encode())
        job = Job(served, request, self._writer, self._config.data_dir)
        self._jobs[request.token] = job
        name = f"rebuild {served.name}"
        threading.Thread(target=self._run, args=(job, position), name=name, daemon=True).start()
        return position

    def progress(self, served: ServedModel, rebuild: Attempt) -> dict[str, Any]:
        """The stage, its share done, the counts and any obstacle, from the replica at work."""
        if job := self._jobs.get(rebuild.token):
            return _progress_of(job)
        with suppress(UnavailableError, orjson.JSONDecodeError):
            noted = orjson.loads(self._notes.get(_note_key(served)) or "{}")
            return dict(noted.get(rebuild.token, {}))
        return {}

    def renew_leases(self, models: Iterable[ServedModel]) -> None:
        """Also publishes progress, and abandons each rebuild whose lease has ended."""
        jobs = self._jobs.copy()
        with suppress(UnavailableError, UnknownModelError):
            for token, job in jobs.items():
                self._hold_lease(job.served, token, "runner")
                if job.served.state.is_rebuilding(token):
                    self._publish(job)
            for served in models:
                rebuild = served.state.running_rebuild
                if rebuild and rebuild.token not in jobs and served.has_caught_up:
                    self._abandon_if_dead(served, rebuild.token)

    def close(self) -> None:
        """Jobs are not waited for, as a planner cannot be interrupted."""
        for token, job in self._jobs.copy().items():
            job.stopping.set()
            with suppress(UnavailableError, UnknownModelError):
                self._abandon(job.served, token)

    def _run(self, job: Job, position: Position) -> None:
        try:
            job.run(position)
            if job.stage.name == "switching" and not job.stopping.is_set():
                self._publish(job)
        finally:
            del self._jobs[job.request.token]

    def _publish(self, job: Job) -> None:
        note = orjson.dumps({job.request.token: _progress_of(job)}).decode()
        with suppress(UnavailableError):  # A full Redis takes no note, but still renews leases.
            self._notes.put(_note_key(job.served), note)

    def _abandon_if_dead(self, served: ServedModel, token: str) -> None:
        """If its switch is in the log already, the event that this adds changes nothing."""
        if token not in self._abandoned and self._hold_lease(served, token, "watcher"):
            self._abandon(served, token)
            self._abandoned.add(token)

    def _abandon(self, served: ServedModel, token: str) -> None:
        attempts = [one.attempts for one in served.state.erasures if one.rebuilt is None]
        job, rebuild = self._jobs.get(token), served.state.running_rebuild
        erases = bool(job.request.erases if job else rebuild and rebuild.erases)
        again = erases and max(attempts, default=0) < _ERASURE_ATTEMPTS
        self._writer.append(served, Abandon(rebuild=token, reason=_STOPPED, cancelled=again))

    def _hold_lease(self, served: ServedModel, token: str, holder: str) -> bool:
        return self._leases.hold(f"{served.name}/{token}", holder, self._config.lease_seconds)


def _progress_of(job: Job) -> dict[str, Any]:
    name, done, total = job.stage
    share = round(min(1.0, done / total), 4) if total and total > 0 else None
    return {"stage": name, "progress": share, "counts": dict(job.counts), "waits_for": job.obstacle}


def _note_key(served: ServedModel) -> str:
    return f"{{{served.name}}}:rebuild"
