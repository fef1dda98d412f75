"""The body of a rebuild request, checked and made into one event."""

import secrets
from dataclasses import fields
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, WithJsonSchema

from oplt import InputError, Settings
from oplt.planning import PLANNERS, check_options
from oplt_service.api.bodies import check_as
from oplt_service.api.openapi import schema_of
from oplt_service.api.schemas import NAME, Body, setting_schemas
from oplt_service.events import Position, Rebuild, Without, parse_json

_SETTINGS = [setting.name for setting in fields(Settings)]
_Name = Annotated[
    str,
    StringConstraints(min_length=1),
    BeforeValidator(lambda name: str(name) if type(name) is int else name),
    WithJsonSchema(NAME),
]
_OneOrMany = Annotated[
    list[_Name],
    BeforeValidator(lambda names: [names] if type(names) in (str, int) else names),
    WithJsonSchema({"anyOf": [NAME, {"type": "array", "items": NAME}]}),
]
_Planner = Annotated[
    str | None, WithJsonSchema({"type": ["string", "null"], "enum": [*PLANNERS, None]})
]


class WithoutRequest(Body):
    """An example is left out if any of these fits it, and it was logged before the request."""

    source: _OneOrMany = Field([], description="A source, or several.")
    ids: list[_Name] = Field([], description="Records, in all their forms.")
    first: str | None = Field(None, alias="from", description="The first position of a range.")
    last: str | None = Field(None, alias="to", description="Its last position.")


class RebuildRequest(Body):
    """Settings that are left out stay as they are."""

    tree: _Planner = Field(None, description="The planner. Left out, the tree grows online.")
    tree_options: dict[str, Any] = Field({}, description="The planner's, such as `taxonomy`.")
    epochs: int = Field(1, ge=1, le=100, description="Passes over the history.")
    without: WithoutRequest | None = Field(None, description="What to leave out, from now on.")
    reinstate: bool = Field(False, description="Take back what earlier rebuilds left out.")
    accept_incomplete: bool = Field(False, description="Rebuild from what is left of the history.")


def order_schema() -> dict[str, Any]:
    schema = schema_of(RebuildRequest)
    schema["properties"] |= setting_schemas()
    return schema | {"examples": [{"tree": "parabel", "trees": 3}]}


def read_order(body: bytes) -> Rebuild:
    data = parse_json(body or b"{}", "body")
    given = data if isinstance(data, dict) else {}
    changes = {name: given.pop(name) for name in _SETTINGS if name in given}
    asked = check_as(RebuildRequest, data)
    if asked.tree is not None:
        try:
            check_options(asked.tree, asked.tree_options)
        except InputError as error:
            raise error if error.field == "tree" else error.within("tree_options") from None
    elif asked.tree_options:
        raise InputError("tree_options", "are a planner's; name it in tree")
    checked = Settings.from_dict(changes).to_dict()
    return Rebuild(
        token=secrets.token_hex(8),
        tree=asked.tree,
        options=asked.tree_options,
        epochs=asked.epochs,
        settings={name: checked[name] for name in changes},
        without=None if asked.without is None else _check_without(asked.without),
        reinstate=asked.reinstate,
        accept_incomplete=asked.accept_incomplete,
    )


def _check_without(body: WithoutRequest) -> Without:
    first, last = (
        None if text is None else str(Position.parse(text, f"without.{field}"))
        for field, text in (("from", body.first), ("to", body.last))
    )
    if not (body.source or body.ids or first or last):
        raise InputError("without", "names nothing; give source, ids, from or to, or leave it out")
    if first and last and Position.parse(first) > Position.parse(last):
        raise InputError("without.from", "must not be later than without.to")
    return Without(sources=body.source, ids=body.ids, first=first, last=last)
