"""The OpenAPI schema, and the check of a real reply against it."""

import json
import re
from functools import cache

import jsonschema_rs

from tests.service.inprocess import bare_app


def document():
    return bare_app().openapi()


def operations():
    for path, methods in document()["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, operation


def check_reply(reply):
    """Its status, headers and fields must all be listed. `default` does not count."""
    request = reply.request
    for method, path, operation in operations():
        if method == request.method and re.fullmatch(
            re.sub("{.*?}", "[^/]+", path), request.url.path
        ):
            call = f"{method} {path} gave {reply.status_code}"
            described = operation["responses"].get(str(reply.status_code))
            assert described, f"{call}, which the schema does not list"
            assert all(name in reply.headers for name in described.get("headers", ())), call
            kind = reply.headers.get("content-type", "").partition(";")[0]
            assert kind in described.get("content", [""]), f"{call} as {kind}"
            if kind.endswith(("/json", "+json")):
                validator = _validator(json.dumps(described["content"][kind]["schema"]))
                faults = [
                    fault.message for fault in validator.iter_errors(json.loads(reply.read()))
                ]
                assert not faults, f"{call}: {faults}"


@cache
def _validator(schema):
    def closed(part):
        return part | {"additionalProperties": False} if "properties" in part else part

    whole = json.loads(schema) | {"components": document()["components"]}
    return jsonschema_rs.Draft202012Validator(json.loads(json.dumps(whole), object_hook=closed))
