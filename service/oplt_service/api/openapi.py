"""Tells OpenAPI what FastAPI cannot see: bodies that routes read themselves, keys, and errors."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import BaseModel

from oplt_service.api.access import is_open, scope_of
from oplt_service.api.problems import MEDIA_TYPE, Problem

Responses = dict[int | str, dict[str, Any]]
_COMPONENTS = "#/components/schemas/"

INTRODUCTION = """\
A model named `default` always exists. Each change to a model is an event in its log, and a
*position* is a string that sorts in log order: pass one as `after` to read what you wrote.

Unknown fields and query parameters are refused. Later releases may add fields to a reply, and
values to its lists of choices, so ignore those that you do not know.
"""
TAGS = [
    {"name": "predict", "description": "Rank labels."},
    {"name": "learn", "description": "Send examples and vocabularies."},
    {"name": "review", "description": "Queue records, and label the most useful first."},
    {"name": "models", "description": "Create, change, export and import models."},
    {"name": "labels", "description": "Browse and edit a model's labels."},
    {"name": "rebuild", "description": "Read a model's history, and make it anew from that."},
    {"name": "operate", "description": "Quality, health, and ways out of a fault."},
    {"name": "annif", "description": "Annif's REST API. A project is a model."},
]
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed once `OPLT_API_KEYS` is set. Each scope includes those before it: "
    "`read`, `write`, `admin`. Only `admin` gets the ids and texts of others' records. "
    "A key that is limited to models gets 404 for any other.",
}
_CAUSES = {
    400: "The request is malformed.",
    401: "There is no key, or a wrong one.",
    403: "The key may not do this, or without a key, the host or origin is not allowed.",
    404: "The model does not exist, is not the key's, or is not served by this replica.",
    413: "The request is past a limit, which `detail` names.",
    415: "The body has another content type.",
    422: "The request is malformed, or past a limit.",
    429: "The learner is too far behind. Nothing was logged.",
    503: "The log is away or full, the replica is overloaded or loading, or `after` timed out.",
}


def header(description: str, kind: str = "string") -> dict[str, Any]:
    return {"description": description, "required": True, "schema": {"type": kind}}


def reference(name: str) -> dict[str, str]:
    return {"$ref": _COMPONENTS + name}


def error_response(status: int | str, cause: str | None = None) -> Responses:
    """An entry of a route's `responses`. Errors that follow from its form need none."""
    content = {MEDIA_TYPE: {"schema": reference("Problem")}}
    response: dict[str, Any] = {"description": cause or _CAUSES[int(status)], "content": content}
    if status == 401:
        response["headers"] = {"WWW-Authenticate": header("`Bearer`")}
    elif status in (429, 503):
        response["headers"] = {"Retry-After": header("Seconds to wait first.", "integer")}
    return {status: response}


ANY_OTHER_ERROR = error_response("default", "The request broke off, or the service failed on it.")


def schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema(ref_template=_COMPONENTS + "{model}")


def request_body(
    shape: type[BaseModel] | dict[str, Any],
    *,
    required: bool = True,
    media_type: str = "application/json",
) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body."""
    schema = shape if isinstance(shape, dict) else schema_of(shape)
    return {"requestBody": {"required": required, "content": {media_type: {"schema": schema}}}}


def complete_schema(document: dict[str, Any], routers: Iterable[APIRouter]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": _KEY}
    components["schemas"]["Problem"] = schema_of(Problem)
    for route in (route for router in routers for route in router.routes):
        if isinstance(route, APIRoute) and route.include_in_schema:
            for method in route.methods or ():
                operation = document["paths"][route.path][method.lower()]
                _add_access(operation, route)
                _add_errors(operation, route)
                for content in operation.get("requestBody", {}).get("content", {}).values():
                    content["schema"] = _named(content["schema"], components["schemas"])
    return document


def _add_access(operation: dict[str, Any], route: APIRoute) -> None:
    if not is_open(route.path):
        scope = scope_of(route)
        # The empty choice is for a service without keys.
        operation["security"] = [{"key": [scope]}, {}]
        operation["description"] += f"\n\nScope: `{scope}`."


def _add_errors(operation: dict[str, Any], route: APIRoute) -> None:
    responses, statuses = operation["responses"], set()
    malformed = 400 if "400" in responses else 422
    if not is_open(route.path):
        statuses |= {401, 403}
    if route.path.startswith("/v1/"):
        statuses.add(malformed)
    if route.param_convertors:
        statuses |= {404, 503}
    if content := operation.get("requestBody", {}).get("content"):
        statuses |= {413, malformed} | (set() if "application/octet-stream" in content else {415})
    for status in statuses:
        responses.setdefault(str(status), error_response(status)[status])
    operation["responses"] = dict(sorted(responses.items()))


def _named(schema: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    """Move a body's schemas among the components, where generated clients get their names."""
    components.update(schema.pop("$defs", {}))
    if "title" not in schema:
        return schema
    components[schema["title"]] = schema
    return reference(schema["title"])
