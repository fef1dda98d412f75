"""Appends events to the log, within the limits on lag and on the number of models."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from oplt import ConflictError, InputError
from oplt_service.config import Config
from oplt_service.errors import BehindError, UnavailableError
from oplt_service.events import (
    DEFAULT_MODEL,
    START,
    Delete,
    Event,
    Feedback,
    Position,
    Vocabulary,
    encode,
    makes_model,
)
from oplt_service.log import Step
from oplt_service.replica.fold.fold import Outcome
from oplt_service.replica.pairing import Pairing
from oplt_service.replica.served import ServedModel

T = TypeVar("T")
# Appends that wait together share one sync of Redis's file.
_LOG_THREADS = 32
# How soon a request that waits notices that its model has stopped.
_FAULT_SECONDS = 0.25
# No model can have this name. Its lease is held for a few calls to the log, and the seconds bound
# how long a replica that dies with it holds up the creation of models.
_CREATION_LEASE, _CREATION_SECONDS = "/creation", 10


class Receipt(NamedTuple):
    position: Position
    outcome: Outcome | None
    """None unless the caller waited, and this replica applied the event in time."""


class Writer:
    """Requests use the `async` methods, which never block the event loop."""

    def __init__(self, config: Config, pairing: Pairing, models: Mapping[str, ServedModel]) -> None:
        self._config, self._pairing, self._models = config, pairing, models
        self._events, self._leases = pairing.log.events, pairing.log.leases
        self._threads = ThreadPoolExecutor(_LOG_THREADS, "log")
        self.is_reserved: Callable[[str], bool] = lambda _: False
        """Whether a model may be created even past `max_models`, as a key names it."""

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Calls to the log have their own threads: while it hangs, predictions keep theirs."""
        return await asyncio.wrap_future(self._threads.submit(work, *arguments))

    async def submit(
        self, served: ServedModel, event: Event, wait: float | None = None, key: str | None = None
    ) -> Receipt:
        """Log an event. With `wait`, also give this replica that many seconds to apply it."""
        sent = key.encode("latin-1") if key else None
        if wait is None or served.fault:
            return Receipt(await self.in_thread(self.append, served, event, sent), None)
        with served.progress.ticket() as ticket:
            position = await self.in_thread(self.append, served, event, sent, ticket)
            deadline = time.monotonic() + wait
            while not served.fault and (left := deadline - time.monotonic()) > 0:
                if await served.wait_for(position, min(left, _FAULT_SECONDS)):
                    break
            is_shown = served.fault or served.published.position >= position
            return Receipt(position, served.progress.outcome(ticket) if is_shown else None)

    async def change(self, served: ServedModel, event: Event, timeout: float) -> Receipt:
        """Log an event that may be refused, wait for it, and raise the refusal if there is one."""
        check_learning(served)
        receipt = await self.submit(served, event, timeout)
        if receipt.outcome and receipt.outcome.error:
            raise receipt.outcome.error
        return receipt

    def append(
        self, served: ServedModel, event: Event, key: bytes | None = None, ticket: bytes = b""
    ) -> Position:
        self._pairing.require_log()
        if isinstance(event, Feedback | Vocabulary):
            self.check_lag(served)
        if isinstance(event, Feedback):
            return served.log_feedback(event, lambda one: self._append(served, one, key, ticket))
        return self._append(served, event, key, ticket)

    def _append(
        self, served: ServedModel, event: Event, key: bytes | None, ticket: bytes
    ) -> Position:
        fields = encode(event, key) | ({b"ticket": ticket} if ticket else {})
        name = served.name
        if makes_model(event):
            # A stream that this replica has read must not come back empty as if all were well.
            step: Step = "create" if served.state.cursor == START else "reopen"
            with self._room_for(served):
                self._events.list_name(name)
                position = self._events.append(name, fields, step)
                self._events.list_name(name)
        else:
            step = "close" if isinstance(event, Delete) else "add"
            position = self._events.append(name, fields, step)
        served.progress.logged(position, len(fields[b"json"]))
        served.wake()
        return position

    def check_lag(self, served: ServedModel) -> None:
        """Refuse at once what `append` would refuse, before any work is spent on it."""
        self._pairing.require_log()
        state = served.state
        if state.has_unremembered_erasures and not (served.fault or state.running_rebuild):
            cause = "The model is reading which records an earlier release erased"
            raise UnavailableError(f"{cause}, so as to keep them out. Retry.")
        config, lag = self._config, served.lag
        if lag >= config.max_lag:
            limit = f"{lag} events behind (max_lag is {config.max_lag})"
        elif served.progress.unapplied_bytes >= config.max_lag_bytes:
            limit = f"more than {int(config.max_lag_bytes)} bytes behind (max_lag_bytes)"
        else:
            return
        cause = served.fault.detail if served.fault else "Retry after a pause."
        raise BehindError(f"The learner is {limit}, and nothing was logged. {cause}")

    def check_model_count(self, name: str) -> None:
        """Refuse a new model of this name if the others fill `max_models`."""
        if self.is_reserved(name):
            return
        others, most = self._events.names() - {name}, self._config.max_models
        if len(others) >= most and sum(map(self._may_exist, others)) >= most:
            rule = f"would be past {most} models (max_models); delete one first"
            raise InputError("name", rule, code="too_many_models")

    def _may_exist(self, name: str) -> bool:
        """A name stays listed for a while after its model is deleted."""
        served = self._models.get(name)
        if served is None or not served.ready.is_set():
            return True
        # In this order, a creation is either past the position or seen by `exists`.
        return served.position < self._events.head(name).last or served.exists

    @contextmanager
    def _room_for(self, served: ServedModel) -> Iterator[None]:
        """One request at a time, on all replicas together, counts the models and adds one."""
        if served.exists or served.name == DEFAULT_MODEL:
            yield
            return
        holder, deadline = secrets.token_hex(8), time.monotonic() + 2 * _CREATION_SECONDS
        while not self._leases.hold(_CREATION_LEASE, holder, _CREATION_SECONDS):
            if time.monotonic() > deadline:
                raise UnavailableError("Other models are being created; retry.")
            time.sleep(0.01)
        try:
            self.check_model_count(served.name)
            yield
        finally:
            with suppress(UnavailableError):
                self._leases.hold(_CREATION_LEASE, holder, 0)


def check_learning(served: ServedModel) -> None:
    if served.fault:
        detail = f"The model has stopped learning. {served.fault.detail}"
        raise ConflictError("", detail, code=served.fault.code)
