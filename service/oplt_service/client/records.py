"""The client's arguments and results. Results are not tuples, so that they can gain fields."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, TypedDict, TypeVar, cast

from oplt import Example, Explanation, OpltError, Section

Input = str | Example | Mapping[str, Any]
"""A text, an example, or an object with `text` and `features`."""
OnProgress = Callable[[int, int | None], None]
"""Called with the bytes moved so far, and their total where it is known."""
_Record = TypeVar("_Record")


class ServiceError(OpltError):
    """The service refused a request, or could not be reached.

    Its `code` is one of the service's; or `no_answer`; or `http_error` for a reply that is not
    the service's, such as a proxy's.

    Args:
        status: The HTTP status, or None if there was no answer.
        detail: The cause in words, which may change from release to release.
        code: The kind of error, which does not change.
        field: Where the request is wrong, as in `[1].text`, or "" if at no one place.

    >>> try:
    ...     client.feedback([{"text": "Rye", "labels": []}, {"text": 7, "labels": []}])
    ... except ServiceError as error:
    ...     print(error.status, error.code, error.field)
    422 invalid_input [1].text
    """

    code = "http_error"

    def __init__(
        self, status: int | None, detail: str, *, code: str | None = None, field: str = ""
    ) -> None:
        super().__init__(status, detail, code=code or (None if status else "no_answer"))
        self.status, self.detail, self.field = status, detail, field

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})" if self.status else self.detail


@dataclass(frozen=True, slots=True, kw_only=True)
class Scored:
    """A predicted label.

    Args:
        label: The label.
        score: From 0 to 1.
        name: The name that a vocabulary gave it, in the `language` that was asked for.
        notation: Its code in that vocabulary.
        paths: Each way from the top of the taxonomy down to a parent. A step has its `label`, and
            perhaps a `name` and a `notation`.
        family: Its family, where the model declares one with its prefix.

    >>> best = client.predict("rye").labels[0]
    >>> best.label, 0 < best.score <= 1, best.name
    ('bread', True, None)
    """

    label: str
    score: float
    name: str | None = None
    notation: str | None = None
    paths: Sequence[Sequence[Mapping[str, str]]] = ()
    family: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """The answer for one input.

    Args:
        labels: Best first.
        position: How far in the log the model had learned.
        explanations: With `explain`, one for each label.
        prediction_id: With `remember`. Feedback may give it in place of the input.
        expires: The Unix time until which it may.

    >>> prediction = client.predict("rye", remember=True)
    >>> client.feedback({"prediction_id": prediction.prediction_id, "labels": ["bread"]}).accepted
    1
    """

    labels: list[Scored]
    position: str
    explanations: Sequence[Explanation] = ()
    prediction_id: str | None = None
    expires: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    """An example that was logged, but that the model did not learn.

    Args:
        index: Its place in the request, from 0, or None for the request as a whole.
        reason: Why, in words.

    >>> info = client.reconfigure(max_labels=2)
    >>> client.feedback({"text": "Green leaves", "labels": ["tea"]}, wait=True).skipped[0].index
    0
    """

    index: int | None
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """The answer to feedback.

    Args:
        accepted: How many examples were sent.
        position: Their place in the log.
        learned: How many were learned, or None if that was not waited for.
        duplicates: How many the model had before, or None likewise.
        skipped: Those that the model refused.
        erased: How many were left out, as they had been erased.
        note: What a withdrawal leaves in a model that keeps no examples.

    >>> receipt = client.feedback([{"id": 1, "text": "Rye", "labels": ["bread"]}] * 2, wait=True)
    >>> receipt.accepted, receipt.learned, receipt.duplicates
    (2, 1, 1)
    """

    accepted: int
    position: str
    learned: int | None = None
    duplicates: int | None = None
    skipped: Sequence[Skipped] = ()
    erased: int = 0
    note: str | None = None


class Filters(TypedDict, total=False):
    source: str | None
    label: str | None
    id: str | None
    first: str | date | None
    last: str | date | None
    status: str | None


class RankOptions(TypedDict, total=False):
    k: int
    threshold: float
    include: Collection[str]
    exclude: Collection[str]
    known: Collection[str]
    select: str
    back_off: bool
    alternatives: bool
    language: str
    explain: bool
    remember: bool
    reviewed: bool
    after: str
    timeout: float


def read_prediction(result: Mapping[str, Any], position: str) -> Prediction:
    explanations = [
        Explanation(
            features=[(reason["feature"], reason["weight"]) for reason in one["features"]],
            path=[(step["node"], step["score"]) for step in one["path"]],
            neighbours=[(near["id"], near["similarity"]) for near in one.get("neighbours", ())],
            sections=[read_record(Section, section) for section in one.get("sections", ())],
        )
        for one in result["labels"]
        if "path" in one
    ]
    labels = [read_record(Scored, one, paths=one.get("paths", ())) for one in result["labels"]]
    return read_record(
        Prediction, result, labels=labels, position=position, explanations=explanations or ()
    )


def read_record(kind: type[_Record], reply: Mapping[str, Any], **given: object) -> _Record:
    """A newer service may say more than this client has fields for."""
    names = (field.name for field in fields(cast(Any, kind)))
    return kind(**{name: reply.get(name) for name in names} | given)
