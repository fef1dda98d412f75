"""Starts this replica's rebuilds, shares their progress, and sees to those that others left."""

import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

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
_HANDED_OVER = "The replica that ran it has shut down. The next one to see it begins it again."
# An erasure gets another rebuild after one that was cut short, up to this many in all.
_ERASURE_ATTEMPTS = 10


class _Leased(NamedTuple):
    job: Job
    holder: str


class Rebuilds:
    """A replica that shuts down hands its rebuilds over. Those of one that dies are given up, as a
    rebuild that ran out of memory would end each replica in turn; only an erasure asks for another.
    """

    def __init__(self, config: Config, leases: Leases, notes: Notes, writer: Writer) -> None:
        self._config, self._leases, self._notes, self._writer = config, leases, notes, writer
        self._jobs: dict[str, _Leased] = {}
        self._abandoned: set[str] = set()
        self._holder = secrets.token_hex(8)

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
        if request := _request_of(served, waiting):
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
        self._hold_lease(served, request.token, holder := secrets.token_hex(8))
        # With a ticket, a refusal is not listed among what the model has skipped.
        position = self._writer.append(served, request, ticket=request.token.encode())
        self._begin(served, request, position, holder)
        return position

    def progress(self, served: ServedModel, rebuild: Attempt) -> dict[str, Any]:
        """The stage, its share done, the counts and any obstacle, from the replica at work."""
        if leased := self._jobs.get(rebuild.token):
            return _progress_of(leased.job)
        with suppress(UnavailableError):
            return self._noted(served, rebuild.token)
        return {}

    def renew_leases(self, models: Iterable[ServedModel]) -> None:
        """Also publishes progress, and sees to each rebuild whose lease has ended."""
        jobs = self._jobs.copy()
        with suppress(UnavailableError, UnknownModelError):
            for token, (job, holder) in jobs.items():
                self._hold_lease(job.served, token, holder)
                if job.served.state.is_rebuilding(token):
                    self._publish(job)
            for served in models:
                rebuild = served.state.running_rebuild
                if rebuild and rebuild.token not in jobs and served.has_caught_up:
                    self._see_to(served, rebuild)

    def close(self) -> None:
        """Jobs are not waited for, as a planner cannot be interrupted."""
        for token, (job, holder) in self._jobs.copy().items():
            job.stopping.set()
            with suppress(UnavailableError):
                if job.served.state.is_rebuilding(token):
                    self._note(job.served, token, _progress_of(job) | {"waits_for": _HANDED_OVER})
                self._leases.hold(_lease_name(job.served, token), holder, 0)

    def _begin(
        self, served: ServedModel, request: Rebuild, position: Position, holder: str
    ) -> None:
        job = Job(served, request, self._writer, self._config.data_dir)
        self._jobs[request.token] = _Leased(job, holder)
        name = f"rebuild {served.name}"
        threading.Thread(target=self._run, args=(job, position), name=name, daemon=True).start()

    def _run(self, job: Job, position: Position) -> None:
        try:
            job.run(position)
            if job.stage.name == "switching" and not job.stopping.is_set():
                self._publish(job)
        finally:
            del self._jobs[job.request.token]

    def _publish(self, job: Job) -> None:
        with suppress(UnavailableError):  # A full Redis takes no note, but still renews leases.
            self._note(job.served, job.request.token, _progress_of(job))

    def _note(self, served: ServedModel, token: str, progress: dict[str, Any]) -> None:
        self._notes.put(_note_key(served), orjson.dumps({token: progress}).decode())

    def _noted(self, served: ServedModel, token: str) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            return dict(orjson.loads(self._notes.get(_note_key(served)) or "{}").get(token, {}))
        return {}

    def _see_to(self, served: ServedModel, rebuild: Attempt) -> None:
        """If its switch is in the log already, an event that this adds changes nothing."""
        token = rebuild.token
        if token in self._abandoned or not self._hold_lease(served, token, self._holder):
            return
        is_handed_over = self._noted(served, token).get("waits_for") == _HANDED_OVER
        if is_handed_over and (request := _request_of(served, rebuild)):
            self._note(served, token, {})  # First, in case this replica dies of it.
            self._begin(served, request, rebuild.position, self._holder)
            return
        attempts = [one.attempts for one in served.state.erasures if one.rebuilt is None]
        again = bool(rebuild.erases) and max(attempts, default=0) < _ERASURE_ATTEMPTS
        self._writer.append(served, Abandon(rebuild=token, reason=_STOPPED, cancelled=again))
        self._abandoned.add(token)

    def _hold_lease(self, served: ServedModel, token: str, holder: str) -> bool:
        return self._leases.hold(_lease_name(served, token), holder, self._config.lease_seconds)


def _request_of(served: ServedModel, rebuild: Attempt) -> Rebuild | None:
    """None if it is no longer in the history."""
    with suppress(MissingEventsError):
        entries, _ = served.history.next(rebuild.after, rebuild.position)
        if isinstance(request := read_change(entries[-1]), Rebuild):
            return request
    return None


def _progress_of(job: Job) -> dict[str, Any]:
    name, done, total = job.stage
    share = round(min(1.0, done / total), 4) if total and total > 0 else None
    return {"stage": name, "progress": share, "counts": dict(job.counts), "waits_for": job.obstacle}


def _lease_name(served: ServedModel, token: str) -> str:
    return f"{served.name}/{token}"


def _note_key(served: ServedModel) -> str:
    return f"{{{served.name}}}:rebuild"
