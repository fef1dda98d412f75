"""Routes that rank labels. They read this replica's model, and only `remember` needs the log."""

import asyncio
import re
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field, WithJsonSchema
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from oplt import Example, InputError, OpltError
from oplt_service.api import remembering
from oplt_service.api.access import require
from oplt_service.api.bodies import INLINE_BYTES, parse_as, read_json_bytes, reply
from oplt_service.api.openapi import refusal, takes
from oplt_service.api.problems import as_problem
from oplt_service.api.query import DEFAULT_TIMEOUT, MAX_TIMEOUT
from oplt_service.api.rankings import Ranking, shown
from oplt_service.api.schemas import FEATURES, TEXT, Body, Label, Reached, closed_object
from oplt_service.api.serving import ModelName, catch_up, find_model, in_log_thread, replica_of
from oplt_service.errors import UnavailableError
from oplt_service.events import Limits
from oplt_service.events.limits import too_large
from oplt_service.replica import Follower

router = APIRouter(prefix="/v1/models/{name}", tags=["predict"])
_PREDICT_PATH = re.compile("/v1/models/([^/]+)/predict")
_DEFAULT_K = 5
_INLINE_K = 100
# Bounds the size of a batch's reply, which k and the batch size alone would put at 100 million.
_LABELS_PER_K = 100
# More than any set holds, so that it cuts none.
_SET_K = _INLINE_K
# Labels explained in one request. Each takes about as long as a whole prediction.
_EXPLAINED = 1000
_INPUT = {"anyOf": [{"type": "string"}, closed_object({"text": TEXT, "features": FEATURES})]}
_FULL = refusal(409, "With `remember`: the model keeps as many inputs as it may.")


class Options(Body):
    k: int | None = Field(
        None, ge=1, description="The most labels to return: 5, or all of a threshold or a set."
    )
    threshold: float | None = Field(None, ge=0, le=1, description="The lowest score to return.")
    include: list[Label] | None = Field(None, description="Choose among these labels only.")
    exclude: list[Label] | None = Field(None, description="Never return these labels.")
    select: Literal["f1", "jaccard", "hamming", "rare"] | None = Field(
        None, description="The set that is best by one of the model's costs, or rare labels first."
    )
    explain: bool = Field(False, description="Give each label's features and path.")
    remember: bool = Field(False, description="Keep the input for feedback. Needs the write scope.")
    after: str | None = Field(
        None, description="First wait until this replica has learned up to this position."
    )
    timeout: float = Field(
        DEFAULT_TIMEOUT, ge=0, le=MAX_TIMEOUT, description="Seconds to wait for that at most."
    )


class PredictRequest(Options):
    """It needs `text`, `features` or both."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "sourdough", "k": 5}]})
    text: Annotated[Any, WithJsonSchema(TEXT)] = None
    features: Annotated[Any, WithJsonSchema(FEATURES)] = None


class PredictBatchRequest(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": [{"text": "rye"}]}]})
    inputs: list[Annotated[Any, WithJsonSchema(_INPUT)]] = Field(
        description="Each is a text, or an object with `text`, `features` or both."
    )


class Prediction(Ranking, Reached):
    pass


class Predictions(Reached):
    results: list[Ranking] = Field(description="One for each input, in their order.")


class _Ranked(NamedTuple):
    examples: list[Example]
    results: list[dict[str, Any]]
    position: str


@router.post(
    "/predict",
    response_model=Prediction,
    response_description="The labels.",
    responses=_FULL,
    openapi_extra=takes(PredictRequest),
)
async def predict(request: Request, name: ModelName) -> Response:
    """The best labels for one input, best first."""
    follower = await find_model(request, name)
    body = await read_json_bytes(request)
    is_short = len(body) <= INLINE_BYTES
    if is_short:
        query = parse_as(PredictRequest, body)
    else:
        query = await asyncio.to_thread(parse_as, PredictRequest, body)
    k = _choose_k(request, query)
    if query.remember:
        require(request, "write", "remember")
    await catch_up(follower, query.after, query.timeout)
    if is_short and k <= _INLINE_K and not query.explain and query.select != "rare":
        with follower.pace:
            ranked = _rank_one(follower, query, k)
    else:
        ranked = await asyncio.to_thread(_rank_one, follower, query, k)
    if query.remember:
        await _remember(request, name, ranked)
    return reply(ranked.results[0] | {"position": ranked.position})


@router.post(
    "/predict-batch",
    response_model=Predictions,
    response_description="The labels of each input.",
    responses=_FULL,
    openapi_extra=takes(PredictBatchRequest),
)
async def predict_batch(request: Request, name: ModelName) -> Response:
    """The best labels for each of several inputs, in their order."""
    follower = await find_model(request, name)
    query = await asyncio.to_thread(parse_as, PredictBatchRequest, await read_json_bytes(request))
    follower.limits.check_batch("inputs", len(query.inputs))
    k = _choose_k(request, query, len(query.inputs))
    if query.remember:
        require(request, "write", "remember")
    await catch_up(follower, query.after, query.timeout)
    ranked = await asyncio.to_thread(_rank_many, follower, query, k)
    if query.remember:
        await _remember(request, name, ranked)
    return await asyncio.to_thread(reply, {"results": ranked.results, "position": ranked.position})


class Shortcut:
    """Takes a request straight to `predict`: FastAPI's way there costs more than the ranking."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._route = app, router.routes[0]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        plain = scope.get("method") == "POST" and not scope["query_string"]
        if plain and (match := _PREDICT_PATH.fullmatch(scope["path"])):
            scope["route"] = self._route
            request = Request(scope, receive)
            try:
                app = await predict(request, match[1])
            except (OpltError, ClientDisconnect) as error:
                app = await as_problem(request, error)
        await app(scope, receive, send)


async def _remember(request: Request, name: str, ranked: _Ranked) -> None:
    replica = replica_of(request)
    if replica.outage:
        raise UnavailableError(f"remember: needs the log. {replica.outage}")
    kept = await in_log_thread(request, remembering.remember, replica, name, ranked.examples)
    for result, addition in zip(ranked.results, kept, strict=True):
        result.update(addition)


def _rank_one(follower: Follower, query: PredictRequest, k: int) -> _Ranked:
    example = _check_input(follower.limits, {"text": query.text, "features": query.features})
    position, model = follower.position, follower.model
    ranking = model.rank_one(example, k, **_choices(query))
    return _Ranked([example], [shown(model, example, ranking, query.explain)], str(position))


def _rank_many(follower: Follower, query: PredictBatchRequest, k: int) -> _Ranked:
    examples = []
    for index, item in enumerate(query.inputs):
        try:
            examples.append(_check_input(follower.limits, item))
        except InputError as error:
            raise error.within(f"inputs[{index}]") from None
    position, model = follower.position, follower.model
    pairs = zip(examples, model.rank_many(examples, k, **_choices(query)), strict=True)
    return _Ranked(examples, [shown(model, *pair, query.explain) for pair in pairs], str(position))


def _check_input(limits: Limits, item: object) -> Example:
    if isinstance(item, str):
        item = {"text": item}
    elif not isinstance(item, dict) or not item.keys() <= {"text", "features"}:
        raise InputError("", "must be a string, or an object with only text and features")
    example = Example.from_dict(item, labelled=False)
    limits.check_example(example)
    return example


def _choose_k(request: Request, query: Options, inputs: int = 1) -> int:
    """A k that was asked for must fit the limits. One that was left out is cut to fit."""
    most = replica_of(request).config.max_k
    total, limit = _LABELS_PER_K * most, f"{_LABELS_PER_K} times max_k"
    if query.explain and total > _EXPLAINED:
        total, limit = _EXPLAINED, "the most that explain takes"
    k = query.k
    if k is None:
        if query.select not in (None, "rare"):
            k = _SET_K
        else:
            k = _DEFAULT_K if query.threshold is None else most
        k = max(1, min(k, most, total // max(1, inputs)))
    elif k > most:
        raise InputError("k", f"must be at most {most} (max_k)")
    if k * inputs > total:
        raise too_large("k times inputs", "labels", limit, total)
    return k


def _choices(query: Options) -> dict[str, Any]:
    return {
        "threshold": query.threshold,
        "include": query.include,
        "exclude": query.exclude,
        "select": query.select,
    }
