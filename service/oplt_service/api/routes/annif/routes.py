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
from oplt.features.encoder import embed
from oplt_service.api.access import WRITE
from oplt_service.api.bodies import (
    check_as,
    media_type,
    parse_as,
    read_body,
    read_json_bytes,
    reply,
)
from oplt_service.api.lookup import find_model, replica_of
from oplt_service.api.model_info import describe_all
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, IdempotencyKey
from oplt_service.api.problems import HttpError, first_error, problem, status_of
from oplt_service.api.routes.annif.schemas import (
    ApiInfo,
    Document,
    Documents,
    DocumentSuggestions,
    IndexedDocument,
    IndexedDocuments,
    Project,
    Projects,
    SuggestForm,
    Suggestions,
    SuggestOptions,
    Vocabs,
)
from oplt_service.api.routes.feedback import NO_ENCODER, FeedbackBody
from oplt_service.api.schemas import names_of
from oplt_service.api.view import ModelView, find_view, view_of
from oplt_service.errors import UnknownModelError
from oplt_service.events import DEFAULT_MODEL, Limits, Position, is_model_name
from oplt_service.replica.served import ServedModel

_FORM = "application/x-www-form-urlencoded"
_FORM_FIELDS = 1000
_METADATA = "metadata_"


class _Route(APIRoute):
    """Annif answers bad input with 400, where our own API says 422."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_annif(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                return problem(first_error(error.errors()), 400)
            except InputError as error:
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
    models, _ = await describe_all(request)
    vocabs = []
    for name in (model["name"] for model in models if model.get("loaded", True)):
        labels = (await find_model(replica_of(request), name)).model.labels
        if size := len(await asyncio.to_thread(labels.listed)):
            languages = await asyncio.to_thread(labels.concepts.languages)
            vocabs.append({"vocab_id": name, "languages": languages, "size": size, "loaded": True})
    return reply({"vocabs": vocabs})


@router.get("/projects", response_model=Projects, response_description="The projects.")
async def annif_list_projects(request: Request) -> Response:
    """Each model as a project."""
    models, _ = await describe_all(request)
    projects = [_project(m["name"], m["examples"], Position.parse(m["position"])) for m in models]
    return reply({"projects": projects})


@router.get("/projects/{project_id}", response_model=Project, response_description="The project.")
async def annif_project(project: _Found) -> Response:
    """One model as a project."""
    return reply(_project(project.name, project.model.n_examples, project.position))


@router.post(
    "/projects/{project_id}/suggest",
    response_model=Suggestions,
    response_description="The subjects.",
    responses=error_response(400) | NO_ENCODER,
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
    responses=error_response(400) | NO_ENCODER,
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
    | NO_ENCODER
    | error_response(429),
    openapi_extra=request_body(IndexedDocuments),
)
async def annif_learn(request: Request, project: _Found, key: IdempotencyKey = None) -> Response:
    """Log documents with their subjects, and reply once they are learned.

    If the model refuses a document, the others are learned and a 400 names it. An erased
    document is left out, and the header `Oplt-Erased` counts those.
    """
    body = await read_json_bytes(request)
    writer = replica_of(request).writer
    writer.check_lag(project)

    def read() -> FeedbackBody:
        examples = _examples(project.limits, "", parse_as(IndexedDocuments, body).root)
        batch = FeedbackBody(project, orjson.dumps([one.to_dict() for one in examples]), False)
        if batch.needs_embedding(settings := project.model.recipe.settings):
            batch.embed(settings)
        return batch

    batch = await asyncio.to_thread(read)
    outcome = (await writer.submit(project, batch.event, DEFAULT_TIMEOUT, key)).outcome
    erased = outcome.erased if outcome else len(batch.erased)
    headers = {"Oplt-Erased": str(erased)} if erased else {}
    if outcome is None:
        # An error here would invite a retry, and the documents are already in the log.
        return Response(status_code=202, headers=headers)
    if outcome.skipped:
        first = outcome.skipped[0]
        counts = f"{len(outcome.skipped)} refused, {outcome.learned} learned"
        raise InputError(f"[{first.example or 0}]", f"{first.reason} (of the documents, {counts})")
    return Response(status_code=204, headers=headers)


def _project(name: str, examples: int, position: Position) -> dict[str, Any]:
    # Another producer may choose its own stream ids, which need not be times.
    is_time = 0 < position.milliseconds < 10**14
    modified = datetime.fromtimestamp(position.milliseconds / 1000, UTC) if is_time else None
    return {
        "project_id": name,
        "name": name,
        "language": "mul",
        "backend": {"backend_id": "oplt"},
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
    if "text" in document.metadata:
        raise InputError("metadata", "must not have a field named text")
    fields = {"text": document.text} if document.text else {}
    data: dict[str, Any] = {
        "text": fields | document.metadata if document.metadata else document.text,
        # Checked for a suggestion too, as the reply gives it back.
        "id": document.document_id or None,
    }
    if isinstance(document, IndexedDocument):
        data["labels"] = [subject.uri for subject in document.subjects]
    return limits.read_example(data, labelled=False)


def _suggest(
    project: ModelView, examples: list[Example], options: SuggestOptions, max_k: int
) -> list[list[dict[str, Any]]]:
    if options.limit > max_k and "limit" in options.model_fields_set:
        raise InputError("limit", f"must be at most {max_k} (max_k)")
    model, k = project.model, min(options.limit, max_k)

    def result(label: str | int, score: float) -> dict[str, Any]:
        names, uri = names_of(model, label, options.language), str(label)
        name, notation = names.get("name", uri), names.get("notation")
        return {"uri": uri, "label": name, "notation": notation, "score": float(score)}

    inputs = Batch.of(embed(model.recipe.settings, examples)).inputs
    rankings = model.rank(inputs, RankQuery(k, options.threshold or None, served=project.traffic))
    return [[result(*pair) for pair in ranking] for ranking in rankings]
