"""A model as a reply shows it: its settings, its size and its health."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field, WithJsonSchema

from oplt_service.api.bodies import reply
from oplt_service.api.openapi import Responses
from oplt_service.api.schemas import Logged, Reached, setting_schemas
from oplt_service.api.serving import Receipt, find_model, in_log_thread, replica_of
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.replica import Follower, Replica

_DRIFTING = "Predictions have lately got worse. If bad feedback is the cause, rebuild without it."
PENDING: Responses = {
    202: {"model": Logged, "description": "Logged, but not applied before the timeout."}
}


def _all_settings() -> dict[str, Any]:
    properties = setting_schemas()
    properties["max_memory"] |= {"type": "integer", "description": "The ceiling, in bytes."}
    return {"type": "object", "properties": properties, "required": list(properties)}


class ModelLimits(BaseModel):
    max_body_size: int = Field(description="Bytes of a request or a stream entry.")
    max_batch_size: int = Field(description="Examples or inputs in one.")
    max_text_length: int = Field(description="Characters of an example.")
    max_example_features: int = Field(description="Features or text fields of an example.")
    max_example_labels: int = Field(description="Labels of an example.")
    max_label_length: int = Field(description="Characters of a label, name, id or source.")
    duplicate_window: int = Field(description="Examples whose ids and keys are remembered.")


class Stop(BaseModel):
    kind: Literal["gap", "newer", "failure", "file"] = Field(
        description="Events are missing, one is of a newer release, the learner failed on one, "
        "or one names a file that cannot be read."
    )
    position: str = Field(description="The event's, or for a gap, that of the last one before it.")
    detail: str = Field(description="What happened, and what to do.")
    missing: int | None = Field(description="How many events a gap lacks, where that is known.")


class ModelInfo(Reached):
    name: str = Field(description="The model's.")
    settings: Annotated[dict[str, Any], WithJsonSchema(_all_settings())] = Field(
        description="As the library names them."
    )
    limits: ModelLimits = Field(description="The service's limits that are logged with the model.")
    examples: int = Field(description="How many it has learned.")
    labels: int = Field(description="How many it has.")
    lag: int = Field(description="Events that are logged and not yet applied by this replica.")
    skipped: int = Field(description="Events and examples that could not be learned.")
    memory_bytes: int = Field(description="The memory that counts toward `max_memory`.")
    snapshot: str | None = Field(description="The position of the newest known snapshot.")
    stopped: Stop | None = Field(description="Why the model predicts but does not learn.")
    warnings: list[str] = Field(description="What an operator should read.")


CREATED: Responses = {201: {"model": ModelInfo, "description": "The new model."}}


def describe(replica: Replica, follower: Follower) -> dict[str, Any]:
    # In this order, a lag of 0 means that the counts are complete.
    lag, position, model, fault = follower.lag, follower.position, follower.model, follower.fault
    keeper = replica.keepers[follower.name]
    warnings = [replica.outage or follower.outage, keeper.problem, *follower.warnings]
    if follower.served.quality.summary()["drifting"]:
        warnings.append(_DRIFTING)
    return {
        "name": follower.name,
        "settings": model.settings.to_dict(),
        "limits": asdict(follower.limits),
        "examples": model.n_examples,
        "labels": model.n_labels,
        "position": str(position),
        "lag": lag,
        "skipped": follower.served.n_skipped,
        "memory_bytes": model.memory_bytes,
        "snapshot": keeper.snapshot and str(keeper.snapshot.position),
        "stopped": fault and fault._asdict() | {"position": str(fault.position)},
        "warnings": [warning for warning in warnings if warning],
    }


async def describe_afresh(request: Request, follower: Follower) -> dict[str, Any]:
    """With the lag as it is now, if the log can be reached."""
    replica = replica_of(request)
    if not replica.outage:
        with suppress(UnavailableError):
            await in_log_thread(request, follower.look)
    return await asyncio.to_thread(describe, replica, follower)


async def describe_all(request: Request) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The models that this replica serves, and by name, why it cannot describe the others."""
    replica, models, unavailable = replica_of(request), [], {}
    names = set(replica.followers)
    if not replica.outage:
        with suppress(UnavailableError):
            names |= await in_log_thread(request, replica.log.names)
    for name in sorted(filter(replica.serves, names)):
        try:
            models.append(await describe_afresh(request, await find_model(request, name)))
        except UnknownModelError:
            pass
        except UnavailableError as error:
            unavailable[name] = str(error)
    return models, unavailable


def changed(request: Request, follower: Follower, receipt: Receipt) -> Response:
    if receipt.outcome is None:
        return reply({"position": str(receipt.position)}, 202)
    return reply(describe(replica_of(request), follower), 201 if receipt.outcome.created else 200)
