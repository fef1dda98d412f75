"""The shapes of requests and replies, as OpenAPI shows them."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from oplt import Settings
from oplt_service.api.serving import DEFAULT_TIMEOUT, MAX_TIMEOUT

_NAME = {"type": ["string", "integer"]}
_NAMES = {"type": "array", "items": _NAME}
_TEXT = {
    "description": "A string, or an object of named strings.",
    "anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"type": "string"}}],
}
_FEATURES = {"type": "object", "additionalProperties": {"type": "number"}}
_INPUT = {
    "type": "object",
    "properties": {"text": _TEXT, "features": _FEATURES},
    "additionalProperties": False,
}
_TERM = {
    "type": "object",
    "properties": {
        "label": _NAME,
        "name": {"type": ["string", "null"], "description": "null retires the label."},
    },
    "required": ["label", "name"],
    "additionalProperties": False,
}
EXAMPLE = {
    "title": "Example",
    "type": "object",
    "properties": {
        "text": _TEXT,
        "features": _FEATURES,
        "prediction_id": {"type": "string", "description": "In place of the text and features."},
        "labels": _NAMES | {"description": "All the labels that apply. Required unless partial."},
        "partial": {"type": "boolean", "description": "Labels left out are unknown, not wrong."},
        "rejected": _NAMES | {"description": "Labels that a person turned down."},
        "id": _NAME | {"description": "Sent again with the same content, it is a duplicate."},
        "source": _NAME | {"description": "Who or what sent it."},
    },
    "additionalProperties": False,
    "examples": [{"text": "Sourdough at altitude", "labels": ["bread", "high altitude"]}],
}

# The library checks these values, with the same rules and words as everywhere else.
Name = Annotated[Any, WithJsonSchema(_NAME)]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")]
Timeout = Annotated[float, Query(ge=0, le=MAX_TIMEOUT, description="Seconds to wait at most.")]


def settings_schema() -> dict[str, Any]:
    properties = {}
    for setting in fields(Settings):
        rules, annotation = setting.metadata, str(setting.type)
        kinds = {"bool": "boolean", "int": "integer", "float": "number", "None": "null"}
        types = [kind for word, kind in kinds.items() if word in annotation] or ["string"]
        facets = {
            "type": [*types, "string"] if setting.name == "max_memory" else types,
            "description": rules["help"],
            "default": setting.default,
            "enum": list(rules["choices"]) or None,
            "minimum": rules["low"],
            "maximum": rules["high"],
        }
        properties[setting.name] = {key: v for key, v in facets.items() if v is not None}
    schema = {"title": "Settings", "type": "object", "properties": properties}
    return schema | {"additionalProperties": False, "examples": [{"max_memory": "500MB"}]}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Options(Body):
    k: int | None = Field(
        None, ge=1, description="The most labels to return: 5, or all of a threshold or a set."
    )
    threshold: float | None = Field(None, ge=0, le=1, description="The lowest score to return.")
    include: list[Name] | None = Field(None, description="Choose among these labels only.")
    exclude: list[Name] | None = Field(None, description="Never return these labels.")
    select: Literal["f1", "jaccard", "hamming", "rare"] | None = Field(
        None, description="The set that is best by one of the model's costs, or rare labels first."
    )
    explain: bool = Field(False, description="Give each label's features and path.")
    remember: bool = Field(False, description="Keep the input for feedback. Needs the write scope.")
    after: str | None = Field(None, description="First wait until this position is learned.")
    timeout: float = Field(DEFAULT_TIMEOUT, ge=0, le=MAX_TIMEOUT, description="Of that wait.")


class Predict(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "sourdough", "k": 5}]})
    text: Annotated[Any, WithJsonSchema(_TEXT)] = None
    features: Annotated[Any, WithJsonSchema(_FEATURES)] = None


class PredictBatch(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": [{"text": "rye"}]}]})
    inputs: list[Annotated[Any, WithJsonSchema({"anyOf": [{"type": "string"}, _INPUT]})]]


class VocabularyBody(Body):
    # Pydantic would hold the GIL while it checked 100,000 of these.
    labels: list[Annotated[Any, WithJsonSchema(_TERM)]]
    teach: bool = Field(False, description="Teach each label its own name.")


class SkipBody(Body):
    position: str


class Reason(BaseModel):
    feature: str
    weight: float


class Step(BaseModel):
    node: int
    score: float


class Scored(BaseModel):
    label: str
    score: float
    name: str | None = Field(None, description="Present where a vocabulary gives one.")
    features: list[Reason] | None = Field(None, description="With explain: what raised it.")
    path: list[Step] | None = Field(None, description="With explain: from the root to its leaf.")


class Ranking(BaseModel):
    labels: list[Scored]
    prediction_id: str | None = Field(None, description="With remember.")
    expires: int | None = Field(None, description="When that id does, in Unix seconds.")


class Prediction(Ranking):
    position: str


class Predictions(BaseModel):
    results: list[Ranking]
    position: str


class Logged(BaseModel):
    position: str


class Accepted(Logged):
    accepted: int


class Refusal(BaseModel):
    index: int | None
    reason: str


class Applied(Accepted):
    learned: int
    duplicates: int
    skipped: list[Refusal]


class Stop(BaseModel):
    kind: Literal["gap", "newer", "failure", "file"]
    position: str
    detail: str
    missing: int | None


class ModelInfo(BaseModel):
    name: str
    settings: dict[str, Any]
    limits: dict[str, int]
    examples: int
    labels: int
    position: str
    lag: int = Field(description="Events that are logged and not yet applied by this replica.")
    skipped: int
    memory_bytes: int
    snapshot: str | None = Field(description="The position of the newest known snapshot.")
    stopped: Stop | None = Field(description="Why the model predicts but does not learn.")
    warnings: list[str]


class ModelList(BaseModel):
    models: list[ModelInfo]
    unavailable: dict[str, str] = Field(description="Why other models cannot be described.")


class SkippedEvent(BaseModel):
    position: str
    index: int | None
    id: str | None
    reason: str


class SkippedPage(BaseModel):
    total: int = Field(description="All that were ever skipped. The latest 1000 are listed.")
    skipped: list[SkippedEvent]


class Digest(Logged):
    digest: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
