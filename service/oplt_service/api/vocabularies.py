"""The body of a vocabulary request, checked and made into one event."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, WithJsonSchema

from oplt import Example, InputError
from oplt_service.api.bodies import parse_as
from oplt_service.api.schemas import NAME, Body, closed_object
from oplt_service.events import Limits, Vocabulary, encode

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


def read_vocabulary(limits: Limits, body: bytes) -> Vocabulary:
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


def check_label(limits: Limits, field: str, value: object) -> str:
    """A label by the rules that hold for one in an example."""
    try:
        (label,) = Example.from_dict({"text": "", "labels": [value]}).labels
    except InputError as error:
        raise InputError(field, error.rule) from None
    limits.check_label(field, label)
    return label


def _check_term(limits: Limits, term: object) -> tuple[str, str | None]:
    if not isinstance(term, dict) or term.keys() != {"label", "name"}:
        raise InputError("", "must be an object with a label and a name, which may be null")
    name = term["name"]
    if not isinstance(name, str | None):
        raise InputError("name", "must be a string, or null to retire the label")
    label = check_label(limits, "label", term["label"])
    try:
        Example.from_dict({"text": name or ""}, labelled=False)
    except InputError as error:
        raise InputError("name", error.rule) from None
    limits.check_label("name", name or "")
    return label, name
