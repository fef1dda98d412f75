"""One rebuild on the replica that was asked for it, from its request to its switch."""

import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from oplt import ConflictError, OpltError, Recipe
from oplt.model import Model
from oplt_service.archive import SNAPSHOT
from oplt_service.errors import UnavailableError, UnknownModelError, disk_errors
from oplt_service.events import Abandon, Cursor, Position, Rebuild, Switch
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.fold.catch_up import CatchUp
from oplt_service.replica.history import MissingEventsError
from oplt_service.replica.rebuild.history_filter import HistoryFilter
from oplt_service.replica.rebuild.imported import (
    first_model,
    missing_history,
    needs_empty_model,
    start_filter,
)
from oplt_service.replica.rebuild.spool import Spool
from oplt_service.replica.rebuild.training import Training
from oplt_service.replica.rebuild.trials import Build, Trials
from oplt_service.replica.redaction import Redactor
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Attempt, Lineage, State, write_snapshot
from oplt_service.replica.writer import Writer

T = TypeVar("T")
_RETRY_SECONDS = 0.25
# An erasure's rebuild that the disk has failed begins again after this long.
_AGAIN_SECONDS = 2.0
# Whatever is logged after the last round, every replica learns again at the switch. More rounds
# leave less of that, but under a flood of feedback they would never end.
_CATCH_UP_ROUNDS = 3


class Stage(NamedTuple):
    name: str
    done: int = 0
    total: int | None = None


class _EndedError(Exception):
    """The log says that this rebuild is over, or the replica is closing."""


class _ComparedError(Exception):
    """The comparison is as far as this rebuild goes."""


def incomplete_history(cause: str, model: Model) -> ConflictError:
    loss = f"A rebuild would forget up to all {model.n_examples:,} examples of the model."
    advice = "Set accept_incomplete to rebuild from what is left."
    detail = f"The history is incomplete: {cause}. {loss} {advice}"
    return ConflictError("", detail, code="incomplete_history")


class Job:
    def __init__(
        self, served: ServedModel, request: Rebuild, writer: Writer, scratch: Path
    ) -> None:
        self.served, self.request = served, request
        self._append, self._scratch = writer.append, scratch
        self._logger = ModelLogger("oplt.rebuild", served.name)
        self.stage = Stage("reading")
        self.counts = {"examples": 0, "left_out": 0, "repeats": 0, "replaced": 0, "refused": 0}
        self.stopping = threading.Event()
        self.obstacle: str | None = None
        """What it waits for."""
        self._notes: list[str] = []
        self._comparison: dict[str, Any] | None = None
        self._uses_import = self._has_lost = False

    def run(self, position: Position) -> None:
        """`position` is that of the request, which the fold may yet refuse."""
        with suppress(_EndedError, UnknownModelError):
            reached = self.served.progress.reached(position)
            while not wait([reached], _RETRY_SECONDS).done:
                if self.stopping.is_set():
                    raise _EndedError
            try:
                self._retry(self._log_switch, *self._make_file())
            except _ComparedError:
                self._end_with_comparison()
            except OpltError as error:
                self._abandon(str(error))
            except _EndedError:
                raise
            except Exception as error:
                self._logger.exception("the rebuild failed.")
                self._abandon(f"It failed with {type(error).__name__}; see the service's log.")

    def _make_file(self) -> tuple[Switch, Cursor]:
        """An erasure must not end for a fault that may pass, such as a full disk."""
        while True:
            try:
                with disk_errors():
                    return self._store(self._rebuild())
            except UnavailableError as error:
                if not self.request.erases:
                    raise
                self.obstacle, self._notes = str(error), []
                self.stopping.wait(_AGAIN_SECONDS)

    def _rebuild(self) -> State:
        rebuild = self._check_running()
        lineage = deepcopy(self.served.state.lineage)
        with closing(Spool(self._scratch)) as spool:
            filtered = self._read(lineage, rebuild, spool)
            recipe = Recipe.from_dict(self.request.recipe or {}).with_settings(rebuild.settings)
            build = Build(recipe, self.request, self._uses_import, spool, filtered.first_names)
            if not (self.request.erases or self.request.accept_worse):
                self._compare(build, lineage, rebuild)
            model = self._retry(first_model, self.served, lineage, recipe, self._uses_import)
            state = State(rebuild.after, model=model, window=filtered.state.window)
            state.n_skipped = filtered.state.n_skipped
            # With other labels than in their day, examples may be refused that were learned then.
            if rebuild.exclusions or lineage.exclusions or filtered.current or rebuild.erases:
                state.skipped = filtered.state.skipped
            self._train(state, model, spool, filtered.first_names)
        state.limits = filtered.state.limits
        for _ in range(_CATCH_UP_ROUNDS):
            self._catch_up(state)
        return state

    def _compare(self, build: Build, lineage: Lineage, rebuild: Attempt) -> None:
        """It returns only if the rebuild is to go on."""
        self.stage = Stage("comparing")
        trials = Trials(self.served, lineage, self._scratch, self._note_trials)
        self._comparison = self._retry(trials.run, build, rebuild)
        if self._comparison["verdict"] == "worse" or self.request.compare_only:
            raise _ComparedError

    def _note_trials(self, done: int, total: int) -> None:
        self.stage = Stage("comparing", total=total)
        self._advance(done)

    def _end_with_comparison(self) -> None:
        event = Abandon(rebuild=self.request.token, reason="", comparison=self._comparison)
        self._retry(self._append, self.served, event)

    def _read(self, lineage: Lineage, rebuild: Attempt, spool: Spool) -> HistoryFilter:
        served, history = self.served, self.served.history
        from_import = not needs_empty_model(served.model, self.request)
        filtered = self._retry(
            start_filter, served, lineage, rebuild.exclusions, spool, from_import
        )
        self._uses_import, filtered.new_settings = filtered.uses_import, rebuild.settings
        if cause := missing_history(lineage, filtered.uses_import):
            self._accept_missing(cause, filtered)
        cursor, through, rollback = lineage.after, rebuild.position, filtered.rollback
        erasures = [one for one in self.served.state.erasures if one.position in rebuild.erases]
        redactor = Redactor(erasures)
        self.stage = Stage("reading", total=rebuild.after.ordinal - cursor.ordinal)
        while cursor.position < through:
            try:
                entries, cursor = self._retry(history.next, cursor, through)
            except MissingEventsError as missing:
                self._accept_missing(str(missing), filtered)
                entries, cursor = self._retry(history.next_after_gap, cursor, through)
            filtered.read([*map(redactor.redact, entries)] if erasures else entries)
            self.counts |= {"left_out": rollback.left_out, "repeats": rollback.repeats}
            self.counts["refused"] = filtered.refused
            self._advance(len(entries))
        had = self.served.model.n_examples
        is_blank = not (filtered.taken or rollback.left_out or self._uses_import)
        if filtered.current and had and is_blank and not erasures:
            lost = f"The history holds none of the model's {had:,} examples"
            raise ConflictError("", f"{lost}, so a rebuild would empty it.")
        self.counts = filtered.counts(spool.count_examples())
        if erasures and self._has_lost:
            left = f"{self.counts['examples']:,}"
            self._notes += [
                f"The model had {had:,} examples, and has only its history's {left} now."
            ]
        elif self._uses_import and not erasures:
            self._notes += ["It went on from the imported model."]
        if first := self._find_first_try(lineage.after, through, rollback.retried_keys):
            self._notes += [
                f"The range holds a retry of the batch at {first}, which stays.",
                "To leave that out too, rebuild without a range that starts there.",
            ]
        return filtered

    def _find_first_try(
        self, cursor: Cursor, through: Position, keys: set[bytes]
    ) -> Position | None:
        """A client whose first reply was lost has no other way to learn that position."""
        with suppress(MissingEventsError):
            while keys and cursor.position < through:
                entries, cursor = self._retry(self.served.history.next, cursor, through)
                for entry in entries:
                    if entry.fields.get(b"key") in keys:
                        return entry.position
        return None

    def _accept_missing(self, cause: str, filtered: HistoryFilter) -> None:
        if not self.request.accept_incomplete:
            raise incomplete_history(cause, self.served.model)
        filtered.current, self._has_lost = self.served.model, True

    def _train(self, state: State, model: Model, spool: Spool, names: dict[str, str]) -> None:
        request, examples = self.request, self.counts["examples"]
        training = Training(model, spool, self._advance)
        if request.tree is not None and (examples or not (request.erases or request.without)):
            self.stage = Stage("planning")
            training.plan(request.tree, request.options, names)
        self.stage = Stage("training", total=examples * request.epochs)
        notes = partial(self._note_stage, "training"), partial(self._note_stage, "refitting")
        for skipped in training.passes(request.epochs, not self._uses_import, *notes):
            state.skip(skipped)
            self.counts["refused"] += 1
            self.counts["examples"] -= 1

    def _note_stage(self, name: str, done: int, total: int) -> None:
        self.stage = Stage(name, done, total)
        self._check_running()

    def _catch_up(self, state: State) -> None:
        """As far as the old model has come, which has found all those events fit to apply."""
        old = self.served.state
        goal = old.cursor  # Read first, so that the lineage has every refusal up to it.
        catch_up = CatchUp(state, old)
        self.stage = Stage("catching up", total=goal.ordinal - state.cursor.ordinal)
        while state.cursor.position < goal.position:
            entries, _ = self._retry(self.served.history.next, state.cursor, goal.position)
            catch_up.apply(entries)
            self._advance(len(entries))

    def _store(self, state: State) -> tuple[Switch, Cursor]:
        self.stage = Stage("switching")
        archive = self.served.history.archive
        self._check_running()
        file, checksum = archive.put_file(partial(write_snapshot, state), SNAPSHOT)
        try:
            self._check_running()
        except _EndedError:
            archive.delete_file(file)  # If the model was deleted, nobody else would.
            raise
        switch = Switch(
            file=file,
            checksum=checksum,
            reaches=str(state.cursor.position),
            rebuild=self.request.token,
            counts=self.counts,
            detail=" ".join(self._notes) or None,
            comparison=self._comparison,
            all_former_names=True,
            from_import=self._uses_import,
        )
        self.obstacle = None
        return switch, state.cursor

    def _log_switch(self, switch: Switch, reached: Cursor) -> None:
        """A switch that no replica can catch up from would stop them all."""
        if not self.served.history.is_complete(reached):
            raise MissingEventsError("The log has lost events meanwhile.")
        self._append(self.served, switch)

    def _abandon(self, reason: str) -> None:
        self._check_running()
        self._logger.warning("the rebuild is given up. %s", reason)
        self._retry(self._append, self.served, Abandon(rebuild=self.request.token, reason=reason))

    def _advance(self, steps: int) -> None:
        self.stage = self.stage._replace(done=self.stage.done + steps)
        self._check_running()
        # An erasure waits for any other rebuild: that may be an undo, which must not be dropped.
        if self.request.compare_only and self.served.state.is_erasing:
            raise ConflictError("", "It gave way to an erasure. Compare again when that has ended.")

    def _check_running(self) -> Attempt:
        rebuild = self.served.state.running_rebuild
        if rebuild is None or rebuild.token != self.request.token or self.stopping.is_set():
            raise _EndedError
        return rebuild

    def _retry(self, work: Callable[..., T], *arguments: object) -> T:
        """Wait out an outage rather than lose the work. All that is retried may happen twice."""
        obstacle = self.obstacle
        while True:
            self._check_running()
            try:
                result = work(*arguments)
                self.obstacle = obstacle
                return result
            except UnavailableError as error:
                self.obstacle = str(error)
                self.stopping.wait(_RETRY_SECONDS)
