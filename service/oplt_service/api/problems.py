"""Errors as RFC 9457 problems. None of them repeats the request's content."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from oplt import ConflictError, InputError, OpltError, UnknownLabelError
from oplt_service.errors import (
    BehindError,
    ExpiredError,
    NewerFormatError,
    TooLargeError,
    UnavailableError,
    UnknownModelError,
)

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[OpltError], int] = {
    UnknownModelError: 404,
    UnknownLabelError: 404,
    ConflictError: 409,
    ExpiredError: 410,
    TooLargeError: 413,
    BehindError: 429,
    UnavailableError: 503,
    NewerFormatError: 503,
}
# The router's own errors, which would only repeat their title.
_ROUTING = {
    "Not Found": "There is no such route. /docs lists them; a model's are under /v1/models/NAME.",
    "Method Not Allowed": "This route takes another method. /docs lists them.",
}


class Problem(BaseModel):
    """An error, as RFC 9457 has it. Programs go by the status; the wording may change."""

    type: str = Field(description="`about:blank`: the status says what kind of error it is.")
    title: str = Field(description="The name of the status.")
    status: int = Field(description="The reply's own.")
    detail: str = Field(description="The field, the rule that it breaks, and the mend.")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(orjson.dumps(body), status, {**retry, **(headers or {})}, MEDIA_TYPE)


def status_of(error: OpltError) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)


def first_fault(errors: Iterable[Mapping[str, Any]]) -> InputError:
    """Pydantic's first error, without the input that it would quote."""
    error = next(iter(errors))
    steps = (
        f"[{step}]" if isinstance(step, int) else "." + step[:40].encode(errors="replace").decode()
        for step in error["loc"]
    )
    rule = error["msg"].replace("Input should", "must").replace("Field required", "is missing")
    if error["type"] == "extra_forbidden":
        rule = "is not a field of this request; /docs lists them"
    elif error["type"] == "model_type":
        rule = "must be an object"
    return InputError("".join(steps).removeprefix(".") or "body", rule)


def handle_errors(app: FastAPI) -> None:
    for kind in (OpltError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, as_problem)


async def as_problem(request: Request, error: Exception) -> Response:
    match error:
        case OpltError():
            return problem(status_of(error), str(error))
        case RequestValidationError():
            return problem(422, str(first_fault(error.errors())))
        case HTTPException():
            return problem(
                error.status_code, _ROUTING.get(error.detail, error.detail), error.headers
            )
        case ClientDisconnect():
            return problem(400, "The request ended before its body did.")
    return problem(500, "The service failed on this request. Its log has the cause.")
