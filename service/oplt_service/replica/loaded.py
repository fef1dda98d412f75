"""The models that a replica has in memory: it loads them, and unloads the least recently used.

With `OPLT_MEMORY`, a request waits up to 30 seconds for its model. A model stays, even past the
limit, while it has a request, events to learn or a rebuild, or is the last one asked for. One that
has been idle for two seconds gives up its thread and its connection.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from oplt import OpltError
from oplt.recipe import VERSION
from oplt_service.archive import ModelArchive
from oplt_service.config import Config
from oplt_service.errors import UnavailableError
from oplt_service.events import Cursor, Feedback, encode
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.history import History
from oplt_service.replica.pairing import Pairing
from oplt_service.replica.served import ServedModel
from oplt_service.replica.snapshotter import Snapshotter
from oplt_service.replica.traffic import Traffic

# A request may be about to create a model of a name that was asked for this lately.
_WANTED_SECONDS = 60


class LoadedModels:
    """Other threads change the three dicts, so iterate over a copy."""

    def __init__(self, config: Config, pairing: Pairing, holder: str) -> None:
        self.models: dict[str, ServedModel] = {}
        self.followers: dict[str, Follower] = {}
        self.snapshotters: dict[str, Snapshotter] = {}
        self.on_change: Callable[[str], None] | None = None
        """With workers: told the name of a model that may have to be published to them."""
        self.n_loads = 0
        self._config, self._pairing, self._holder = config, pairing, holder
        self._sizes: dict[str, tuple[Cursor, int]] = {}
        self._traffic: dict[str, Traffic] = {}
        """Of unloaded models, as feedback on their predictions may yet come."""
        self._lock, self._unloading = threading.Lock(), threading.Lock()

    def history(self, name: str) -> History:
        return History(name, self._pairing.log.events, ModelArchive(self._pairing.store, name))

    def follow(self, name: str, *, is_asked_for: bool = True) -> ServedModel:
        """Start to follow a stream, unless it is followed. The model may not exist yet."""
        with self._lock:
            if name not in self.models:
                served, leases = (
                    ServedModel(self.history(name), self.on_change),
                    self._pairing.log.leases,
                )
                served.traffic = self._traffic.pop(name, served.traffic)
                self.followers[name] = follower = Follower(served, self._pairing.is_valid)
                self.snapshotters[name] = Snapshotter(follower, leases, self._config, self._holder)
                self.models[name] = served
                self.n_loads += 1
            if is_asked_for:
                self.models[name].asked_at = time.monotonic()
            return self.models[name]

    def hold(self, name: str, request: object) -> ServedModel:
        """Follow a stream, and keep it loaded until `request` is taken from its `requests`."""
        while True:
            served = self.follow(name)
            with self._lock:
                if self.models.get(name) is served:
                    served.requests.add(request)
                    return served

    def forget(self, served: ServedModel) -> bool:
        """Drop a deleted model, unless it was asked for lately."""
        return self._drop(served, time.monotonic() - _WANTED_SECONDS)

    @property
    def bytes(self) -> int:
        """The memory of all the models."""
        sizes = {}
        for name, served in self.models.copy().items():
            known, state = self._sizes.get(name), served.state
            sizes[name] = (
                known if known and known[0] is state.cursor else (state.cursor, state.bytes)
            )
        self._sizes = sizes
        return sum(size for _, size in sizes.values())

    def make_room(self, share: float = 1.0) -> None:
        """Unload models until the others fit in a share of `memory`. The latest always stays."""
        if (most := self._config.memory) is None or self.bytes <= most * share:
            return
        with self._unloading:
            excess = self.bytes - most * share
            by_use = sorted(self.followers.copy().values(), key=lambda one: one.served.asked_at)
            for follower in by_use[:-1]:
                if excess <= 0:
                    break
                served = follower.served
                # A model that has stopped will stop at the same place when it is loaded again.
                is_idle = served.is_settled or (served.fault and follower.is_settled)
                if is_idle and served.exists and not served.requests:
                    asked_at, size = served.asked_at, served.state.bytes
                    self.snapshotters[served.name].run_if_due(closing=True)
                    self.note_summary(served)
                    excess -= size * self._drop(served, asked_at)

    def note_summary(self, served: ServedModel) -> None:
        """Leave a description in the log, by which replicas list the model without loading it."""
        if self._config.memory is not None and not self._pairing.outage:
            ordinal = served.state.cursor.ordinal
            summary: dict[str, Any] = {"ordinal": ordinal, "erasing": served.has_erasing_to_do}
            if served.exists:
                summary["model"] = served.describe()
            with suppress(UnavailableError):
                self._pairing.log.notes.put(
                    _summary_key(served.name), orjson.dumps(summary).decode()
                )

    def log_traffic(self) -> None:
        """At a stop, log the counts of served scores, as feedback on those may yet come."""
        loaded = {name: one.traffic for name, one in self.models.copy().items() if one.logs_traffic}
        for name, traffic in (self._traffic | loaded).items():
            with suppress(OpltError):
                self._pairing.require_log()
                if counts := traffic.take():
                    fields = encode(Feedback(b"[]", served=counts))
                    self._pairing.log.events.append(name, fields, "add")

    def summary(self, name: str) -> dict[str, Any] | None:
        """A model as it was last saved, with its lag as it is now."""
        if "model" not in (noted := self._noted(name)):
            return None
        lag = max(0, self._pairing.log.events.head(name).added - noted["ordinal"])
        now = {"lag": lag, "loaded": False, "recipe": VERSION}
        unnoted = {"at_ceiling": False, "refit": None, "quality": None}  # By release 0.2.0.
        return {**unnoted, **noted["model"], **now}

    def was_erasing(self, name: str) -> bool:
        """Whether a model had an erasure under way when it was last saved."""
        return bool(self._noted(name).get("erasing"))

    def _noted(self, name: str) -> dict[str, Any]:
        return orjson.loads(self._pairing.log.notes.get(_summary_key(name)) or "null") or {}

    def _drop(self, served: ServedModel, unasked_since: float) -> bool:
        name = served.name
        with self._lock:
            if served.asked_at > unasked_since or served.requests or name not in self.models:
                return False
            del self.models[name], self.snapshotters[name]
            follower = self.followers.pop(name)
            if served.logs_traffic and not served.traffic.is_empty:
                self._traffic[name] = served.traffic
        follower.close()
        served.note_change()
        return True


def _summary_key(name: str) -> str:
    return f"{{{name}}}:summary"
