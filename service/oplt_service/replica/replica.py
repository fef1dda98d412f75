"""The models that this process serves, and the way an event gets into their logs."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import asdict

from oplt import Settings
from oplt_service.archive import Shelf, shelved_models
from oplt_service.config import Config
from oplt_service.errors import BehindError, UnavailableError, UnknownModelError
from oplt_service.events import (
    DEFAULT_MODEL,
    START,
    Configure,
    Create,
    Delete,
    Event,
    Feedback,
    Position,
    Vocabulary,
    encode,
    is_model_name,
    makes_model,
)
from oplt_service.log import Step
from oplt_service.replica.follow import Follower
from oplt_service.replica.keep import Keeper
from oplt_service.replica.pace import Pace
from oplt_service.replica.pairing import Pairing, RefusedLogError
from oplt_service.replica.rebuild import Rebuilds

logger = logging.getLogger("oplt.replica")
_TICK_SECONDS = 0.25
_NOT_YET = "The log has not answered since this replica started."


class Replica:
    """Runs a learner for each model, and a thread each for the log, snapshots and rebuilds.

    Methods that touch the log block, so the API calls them in a thread.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.id = secrets.token_hex(8)
        self._pairing = Pairing(config)
        self.log, self.store = self._pairing.log, self._pairing.store
        self.outage = None if self._pairing.holds.is_set() else _NOT_YET
        """Why the log cannot be reached. While it is set, writes fail without trying."""
        self.is_ready = False
        # Replaced, never changed, so that readers need no lock.
        self.followers: dict[str, Follower] = {}
        self.keepers: dict[str, Keeper] = {}
        self.rebuilds = Rebuilds(config, self.append)
        self._wanted_until: dict[str, float] = {}
        self._configured: dict[str, Position] = {}
        self._pace = Pace()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        chores = {"watcher": self._watch, "keeper": self._keep, "rebuilds": self._tend_rebuilds}
        self._threads = [
            threading.Thread(target=self._repeat, args=(work,), name=name, daemon=True)
            for name, work in chores.items()
        ]

    def start(self) -> None:
        for name in {DEFAULT_MODEL, *shelved_models(self.store)}:
            if self.serves(name):
                self.follow(name)
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop, and snapshot what is new so that the next start is quick."""
        self._closing.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self.rebuilds.close()
        for follower in self.followers.values():
            follower.close()
        for keeper in self.keepers.values():
            keeper.tend(closing=True)
        self.log.close()

    def serves(self, name: str) -> bool:
        return is_model_name(name) and (not self.config.models or name in self.config.models)

    def follow(self, name: str) -> Follower:
        """The follower of a stream, started if need be. The model may not exist yet."""
        with self._lock:
            self._wanted_until[name] = time.monotonic() + 60
            if name not in self.followers:
                shelf = Shelf(self.store, name)
                follower = Follower(name, self.log, shelf, self._pace, self._pairing.holds)
                self.keepers = self.keepers | {name: Keeper(follower, self.config, self.id)}
                self.followers = self.followers | {name: follower}
                follower.start()
            return self.followers[name]

    def check_log(self) -> None:
        """Comes before any write: a log that answers may be another store's, or a newer one."""
        if outage := self.outage:
            raise UnavailableError(outage)

    def check_room(self, follower: Follower) -> None:
        """Refuse at once what `append` would refuse, before any work is spent on it."""
        self.check_log()
        config, lag = self.config, follower.lag
        if lag >= config.max_lag:
            limit = f"{lag} events behind (max_lag is {config.max_lag})"
        elif follower.progress.unapplied_bytes >= config.max_lag_bytes:
            limit = f"more than {int(config.max_lag_bytes)} bytes behind (max_lag_bytes)"
        else:
            return
        cause = follower.fault.detail if follower.fault else "Retry after a pause."
        raise BehindError(f"The learner is {limit}, and nothing was logged. {cause}")

    def append(
        self, follower: Follower, event: Event, key: bytes | None = None, ticket: bytes = b""
    ) -> Position:
        self.check_log()
        if isinstance(event, Feedback | Vocabulary):
            self.check_room(follower)
        fields = encode(event, key) | ({b"ticket": ticket} if ticket else {})
        name, creates = follower.name, makes_model(event)
        step: Step = "close" if isinstance(event, Delete) else "add"
        if creates:
            self.log.list_name(name)
            # A stream that this replica has read must not come back empty as if all were well.
            step = (
                "create" if follower.state.cursor == follower.served.cursor == START else "reopen"
            )
        position = self.log.append(name, fields, step)
        follower.progress.logged(position, len(fields[b"json"]))
        if creates:
            self.log.list_name(name)
        return position

    def _repeat(self, work: Callable[[], None]) -> None:
        while not self._closing.is_set():
            try:
                work()
            except Exception:
                logger.exception("The %s failed, and goes on.", threading.current_thread().name)
            self._closing.wait(_TICK_SECONDS if self.is_ready or self.outage else 0.02)

    def _watch(self) -> None:
        try:
            self._pairing.check()
            listed = self.log.names()
        except UnavailableError as error:
            # An outage is told once, however its cause is worded. A refusal is told in any case.
            is_refusal = isinstance(error, RefusedLogError) and str(error) != self.outage
            if self.outage in (None, _NOT_YET) or is_refusal:
                logger.warning("Feedback is refused, and predictions go on. %s", error)
            self.outage = str(error)
            return
        if self.outage:
            logger.info("The log is back.")
        self.outage = None
        for name in listed - self.followers.keys():
            if self.serves(name):
                self.follow(name)
        settled = [self._attend(follower, listed) for follower in self.followers.values()]
        self.is_ready = self.is_ready or all(settled)

    def _attend(self, follower: Follower, listed: set[str]) -> bool:
        """Do a model's housekeeping. True if it does not keep this replica from being ready."""
        name = follower.name
        if not follower.has_caught_up:
            return False
        if follower.fault:
            return True
        try:
            if follower.exists:
                if follower.lag:
                    follower.look()  # A learner that is busy or paused does not look itself.
                elif name not in listed:
                    self.log.list_name(name)
                if name not in self._configured:
                    self._configured[name] = self._configure(follower)
                return follower.position >= self._configured[name]
            if name == DEFAULT_MODEL:
                if not follower.lag:
                    settings = Settings().to_dict()
                    self.append(follower, Create(settings=settings, limits=self.config.limits))
                return False
        except (UnavailableError, UnknownModelError):
            return follower.exists  # A full log must not keep predictions from being served.
        if name not in listed and not follower.lag:
            self._drop(follower)
        return True

    def _configure(self, follower: Follower) -> Position:
        """Once a process, log the limits that the operator set, if the model has others."""
        present = asdict(follower.limits)
        changed = {n: v for n, v in self.config.chosen_limits.items() if present[n] != v}
        return self.append(follower, Configure(limits=changed)) if changed else START.position

    def _drop(self, follower: Follower) -> None:
        """Let go of a deleted model's thread, unless a request may be about to create it."""
        with self._lock:
            if self._wanted_until[follower.name] < time.monotonic():
                del self._wanted_until[follower.name]
                self.followers = {n: f for n, f in self.followers.items() if f is not follower}
                self.keepers = {n: k for n, k in self.keepers.items() if n != follower.name}
                follower.close()

    def _tend_rebuilds(self) -> None:
        if self._pairing.holds.is_set():
            self.rebuilds.tend(self.followers.values())

    def _keep(self) -> None:
        if self.outage:
            return
        try:
            crowded = self.log.is_crowded()
        except UnavailableError:
            return
        for keeper in self.keepers.values():
            if not self._closing.is_set():
                keeper.tend(crowded=crowded)
