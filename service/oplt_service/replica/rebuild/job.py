"""One rebuild on the replica that was asked for it, from its request to its switch."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import oplt
from oplt import ConflictError, OpltError
from oplt_service.archive import SNAPSHOT
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Abandon, Cursor, Event, Position, Rebuild, Switch
from oplt_service.replica.fold import OPEN_GATES, CatchUp
from oplt_service.replica.follow import Follower, HoleError
from oplt_service.replica.rebuild.sieve import Sieve
from oplt_service.replica.rebuild.spool import Spool
from oplt_service.replica.rebuild.training import Training
from oplt_service.replica.state import Attempt, Lineage, State, write_snapshot

if TYPE_CHECKING:
    from oplt import OPLT

T = TypeVar("T")
Append = Callable[[Follower, Event], Position]
logger = logging.getLogger("oplt.rebuild")
_RETRY_SECONDS = 0.25
# Whatever is logged after the last round, every replica learns again at the switch. More rounds
# leave less of that, but under a flood of feedback they would never end.
_CATCH_UP_ROUNDS = 3
LACKS = {
    "import": "the model was imported, and the examples that it had learned are not in the archive",
    "gap": "the log once lost events, and the model was recovered across the gap",
}


class Stage(NamedTuple):
    name: str
    done: int = 0
    total: int | None = None


class _EndedError(Exception):
    """The log says that this rebuild is over, or the replica is closing."""


def incomplete(cause: str, model: "OPLT") -> ConflictError:
    loss = f"A rebuild would forget up to all {model.n_examples:,} examples of the model."
    mend = "Set accept_incomplete to rebuild from what is left."
    detail = f"The history is incomplete: {cause}. {loss} {mend}"
    return ConflictError("", detail, code="incomplete_history")


class Job:
    def __init__(self, follower: Follower, order: Rebuild, append: Append, scratch: Path) -> None:
        self.follower, self.order = follower, order
        self._append, self._scratch = append, scratch
        self.stage = Stage("reading")
        self.counts = {"examples": 0, "left_out": 0, "repeats": 0, "replaced": 0, "refused": 0}
        self.stopping = threading.Event()
        self._detail: str | None = None

    def run(self, position: Position) -> None:
        """`position` is that of the order, which the fold may yet refuse."""
        with suppress(_EndedError, UnknownModelError):
            reached = self.follower.progress.reached(position)
            while not wait([reached], _RETRY_SECONDS).done:
                if self.stopping.is_set():
                    raise _EndedError
            try:
                self._patiently(self._announce, *self._store(self._rebuild()))
            except (OpltError, sqlite3.Error, OSError) as error:
                self._abandon(str(error) if isinstance(error, OpltError) else _no_scratch(error))
            except _EndedError:
                raise
            except Exception as error:
                logger.exception("Model %s: the rebuild failed.", self.follower.name)
                self._abandon(f"It failed with {type(error).__name__}; see the service's log.")

    def _rebuild(self) -> State:
        rebuild = self._check()
        lineage = deepcopy(self.follower.served.lineage)
        with closing(Spool(self._scratch)) as spool:
            sieve = self._read(lineage, rebuild, spool)
            model = oplt.OPLT(**rebuild.settings | OPEN_GATES)
            state = State(rebuild.after, model=model, window=sieve.state.window)
            # With other labels than in their day, examples may be refused that were learned then.
            if rebuild.exclusions or lineage.exclusions or sieve.is_incomplete:
                state.skipped = sieve.state.skipped
            self._train(state, model, spool, sieve.first_names)
        state.limits = sieve.state.limits
        for _ in range(_CATCH_UP_ROUNDS):
            self._catch_up(state)
        return state

    def _read(self, lineage: Lineage, rebuild: Attempt, spool: Spool) -> Sieve:
        sieve, history = Sieve(lineage, rebuild, spool, self.follower.pace), self.follower.history
        cursor, through = lineage.after, rebuild.position
        if lineage.is_lack_accepted:
            sieve.defer_to(self.follower.model)
        elif lineage.lacks:
            self._do_without(LACKS[lineage.lacks], sieve)
        self.stage = Stage("reading", total=rebuild.after.ordinal - cursor.ordinal)
        while cursor.position < through:
            try:
                entries, cursor = self._patiently(history.next, cursor, through)
            except HoleError as hole:
                self._do_without(str(hole), sieve)
                entries, cursor = self._patiently(history.next_past_hole, cursor, through)
            sieve.sift(entries)
            self.counts |= sieve.counts
            self._advance(len(entries))
        had = self.follower.model.n_examples
        if sieve.is_incomplete and had and not (sieve.taken or self.counts["left_out"]):
            lost = f"The history holds none of the model's {had:,} examples"
            raise ConflictError("", f"{lost}, so a rebuild would empty it.")
        self.counts["examples"] = spool.count_examples()
        self.counts["replaced"] = sieve.taken - self.counts["examples"]
        if first := self._find_first_try(lineage.after, through, sieve.retried_keys):
            self._detail = (
                f"The range holds a retry of the batch at {first}, which stays. "
                "To leave that out too, rebuild without a range that starts there."
            )
        return sieve

    def _find_first_try(
        self, cursor: Cursor, through: Position, keys: set[bytes]
    ) -> Position | None:
        """A client whose first reply was lost has no other way to learn that position."""
        with suppress(HoleError):
            while keys and cursor.position < through:
                entries, cursor = self._patiently(self.follower.history.next, cursor, through)
                for entry in entries:
                    if entry.fields.get(b"key") in keys:
                        return entry.position
        return None

    def _do_without(self, cause: str, sieve: Sieve) -> None:
        if not self.order.accept_incomplete:
            raise incomplete(cause, self.follower.model)
        sieve.defer_to(self.follower.model)

    def _train(self, state: State, model: "OPLT", spool: Spool, names: dict[str, str]) -> None:
        order, examples = self.order, self.counts["examples"]
        training = Training(model, spool, self.follower.pace, self._advance)
        if order.tree is not None:
            self.stage = Stage("planning")
            training.plan(order.tree, order.options, names)
        self.stage = Stage("training", total=examples * order.epochs)
        for skipped in training.first_pass():
            state.skip(skipped)
            self.counts["refused"] += 1
            self.counts["examples"] -= 1
        for _ in range(order.epochs - 1):
            training.later_pass()

    def _catch_up(self, state: State) -> None:
        """As far as the old model has come, which has found all those events fit to apply."""
        served = self.follower.served
        goal = served.cursor  # Read first, so that the lineage has every refusal up to it.
        catch_up = CatchUp(state, served.lineage, self.follower.pace)
        self.stage = Stage("catching up", total=goal.ordinal - state.cursor.ordinal)
        while state.cursor.position < goal.position:
            entries, _ = self._patiently(self.follower.history.next, state.cursor, goal.position)
            catch_up.apply(entries)
            self._advance(len(entries))

    def _store(self, state: State) -> tuple[Switch, Cursor]:
        self.stage = Stage("switching")
        shelf = self.follower.shelf
        self._check()
        file, checksum = shelf.put_file(partial(write_snapshot, state), SNAPSHOT)
        try:
            self._check()
        except _EndedError:
            shelf.delete_file(file)  # If the model was deleted, nobody else would.
            raise
        switch = Switch(
            file=file,
            checksum=checksum,
            reaches=str(state.cursor.position),
            rebuild=self.order.token,
            counts=self.counts,
            detail=self._detail,
        )
        return switch, state.cursor

    def _announce(self, switch: Switch, reached: Cursor) -> None:
        """A switch that no replica can catch up from would stop them all."""
        if not self.follower.history.is_whole(reached):
            raise HoleError("The log has lost events meanwhile.")
        self._append(self.follower, switch)

    def _abandon(self, reason: str) -> None:
        self._check()
        logger.warning("Model %s: the rebuild is given up. %s", self.follower.name, reason)
        self._patiently(
            self._append, self.follower, Abandon(rebuild=self.order.token, reason=reason)
        )

    def _advance(self, steps: int) -> None:
        self.stage = self.stage._replace(done=self.stage.done + steps)
        self._check()

    def _check(self) -> Attempt:
        rebuild = self.follower.served.running_rebuild
        if rebuild is None or rebuild.token != self.order.token or self.stopping.is_set():
            raise _EndedError
        return rebuild

    def _patiently(self, work: Callable[..., T], *arguments: object) -> T:
        """An hour's work is worth waiting out an outage. All that is retried may happen twice."""
        while True:
            self._check()
            try:
                return work(*arguments)
            except UnavailableError:
                self.stopping.wait(_RETRY_SECONDS)


def _no_scratch(error: Exception) -> str:
    return f"The data directory cannot be used: {getattr(error, 'strerror', None) or error}."
