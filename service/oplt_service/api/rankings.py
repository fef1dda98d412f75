"""A ranking as a reply shows it: labels with scores, display names and, if asked, reasons."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from oplt import Example, UnknownLabelError
from oplt_service.api.schemas import optional

if TYPE_CHECKING:
    from oplt import OPLT


class Reason(BaseModel):
    feature: str = Field(description="A word, a pair of words or a feature's name.")
    weight: float = Field(description="What it added to the margins along the path.")


class Step(BaseModel):
    node: int = Field(description="Its `id` in the tree.")
    score: float = Field(description="Its factor of the raw score.")


class Scored(BaseModel):
    label: str = Field(description="As examples gave it.")
    score: float = Field(description="From 0 to 1: the estimated chance that the label applies.")
    name: str = optional("The display name, where a vocabulary gives one.")
    features: list[Reason] = optional("With `explain`: what raised it, strongest first.")
    path: list[Step] = optional("With `explain`: the nodes from the root to its leaf.")


class Ranking(BaseModel):
    labels: list[Scored] = Field(description="Best first. None if all of the input is new.")
    prediction_id: str = optional("With `remember`: stands for the input in later feedback.")
    expires: int = optional("With `remember`: until when it does, in Unix seconds.")


def shown(
    model: "OPLT", example: Example, ranked: Sequence[tuple[str | int, float]], explain: bool
) -> dict[str, Any]:
    labels: list[dict[str, Any]] = []
    for label, score in ranked:
        item = {"label": str(label), "score": float(score)}
        if (name := display_name(model, label)) is not None:
            item["name"] = name
        labels.append(item)
    if explain and ranked:
        explanations = model.explain_one(example, [label for label, _ in ranked])
        for item, explanation in zip(labels, explanations, strict=True):
            features, path = explanation.features, explanation.path
            item["features"] = [{"feature": word, "weight": float(w)} for word, w in features]
            item["path"] = [{"node": int(node), "score": float(factor)} for node, factor in path]
    return {"labels": labels}


def display_name(model: "OPLT", label: str | int) -> str | None:
    try:
        return model.label_info(label).name
    except UnknownLabelError:  # It was renamed or merged since it was ranked.
        return None
