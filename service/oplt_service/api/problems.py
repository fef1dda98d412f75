"""Errors as RFC 9457 problems. None of them repeats the request's content.

Replies with 429 and 503 carry `Retry-After`. The statuses and their codes are:

- 400 `bad_request`: the request ended before its body did.
- 401 `unauthorized`: there is no key, or a wrong one.
- 403 `forbidden`: the key's scope is too small, or a page of another origin sent the request.
- 403 `host_not_allowed`: there is no key, and `Host` is neither local nor in `OPLT_ALLOWED_HOSTS`.
- 404 `unknown_model`: there is no such model for this key, or this replica does not serve it.
- 404, 422 `unknown_label`: there is no such label, or it is outside a closed vocabulary.
- 404 `not_found`: there is no such route, file or node.
- 405 `method_not_allowed`: the route takes another method.
- 408 `request_timeout`: the request stalled.
- 409 `conflict`: the model's state rules the change out.
- 409 `encoder_missing`, `encoder_differs`: the encoder cannot be loaded, or is not the model's.
- 409 `unrelated_vocabulary`: `retire_dropped` would retire nearly every label.
- 409 `rebuild_running`: another rebuild is running, or a comparison finds one waiting.
- 409 `incomplete_history`: a rebuild would lack events, and `accept_incomplete` is not set.
- 409 `loss_not_accepted`: a change would drop examples, labels or weights, and lacks `accept_loss`.
- 409 `erasure_running`: a model cannot be deleted, nor a record admitted, during an erasure.
- 409 `queue_full`: the review queue would pass `OPLT_QUEUE_BYTES`, or take feedback's room.
- 409 `unknown_record`: the review queue has no such record, or no longer.
- 409 `record_taken`: another reviewer holds the record, or has answered it.
- 409 `not_answered`: the record has no answer to take back.
- 409, 503 `model_stopped`: the model has stopped learning.
- 409, 422, 503 `newer_format`: a later release wrote the upload, or an event or a file.
- 410 `expired`: a `prediction_id` has expired, or is not this model's.
- 413 `too_large`: the request is past a size limit, which `detail` names.
- 415 `unsupported_media_type`: the route does not take this content type.
- 422 `invalid_input`: the request is malformed, past another limit, or nested more than four levels
  deep. Annif's routes reply with 400.
- 422 `unknown_source`: no example in the history has this source.
- 422 `unknown_id`: feedback by id alone names no example of the model or of its history.
- 422 `input_needed`: neither the model nor its history has the input of a correction by id alone.
- 422 `name_for_label`: feedback gives a name that cannot be resolved to one label.
- 422 `wrong_embedding_size`: an `embedding` is not as long as the model's.
- 422 `invalid_model_file`: the upload is damaged, or is no model file.
- 422 `id_in_use`: the review queue has another record under this id.
- 422 `too_many_models`: one more model would be past `OPLT_MAX_MODELS`.
- 429 `behind`: the learner is too far behind. Nothing was logged.
- 500 `internal`: the service failed, and its log has the cause.
- 503 `overloaded`: too many large requests are in hand. Nothing was done.
- 503 `unavailable`: the log is away or full, the model is loading, or `after` timed out.
"""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from oplt import ConflictError, InputError, OpltError, UnknownLabelError
from oplt_service.errors import (
    BehindError,
    ExpiredError,
    NeedsLearnerError,
    NewerFormatError,
    TooLargeError,
    UnavailableError,
    UnknownModelError,
)

HANDLED_ERRORS = OpltError, RequestValidationError, HTTPException, ClientDisconnect, Exception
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
# The errors that the router raises, by status.
_ROUTER_ERRORS = {
    404: ("not_found", "There is no such route. /docs lists them; a model's are under /v1/models."),
    405: ("method_not_allowed", "This route takes another method. /docs lists them."),
}
# Our wording of pydantic's errors, by their type. Any other type keeps pydantic's message.
_RULES = {
    "missing": "is missing",
    "extra_forbidden": "is not a field of this request; /docs lists them",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_long": "must have at most {max_length} items",
    "string_too_long": "must have at most {max_length} characters",
    "finite_number": "must be a finite number",
    "string_type": "must be a string",
    "list_type": "must be an array",
    **dict.fromkeys(("too_short", "string_too_short"), "must not be empty"),
    **dict.fromkeys(("model_type", "dict_type"), "must be an object"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("int_type", "int_parsing"), "must be an integer"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number"),
}


class HttpError(OpltError):
    """An error of the HTTP request itself, such as a missing key or a wrong content type."""

    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail, code=code)
        self.status, self.headers = status, headers or {}


class Problem(BaseModel):
    """An error, as RFC 9457 has it. Programs go by `code`; the wording may change."""

    type: str = Field(description="`about:blank`: `code` says what kind of error it is.")
    title: str = Field(description="The name of the status.")
    status: int = Field(description="The reply's own.")
    code: str = Field(description="The kind of error, such as `unknown_model`. It never changes.")
    detail: str = Field(description="The field, the rule that it breaks, and what to do.")
    field: str = Field(default_factory=str, description="Where the input is wrong, if known.")


def problem(error: OpltError, status: int | None = None) -> Response:
    status = status or status_of(error)
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": error.code,
        "detail": str(error),
    }
    if isinstance(error, InputError) and error.field:
        body["field"] = error.field
    headers = dict(error.headers) if isinstance(error, HttpError) else {}
    if status in (429, 503):
        headers["Retry-After"] = "1"
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)


def status_of(error: OpltError) -> int:
    if isinstance(error, HttpError):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)


def first_error(errors: Iterable[Mapping[str, Any]]) -> InputError:
    """Pydantic's first error, without the input that it would quote."""
    error = next(iter(errors))
    steps = (
        f"[{step}]" if isinstance(step, int) else "." + step[:40].encode(errors="replace").decode()
        for step in error["loc"]
    )
    template = _RULES.get(error["type"])
    rule = template.format_map(error.get("ctx", {})) if template else error["msg"]
    return InputError("".join(steps).removeprefix(".") or "body", rule)


async def as_problem(request: Request, error: Exception) -> Response:
    match error:
        case NeedsLearnerError():
            raise error
        case OpltError():
            return problem(error)
        case RequestValidationError():
            return problem(first_error(error.errors()))
        case HTTPException(status_code=status):
            code, detail = _ROUTER_ERRORS.get(status, ("bad_request", error.detail))
            return problem(HttpError(status, code, detail, error.headers))
        case ClientDisconnect():
            return problem(HttpError(400, "bad_request", "The request ended before its body did."))
    detail = "The service failed on this request. Its log has the cause."
    return problem(HttpError(500, "internal", detail))
