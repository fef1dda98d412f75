"""What the client takes and hands back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypedDict

from oplt import Example, Explanation, OpltError

Input = str | Example | Mapping[str, Any]
"""A text, an example, or an object with `text` and `features`."""
OnProgress = Callable[[int, int | None], None]
"""Hears of the bytes moved so far, and of their total where it is known."""


class ServiceError(OpltError):
    """The service refused a request, or could not be reached: then `status` is None."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})" if self.status else self.detail


class Scored(NamedTuple):
    label: str
    score: float
    name: str | None = None


class Prediction(NamedTuple):
    labels: list[Scored]
    position: str
    explanations: Sequence[Explanation] = ()
    """With `explain`, one for each label."""
    prediction_id: str | None = None
    """With `remember`. Feedback may give it in place of the input until `expires`, a Unix time."""
    expires: int | None = None

    @classmethod
    def of(cls, result: Mapping[str, Any], position: str) -> Self:
        labels = [Scored(*map(one.get, Scored._fields)) for one in result["labels"]]
        explanations = [
            Explanation(
                [(reason["feature"], reason["weight"]) for reason in one["features"]],
                [(step["node"], step["score"]) for step in one["path"]],
            )
            for one in result["labels"]
            if "path" in one
        ]
        remembered = result.get("prediction_id"), result.get("expires")
        return cls(labels, position, explanations or (), *remembered)


class Skipped(NamedTuple):
    example: int | None
    """The example's index in its request."""
    reason: str


class Receipt(NamedTuple):
    """Feedback is in the log at `position`. The counts are None unless it was waited for."""

    accepted: int
    position: str
    learned: int | None = None
    duplicates: int | None = None
    skipped: Sequence[Skipped] = ()


class RankOptions(TypedDict, total=False):
    k: int
    threshold: float
    include: Collection[str]
    exclude: Collection[str]
    select: str
    explain: bool
    remember: bool
    after: str
    timeout: float
