"""An OpenAPI document as Markdown: the routes by tag, and then the objects that they name."""

import json
from collections.abc import Iterator
from typing import Any

from docs.hooks.markup import codes, table

Json = dict[str, Any]


def routes(document: Json) -> Iterator[str]:
    yield document["info"]["description"]
    key = document["components"]["securitySchemes"]["key"]
    yield f"**The API key** goes in the header `Authorization: Bearer KEY`. {key['description']}"
    for tag in document["tags"]:
        yield f"## {tag['name'].capitalize()}\n\n{tag['description']}"
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                if operation["tags"][0] == tag["name"]:
                    yield f"### {method.upper()} {path.replace('/v1/models/{name}/', 'M/')}"
                    yield from _operation(operation)


def objects(document: Json) -> Iterator[str]:
    for name, schema in sorted(document["components"]["schemas"].items()):
        yield f"### {name}\n\n{schema.get('description', '')}"
        fields = schema.get("properties", {}).items()
        rows = (_field(key, field, key in schema.get("required", ())) for key, field in fields)
        yield table(("Field", "Type", "Meaning"), rows) or f"It is {_type(schema)}."


def _operation(operation: Json) -> Iterator[str]:
    yield operation["description"]
    parameters = (
        _field(one["name"], one["schema"] | one, one.get("required", False))
        for one in operation.get("parameters", ())
        if one["in"] != "path"
    )
    yield table(("Query parameter or header", "Type", "Meaning"), parameters)
    if "requestBody" in operation:
        yield f"The body is {_content(operation['requestBody'])}."
    replies = (
        (status, reply["description"], _content(reply) if status < "400" else "")
        for status, reply in operation["responses"].items()
        if status != "default"
    )
    yield table(("Status", "Meaning", "Body"), replies)


def _field(name: str, schema: Json, required: bool) -> tuple[str, str, str]:
    meaning = schema.get("description", "")
    if schema.get("default") not in (None, "", []):
        meaning += f" Default: `{json.dumps(schema['default'])}`."
    return f"`{name}`", _type(schema) + (", required" if required else ""), meaning


def _content(message: Json) -> str:
    return "; or ".join(
        _type(content["schema"]) if kind == "application/json" else f"`{kind}`"
        for kind, content in message.get("content", {}).items()
    )


def _type(schema: Json) -> str:
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if forms := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return " or ".join(dict.fromkeys(map(_type, forms)))
    if "const" in schema or "enum" in schema:
        return codes(schema.get("enum") or [schema["const"]])
    if schema.get("items"):
        return f"array of {_type(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"object of {_type(values)}"
    if schema.get("properties"):
        return f"object with {codes(schema['properties'])}"
    kind = schema.get("type", "any value")
    return kind if isinstance(kind, str) else " or ".join(kind)
