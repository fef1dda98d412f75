"""The parts that several requests and replies share, as OpenAPI shows them."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)

from oplt import Settings

NAME = {"type": ["string", "integer"], "minLength": 1}
TEXT = {
    "description": "A string, or an object of named strings.",
    "anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"type": "string"}}],
}
FEATURES = {
    "description": "Named numbers, with the text or instead of it.",
    "type": "object",
    "additionalProperties": {"type": "number"},
}
EMBEDDING = {
    "description": "The input's vector from your own encoder: numbers, or signed bytes in Base64.",
    "anyOf": [{"type": "array", "items": {"type": "number"}}, {"type": "string"}],
}
_JSON_TYPES = {"bool": "boolean", "int": "integer", "float": "number", "None": "null"}

# The library checks a label, with the same rules and words as everywhere else.
Label = Annotated[Any, WithJsonSchema(NAME)]
Name = Annotated[
    str,
    StringConstraints(min_length=1),
    BeforeValidator(lambda name: str(name) if type(name) is int else name),
    WithJsonSchema(NAME),
]
OneOrMany = Annotated[
    list[Name],
    BeforeValidator(lambda names: [names] if type(names) in (str, int) else names),
    WithJsonSchema({"anyOf": [NAME, {"type": "array", "items": NAME}]}),
]
DisplayName = Annotated[str | None, Field(description="The display name that a vocabulary gave.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Logged(BaseModel):
    position: str = Field(description="The event's place in the log.")


class Reached(BaseModel):
    position: str = Field(description="How far this replica had learned, at least.")


def optional(description: str) -> Any:
    """A field that a reply may lack, but that is never null."""
    return Field(default_factory=lambda: None, description=description)


class BroaderLabel(BaseModel):
    label: str = Field(description="As examples give it.")
    name: str = optional("The display name, where a vocabulary or the taxonomy gives one.")
    notation: str = optional("Its code, where a vocabulary gives one.")


class NamedLabel(BroaderLabel):
    family: str = optional("Its family, where the model declares one with its prefix.")
    paths: list[list[BroaderLabel]] = optional(
        "Where it has broader labels: each way from the top down to a parent, eight at most."
    )


def closed_object(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def setting_schemas() -> dict[str, dict[str, Any]]:
    """Each of a model's settings, from the library's own description of it."""
    schemas = {}
    for setting in fields(Settings):
        rules, annotation = setting.metadata, str(setting.type)
        types = [kind for word, kind in _JSON_TYPES.items() if word in annotation]
        types = ["string", *types] if setting.type in (str, str | None) else types
        fixed = "" if rules["live"] else " Once anything is learned, only a rebuild changes it."
        facets = {
            "type": [*types, "string"] if setting.name == "max_memory" else types,
            "description": rules["help"] + fixed,
            "enum": list(rules["choices"]) or None,
            "minimum": rules["low"],
            "maximum": rules["high"],
        }
        schemas[setting.name] = {key: value for key, value in facets.items() if value is not None}
    return schemas
