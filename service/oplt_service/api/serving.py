"""The bridge from a route to the replica: find a model, wait for a position, log an event.

Nothing here blocks the event loop.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, NamedTuple, ParamSpec, TypeVar

from fastapi import Depends, Header, Path, Request

from oplt import ConflictError, InputError
from oplt_service.api.query import DEFAULT_TIMEOUT, After, Timeout
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import DEFAULT_MODEL, NAME_PATTERN, Event, Position, check_model_name
from oplt_service.replica import Follower, Outcome, Replica

P = ParamSpec("P")
T = TypeVar("T")
# How soon a request that waits notices that its model has stopped.
_FAULT_SECONDS = 0.25
# A model that is nearly loaded is worth a short wait. After it, another replica should be tried.
_LOADING_SECONDS = 2.0

ModelName = Annotated[
    str,
    Path(
        description="The model's name.",
        json_schema_extra={"pattern": NAME_PATTERN},
        openapi_examples={"default": {"value": DEFAULT_MODEL}},
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=1000, description="A retry with it adds nothing."),
]


class Receipt(NamedTuple):
    position: Position
    outcome: Outcome | None
    """None unless the caller waited, and this replica applied the event in time."""


def replica_of(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


async def in_log_thread(
    request: Request, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Calls to the log have their own threads: while it hangs, predictions keep theirs."""
    future = request.app.state.log_threads.submit(work, *args, **kwargs)
    result: T = await asyncio.wrap_future(future)
    return result


async def find_model(request: Request, name: str) -> Follower:
    """The follower of a model that exists, or 404. Its `model` is for reading only."""
    replica = replica_of(request)
    follower = replica.followers.get(name)
    if follower is not None and follower.exists and follower.ready.is_set():
        return follower
    # Another replica may have created it a moment ago.
    _check_served(replica, name)
    if follower is not None or name in await _listed(request):
        follower = await open_stream(request, name)
        if follower.exists:
            return follower
        if follower.fault:
            raise UnavailableError(follower.fault.detail, code="model_stopped")
    raise UnknownModelError(f"There is no model {name}; create it with PUT /v1/models/{name}.")


async def open_for_creation(request: Request, name: str) -> Follower:
    """The follower of a model that exists, or that there is room to create."""
    with suppress(UnknownModelError):
        follower = await find_model(request, name)
        await in_log_thread(request, follower.look)
        return follower
    replica = replica_of(request)
    deleted = {n for n, f in replica.followers.items() if f.ready.is_set() and not f.exists}
    names = await in_log_thread(request, replica.log.names)
    if len(names - deleted - {name}) >= (most := replica.config.max_models):
        rule = f"would be past {most} models (max_models); delete one first"
        raise InputError("name", rule, code="too_many_models")
    return await open_stream(request, name)


async def open_stream(request: Request, name: str) -> Follower:
    """The follower of a name, which need not be a model, once it has seen the log as it is."""
    replica = replica_of(request)
    _check_served(replica, name)
    follower = replica.follow(name)
    deadline = asyncio.get_running_loop().time() + _LOADING_SECONDS
    while not follower.ready.is_set():
        if asyncio.get_running_loop().time() > deadline:
            cause = follower.outage or "Retry, or ask another replica."
            raise UnavailableError(f"This replica is still loading the model. {cause}")
        await asyncio.sleep(0.005)
    if not follower.exists and not follower.fault and not replica.outage:
        head = await in_log_thread(request, follower.look)
        await wait_for(follower, head.last, _LOADING_SECONDS)
    return follower


async def wait_for(follower: Follower, position: Position, timeout: float) -> bool:
    """Whether the model got as far as the position in time."""
    future = follower.progress.reached(position)
    if future.done():
        return True
    try:
        await asyncio.wait_for(asyncio.wrap_future(future), timeout)
    except TimeoutError:
        return False
    return True


async def catch_up(follower: Follower, after: str | None, timeout: float) -> None:
    """Honour a request's `after`."""
    if after is None:
        return
    if not await wait_for(follower, Position.parse(after, "after"), timeout):
        cause = follower.fault.detail if follower.fault else "Retry, or raise timeout."
        raise UnavailableError(f"after: this replica has only reached {follower.position}. {cause}")
    if not follower.exists:
        raise UnknownModelError(f"The model {follower.name} has been deleted.")


async def _find_caught_up(
    request: Request, name: ModelName, after: After = None, timeout: Timeout = DEFAULT_TIMEOUT
) -> Follower:
    follower = await find_model(request, name)
    await catch_up(follower, after, timeout)
    return follower


CaughtUp = Annotated[Follower, Depends(_find_caught_up)]
"""The follower of the model that a reading route names, once it has reached `after`."""


async def submit(
    request: Request,
    follower: Follower,
    event: Event,
    *,
    wait: float | None = None,
    key: str | None = None,
) -> Receipt:
    """Log an event. With `wait`, also give this replica that many seconds to apply it."""
    replica, sent = replica_of(request), key.encode("latin-1") if key else None
    if wait is None or follower.fault:
        return Receipt(await in_log_thread(request, replica.append, follower, event, sent), None)
    with follower.progress.ticket() as ticket:
        position = await in_log_thread(request, replica.append, follower, event, sent, ticket)
        deadline = time.monotonic() + wait
        while not follower.fault and (left := deadline - time.monotonic()) > 0:
            if await wait_for(follower, position, min(left, _FAULT_SECONDS)):
                break
        return Receipt(position, follower.progress.outcome(ticket))


async def change(request: Request, follower: Follower, event: Event, timeout: float) -> Receipt:
    """Log an event that may be refused, wait for it, and raise the refusal if there is one."""
    check_learning(follower)
    receipt = await submit(request, follower, event, wait=timeout)
    if receipt.outcome and receipt.outcome.error:
        raise receipt.outcome.error
    return receipt


def check_learning(follower: Follower) -> None:
    if follower.fault:
        detail = f"The model has stopped learning. {follower.fault.detail}"
        raise ConflictError("", detail, code="model_stopped")


def _check_served(replica: Replica, name: str) -> None:
    if not replica.serves(check_model_name(name)):
        raise UnknownModelError(f"This replica was not told to serve the model {name}.")


async def _listed(request: Request) -> set[str]:
    replica = replica_of(request)
    replica.check_log()
    return await in_log_thread(request, replica.log.names)
