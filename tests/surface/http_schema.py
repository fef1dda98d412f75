"""Reduces an OpenAPI document to promises, whichever way its schemas are spelled.

What a request may hold is an offer, and each rule on it a caveat. What a reply holds is an offer
too, but each type that it may have is a caveat, as the caller must be ready for it.
"""

import json

_SCOPES = ["read", "write", "admin"]
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_ANY = ["array", "boolean", "null", "number", "object", "string"]
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "at least {}, exclusive",
    "exclusiveMaximum": "at most {}, exclusive",
    "minLength": "at least {} long",
    "maxLength": "at most {} long",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
}
# A new model's defaults may improve, as a stored model spells out its own.
_TUNABLE = "Settings"


def route_promises(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            call = f"{method.upper()} {path}"
            yield from (call, f"{call} is named {operation['operationId']}")
            yield from _access(call, operation)
            yield from _request(document, call, operation)
            yield from _replies(document, call, operation)


def value_promises(root, subject, schema, *, defaults=True):
    """For a value that the caller gives."""
    yield subject
    for form in _forms(root, schema):
        if defaults and form.get("default") is not None:
            yield f"{subject} defaults to {_shown(form['default'])}"
        for kind in _types(form):
            yield f"{subject} as {kind}"
        if choices := _choices(form):
            yield f"{subject}, but only from a list"
            yield from (f"{subject} = {choice}" for choice in choices)
        for keyword in _BOUNDS.keys() & form.keys():
            yield f"{subject}, but {_BOUNDS[keyword].format(_shown(form[keyword]))}"
        if "pattern" in form:
            yield f"{subject}, but matching {form['pattern']}"
        if form.get("additionalProperties") is False:
            yield f"{subject} as object, but with no other field"
        yield from (
            f"{subject} as object, but requires {name}" for name in form.get("required", ())
        )
        for step, inner in _parts(form):
            keeps = defaults and form.get("title") != _TUNABLE
            yield from value_promises(root, subject + step, inner, defaults=keeps)


def _access(call, operation):
    for choice in operation.get("security", ()):
        for scope in choice.get("key", ()):
            below = _SCOPES[: _SCOPES.index(scope) + 1]
            yield from (f"{call}, but needs the {each} scope" for each in below)


def _request(document, call, operation):
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['in']} {parameter['name']}"
        lines = value_promises(document, f"{call} takes {name}", parameter["schema"])
        # No parameter can be null: that is only FastAPI's way to say that it may be left out.
        yield from (line for line in lines if not line.endswith(" as null"))
        if parameter.get("required"):
            yield f"{call}, but requires {name}"
    body = operation.get("requestBody", {})
    if body.get("required"):
        yield f"{call}, but requires a body"
    for media_type, content in body.get("content", {}).items():
        yield from value_promises(document, f"{call} takes {_body(media_type)}", content["schema"])


def _replies(document, call, operation):
    for status, response in operation["responses"].items():
        gives = f"{call} gives {status}"
        yield gives
        yield from (f"{gives} header {name}" for name in response.get("headers", ()))
        for media_type, content in response.get("content", {}).items():
            # Errors are all alike, so their fields are listed once.
            is_problem = "problem" in media_type
            subject = "an error gives body" if is_problem else f"{gives} {_body(media_type)}"
            yield from _reply_promises(document, subject, content["schema"])


def _reply_promises(root, subject, schema):
    yield subject
    for form in _forms(root, schema):
        for kind in _types(form):
            yield f"{subject}, but may be {kind}"
        yield from (f"{subject} = {choice}" for choice in _choices(form))
        for name in form.get("properties", {}).keys() - form.get("required", ()):
            yield f"{subject}.{name}, but may be absent"
        for step, inner in _parts(form):
            yield from _reply_promises(root, subject + step, inner)


def _forms(root, schema):
    """The schema's alternatives, each with no reference, choice or conjunction at its top."""
    rest = dict(schema)
    if reference := rest.pop("$ref", None):
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from _forms(root, target | rest)
    elif alternatives := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        for alternative in alternatives:
            yield from _forms(root, rest | alternative)
    elif parts := rest.pop("allOf", None):
        (only,) = parts
        yield from _forms(root, only | rest)
    else:
        yield rest


def _listed(form):
    return [form["const"]] if "const" in form else form.get("enum", [])


def _choices(form):
    return [_shown(choice) for choice in _listed(form) if choice is not None]


def _types(form):
    kinds = form.get("type") or [_JSON_TYPES[type(choice)] for choice in _listed(form)] or _ANY
    kinds = [kinds] if isinstance(kinds, str) else kinds
    return [*kinds, "integer"] if "number" in kinds else kinds


def _parts(form):
    yield from ((f".{name}", inner) for name, inner in form.get("properties", {}).items())
    if form.get("items"):
        yield "[]", form["items"]
    if (others := form.get("additionalProperties")) and others is not True:
        yield ".*", others


def _body(media_type):
    return "body" if media_type == "application/json" else f"{media_type} body"


def _shown(value):
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
