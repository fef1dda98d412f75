"""Routes that rank labels. They read this replica's model, and never touch the log."""

import asyncio
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from oplt import Example, InputError, OpltError, UnknownLabelError
from oplt_service.api.bodies import INLINE_BYTES, documents, parse_as, read_json_bytes, reply
from oplt_service.api.problems import as_problem
from oplt_service.api.schemas import Options, Predict, PredictBatch, Prediction, Predictions
from oplt_service.api.serving import ModelName, catch_up, find_model, replica_of
from oplt_service.events import Limits
from oplt_service.events.limits import too_large
from oplt_service.replica import Follower

if TYPE_CHECKING:
    from oplt import OPLT

router = APIRouter(prefix="/v1/models/{name}", tags=["predict"])
_PREDICT_PATH = re.compile("/v1/models/([^/]+)/predict")
_DEFAULT_K = 5
_INLINE_K = 100
# Bounds the size of a batch's reply, which k and the batch size alone would put at 100 million.
_LABELS_PER_K = 100


@router.post("/predict", response_model=Prediction, openapi_extra=documents(Predict))
async def predict(request: Request, name: ModelName) -> Response:
    """The best labels for one input, best first."""
    follower = await find_model(request, name)
    body = await read_json_bytes(request)
    is_short = len(body) <= INLINE_BYTES
    query = (
        parse_as(Predict, body) if is_short else await asyncio.to_thread(parse_as, Predict, body)
    )
    k = _choose_k(request, query)
    await catch_up(follower, query.after, query.timeout)
    if is_short and k <= _INLINE_K:
        with follower.pace:
            return _rank_one(follower, query, k)
    return await asyncio.to_thread(_rank_one, follower, query, k)


@router.post("/predict-batch", response_model=Predictions, openapi_extra=documents(PredictBatch))
async def predict_batch(request: Request, name: ModelName) -> Response:
    """The best labels for each of several inputs, in their order."""
    follower = await find_model(request, name)
    query = await asyncio.to_thread(parse_as, PredictBatch, await read_json_bytes(request))
    follower.limits.check_batch("inputs", len(query.inputs))
    most = _LABELS_PER_K * replica_of(request).config.max_k
    k = _choose_k(request, query)
    if query.k is None:
        k = min(k, most // max(1, len(query.inputs)))
    elif k * len(query.inputs) > most:
        raise too_large("k times inputs", "labels", f"{_LABELS_PER_K} times max_k", most)
    await catch_up(follower, query.after, query.timeout)
    return await asyncio.to_thread(_rank_many, follower, query, k)


class Shortcut:
    """Takes a request straight to `predict`: FastAPI's way there costs more than the ranking."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope.get("method") == "POST" and (match := _PREDICT_PATH.fullmatch(scope["path"])):
            request = Request(scope, receive)
            try:
                app = await predict(request, match[1])
            except (OpltError, HTTPException, ClientDisconnect) as error:
                app = await as_problem(request, error)
        await app(scope, receive, send)


def display_name(model: "OPLT", label: str | int) -> str | None:
    try:
        return model.label_info(label).name
    except UnknownLabelError:  # It was renamed or merged since it was ranked.
        return None


def _rank_one(follower: Follower, query: Predict, k: int) -> Response:
    example = _check_input(follower.limits, {"text": query.text, "features": query.features})
    position, model = follower.position, follower.model
    ranked = model.rank_one(example, k, **_filters(query))
    return reply({"labels": _scored(model, ranked), "position": str(position)})


def _rank_many(follower: Follower, query: PredictBatch, k: int) -> Response:
    examples = []
    for index, item in enumerate(query.inputs):
        try:
            examples.append(_check_input(follower.limits, item))
        except InputError as error:
            raise error.within(f"inputs[{index}]") from None
    position, model = follower.position, follower.model
    rankings = model.rank_many(examples, k, **_filters(query))
    results = [{"labels": _scored(model, ranked)} for ranked in rankings]
    return reply({"results": results, "position": str(position)})


def _check_input(limits: Limits, item: object) -> Example:
    if isinstance(item, str):
        item = {"text": item}
    elif not isinstance(item, dict) or not item.keys() <= {"text", "features"}:
        raise InputError("", "must be a string, or an object with only text and features")
    example = Example.from_dict(item, labelled=False)
    limits.check_example(example)
    return example


def _choose_k(request: Request, query: Options) -> int:
    most = replica_of(request).config.max_k
    if query.k is None:
        return min(_DEFAULT_K, most) if query.threshold is None else most
    if query.k > most:
        raise InputError("k", f"must be at most {most} (max_k)")
    return query.k


def _filters(query: Options) -> dict[str, Any]:
    return {"threshold": query.threshold, "include": query.include, "exclude": query.exclude}


def _scored(model: "OPLT", ranked: Iterable[tuple[str | int, float]]) -> list[dict[str, Any]]:
    labels = []
    for label, score in ranked:
        item = {"label": str(label), "score": float(score)}
        if (name := display_name(model, label)) is not None:
            item["name"] = name
        labels.append(item)
    return labels
