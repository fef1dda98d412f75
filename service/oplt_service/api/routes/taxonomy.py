"""Routes that load a taxonomy, and give it back."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field, WithJsonSchema

from oplt.data import edits
from oplt.data.example import check_name, entry_field
from oplt.formats.source import quoted
from oplt.formats.taxonomy import check_links, read_links
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, replica_of
from oplt_service.api.model_info import PENDING
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout
from oplt_service.api.schemas import NAME, Body, Logged, Reached
from oplt_service.api.uploads import FILE_BODY, FILE_ERRORS, FileName, receive_file
from oplt_service.events import Taxonomy, encode
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.served import ServedModel

router = APIRouter(prefix="/v1/models/{name}", tags=["labels"])
_PARENTS = {"anyOf": [NAME, {"type": "array", "items": NAME}, {"type": "null"}]}
_EXAMPLES: Any = {"examples": [{"parents": {"rye": "bread"}, "names": {"bread": "Bread"}}]}
_REPLIES = PENDING | error_response(409, "The model has no room for it, or it has stopped.")


class TaxonomyRequest(Body):
    model_config = ConfigDict(json_schema_extra=_EXAMPLES)
    parents: dict[str, Annotated[Any, WithJsonSchema(_PARENTS)]] = Field(
        description="By label: its parent, a list of them, or null at the top."
    )
    names: dict[str, str] = Field({}, description="Display names, where no vocabulary gives one.")


class LoadedTaxonomy(Logged):
    labels: int = Field(description="How many it has.")
    broader: int = Field(description="How many of those have others beneath them.")
    matched: int = Field(description="How many of the model's labels it has.")
    compared: int = Field(description="Out of how many.")


class LoadedTaxonomyFile(LoadedTaxonomy):
    notes: list[str] = Field(description="Each guess that was made in reading it.")


class Links(Reached):
    parents: dict[str, list[str]] = Field(description="Those of each label that has any.")
    names: dict[str, str] = Field(description="The display names that the taxonomy gave.")


@router.get("/taxonomy", response_model=Links, response_description="All its links.")
async def taxonomy(served: CaughtUp) -> Response:
    """The taxonomy's links and the vocabulary's, under the labels' present names."""
    position, labels = str(served.position), served.model.labels

    def answer() -> Response:
        links = {"parents": labels.broader.links(), "names": labels.broader.names}
        return reply(links | {"position": position})

    return await asyncio.to_thread(answer)


@router.put(
    "/taxonomy",
    dependencies=[ADMIN],
    response_model=LoadedTaxonomy,
    response_description="It is loaded.",
    responses=_REPLIES,
    openapi_extra=request_body(TaxonomyRequest),
)
async def load_taxonomy(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Replace the model's taxonomy, and wait for that. An empty one removes it.

    Nothing is learned anew. For a label that it lists, it overrules a vocabulary's `broader`.

    From then on, an example that gives a label's whole path teaches only that label. If earlier
    examples gave whole paths, rebuild the model once.
    """
    served = await find_model(replica_of(request), name)
    body = await read_json_bytes(request)

    def read() -> edits.Taxonomy:
        asked = parse_as(TaxonomyRequest, body)
        names = {
            check_name("names", label): check_name(entry_field("names", label), text)
            for label, text in asked.names.items()
        }
        return edits.Taxonomy(check_links(asked.parents, "parents").parents, names)

    return await _load(request, served, await asyncio.to_thread(read), timeout)


@router.post(
    "/taxonomy-file",
    dependencies=[ADMIN],
    response_model=LoadedTaxonomyFile,
    response_description="It is loaded.",
    responses=_REPLIES | FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def load_taxonomy_file(
    request: Request,
    name: ModelName,
    filename: FileName = "upload",
    encoding: Annotated[str | None, Query(description="By default it is detected.")] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> Response:
    """Replace the taxonomy by a table of `label` and `parent`, or by a vocabulary's links."""
    served = await find_model(replica_of(request), name)
    async with receive_file(request, filename) as upload:
        links = await upload.run(read_links, upload.file, encoding, upload.notes.append)
    return await _load(request, served, links, timeout, notes=upload.notes)


async def _load(
    request: Request, served: ServedModel, taxonomy: edits.Taxonomy, timeout: float, **more: Any
) -> Response:
    def as_event() -> Taxonomy:
        for text in (*taxonomy.labels(), *taxonomy.names.values()):
            served.limits.check_length(quoted(text), text)
        event = Taxonomy.model_construct(parents=taxonomy.parents, names=taxonomy.names)
        served.limits.check_size("body", len(encode(event)[b"json"]))
        return event

    event = await asyncio.to_thread(as_event)
    receipt = await replica_of(request).writer.change(served, event, timeout)
    logged = {"position": str(receipt.position)}
    ModelLogger("oplt.labels", served.name).info("a taxonomy is logged.", extra=logged)
    if receipt.outcome is None:
        return reply(logged, 202)
    counts = await asyncio.to_thread(served.model.labels.broader.counts)
    return reply(counts | logged | more)
