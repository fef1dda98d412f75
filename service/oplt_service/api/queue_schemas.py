"""The requests and replies of the review queue."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, WithJsonSchema

from oplt_service.api.openapi import reference
from oplt_service.api.parameters import DEFAULT_TIMEOUT, MAX_TIMEOUT, AfterInBody, TimeoutInBody
from oplt_service.api.schemas import (
    EMBEDDING,
    FEATURES,
    NAME,
    TEXT,
    Body,
    Label,
    NamedLabel,
    closed_object,
    optional,
)

_RECORD = closed_object(
    {
        "text": TEXT,
        "features": FEATURES,
        "embedding": EMBEDDING,
        "id": NAME | {"description": "By default it is made from the text and the features."},
        "source": NAME | {"description": "Who or what it comes from. Its answer has this too."},
        "labels": {"type": "array", "items": NAME, "description": "Those that a machine proposes."},
        "labelled_by": {"const": "machine", "description": "It goes with `labels`."},
    },
    description="An input to label. It needs `text` or `features`.",
    examples=[{"id": "r1", "text": "Sourdough at altitude"}],
)
_ONE = reference("NewRecord")
RECORDS = {"anyOf": [_ONE, {"type": "array", "items": _ONE}], "$defs": {"NewRecord": _RECORD}}
Labeller = Literal["person", "machine"]


class ReviewerRequest(Body):
    reviewer: str = Field(
        min_length=1, max_length=200, description="Any name that no other reviewer uses."
    )


class ClaimRequest(ReviewerRequest):
    labelled_by: Labeller = Field(
        "person", description="A machine gets no record that has a proposal, or that was skipped."
    )
    k: int = Field(5, ge=1, le=100, description="The most labels to suggest.")
    language: str | None = Field(None, description="That of each `name`, where it has one.")
    after: AfterInBody = None
    timeout: TimeoutInBody = DEFAULT_TIMEOUT


class RecordRequest(ReviewerRequest):
    id: Label = Field(description="The record's.")


class AnswerRequest(RecordRequest):
    labels: list[Label] = Field(description="All the labels that apply.")
    rejected: list[Label] = Field([], description="Suggestions that the reviewer turned down.")
    version: str | None = Field(
        None,
        description="The claimed record's. With it, the answer is refused if the record has "
        "changed, or has had another answer since.",
    )
    labelled_by: Labeller = Field(
        "person", description="A machine's answer leaves the record `proposed`."
    )
    partial: bool = Field(
        False, description="For a machine: it has judged only `labels` and `rejected`."
    )
    source: Label = Field(
        None, description="That of a machine's example, to undo it by. By default its `reviewer`."
    )


class AcceptRequest(Body):
    precision: float = Field(ge=0.5, le=1, description="The share of labels that should be right.")
    dry_run: bool = Field(False, description="Only count the records.")
    timeout: float = Field(
        DEFAULT_TIMEOUT, ge=0, le=MAX_TIMEOUT, description="After these seconds, give a `cursor`."
    )
    cursor: int | None = Field(None, ge=0, le=2**53, description="From the last reply, to go on.")


class QueueTotals(BaseModel):
    time: float = Field(description="When they were counted, in Unix seconds.")
    waiting: int = Field(description="Records that nobody has been given.")
    proposed: int = Field(description="Those with a machine's labels, which no person has checked.")
    claimed: int = Field(description="Those with a reviewer, or left by one and next in line.")
    skipped: int = Field(description="Those that come last.")
    answered: int = Field(description="Those that a reviewer labelled.")
    accepted: int = Field(description="Those with the model's own labels.")
    bytes: int = Field(description="What all of them take.")
    max_bytes: int = Field(description="What they may take: the setting `queue_bytes`.")


class Queued(BaseModel):
    added: int = Field(description="How many records are new, or have gained a proposal.")
    duplicates: int = Field(description="How many were left out, as the queue has them.")
    erased: int = Field(description="How many were left out, as they were erased.")


class QueuedFile(Queued):
    without_id: int = Field(description="How many will be in the result by their text alone.")
    bad_lines: int = Field(description="How many `skip_bad` passed over.")
    notes: list[str] = Field(description="How the file was read, and each guess.")


class SuggestedLabel(NamedLabel):
    score: float = Field(description="From 0 to 1: the estimated chance that the label applies.")
    description: str = optional("What it is for, where a vocabulary says so.")


class Completion(NamedLabel):
    matched: str = Field(description="The name, former name, synonym or notation that fits.")
    exact: bool = Field(description="Whether the text is all of that, but for case and the like.")
    retired: bool = Field(description="Whether it is kept out of predictions.")


class Completions(BaseModel):
    total: int = Field(description="All the labels that match.")
    labels: list[Completion] = Field(
        description="Exact matches, then those that start so; else most used first."
    )


class ClaimedRecord(BaseModel):
    id: str = Field(description="By which to answer or skip it.")
    version: str = Field(description="Stands for the record as it is now, in an answer.")
    text: Annotated[Any, WithJsonSchema(TEXT)] = optional("As it was sent.")
    features: dict[str, float] = optional("As they were sent.")
    source: str = optional("As it was sent.")
    suggestions: list[SuggestedLabel] = Field(description="The model's best labels, best first.")
    proposed: list[NamedLabel] | None = Field(
        description="A machine's labels, or null if it has none. Empty proposes that none applies."
    )
    was_taken_back: bool = Field(description="Whether it has had an answer, which was taken back.")
    taken_back: list[NamedLabel] = Field(
        description="The labels of an answer that was taken back, but for those that went with it."
    )


class Claim(BaseModel):
    record: ClaimedRecord | None = Field(description="Null if no record is free.")
    queue: QueueTotals = Field(description="The queue's size.")


class Threshold(BaseModel):
    score: float = Field(description="The lowest score of an accepted label.")
    precision: float = Field(description="The estimated share of such labels that are right.")
    precision_interval: list[float] = Field(description="Its 95% interval: low, high.")
    labels: int = Field(description="How many of the model's best labels feedback has checked.")
    labelled_by: Labeller = Field(
        description="Whose feedback that is. With `machine`, the precision is only agreement with "
        "the machine, whose own mistakes it does not count."
    )


class AcceptedRecords(BaseModel):
    accepted: int = Field(description="How many records were accepted, or would be.")
    examined: int = Field(description="Of how many waiting ones, taken in a random order.")
    cursor: int | None = Field(description="Null, unless the time ran out before the last record.")
    threshold: Threshold | None = Field(description="Null if no score has shown that precision.")
    reason: str = optional("Why there is no threshold, and what would help.")


class Removed(BaseModel):
    removed: int = Field(description="How many records.")
