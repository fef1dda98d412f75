"""A ranking as a reply shows it: labels with scores, display names and, if asked, reasons."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oplt import Example, UnknownLabelError

if TYPE_CHECKING:
    from oplt import OPLT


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
        for item, (features, path) in zip(labels, explanations, strict=True):
            item["features"] = [{"feature": word, "weight": float(w)} for word, w in features]
            item["path"] = [{"node": int(node), "score": float(factor)} for node, factor in path]
    return {"labels": labels}


def display_name(model: "OPLT", label: str | int) -> str | None:
    try:
        return model.label_info(label).name
    except UnknownLabelError:  # It was renamed or merged since it was ranked.
        return None
