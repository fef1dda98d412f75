"""Routes that start, watch, accept and cancel a rebuild."""

import asyncio
import secrets
from dataclasses import fields
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, WithJsonSchema

from oplt import ConflictError, InputError, Settings
from oplt.features.encoder import pinned
from oplt.planning import PLANNERS, check_options
from oplt_service.api.access import ADMIN
from oplt_service.api.allowance import check_allowance
from oplt_service.api.bodies import check_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, catch_up_briefly, find_model, replica_of
from oplt_service.api.openapi import error_response, request_body, schema_of
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout, position_of
from oplt_service.api.schemas import Body, Name, OneOrMany, setting_schemas
from oplt_service.events import START, Abandon, Position, Rebuild, Without, parse_json
from oplt_service.replica.rebuild.last_built import as_last_built
from oplt_service.replica.rebuild.preview import preview
from oplt_service.replica.rebuild.selection import Selection
from oplt_service.replica.rebuild.taught import TaughtExamples
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Exclusion
from oplt_service.replica.writer import check_learning

router = APIRouter(prefix="/v1/models/{name}/rebuild", tags=["rebuild"])
_SETTINGS = [setting.name for setting in fields(Settings)]
_Planner = Annotated[
    str | None, WithJsonSchema({"type": ["string", "null"], "enum": [*PLANNERS, None]})
]


class MatchingRequest(Body):
    """The examples that `GET /history` lists under the same filters: those that fit them all."""

    source: str | None = Field(None, description="Empty for the examples without one.")
    label: Name | None = Field(None, description="One of an example's labels.")
    id: Name | None = Field(None, description="A record.")
    first: str | None = Field(None, alias="from", description="As in `without`.")
    last: str | None = Field(None, alias="to", description="As in `without`.")
    through: str | None = Field(
        None, description="The `position` of the history's reply. Later examples stay."
    )


class WithoutRequest(Body):
    """An example is left out if any of these fits it, and it was logged before the request."""

    source: OneOrMany = Field([], description="A source, or several.")
    ids: list[Name] = Field([], description="Records, in all their forms.")
    first: str | None = Field(
        None,
        alias="from",
        description="The start of a range: a position, a day in UTC, or an ISO time.",
    )
    last: str | None = Field(
        None, alias="to", description="Its end, likewise. A day is included whole."
    )
    matching: MatchingRequest | None = Field(
        None,
        description="Filters that must all fit, for up to 100,000 examples. "
        "It cannot go with the other fields.",
    )


class RebuildRequest(Body):
    """Settings that are left out stay as they are. So do the planned tree and the epochs, in a
    request that has `without` or `reinstate` and gives neither `tree` nor `epochs`."""

    tree: _Planner = Field(None, description="The planner. Left out, the tree grows online.")
    tree_options: dict[str, Any] = Field({}, description="The planner's, such as `taxonomy`.")
    epochs: int = Field(1, ge=1, le=100, description="Passes over the history.")
    without: WithoutRequest | None = Field(None, description="What to leave out, from now on.")
    reinstate: bool = Field(False, description="Take back what earlier rebuilds left out.")
    accept_incomplete: bool = Field(False, description="Rebuild from what is left of the history.")
    accept_loss: bool = Field(False, description="Go ahead despite the preview's `losses`.")
    accept_worse: bool = Field(False, description="Take over without a comparison.")
    compare: bool = Field(False, description="Only compare, and change nothing.")


class RebuildCounts(BaseModel):
    examples: int = Field(description="Learned.")
    left_out: int = Field(description="Named by `without`, now or earlier.")
    repeats: int = Field(description="Named by it, but only repeats of examples that stay.")
    replaced: int = Field(description="Replaced by a later form of their record, or withdrawn.")
    refused: int = Field(description="Refused by the model.")


class LeftOut(BaseModel):
    source: list[str] = Field(description="The sources.")
    ids: int = Field(description="How many records.")
    examples: int = Field(description="How many single examples, which `matching` selected.")
    first: str | None = Field(alias="from", description="The first position of the range.")
    last: str | None = Field(alias="to", description="Its last position.")
    before: str = Field(description="The position of the request. Later examples stay.")


class ComparedFigures(BaseModel):
    p_at_1: float = Field(description="The share of the examples whose best label is a true one.")
    mrr: float = Field(description="The mean of 1 / the rank of the best true label; 0 past ten.")


class RebuildComparison(BaseModel):
    """The examples are feedback, so their figures need not be those of all traffic."""

    verdict: Literal["worse", "similar", "better", "unknown"] = Field(
        description="`worse` or `better` if `mrr` differs by 5% of the present model's, and by "
        "three standard errors. `unknown` if they were not compared."
    )
    detail: str = Field(description="The result in words, or why there is none.")
    examples: int = Field(description="How many were held out from both models.")
    present: ComparedFigures | None = Field(description="Built as the present model was.")
    rebuilt: ComparedFigures | None = Field(description="Built as requested.")
    standard_error: float | None = Field(description="That of the paired difference in `mrr`.")


_Stage = Literal[
    "reading", "comparing", "planning", "training", "refitting", "catching up", "switching"
]


class RebuildStatus(BaseModel):
    state: Literal["none", "running", "waiting", "compared", "done", "failed", "cancelled"] = Field(
        description="A replica that says `done` serves the new model. One that is clearly worse "
        "is `waiting` for consent. A request with `compare` ends as `compared`."
    )
    compare: bool | None = Field(description="As requested.")
    comparison: RebuildComparison | None = Field(
        description="Set once it has ended, unless it is an erasure's or had `accept_worse`."
    )
    position: str | None = Field(description="The request's.")
    ended: str | None = Field(description="The position of the switch, or of another end.")
    tree: str | None = Field(description="As requested.")
    epochs: int | None = Field(description="As requested.")
    stage: _Stage | None = Field(description="Set while it is running.")
    progress: float | None = Field(description="The share of the stage that is done, if known.")
    waits_for: str | None = Field(description="What holds it up, if anything.")
    counts: RebuildCounts = Field(description="What became of the history's examples.")
    detail: str | None = Field(
        description="Why it failed or was cancelled, or what to know of its result."
    )
    without: list[LeftOut] = Field(description="What every later rebuild leaves out.")
    forgot_at: str | None = Field(
        description="The position of the latest undo, import or emptying. The model may lack "
        "what was sent before it, and learns that if it is sent again."
    )


class RebuildPreview(BaseModel):
    counts: RebuildCounts = Field(description="What would become of the history's examples.")
    newly_left_out: int = Field(description="Those of `left_out` that no earlier rebuild left out.")
    lost_labels: int = Field(description="How many labels would be left without any example.")
    first_lost_labels: list[str] = Field(description="Up to 100 of them.")
    losses: list[str] = Field(
        description="The examples, labels and weights that the new settings would cost. If there "
        "are any, the rebuild needs `accept_loss`."
    )


_BODY = schema_of(RebuildRequest)
_BODY["examples"] = [{"tree": "parabel", "trees": 3}]
_BODY["properties"] |= setting_schemas()
_NO_COUNTS = dict.fromkeys(RebuildCounts.model_fields, 0)


@router.post(
    "",
    status_code=202,
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    response_description="It has begun.",
    responses=error_response(
        409, "One is running, it would lose something unasked, or the model has stopped."
    ),
    openapi_extra=request_body(_BODY, required=False),
)
async def rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Make the model anew from its history, in the background, and switch every replica to it.

    After an import it starts from the imported model, unless it plans a tree or changes a fixed
    setting; it then keeps that model's recipe. A source in `without` that matches no example is
    refused. So are, without `accept_loss`, settings that would cost examples, labels or weights.

    First, two trial models learn the history but for up to 1,000 recent examples: one built as the
    present model was, and one as requested. If the second ranks those examples clearly worse, the
    rebuild is `waiting` until it is accepted or cancelled, or another rebuild or an erasure takes
    its place. With `compare` it ends there in any case, and needs no `accept_loss`.

    Clearly worse means that the mean reciprocal rank falls by 5%, and by three standard errors.
    Wrong labels that an undo leaves in count as true, so undo them together. Both trial models
    lack any history that has expired. With fewer than 50 examples to hold out, which takes a
    history of about 250, the rebuild says so and goes ahead. So does one that changes nothing.

    Feedback that was mostly corrections suits the model that got it. With another `preset` or
    `algorithm`, the new model is less accurate than one that got its own, and its scores err low.

    The new model has the newest recipe, and learns the history by these rules:

    1. What `without` names is left out, now and in every later rebuild. It covers only what was
       logged before the request, so a source that was mended can send again.
    2. Duplicates are dropped, and examples are refused, by the settings and limits of their day. A
       narrower `max_labels` or a `closed_vocabulary` holds from the switch on.
    3. A full example replaces the earlier ones of its `id`, and a partial one amends them. The
       record is learned once, at the place of its last form.
    4. Label edits and vocabularies are applied in their order. An edit holds even if the examples
       that it was made on are gone.
    5. What was logged during the rebuild is learned last. A setting that is changed meanwhile
       overrides the request's. Emptying, deleting or importing the model cancels the rebuild.

    With only `without` given, the result is bit for bit the model that never saw those examples,
    and that had the last rebuild's `tree` and `epochs`. That holds unless the recipe or a setting
    has changed, records were corrected, or an edit named a label that only they had.

    A retry is left out with its original, but never the reverse. So the position in the reply to a
    retry does not name the batch: its examples are counted as `repeats` and stay, and `detail`
    gives the position of the first try if it had an `Idempotency-Key`. What was left out is
    learned if it is sent again after the rebuild.

    If the working replica shuts down, another begins the work again, or the same at its next start.
    If it is killed, the rebuild fails within `OPLT_LEASE_SECONDS` and the old model stays.

    `accept_incomplete` must be given at every rebuild of an archive that has a gap. Labels then
    keep their former names and their retirement, and the whole vocabulary stays.
    """
    served = await find_model(replica := replica_of(request), name)
    body = await read_json_bytes(request)
    await catch_up_briefly(replica, served)
    event, accept_loss = await asyncio.to_thread(_read_request, request, served, body)
    check_learning(served)
    replica.pairing.require_log()
    event = await replica.writer.in_thread(replica.rebuilds.check, served, event)
    if not (accept_loss or event.compare_only):
        await replica.writer.in_thread(replica.rebuilds.refuse_losses, served, event)
    return await _start(replica, served, event, timeout)


@router.post(
    "/accept",
    status_code=202,
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    response_description="It has begun again, and will take over.",
    responses=error_response(409, "None waits, or the model has stopped."),
)
async def accept_rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Let the waiting rebuild go ahead, though it is clearly worse.

    It gets a new `position`, and also learns what has come since. Its `without` still covers only
    what was logged before the first request. While it waits it holds no memory, outlasts restarts,
    and can be accepted on any replica.
    """
    served = await find_model(replica := replica_of(request), name)
    await catch_up_briefly(replica, served)
    check_learning(served)
    replica.pairing.require_log()
    event = await replica.writer.in_thread(replica.rebuilds.accepted, served)
    event = await replica.writer.in_thread(replica.rebuilds.check, served, event)
    return await _start(replica, served, event, timeout)


async def _start(replica: Replica, served: ServedModel, event: Rebuild, timeout: float) -> Response:
    position = await replica.writer.in_thread(replica.rebuilds.start, served, event)
    if not await served.wait_for(position, timeout):
        begun = {"state": "running", "position": str(position), "stage": "reading"}
        asked = {"tree": event.tree, "epochs": event.epochs, "compare": event.compare_only}
        return reply(_empty_status(served) | begun | asked, 202)
    attempt = served.state.rebuild
    if attempt is None or attempt.token != event.token:
        detail = "Another rebuild, or a deletion, came first; look at the model."
        raise ConflictError("", detail, code="rebuild_running" if attempt else "conflict")
    return reply(await _status(replica, served), 202)


@router.post(
    "/preview",
    dependencies=[ADMIN],
    response_model=RebuildPreview,
    response_description="What it would do.",
    responses=error_response(409, "The rebuild would be refused."),
    openapi_extra=request_body(_BODY, required=False),
)
async def preview_rebuild(request: Request, name: ModelName) -> Response:
    """What a rebuild would learn, leave out and lose. It reads the whole history, and changes
    nothing. What a rebuild would refuse, it refuses too, but it needs no `accept_loss`."""
    served = await find_model(replica := replica_of(request), name)
    body = await read_json_bytes(request)
    await catch_up_briefly(replica, served)
    event, _ = await asyncio.to_thread(_read_request, request, served, body)
    replica.pairing.require_log()
    await replica.writer.in_thread(replica.rebuilds.check, served, event)
    return reply(await replica.writer.in_thread(preview, served, event, replica.config.data_dir))


@router.get("", response_model=RebuildStatus, response_description="Its status.")
async def rebuild_status(request: Request, served: CaughtUp) -> Response:
    """The latest rebuild, whichever replica runs it."""
    await catch_up_briefly(replica := replica_of(request), served)
    return reply(await _status(replica, served))


@router.delete(
    "",
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    response_description="Its status: `done` if its switch came first.",
    responses=error_response(409, "None is running or waiting, or the model has stopped."),
)
async def cancel_rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Cancel the rebuild that is running, or that waits for consent."""
    served = await find_model(replica := replica_of(request), name)
    await catch_up_briefly(replica, served)
    attempt = served.state.running_rebuild or served.state.waiting_rebuild
    if attempt is None:
        raise ConflictError("", "No rebuild is running.")
    if attempt.erases:
        raise ConflictError("", "This rebuild is an erasure's, which cannot be cancelled.")
    event = Abandon(rebuild=attempt.token, reason="A request cancelled it.", cancelled=True)
    await replica.writer.change(served, event, timeout)
    return reply(await _status(replica, served))


def _read_request(request: Request, served: ServedModel, body: bytes) -> tuple[Rebuild, bool]:
    """Also returns `accept_loss`."""
    data = parse_json(body or b"{}", "body")
    given = data if isinstance(data, dict) else {}
    check_allowance(request, served, given)
    changes = {name: given.pop(name) for name in _SETTINGS if name in given}
    changes = pinned(changes, served.model.recipe.settings)
    asked = check_as(RebuildRequest, data)
    if asked.tree is not None:
        try:
            check_options(asked.tree, asked.tree_options)
        except InputError as error:
            raise error if error.field == "tree" else error.within("tree_options") from None
    elif asked.tree_options:
        raise InputError("tree_options", "are a planner's; name it in tree")
    if asked.compare and asked.accept_worse:
        raise InputError("accept_worse", "skips the comparison, so it cannot go with compare")
    checked = Settings.from_dict(changes).to_dict()
    event = Rebuild(
        token=secrets.token_hex(8),
        tree=asked.tree,
        options=asked.tree_options,
        epochs=asked.epochs,
        settings={name: checked[name] for name in changes},
        without=None if asked.without is None else _check_without(served, asked.without),
        reinstate=asked.reinstate,
        accept_incomplete=asked.accept_incomplete,
        compare_only=asked.compare,
        accept_worse=asked.accept_worse,
    )
    if (asked.without or asked.reinstate) and not {"tree", "epochs"} & asked.model_fields_set:
        event = as_last_built(served, event)
    return event, asked.accept_loss


def _check_without(served: ServedModel, body: WithoutRequest) -> Without:
    if body.matching:
        if body.source or body.ids or body.first or body.last:
            raise InputError("without.matching", "cannot go with source, ids, from or to")
        try:
            return _select(served, body.matching)
        except InputError as error:
            raise error.within("without.matching") from None
    first, last = (
        None if text is None else str(position_of(text, f"without.{field}", is_end=field == "to"))
        for field, text in (("from", body.first), ("to", body.last))
    )
    if not (body.source or body.ids or first or last):
        raise InputError("without", "names nothing; give source, ids, from or to, or leave it out")
    if first and last and Position.parse(first) > Position.parse(last):
        raise InputError("without.from", "must not be later than without.to")
    return Without(sources=body.source, ids=body.ids, first=first, last=last)


def _select(served: ServedModel, filters: MatchingRequest) -> Without:
    if not any(value is not None for field, value in filters if field != "through"):
        raise InputError("", "names nothing; give source, label, id, from or to")
    examples = TaughtExamples(served)
    for field, text in (("to", filters.last), ("through", filters.through)):
        if text is not None:
            examples.last = min(examples.last, position_of(text, field, is_end=True))
    label = filters.label and examples.present_name(filters.label)
    first = START.position if filters.first is None else position_of(filters.first, "from")
    ids = [filters.id] if filters.id else ()
    return Selection(filters.source, label, ids, first).as_without(examples)


async def _status(replica: Replica, served: ServedModel) -> dict[str, Any]:
    attempt, status = served.state.rebuild, _empty_status(served)
    if attempt is None:
        return status
    status |= {
        "state": attempt.status,
        "position": str(attempt.position),
        "ended": attempt.ended and str(attempt.ended),
        "tree": attempt.tree,
        "epochs": attempt.epochs,
        "counts": attempt.counts or _NO_COUNTS,
        "detail": attempt.detail,
        "compare": attempt.compare_only,
        "comparison": attempt.comparison,
    }
    if attempt.status == "running":
        status["stage"] = "reading"
        if not replica.pairing.outage:
            status |= await replica.writer.in_thread(replica.rebuilds.progress, served, attempt)
    return status


def _empty_status(served: ServedModel) -> dict[str, Any]:
    without = [_describe(exclusion) for exclusion in served.state.lineage.exclusions]
    known: dict[str, Any] = {"state": "none", "counts": _NO_COUNTS, "without": without}
    forgot_at = served.state.forgot_at
    known["forgot_at"] = forgot_at and str(forgot_at)
    return dict.fromkeys(RebuildStatus.model_fields) | known


def _describe(exclusion: Exclusion) -> dict[str, Any]:
    without, before = exclusion.without, exclusion.before
    span = {"from": without.first, "to": without.last, "before": str(before)}
    examples = sum(map(len, without.examples.values()))
    return {"source": without.sources, "ids": len(without.ids), "examples": examples} | span
