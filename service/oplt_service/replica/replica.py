"""The models that this process serves, and the threads that keep them up to date."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict

from oplt import ConflictError, OpltError, Recipe
from oplt_service.archive import archived_models
from oplt_service.config import Config
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import (
    DEFAULT_MODEL,
    START,
    Configure,
    Create,
    Feedback,
    Position,
    is_model_name,
)
from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.follow.recovery import recover
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.pairing import Pairing
from oplt_service.replica.rebuild.rebuilds import Rebuilds
from oplt_service.replica.refitter import Refitter
from oplt_service.replica.served import ServedModel
from oplt_service.replica.sweep import Sweep
from oplt_service.replica.upgrader import Upgrader
from oplt_service.replica.writer import Writer

logger = logging.getLogger("oplt.replica")
_TICK_SECONDS = 0.25
# How long after its expiry a remembered input is kept at most.
_EXPIRY_SECONDS = 60
# The share of `memory` that is kept filled, so that a request seldom has to unload a model.
_FILLED = 0.95


class Replica:
    """Runs a follower for each busy model, and a thread for each of its other tasks.

    Without the setting `memory`, every model is loaded at once and for good.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.id = secrets.token_hex(8)
        self.pairing = Pairing(config)
        self.log, self.store = self.pairing.log, self.pairing.store
        self.is_ready = False
        self.known: set[str] = set()
        """The names in the store or the log, but for models that were seen to be deleted."""
        self.loaded = loaded = LoadedModels(config, self.pairing, self.id)
        self.models, self.follow = loaded.models, loaded.follow
        self.followers, self.snapshotters = loaded.followers, loaded.snapshotters
        self.writer = Writer(config, self.pairing, self.models)
        self.rebuilds = Rebuilds(config, self.log.leases, self.log.notes, self.writer)
        self._sweep = Sweep(config, loaded)
        self._upgrader = Upgrader(config, self.log.leases, loaded, self.writer)
        self._refitter = Refitter(config, self.log.leases, loaded, self.writer)
        self._configured: dict[str, Position] = {}
        self._to_adopt: list[str] = []
        self._next_expiry = 0.0
        self._closing = threading.Event()
        self.eraser = Eraser(config, self.log, loaded, self.rebuilds, self.writer, self._closing)
        tasks = {"watcher": self._watch, "snapshotter": self._snapshot, "leases": self._renew}
        tasks |= {"eraser": self._erase, "upgrader": self._upgrade, "traffic": self._log_traffic}
        tasks |= {"refitter": self._refit}
        self._threads = [
            threading.Thread(target=self._repeat, args=(task,), name=name, daemon=True)
            for name, task in tasks.items()
        ]

    def start(self) -> None:
        self.known = archived_models(self.store)
        self._to_adopt = sorted(filter(self.serves, self.known)) if self.config.adopt else []
        self._follow_all({DEFAULT_MODEL, *(self.known if self.config.memory is None else ())})
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop, and snapshot what is new so that the next start is quick."""
        self._closing.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self.rebuilds.close()
        self.loaded.log_traffic()
        for follower in self.followers.copy().values():
            follower.close()
        for snapshotter in self.snapshotters.copy().values():
            snapshotter.run_if_due(closing=True)
        self.log.close()

    def serves(self, name: str) -> bool:
        return is_model_name(name) and (not self.config.models or name in self.config.models)

    def _follow_all(self, names: set[str]) -> None:
        for name in filter(self.serves, names - self.models.keys()):
            self.follow(name)

    def _awake(self) -> list[ServedModel]:
        return [follower.served for follower in self.followers.copy().values() if follower.is_awake]

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self._closing.is_set():
            try:
                task()
            except Exception:
                logger.exception("The %s thread failed.", threading.current_thread().name)
            self._closing.wait(_TICK_SECONDS if self.is_ready or self.pairing.outage else 0.02)

    def _watch(self) -> None:
        if (listed := self.pairing.poll()) is None:
            return
        self.known = self.known | listed
        self._follow_all(listed if self.config.memory is None else {DEFAULT_MODEL} - listed)
        ready = [
            self._maintain(follower.served, listed)
            for name, follower in self.followers.copy().items()
            if follower.is_awake or name not in listed or name not in self._configured
        ]
        self.is_ready = self.is_ready or (self._adopt() and all(ready))
        if (now := time.monotonic()) >= self._next_expiry:
            self._next_expiry = now + min(_EXPIRY_SECONDS, self.config.remember_seconds)
            with suppress(UnavailableError):
                self.log.inputs.expire(listed)

    def _adopt(self) -> bool:
        """With `adopt`, take each stored model across its gap. True once all have been seen to."""
        while self._to_adopt and not self._closing.is_set():
            served = self.follow(name := self._to_adopt[-1])
            if not served.has_caught_up:
                return False
            try:
                with suppress(ConflictError):  # It has no gap, or a fault that its status shows.
                    recover(self.followers[name])
            except UnavailableError:
                return False
            self._to_adopt.pop()
        return not self._to_adopt

    def _maintain(self, served: ServedModel, listed: set[str]) -> bool:
        """Do a model's housekeeping. True if it does not keep this replica from being ready."""
        name = served.name
        if not served.has_caught_up or served.fault:
            return served.has_caught_up
        try:
            if served.exists:
                if served.lag:
                    served.refresh_head()  # A learner that is busy or paused does not.
                elif name not in listed:
                    self.log.events.list_name(name)
                if name not in self._configured:
                    self._configured[name] = self._log_limits(served)
                return served.position >= self._configured[name]
            if name == DEFAULT_MODEL:
                if not served.lag:
                    event = Create(recipe=Recipe().to_dict(), limits=self.config.limits)
                    self.writer.append(served, event)
                return False
        except (UnavailableError, UnknownModelError):
            return served.exists  # A full log must not keep predictions from being served.
        is_gone = name not in listed and not (served.lag or served.has_erasing_to_do)
        if is_gone and self.loaded.forget(served):
            self.known = self.known - {name}
        return True

    def _log_limits(self, served: ServedModel) -> Position:
        """Once a process, log the limits that the operator set, if the model has others."""
        present = asdict(served.limits)
        changed = {n: v for n, v in self.config.chosen_limits.items() if present[n] != v}
        return self.writer.append(served, Configure(limits=changed)) if changed else START.position

    def _renew(self) -> None:
        if self.pairing.is_valid.is_set():
            self.rebuilds.renew_leases(self._awake())

    def _log_traffic(self) -> None:
        for served in self._awake():
            if served.traffic.is_overdue and served.logs_traffic:
                with suppress(OpltError):  # The counts stay, for the next try.
                    self.writer.append(served, Feedback(b"[]"))

    def _erase(self) -> None:
        if self.pairing.is_valid.is_set() and not self.pairing.outage:
            self.eraser.advance()

    def _upgrade(self) -> None:
        for follower in self._upgrader.due():
            if not (self.pairing.outage or self._closing.is_set()):
                self._upgrader.upgrade(follower)

    def _refit(self) -> None:
        """A step for each model in turn, so that a large one holds up no other."""
        has_stepped = True
        while has_stepped:
            has_stepped = False
            for follower in self._refitter.due():
                if not (self.pairing.outage or self._closing.is_set()):
                    has_stepped |= self._refitter.step(follower)

    def _snapshot(self) -> None:
        self.loaded.make_room(_FILLED)
        if self.pairing.outage:
            return
        log_is_full = False
        with suppress(UnavailableError):  # One shard of a cluster may be away.
            log_is_full = self.log.is_nearly_full()
        visited = self._sweep.visit_next(self._names(), log_is_full)
        due = {*visited, *(served.name for served in self._awake())}
        for name in self.models.copy() if log_is_full else due:
            served, snapshotter = self.models.get(name), self.snapshotters.get(name)
            if served and snapshotter and not self._closing.is_set():
                before = served.snapshot
                snapshotter.run_if_due(log_is_full=log_is_full)
                if served.snapshot != before:
                    self.loaded.note_summary(served)

    def _names(self) -> Iterator[str]:
        yield from filter(self.serves, self.known | self.models.copy().keys())
