"""Annif's calls, answered from a model."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

import orjson
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from oplt import Example, InputError
from oplt.data.batch import Batch
from oplt.data.batch import Query as RankQuery
from oplt.data.concept import language_code
from oplt.data.languages import detected_as, probabilities
from oplt.features.encoder import embed
from oplt.formats.annif import with_metadata
from oplt.formats.source import quoted
from oplt.model import Model
from oplt_service.api.access import WRITE
from oplt_service.api.bodies import (
    check_as,
    media_type,
    parse_as,
    read_body,
    read_json_bytes,
    reply,
)
from oplt_service.api.lookup import catch_up_briefly, find_model, replica_of
from oplt_service.api.model_info import describe_all
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, IdempotencyKey
from oplt_service.api.problems import HttpError, first_error, problem, status_of
from oplt_service.api.routes.annif.schemas import (
    ApiInfo,
    DetectedLanguages,
    Document,
    Documents,
    DocumentSuggestions,
    IndexedDocument,
    IndexedDocuments,
    LanguageQuestion,
    Project,
    Projects,
    SuggestForm,
    Suggestions,
    SuggestOptions,
    Vocabs,
)
from oplt_service.api.routes.feedback import FeedbackBody
from oplt_service.api.view import ModelView, find_view, view_of
from oplt_service.errors import UnknownModelError
from oplt_service.events import DEFAULT_MODEL, Limits, Position, is_model_name
from oplt_service.replica.served import ServedModel

_FORM = "application/x-www-form-urlencoded"
_FORM_FIELDS = 1000
_METADATA = "metadata_"
_NO_ENCODER = error_response(503, "The model's encoder is missing, or has other files.")


class _Route(APIRoute):
    """Annif answers bad input with 400, where our own API says 422, and a broken model with 503."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_annif(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                return problem(first_error(error.errors()), 400)
            except InputError as error:
                if error.field == "encoder":
                    return problem(error, 503)
                if status_of(error) != 422:
                    raise
                return problem(error, 400)

        return handle_as_annif


router = APIRouter(prefix="/annif/v1", tags=["annif"], route_class=_Route)


async def _project_name(
    project_id: Annotated[
        str,
        Path(
            description="The model's name.", openapi_examples={"default": {"value": DEFAULT_MODEL}}
        ),
    ],
) -> str:
    if not is_model_name(project_id):
        raise UnknownModelError("There is no project of this name.")
    return project_id


async def _find_project(
    request: Request, name: Annotated[str, Depends(_project_name)]
) -> ServedModel:
    return await find_model(replica_of(request), name)


async def _view_project(
    request: Request, name: Annotated[str, Depends(_project_name)]
) -> ModelView:
    return await find_view(request, name)


_Found = Annotated[ServedModel, Depends(_find_project)]
_Viewed = Annotated[ModelView, Depends(_view_project)]


@router.get("/", response_model=ApiInfo, response_description="The API's name.")
async def annif_info(request: Request) -> Response:
    """What answers here."""
    return reply({"title": "Annif REST API, served by oplt", "version": request.app.version})


@router.get("/vocabs", response_model=Vocabs, response_description="The vocabularies.")
async def annif_list_vocabs(request: Request) -> Response:
    """The vocabulary of each model that is in memory."""
    vocabs = [project["vocab"] for project in await _projects(request)]
    return reply({"vocabs": [vocab for vocab in vocabs if vocab["loaded"]]})


@router.get("/projects", response_model=Projects, response_description="The projects.")
async def annif_list_projects(request: Request) -> Response:
    """Each model as a project."""
    return reply({"projects": await _projects(request)})


@router.get("/projects/{project_id}", response_model=Project, response_description="The project.")
async def annif_project(project: _Found) -> Response:
    """One model as a project."""
    known = project.name, project.model.n_examples, project.position, project.model
    return reply(await asyncio.to_thread(_project, *known))


@router.post(
    "/detect-language",
    response_model=DetectedLanguages,
    response_description="The candidates, with their scores.",
    responses=error_response(400),
    openapi_extra=request_body(LanguageQuestion),
)
async def annif_detect_language(request: Request) -> Response:
    """Which of up to five languages a text is in.

    The scores are probabilities, where Annif gives each language's share of the words.
    """
    body = await read_json_bytes(request)

    def answer() -> Response:
        asked = parse_as(LanguageQuestion, body)
        found, scores = probabilities(asked.text), dict[str | None, float]()
        for language in asked.languages:
            if (code := detected_as(language)) is None:
                raise InputError("languages", f"{quoted(language)} cannot be detected")
            scores.setdefault(language, found.pop(code, 0.0))
        scores[None] = min(1.0, sum(found.values()))
        ranked = sorted(scores.items(), key=lambda pair: -pair[1])
        return reply({"results": [{"language": code, "score": score} for code, score in ranked]})

    return await asyncio.to_thread(answer)


@router.post(
    "/projects/{project_id}/suggest",
    response_model=Suggestions,
    response_description="The subjects.",
    responses=error_response(400) | _NO_ENCODER,
    openapi_extra=request_body(SuggestForm, media_type=_FORM),
)
async def annif_suggest(request: Request, project: _Viewed) -> Response:
    """Subjects for one text."""
    if media_type(request) not in (_FORM, ""):
        detail = f"The body must be a form: send the header Content-Type: {_FORM}."
        raise HttpError(415, "unsupported_media_type", detail)
    body, max_k = await read_body(request), view_of(request).config.max_k

    def answer() -> Response:
        fields = _parse_form(body)
        form = check_as(SuggestForm, fields)
        metadata = {
            name.removeprefix(_METADATA): value
            for name, value in fields.items()
            if name.startswith(_METADATA)
        }
        example = _example(
            project.limits, Document.model_construct(text=form.text, metadata=metadata)
        )
        return reply({"results": _suggest(project, [example], form, max_k)[0]})

    return await asyncio.to_thread(answer)


@router.post(
    "/projects/{project_id}/suggest-batch",
    response_model=list[DocumentSuggestions],
    response_description="The subjects of each document, in their order.",
    responses=error_response(400) | _NO_ENCODER,
    openapi_extra=request_body(Documents),
)
async def annif_suggest_batch(
    request: Request, project: _Viewed, options: Annotated[SuggestOptions, Query()]
) -> Response:
    """Subjects for up to 32 texts."""
    body, max_k = await read_json_bytes(request), view_of(request).config.max_k

    def answer() -> Response:
        batch = parse_as(Documents, body).documents
        found = _suggest(project, _examples(project.limits, "documents", batch), options, max_k)
        pairs = zip(batch, found, strict=True)
        return reply(
            [{"results": results, "document_id": one.document_id} for one, results in pairs]
        )

    return await asyncio.to_thread(answer)


@router.post(
    "/projects/{project_id}/learn",
    status_code=204,
    dependencies=[WRITE],
    response_description="Learned.",
    responses={202: {"description": "Logged, but not yet learned by this replica."}}
    | error_response(
        400, "Malformed, and nothing is logged; or the model refused some, and learned the rest."
    )
    | _NO_ENCODER
    | error_response(429),
    openapi_extra=request_body(IndexedDocuments),
)
async def annif_learn(request: Request, project: _Found, key: IdempotencyKey = None) -> Response:
    """Log documents with their subjects, and reply once they are learned.

    As in Annif, a subject that the model's vocabulary lacks is dropped, and a document without
    `text` or subjects is left out. The headers `Oplt-Unknown-Subjects` and `Oplt-Left-Out` count
    these, and `Oplt-Erased` the erased documents. A model with no vocabulary learns any subject.

    If the model refuses a document, the others are learned and a 400 names it.
    """
    body = await read_json_bytes(request)
    writer = replica_of(request).writer
    writer.check_lag(project)
    documents = (await asyncio.to_thread(parse_as, IndexedDocuments, body)).root
    project.limits.check_batch("body", len(documents))
    if any(not _knows(project.model, s.uri) for one in documents for s in one.subjects):
        await catch_up_briefly(replica_of(request), project)  # On a newer edition, perhaps.
    counts = {"Oplt-Unknown-Subjects": _drop_unknown(project.model, documents)}
    places = [at for at, one in enumerate(documents) if one.subjects and _has_text(one)]
    counts["Oplt-Left-Out"] = len(documents) - len(places)
    if not places:
        return Response(status_code=204, headers=_headers(counts))

    def read() -> FeedbackBody:
        examples = _examples(project.limits, "", documents)
        records = orjson.dumps([examples[at].to_dict() for at in places])
        batch = FeedbackBody(project, records, False)
        if batch.needs_embedding(settings := project.model.recipe.settings):
            batch.embed(settings)
        return batch

    batch = await asyncio.to_thread(read)
    outcome = (await writer.submit(project, batch.event, DEFAULT_TIMEOUT, key)).outcome
    headers = _headers(counts | {"Oplt-Erased": outcome.erased if outcome else len(batch.erased)})
    if outcome is None:
        # An error here would invite a retry, and the documents are already in the log.
        return Response(status_code=202, headers=headers)
    if outcome.skipped:
        first = outcome.skipped[0]
        rest = f"of the documents, {len(outcome.skipped)} refused, {outcome.learned} learned"
        raise InputError(f"[{places[first.example or 0]}]", f"{first.reason} ({rest})")
    return Response(status_code=204, headers=headers)


def _knows(model: Model, uri: str) -> bool:
    labels = model.labels
    return not labels.vocabulary or labels.is_listed(uri) or uri in labels.numbers


def _drop_unknown(model: Model, documents: list[IndexedDocument]) -> int:
    """Returns how many subjects that drops."""
    dropped = 0
    for document in documents:
        known = [one for one in document.subjects if _knows(model, one.uri)]
        dropped += len(document.subjects) - len(known)
        document.subjects = known
    return dropped


def _has_text(document: IndexedDocument) -> bool:
    return "text" in document.model_fields_set


def _headers(counts: dict[str, int]) -> dict[str, str]:
    return {name: str(count) for name, count in counts.items() if count}


async def _projects(request: Request) -> list[dict[str, Any]]:
    """No model is loaded for this."""
    projects, in_memory = [], replica_of(request).models
    for info in (await describe_all(request))[0]:
        served = in_memory.get(info["name"]) if info["loaded"] else None
        known = info["name"], info["examples"], Position.parse(info["position"])
        projects.append(await asyncio.to_thread(_project, *known, served.model if served else None))
    return projects


def _project(name: str, examples: int, position: Position, model: Model | None) -> dict[str, Any]:
    size = len(model.labels.listed()) if model else 0
    shown = model.labels.concepts.languages() if model else {}
    modified = datetime.fromtimestamp(position.seconds, UTC) if position.seconds else None
    return {
        "project_id": name,
        "name": name,
        "language": "mul",
        "backend": {"backend_id": "oplt"},
        "vocab": {
            "vocab_id": name,
            "languages": [*shown],
            "size": size or None,
            "loaded": size > 0,
        },
        "vocab_language": max(shown, key=shown.__getitem__) if any(shown.values()) else None,
        "metadata_fields": [],
        "is_trained": examples > 0,
        "modification_time": modified,
    }


def _parse_form(body: bytes) -> dict[str, str]:
    """The framework's parser would drop an empty text, and stop at 1 MB."""
    try:
        text = body.decode()
        return dict(parse_qsl(text, True, errors="strict", max_num_fields=_FORM_FIELDS))
    except ValueError:
        raise InputError(
            "body", f"must be a form in UTF-8 of at most {_FORM_FIELDS} fields"
        ) from None


def _examples(limits: Limits, field: str, batch: Sequence[Document]) -> list[Example]:
    limits.check_batch(field or "body", len(batch))
    examples = []
    for index, document in enumerate(batch):
        try:
            examples.append(_example(limits, document))
        except InputError as error:
            raise error.within(f"{field}[{index}]") from None
    return examples


def _example(limits: Limits, document: Document) -> Example:
    text, metadata = document.text, document.metadata
    data: dict[str, Any] = {
        "text": with_metadata(text, metadata) if metadata else text,
        # Checked for a suggestion too, as the reply gives it back.
        "id": document.document_id or None,
    }
    if isinstance(document, IndexedDocument):
        data["labels"] = [subject.uri for subject in document.subjects]
    return limits.read_example(data, labelled=False)


def _suggest(
    project: ModelView, examples: list[Example], options: SuggestOptions, max_k: int
) -> list[list[dict[str, Any]]]:
    model, k = project.model, min(options.limit, max_k)
    if options.language:
        _check_language(model, options.language)
    if not (k and examples):
        return [[] for _ in examples]

    def result(label: str | int, score: float) -> dict[str, Any]:
        names, uri = model.labels.describe(label, options.language), str(label)
        name, notation = names.get("name", uri), names.get("notation")
        return {"uri": uri, "label": name, "notation": notation, "score": float(score)}

    inputs = Batch.of(embed(model.recipe.settings, examples)).inputs
    rankings = model.rank(inputs, RankQuery(k, options.threshold or None, served=project.traffic))
    return [[result(*pair) for pair in ranking] for ranking in rankings]


def _check_language(model: Model, language: str) -> None:
    """Names that say no language may be in any that exists."""
    had, base = model.labels.concepts.languages(), language_code(language).partition("-")[0]
    if not (any(code.partition("-")[0] == base for code in had) if had else detected_as(base)):
        rule = f"{quoted(language)} is not supported by the vocabulary"
        raise InputError("language", f"{rule}, which has {', '.join(had)}" if had else rule)
