"""A model as a reply shows it: its settings, its size and its health."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field, WithJsonSchema

from oplt_service.api.access import rights_of
from oplt_service.api.bodies import reply
from oplt_service.api.lookup import find_model, replica_of
from oplt_service.api.openapi import Responses
from oplt_service.api.refusals import why_refused
from oplt_service.api.schemas import Logged, Reached, setting_schemas
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Event, Position
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel

_PUBLISH_SECONDS = 10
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


Unknown = Annotated[
    Literal["few_examples", "selective_feedback", "unchecked_feedback", "sampling_off"] | None,
    Field(
        description="Why there are no figures: too few examples were predicted first; feedback is "
        "selective and too few predictions were served to correct for it; partial examples give "
        "labels that rank low, and judge none of the best; or `sample_every` is 0."
    ),
]
Explanation = Annotated[
    str, Field(description="In words: what the figures rest on, or why there are none.")
]


class QualityHeadline(BaseModel):
    p_at_1: float | None = Field(alias="p@1", description="How often the best label is right.")
    interval: list[float] | None = Field(description="Its 95% interval: low, high.")
    unknown: Unknown
    explanation: Explanation
    labelled_by: Literal["person", "machine"] = Field(
        description="With `machine`, the figure is only agreement with a machine's labels."
    )


class ModelInfo(Reached):
    name: str = Field(description="The model's.")
    settings: Annotated[dict[str, Any], WithJsonSchema(_all_settings())] = Field(
        description="As the library names them."
    )
    recipe: int = Field(
        description="The version of the rules by which this replica learns. All its models have it."
    )
    limits: ModelLimits = Field(description="The service's limits that are logged with the model.")
    started: str | None = Field(
        None, description="The position at which it was created, or last emptied or imported."
    )
    examples: int = Field(description="How many it has learned.")
    labels: int = Field(description="How many it has.")
    has_taxonomy: bool = Field(False, description="Whether any label has a broader one.")
    lag: int = Field(description="Events that are logged and not yet applied by this replica.")
    skipped: int = Field(description="Events and examples that could not be learned.")
    memory_bytes: int = Field(description="The memory that counts toward `max_memory`.")
    at_ceiling: bool = Field(
        False, description="Whether it has filled `max_memory`, and so forgets in order to learn."
    )
    refit: Literal["due", "running"] | None = Field(
        None, description="Its refit, which goes on while feedback pauses. Null if none is needed."
    )
    loaded: bool = Field(
        description="False in a list, for a model that is not in memory: it is as last saved."
    )
    snapshot: str | None = Field(description="The position of the newest known snapshot.")
    stopped: Stop | None = Field(description="Why the model predicts but does not learn.")
    refusing: str | None = Field(
        None, description="Why its feedback is refused here now, or its latest was within a minute."
    )
    quality: QualityHeadline | None = Field(
        None, description="Its present estimate for all traffic. `/quality` has the rest."
    )
    flagged_sources: int = Field(
        0, description="How many sources disagree with it. The last warnings are about these."
    )
    warnings: list[str] = Field(description="What an operator should read.")


CREATED: Responses = {201: {"model": ModelInfo, "description": "The new model."}}


def describe(replica: Replica, served: ServedModel) -> dict[str, Any]:
    info = served.describe(replica.pairing.outage)
    started = str(served.state.started)
    return info | {"started": started, "refusing": why_refused(replica, served.name)}


async def describe_with_lag(replica: Replica, served: ServedModel) -> dict[str, Any]:
    """With the lag as it is now, if the log can be reached."""
    if not replica.pairing.outage:
        with suppress(UnavailableError):
            await replica.writer.in_thread(served.refresh_head)
    if served.lag:
        served.wake()
    info = await asyncio.to_thread(describe, replica, served)
    if not info["lag"]:  # Whoever polls for that expects predictions to be as far.
        await served.wait_for(Position.parse(info["position"]), _PUBLISH_SECONDS)
    return info


async def describe_all(request: Request) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The caller's models on this replica, and by name, why it cannot describe some of them."""
    replica = replica_of(request)
    models, unavailable, names = [], {}, set(replica.models)
    if not replica.pairing.outage:
        with suppress(UnavailableError):
            names |= replica.known | await replica.writer.in_thread(replica.log.events.names)
    rights = rights_of(request)
    for name in sorted(name for name in names if replica.serves(name) and rights.on(name)):
        try:
            # In a task of its own, which is as long as a model is held in memory.
            models.append(await asyncio.create_task(_describe_idle(replica, name)))
        except UnknownModelError:
            pass
        except UnavailableError as error:
            unavailable[name] = str(error)
    return models, unavailable


async def _describe_idle(replica: Replica, name: str) -> dict[str, Any]:
    """If it can be helped, without waking or loading the model."""
    served = replica.models.get(name)
    may_be_noted = served is None and replica.config.memory is not None
    if may_be_noted and (summary := await replica.writer.in_thread(replica.loaded.summary, name)):
        return summary | {"refusing": why_refused(replica, name)}
    if not (served and served.exists and served.ready.is_set()):
        served = await find_model(replica, name)
    return await describe_with_lag(replica, served)


async def change_model(
    replica: Replica, served: ServedModel, event: Event, timeout: float
) -> Response:
    """Log an event, and reply with the model that it leaves."""
    receipt = await replica.writer.change(served, event, timeout)
    if receipt.outcome is None:
        return reply({"position": str(receipt.position)}, 202)
    return reply(describe(replica, served), 201 if receipt.outcome.created else 200)
