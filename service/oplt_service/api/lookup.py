"""Finds the model that a request names, and waits until it has learned far enough."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request

from oplt_service.api.parameters import DEFAULT_TIMEOUT, After, ModelName, Timeout
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Position, check_model_name
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel, is_done_within

# A model that is nearly loaded is worth a short wait. After it, another replica should be tried.
_LOADING_SECONDS = 2.0
# A model that was idle may have missed events. It gets this long to learn them before it answers.
_WAKING_SECONDS = 0.1
# A replica that is further behind the log than this answers by what it has.
_LAG_SECONDS = 1.0


def replica_of(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


async def find_model(replica: Replica, name: str) -> ServedModel:
    """A model that exists, or 404."""
    served = replica.models.get(name)
    if served is not None and served.exists and served.ready.is_set():
        if replica.config.memory is not None:
            served = _hold(replica, name)
        if served.ready.is_set():
            if served.wake() and not replica.pairing.outage:
                with suppress(UnavailableError, TimeoutError):
                    async with asyncio.timeout(_WAKING_SECONDS):
                        await reach_end_of_log(replica, served, _WAKING_SECONDS)
            return served
    _check_served(replica, name)
    is_known = served is not None or name in replica.known
    if not is_known:
        replica.pairing.require_log()
    # Another replica may have created it a moment ago.
    if is_known or name in await replica.writer.in_thread(replica.log.events.names):
        served = await open_stream(replica, name)
        if served.exists:
            return served
        if served.fault:
            raise UnavailableError(served.fault.detail, code=served.fault.code)
    raise UnknownModelError(f"There is no model {name}; create it with PUT /v1/models/{name}.")


async def open_for_creation(replica: Replica, name: str) -> ServedModel:
    """A model that exists, or that there is room for just now. The writer checks that again."""
    with suppress(UnknownModelError):
        served = await find_model(replica, name)
        await replica.writer.in_thread(served.refresh_head)
        return served
    await replica.writer.in_thread(replica.writer.check_model_count, name)
    return await open_stream(replica, name)


async def open_stream(replica: Replica, name: str) -> ServedModel:
    """Follow a name, which need not be a model's, until this replica has seen its log as it is."""
    _check_served(replica, name)
    if replica.config.memory is not None and name not in replica.models:
        await asyncio.to_thread(replica.loaded.make_room)
    served, began = _hold(replica, name), time.monotonic()
    while not served.ready.is_set():
        # A model that is loaded on demand is no nearer on any other replica.
        is_on_demand = replica.config.memory is not None and replica.is_ready and not served.outage
        if time.monotonic() - began > (DEFAULT_TIMEOUT if is_on_demand else _LOADING_SECONDS):
            cause = served.outage or "Retry, or ask another replica."
            raise UnavailableError(f"This replica is still loading the model. {cause}")
        await asyncio.sleep(0.002)
    if not served.exists and not served.fault and not replica.pairing.outage:
        await reach_end_of_log(replica, served, _LOADING_SECONDS)
    return served


async def reach_end_of_log(replica: Replica, served: ServedModel, timeout: float) -> bool:
    """Whether the model got as far as all that is logged now, in time."""
    head = await replica.writer.in_thread(served.refresh_head)
    served.wake()
    return await is_done_within(served.progress.reached(head.last), timeout)


async def catch_up_briefly(replica: Replica, served: ServedModel) -> None:
    """So that a call just after one to another replica sees its effect, if that can be had soon."""
    if not (served.fault or replica.pairing.outage):
        with suppress(UnavailableError):
            await reach_end_of_log(replica, served, _LAG_SECONDS)


async def catch_up(served: ServedModel, after: str | None, timeout: float) -> None:
    """Honour a request's `after`."""
    if after is None:
        return
    if not await served.wait_for(Position.parse(after, "after"), timeout):
        cause = served.fault.detail if served.fault else "Retry, or raise timeout."
        raise UnavailableError(f"after: this replica has only reached {served.position}. {cause}")
    if not served.exists:
        raise UnknownModelError(f"The model {served.name} has been deleted.")


async def _find_caught_up(
    request: Request, name: ModelName, after: After = None, timeout: Timeout = DEFAULT_TIMEOUT
) -> ServedModel:
    served = await find_model(replica_of(request), name)
    await catch_up(served, after, timeout)
    return served


CaughtUp = Annotated[ServedModel, Depends(_find_caught_up)]
"""The model that a reading route names, once it has reached `after`."""


def _hold(replica: Replica, name: str) -> ServedModel:
    """Keep a model loaded until the running request ends."""
    task = asyncio.current_task()
    assert task is not None
    served = replica.loaded.hold(name, task)
    task.add_done_callback(served.requests.discard)
    return served


def _check_served(replica: Replica, name: str) -> None:
    if not replica.serves(check_model_name(name)):
        raise UnknownModelError(f"This replica was not told to serve the model {name}.")
