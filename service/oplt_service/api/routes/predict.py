"""Routes that rank labels. They read this replica's model, and only `remember` needs the log."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from oplt import Example, InputError
from oplt.data.batch import Query, as_input
from oplt.features.encoder import embed
from oplt.formats.suggestions import explanation_fields
from oplt.model import Model, rank_each
from oplt.model.branches import explain_in_taxonomy
from oplt_service.api import remembered
from oplt_service.api.access import may_see_records, require
from oplt_service.api.bodies import INLINE_BYTES, parse_as, read_json_bytes, reply
from oplt_service.api.lookup import replica_of
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import (
    DEFAULT_TIMEOUT,
    AfterInBody,
    ModelName,
    TimeoutInBody,
)
from oplt_service.api.schemas import (
    EMBEDDING,
    FEATURES,
    NAME,
    TEXT,
    Body,
    Label,
    NamedLabel,
    Reached,
    closed_object,
    optional,
)
from oplt_service.api.together import rank_together
from oplt_service.api.view import ModelView, catch_up_view, find_view, view_of
from oplt_service.errors import NeedsLearnerError, UnavailableError
from oplt_service.events.limits import Limits, too_large
from oplt_service.replica.served import ServedModel

router = APIRouter(prefix="/v1/models/{name}", tags=["predict"])
_DEFAULT_K = 5
_INLINE_K = 100
# Bounds the size of a batch's reply, which k and the batch size alone would put at 100 million.
_LABELS_PER_K = 100
# More than any set holds, so that it cuts none.
_SET_K = _INLINE_K
# Labels explained in one request. Each takes about as long as a whole prediction.
_EXPLAINED = 1000
# What work in a thread is charged, in bytes of a body that would cost as much.
_CHARGE, _LABEL_CHARGE, _EXPLAINED_CHARGE = 2**14, 48, 2**12
# Small predictions have threads of their own, where they queue behind no batch or feedback.
_SMALL_BYTES, _SMALL_LABELS = 2**16, 1000
_SMALL_THREADS, _LARGE_THREADS = ThreadPoolExecutor(2, "predict"), ThreadPoolExecutor(2, "batch")
T = TypeVar("T")
_KNOWN = {"type": "array", "items": NAME, "description": "Labels that this input already has."}
_FIELDS = {"text": TEXT, "features": FEATURES, "embedding": EMBEDDING, "known": _KNOWN}
_INPUT = {"anyOf": [{"type": "string"}, closed_object(_FIELDS)]}
_FULL = error_response(409, "With `remember`: the model keeps as many inputs as it may.")


class Options(Body):
    k: int | None = Field(
        None, ge=1, description="The most labels to return: 5, or all of a threshold or a set."
    )
    threshold: float | None = Field(None, ge=0, le=1, description="The lowest score to return.")
    include: list[Label] | None = Field(None, description="Choose among these and all beneath.")
    exclude: list[Label] | None = Field(None, description="Never return these, or any beneath.")
    known: list[Label] | None = Field(
        None, description="Labels that the input already has. It gets the best of the others."
    )
    select: Literal["f1", "jaccard", "hamming", "rare"] | None = Field(
        None, description="The set that is best by one of the model's costs, or rare labels first."
    )
    back_off: bool = Field(
        False, description="The most specific labels that reach `threshold`, broader ones included."
    )
    alternatives: bool = Field(
        False, description="Rank the labels of every family, even where only one may apply."
    )
    language: str | None = Field(None, description="That of each `name`, where it has one.")
    explain: bool = Field(False, description="Give each label's features and path.")
    remember: bool = Field(False, description="Keep the input for feedback. Needs the write scope.")
    reviewed: bool = Field(
        True, description="Whether feedback may follow, so that the scores count as traffic."
    )
    after: AfterInBody = None
    timeout: TimeoutInBody = DEFAULT_TIMEOUT


class PredictRequest(Options):
    """It needs `text`, `features` or both."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "sourdough", "k": 5}]})
    text: Annotated[Any, WithJsonSchema(TEXT)] = None
    features: Annotated[Any, WithJsonSchema(FEATURES)] = None
    embedding: Annotated[Any, WithJsonSchema(EMBEDDING)] = None


class PredictBatchRequest(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": [{"text": "rye"}]}]})
    inputs: list[Annotated[Any, WithJsonSchema(_INPUT)]] = Field(
        description="Each is a text, or an object with `text`, `features` or both, and its `known`."
    )


class Reason(BaseModel):
    feature: str = Field(description="A word, a pair of words or a feature's name.")
    weight: float = Field(description="What it added to the margins along the path.")


class Step(BaseModel):
    node: int = Field(description="Its `id` in the tree.")
    score: float = Field(description="Its factor of the raw score.")


class Neighbour(BaseModel):
    id: str = Field(description="The example's.")
    similarity: float = Field(description="Its cosine with the input.")


class Section(BaseModel):
    field: str = optional("The name of its text, if that has one.")
    start: int = Field(description="Where it starts in that text, in Unicode code points.")
    end: int = Field(description="Where it ends. With `strip_html`, markup is not counted.")
    page: int = optional("That of its start, if form feeds separate pages, as in a PDF's text.")
    score: float = Field(description="The label's score for this section alone.")
    excerpt: str = Field(description="Its first words.")


class Scored(NamedLabel):
    score: float = Field(description="From 0 to 1: the estimated chance that the label applies.")
    features: list[Reason] = optional("With `explain`: what raised it, strongest first.")
    path: list[Step] = optional("With `explain`: the nodes from the root to its leaf.")
    neighbours: list[Neighbour] = optional(
        "With `explain`, for the admin scope: the nearest examples with this label."
    )
    sections: list[Section] = optional("With `explain`: where a long text has it, best first.")


class Ranking(BaseModel):
    labels: list[Scored] = Field(description="Best first. None if all of the input is new.")
    prediction_id: str = optional("With `remember`: stands for the input in later feedback.")
    expires: int = optional("With `remember`: until when it does, in Unix seconds.")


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
    openapi_extra=request_body(PredictRequest),
)
async def predict(request: Request, name: ModelName) -> Response:
    """The best labels for one input, best first.

    A model with `families` gives one family after another, and the options hold for each. A family
    that allows one label gets only its answer. In a filter, `"tags:"` stands for a family.

    The service counts the scores that it serves, and keeps no text for that. From the counts it
    tells people who report only errors from a model that has got worse. Annif's `suggest` and the
    review queue count too. A file's predictions do not, nor do those with `"reviewed": false`,
    which suits a backlog that nobody will look at.

    With `remember`, the input is kept beside the log, as durably as an event, so the call fails
    while the log is away. Its `prediction_id` is good on any replica, any number of times, for
    `OPLT_REMEMBER_SECONDS`, and is never dropped to make room. The input takes the id's place
    before feedback is logged, so the id alone does not make a retry a duplicate, and a stream entry
    cannot hold one.

    With `explain`, a label has up to ten `features`. They are the tree's reasons, and the ranker
    has others too. The product of the scores along its `path` is the tree's raw score. A
    broader label that `back_off` gives is explained by the best label beneath it.
    """
    served = await find_view(request, name)
    body = await read_json_bytes(request)
    is_short = len(body) <= INLINE_BYTES
    if is_short:
        query = parse_as(PredictRequest, body)
    else:
        query = await _in_thread(body, 0, parse_as, PredictRequest, body)
    k = _choose_k(view_of(request).config.max_k, query)
    if query.remember:
        require(request, "write", "remember")
    await catch_up_view(served, query.after, query.timeout)
    is_quick = is_short and not served.model.recipe.settings.encoder
    if is_quick and k <= _INLINE_K and not query.explain and query.select != "rare":
        ranked = await _rank_quickly(served, query, k)
    else:
        labels = _charge(request, served, query, k, 1)
        ranked = await _in_thread(body, labels, _rank_one, served, query, k)
    if query.explain and not may_see_records(request):
        _hide_neighbours(ranked)
    if query.remember:
        await _remember(request, served, ranked)
    return reply(ranked.results[0] | {"position": ranked.position})


@router.post(
    "/predict-batch",
    response_model=Predictions,
    response_description="The labels of each input.",
    responses=_FULL,
    openapi_extra=request_body(PredictBatchRequest),
)
async def predict_batch(request: Request, name: ModelName) -> Response:
    """The best labels for each of several inputs, in their order.

    `k` times the number of inputs may be at most 100 times `OPLT_MAX_K`, or 1,000 with `explain`.
    If `k` is left out, it is cut to fit.
    """
    served = await find_view(request, name)
    body = await read_json_bytes(request)
    query = await _in_thread(body, 0, parse_as, PredictBatchRequest, body)
    served.limits.check_batch("inputs", len(query.inputs))
    k = _choose_k(view_of(request).config.max_k, query, len(query.inputs))
    if query.remember:
        require(request, "write", "remember")
    await catch_up_view(served, query.after, query.timeout)
    labels = _charge(request, served, query, k, len(query.inputs))
    ranked = await _in_thread(body, labels, _rank_many, served, query, k)
    if query.explain and not may_see_records(request):
        _hide_neighbours(ranked)
    if query.remember:
        await _remember(request, served, ranked)
    results = {"results": ranked.results, "position": ranked.position}
    return await _in_thread(body, labels, reply, results)


def _charge(request: Request, served: ModelView, query: Options, k: int, inputs: int) -> int:
    """Charge the most labels that the reply can hold, and return how many those are."""
    budget, known = request.app.state.budget, served.model.labels
    labels = inputs * min(k * (len(known.families.all) if known.families else 1), len(known))
    size = _CHARGE + labels * (_EXPLAINED_CHARGE if query.explain else _LABEL_CHARGE)
    budget.charge(min(size, budget.most * 3 // 4))
    return labels


async def _in_thread(body: bytes, labels: int, work: Callable[..., T], *arguments: object) -> T:
    is_small = len(body) <= _SMALL_BYTES and labels <= _SMALL_LABELS
    threads = _SMALL_THREADS if is_small else _LARGE_THREADS
    return await asyncio.wrap_future(threads.submit(work, *arguments))


def _hide_neighbours(ranked: _Ranked) -> None:
    """They are other people's records, whose ids are often personal data."""
    for result in ranked.results:
        for label in result["labels"]:
            del label["neighbours"]


async def _remember(request: Request, served: ModelView, ranked: _Ranked) -> None:
    assert isinstance(served, ServedModel)  # A worker has passed the request on before ranking.
    replica = replica_of(request)
    if outage := replica.pairing.outage:
        raise UnavailableError(f"remember: needs the log. {outage}")
    arguments = replica.log.inputs, replica.config, served, ranked.examples
    kept = await replica.writer.in_thread(remembered.remember, *arguments)
    for result, addition in zip(ranked.results, kept, strict=True):
        result.update(addition)


def _read_input(served: ModelView, query: PredictRequest) -> Example:
    given = {"text": query.text, "features": query.features, "embedding": query.embedding}
    return served.limits.read_example(given, labelled=False)


async def _rank_quickly(served: ModelView, asked: PredictRequest, k: int) -> _Ranked:
    position, model, example = served.position, served.model, _read_input(served, asked)
    (checked,) = embed(model.recipe.settings, [example], "inputs")
    ranking = await rank_together(model, as_input(checked), _as_query(served, asked, k))
    return _Ranked([example], [_format_ranking(model, example, ranking, asked)], str(position))


def _rank_one(served: ModelView, query: PredictRequest, k: int) -> _Ranked:
    return _rank(served, [_read_input(served, query)], query, k)


def _rank_many(served: ModelView, query: PredictBatchRequest, k: int) -> _Ranked:
    examples, known = [], []
    for index, item in enumerate(query.inputs):
        try:
            examples.append(_check_input(served.limits, item))
            known.append(_check_known(item))
        except InputError as error:
            raise error.within(f"inputs[{index}]") from None
    return _rank(served, examples, query, k, known)


def _rank(
    served: ModelView, examples: list[Example], asked: Options, k: int, known: Sequence[Any] = ()
) -> _Ranked:
    position, model = served.position, served.model
    query = _as_query(served, asked, k)
    inputs = [*map(as_input, embed(model.recipe.settings, examples, "inputs"))]
    pairs = zip(examples, rank_each(model, inputs, query, known), strict=True)
    results = [_format_ranking(model, *pair, asked) for pair in pairs]
    return _Ranked(examples, results, str(position))


def _as_query(served: ModelView, asked: Options, k: int) -> Query:
    if asked.remember and not isinstance(served, ServedModel):
        raise NeedsLearnerError("Only the learner has the log.")
    filters = asked.include, asked.exclude, asked.select
    query = Query(k, asked.threshold, *filters, known=asked.known, back_off=asked.back_off)
    query.alternatives = asked.alternatives
    if asked.reviewed:
        query.served = served.traffic
    return query


def _format_ranking(
    model: Model, example: Example, ranked: Sequence[tuple[str | int, float]], asked: Options
) -> dict[str, Any]:
    labels: list[dict[str, Any]] = [
        {"label": str(label), "score": float(score), **model.labels.describe(label, asked.language)}
        for label, score in ranked
    ]
    if asked.explain and ranked:
        explanations = explain_in_taxonomy(model, example, [label for label, _ in ranked])
        for item, explanation in zip(labels, explanations, strict=True):
            item.update(explanation_fields(explanation))
    return {"labels": labels}


def _check_input(limits: Limits, item: object) -> Example:
    if isinstance(item, str):
        item = {"text": item}
    elif not isinstance(item, dict) or not item.keys() <= _FIELDS.keys():
        raise InputError(
            "", "must be a string, or an object with only text, features, embedding and known"
        )
    return limits.read_example(
        {name: item[name] for name in item if name != "known"}, labelled=False
    )


def _check_known(item: object) -> Iterable[str | int] | None:
    known = item.get("known") if isinstance(item, dict) else None
    if not isinstance(known, list | None):
        raise InputError("known", "must be a list of labels")
    return known and Query(known=known).known


def _choose_k(most: int, query: Options, inputs: int = 1) -> int:
    """A k that was asked for must fit the limits. One that was left out is cut to fit."""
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
