"""Routes that load an edition of a vocabulary, and give it back."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from oplt import InputError
from oplt.data import edits
from oplt.data.concept import Concept
from oplt.data.editions import PART, compare, edits_to_load
from oplt.features.encoder import embed_concepts
from oplt.formats import read_concepts
from oplt.formats.source import quoted
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, reach_end_of_log, replica_of
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Offset, Timeout
from oplt_service.api.schemas import EMBEDDING, NAME, Body, Reached, closed_object
from oplt_service.api.uploads import FILE_BODY, FILE_ERRORS, FileName, Upload, receive_file
from oplt_service.errors import UnavailableError
from oplt_service.events import Limits, Vocabulary, encode
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import check_learning

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_FIRST = 5
_STRING, _OPTIONAL = {"type": "string"}, {"type": ["string", "null"]}
_FIELDS = {
    "label": NAME | {"description": "As examples give it."},
    "name": _OPTIONAL | {"description": "null retires the label, until a name is given again."},
    "names": {
        "type": "object",
        "additionalProperties": _STRING,
        "description": "The preferred name by language code. The first stands in for `name`.",
    },
    "synonyms": {"type": "array", "items": _STRING, "description": "Other names."},
    "description": _OPTIONAL | {"description": "A definition, or a note on its scope."},
    "notation": _OPTIONAL | {"description": "Its code in a classification."},
    "broader": {"type": "array", "items": NAME, "description": "The labels above it."},
    "deprecated": {"type": "boolean", "description": "Retires the label."},
    "replaced_by": NAME | {"description": "Retires it, and merges it into this label."},
}
_TERM = closed_object(_FIELDS | {"embedding": EMBEDDING}, required=["label"])
# Pydantic would hold the GIL while it checked 100,000 of these.
_Terms = list[Annotated[Any, WithJsonSchema(_TERM)]]
_EXAMPLES: Any = {"examples": [{"labels": [{"label": "s42", "name": "Bread"}]}]}
_REFUSALS = error_response(409, "The model has no room for it, or it is another vocabulary.")
_REFUSALS |= error_response(429)


class EditionRequest(Body):
    model_config = ConfigDict(json_schema_extra=_EXAMPLES)
    labels: _Terms = Field(description="The whole vocabulary, unless `partial`.")
    partial: bool = Field(False, description="These are some labels only, so none is dropped.")
    teach: bool | None = Field(
        None, description="Teach each new label its names. Unset, it follows `teach_names`."
    )
    retire_dropped: bool = Field(False, description="Retire the labels that it no longer lists.")
    dry_run: bool = Field(False, description="Only say what it would change.")


class Edition(BaseModel):
    added: list[str] = Field(description="The labels that it brings, or brings back.")
    renamed: dict[str, list[str]] = Field(description="By label, the old name and the new.")
    changed: list[str] = Field(description="The labels of which only something else changes.")
    deprecated: dict[str, str | None] = Field(description="Those it retires, with replacements.")
    dropped: list[str] = Field(description="Those that it no longer lists.")
    matched: int = Field(description="How many of the model's labels it lists.")
    compared: int = Field(description="Out of how many.")
    unrelated: bool = Field(description="Whether that is almost none.")
    position: str | None = Field(description="Its place in the log; null for a dry run.")


class FileEdition(Edition):
    labels: int = Field(description="How many the file lists.")
    first_added: list[str] = Field(description="The names of the first few that it brings.")
    notes: list[str] = Field(description="Each guess that was made in reading it.")


def _described(field: str) -> str | None:
    return EditionRequest.model_fields[field].description


class VocabularyPage(Reached):
    total: int = Field(description="All the labels of the vocabulary.")
    former_names: dict[str, str] = Field(
        description="On the first page, what each renamed or merged label has become."
    )
    labels: list[Annotated[Any, WithJsonSchema(closed_object(_FIELDS, required=["label"]))]] = (
        Field(description="Sorted by label, in the form in which they are sent.")
    )


@router.get("/vocabulary", response_model=VocabularyPage, response_description="A page of it.")
async def export_vocabulary(
    served: CaughtUp,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most to list.")] = 1000,
) -> Response:
    """All that vocabularies have said of the labels."""
    position, labels = str(served.position), served.model.labels

    def answer() -> Response:
        listed = labels.listed()
        page = [{"label": y} | labels.concept(y).to_dict() for y in listed[offset : offset + limit]]
        former = {} if offset else labels.present_names()
        body = {"total": len(listed), "labels": page, "former_names": former}
        return reply(body | {"position": position})

    return await asyncio.to_thread(answer)


@router.post(
    "/vocabulary",
    dependencies=[ADMIN],
    response_model=Edition,
    response_description="What it changes.",
    responses=_REFUSALS,
    openapi_extra=request_body(EditionRequest),
)
async def load_vocabulary(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Compare an edition with the model's vocabulary, load it, and wait for that.

    An entry replaces all that was said of its label. A `name` of `null` retires the label until a
    vocabulary names it again; a label that was retired by an edit needs `restore`.

    Predictions go on meanwhile, and feedback waits its turn. For an edition that is too large for
    one request, use `oplt vocabulary` or the client, which send it in parts.
    """
    served = await find_model(replica_of(request), name)
    asked = await asyncio.to_thread(parse_as, EditionRequest, await read_json_bytes(request))
    if asked.partial and asked.retire_dropped:
        raise InputError("retire_dropped", "needs the whole vocabulary; leave out partial")
    concepts = await asyncio.to_thread(_read_terms, served.limits, asked.labels)
    choices = asked.model_dump(exclude={"labels"})
    return reply(await _load(request, served, concepts, timeout, **choices))


@router.post(
    "/vocabulary-file",
    dependencies=[ADMIN],
    response_model=FileEdition,
    response_description="What it changes.",
    responses=_REFUSALS | FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def load_vocabulary_file(
    request: Request,
    name: ModelName,
    filename: FileName = "upload",
    language: Annotated[str | None, Query(description="That of the display names.")] = None,
    encoding: Annotated[str | None, Query(description="By default it is detected.")] = None,
    teach: Annotated[bool | None, Query(description=_described("teach"))] = None,
    retire_dropped: Annotated[bool, Query(description=_described("retire_dropped"))] = False,
    dry_run: Annotated[bool, Query(description=_described("dry_run"))] = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> Response:
    """Load an edition from SKOS, Annif's TSV or CSV, or a list of labels, as the command does.

    A large one is logged in parts. After any failure, send the file again.
    """
    served = await find_model(replica_of(request), name)

    def read(upload: Upload) -> dict[str, Concept]:
        note = upload.notes.append
        concepts = read_concepts(upload.file, language=language, encoding=encoding, on_note=note)
        for label, concept in concepts.items():
            for text in (label, concept.name, concept.replaced_by):
                served.limits.check_length(f"the label {quoted(label)}", text or "")
        return concepts

    async with receive_file(request, filename) as upload:
        concepts = await upload.run(read, upload)
    choices: dict[str, Any] = {"teach": teach, "retire_dropped": retire_dropped, "dry_run": dry_run}
    edition = await _load(request, served, concepts, timeout, part=PART, **choices)
    first = [concepts[label].name or label for label in edition["added"][:_FIRST]]
    return reply(edition | {"labels": len(concepts), "first_added": first, "notes": upload.notes})


async def _load(
    request: Request,
    served: ServedModel,
    concepts: dict[str, Concept],
    timeout: float,
    *,
    teach: bool | None,
    retire_dropped: bool,
    dry_run: bool,
    partial: bool = False,
    part: int | None = None,
) -> dict[str, Any]:
    """Compare an edition, and log it in events of `part` concepts."""
    if not dry_run:
        check_learning(served)
    if not await reach_end_of_log(replica_of(request), served, timeout):
        raise UnavailableError("This replica is too far behind to compare the edition; retry.")
    labels, settings = served.model.labels, served.model.recipe.settings

    def decide() -> tuple[dict[str, Any], list[edits.Vocabulary]]:
        if partial:
            old = {label: labels.concept(label) for label in concepts if labels.is_listed(label)}
            edition = compare(old, concepts, (), labels.present_names())
        else:
            edition = labels.compare(concepts)
        changes = asdict(edition) | {"unrelated": edition.is_unrelated, "position": None}
        if dry_run:
            return changes, []
        return changes, edits_to_load(
            concepts,
            edition,
            teach=teach,
            teach_names=settings.teach_names,
            retire_dropped=retire_dropped,
            part=part,
        )

    def as_event(edit: edits.Vocabulary) -> Vocabulary:
        event = Vocabulary.of(embed_concepts(settings, dict(edit.concepts)), edit.teach)
        served.limits.check_size("body", len(encode(event)[b"json"]))
        return event

    changes, parts = await asyncio.to_thread(decide)
    for edit in parts:
        event = await asyncio.to_thread(as_event, edit)
        receipt = await replica_of(request).writer.change(served, event, timeout)
        changes["position"], named = str(receipt.position), sum(map(bool, edit.names.values()))
        details = {"position": changes["position"], "teach": edit.teach}
        details |= {"named": named, "retired": len(edit.names) - named}
        ModelLogger("oplt.labels", served.name).info("a vocabulary is logged.", extra=details)
    return changes


def _read_terms(limits: Limits, terms: list[Any]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    for index, term in enumerate(terms):
        try:
            label, concept = _check_term(limits, term)
            if concepts.setdefault(label, concept) != concept:
                raise InputError("label", "is listed before with another name; keep one")
        except InputError as error:
            raise error.within(f"labels[{index}]") from None
    return concepts


def _check_term(limits: Limits, term: object) -> tuple[str, Concept]:
    # A label that lacks its name by mistake must not be retired.
    says = ("name", "names", "deprecated", "replaced_by")
    if not isinstance(term, dict) or "label" not in term or term.keys().isdisjoint(says):
        raise InputError("", "must be an object with a label and a name, which may be null")
    label, concept = limits.check_label("label", term.pop("label")), Concept.from_dict(term)
    limits.check_length("name", concept.name or "")
    limits.check_length("replaced_by", concept.replaced_by or "")
    return label, concept
