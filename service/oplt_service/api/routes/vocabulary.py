"""The route that imports a vocabulary."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field, WithJsonSchema

from oplt import InputError
from oplt.example import check_string
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes
from oplt_service.api.lookup import find_model, replica_of
from oplt_service.api.openapi import request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, IdempotencyKey, ModelName, Timeout
from oplt_service.api.routes.feedback import REPLIES, Wait, acknowledge
from oplt_service.api.schemas import NAME, Body, closed_object
from oplt_service.events import Limits, Vocabulary, encode
from oplt_service.monitoring.logs import ModelLogger

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_TERM = closed_object(
    {
        "label": NAME | {"description": "As examples give it."},
        "name": {
            "type": ["string", "null"],
            "description": "null retires the label, until a name is given again.",
        },
    },
    required=["label", "name"],
)


class VocabularyRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"labels": [{"label": "s42", "name": "Bread"}]}]}
    )
    # Pydantic would hold the GIL while it checked 100,000 of these.
    labels: list[Annotated[Any, WithJsonSchema(_TERM)]] = Field(
        description="Labels with their display names."
    )
    teach: bool = Field(False, description="Teach each new label its own name.")


@router.put(
    "/vocabulary",
    status_code=202,
    dependencies=[ADMIN],
    responses=REPLIES,
    openapi_extra=request_body(VocabularyRequest),
)
async def import_vocabulary(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: IdempotencyKey = None,
) -> Response:
    """Give labels their display names. Labels that are not listed stay as they are."""
    served = await find_model(replica := replica_of(request), name)
    body = await read_json_bytes(request)
    event = await asyncio.to_thread(_read_vocabulary, served.limits, body)
    receipt = await replica.writer.submit(served, event, timeout if wait else None, key)
    named = sum(1 for display in event.names.values() if display and not display.isspace())
    details = {"position": str(receipt.position), "teach": event.teach}
    details |= {"named": named, "retired": len(event.names) - named}
    ModelLogger("oplt.labels", name).info("a vocabulary is logged.", extra=details)
    return acknowledge(receipt, len(event.names))


def _read_vocabulary(limits: Limits, body: bytes) -> Vocabulary:
    vocabulary = parse_as(VocabularyRequest, body)
    names: dict[str, str | None] = {}
    for index, term in enumerate(vocabulary.labels):
        try:
            label, name = _check_term(limits, term)
            if names.setdefault(label, name) != name:
                raise InputError("label", "is listed before with another name; keep one")
        except InputError as error:
            raise error.within(f"labels[{index}]") from None
    event = Vocabulary(names=names, teach=vocabulary.teach)
    limits.check_size("body", len(encode(event)[b"json"]))
    return event


def _check_term(limits: Limits, term: object) -> tuple[str, str | None]:
    if not isinstance(term, dict) or term.keys() != {"label", "name"}:
        raise InputError("", "must be an object with a label and a name, which may be null")
    name = term["name"]
    if not isinstance(name, str | None):
        raise InputError("name", "must be a string, or null to retire the label")
    label = limits.check_label("label", term["label"])
    limits.check_length("name", check_string("name", name or ""))
    return label, name
