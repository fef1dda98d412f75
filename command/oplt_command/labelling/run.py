"""A run: each worker claims a record, asks about it, saves the reply, and gives the answer."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from oplt.data.answer import Answer
from oplt.data.example import MACHINE
from oplt_command.labelling.endpoint import (
    BUSY_TRIES,
    PAID_TRIES,
    CallError,
    Endpoint,
    RateLimitError,
)
from oplt_command.labelling.question import Choice, Question, Questions
from oplt_command.labelling.replies import Replies, Saved
from oplt_command.terminal import say
from oplt_service.client import Client, ServiceError

# In seconds. The longest, with the longest --timeout, stays within the five minutes of a claim.
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 90
# Records between two looks at the quality. Their claims show the model what the queue is like.
_CHECK_EVERY = 25
# A machine never gets a skipped record again, so a cause that most records share must end the run.
_MOST_FAILED = 10
_NOTHING: Answer[str] = Answer((), (), True)


class _LeaveError(Exception):
    """No more is to be paid for this record now: the run is ending, or another reviewer has it."""


@dataclass
class Run:
    client: Client
    endpoint: Endpoint
    questions: Questions
    replies: Replies
    source: str
    budget: int
    precision: float | None
    counts: Counter[str] = field(default_factory=Counter)
    stopped_by: str | None = None
    _failed_in_a_row: list[str] = field(default_factory=list)
    _stopped: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def stop(self, reason: str) -> None:
        """No call begins after this. The replies to those under way are still used."""
        self.stopped_by = self.stopped_by or reason
        self._stopped.set()

    def deliver_saved(self) -> None:
        for saved in self.replies.all():
            if saved.answer:
                self._deliver(saved, saved.answer)

    def work(self, reviewer: str) -> None:
        try:
            while not self._stopped.is_set():
                if len(self._failed_in_a_row) >= _MOST_FAILED:
                    cause = f"{_MOST_FAILED} records in a row failed, and were skipped"
                    raise self.endpoint.stopped(cause, "if they are long, lower --max-characters")
                if self.counts["calls"] >= self.budget:
                    self.stop("budget")
                elif claimed := self.questions.claim(self.client, reviewer):
                    with suppress(_LeaveError):
                        self._label(reviewer, claimed)
                else:
                    return
        except BaseException:
            self.stop("error")
            raise

    def _label(self, reviewer: str, claimed: Mapping[str, Any]) -> None:
        def hold() -> None:
            held = self.client.claim_record(reviewer, k=1, labelled_by=MACHINE)
            if not held or (held["id"], held["version"]) != (saved.id, saved.version):
                raise _LeaveError

        saved = Saved(reviewer, claimed["id"], claimed["version"], None)
        earlier = self.replies.get(saved.id)
        is_wide = earlier is not None and earlier.version == saved.version
        while not saved.answer:
            question = self.questions.about(claimed, wide=is_wide)
            choice = self._choice(saved.id, question, hold)
            if choice is None:
                saved = saved._replace(answer=_NOTHING)
            elif not question.needs_widening(choice):
                saved = saved._replace(answer=question.answer(choice))
            self.replies.save(saved)
            if is_wide := not saved.answer:
                hold()
        done = self._deliver(saved, saved.answer)
        if self.precision and done % _CHECK_EVERY == 0:
            interval = self.client.quality()["intervals"]["p@1"]
            if interval and interval[0] >= self.precision:
                self.stop("precision")

    def _choice(self, id_: str, question: Question, hold: Callable[[], None]) -> Choice | None:
        """None if the record is to be left to people."""
        if question.is_empty:
            say(f"Skipped the record {id_}: it has nothing to read, or no label can be offered.")
            return None
        try:
            choice = self._ask(question, hold, BUSY_TRIES)
            self._failed_in_a_row.clear()
            return choice
        except RateLimitError as error:
            raise self.endpoint.stopped(error, "run this later, or lower --parallel") from None
        except CallError as error:
            cause = str(error)
        # The record is to blame only if the same question succeeds without it.
        try:
            hold()
            self._ask(question.without_record(), hold, PAID_TRIES)
        except CallError as error:
            advice = "a test without any record failed, so the records stay in the queue"
            raise self.endpoint.stopped(error, advice) from None
        self._failed_in_a_row.append(id_)
        say(f"Skipped the record {id_}: {cause}.")
        return None

    def _ask(self, question: Question, hold: Callable[[], None], most: int) -> Choice:
        """`hold` renews the claim."""
        tries = 0
        while True:
            try:
                return self._call(question)
            except CallError as error:
                if error.pause > _LONGEST_PAUSE:
                    advice = f"it asks for a pause of {error.pause:.0f} seconds, so run this later"
                    raise self.endpoint.stopped(error, advice) from None
                if (tries := tries + 1) >= min(error.tries, most):
                    raise
                if self._stopped.wait(max(error.pause, _FIRST_PAUSE * 2 ** (tries - 1))):
                    raise _LeaveError from None
                hold()

    def _call(self, question: Question) -> Choice:
        with self._lock:
            if self.counts["calls"] >= self.budget:
                self.stop("budget")
            if self._stopped.is_set():
                raise _LeaveError
            self.counts["calls"] += 1
        reply = self.endpoint.call(question.request())
        with self._lock:
            self.counts.update(tokens_in=reply.tokens_in, tokens_out=reply.tokens_out)
        if reply.content is None:
            raise CallError("the language model refused", 1)
        try:
            return question.read(reply.content)
        except ValueError:
            raise CallError("the reply does not keep to the JSON schema", PAID_TRIES) from None

    def _deliver(self, saved: Saved, answer: Answer[str]) -> int:
        """Returns how many records are done."""
        try:
            outcome = self._answer(saved, answer)
        except ServiceError as error:
            if error.code not in ("record_taken", "unknown_record"):
                raise
            outcome = "taken"
        self.replies.remove(saved.id)
        with self._lock:
            self.counts.update([outcome, "records"])
            return self.counts["records"]

    def _answer(self, saved: Saved, answer: Answer[str]) -> str:
        if answer.labels or answer.rejected or not answer.partial:
            try:
                self.client.answer_record(
                    saved.reviewer,
                    saved.id,
                    answer.labels,
                    rejected=answer.rejected,
                    partial=answer.partial,
                    version=saved.version,
                    labelled_by=MACHINE,
                    source=self.source,
                )
                has_none = all(map(self.questions.families.is_mark, answer.labels))
                return "unmatched" if has_none and answer.partial else "labelled"
            except ServiceError as error:
                if error.status not in (413, 422):
                    raise
                say(f"Skipped the record {saved.id}: the service refused its answer. {error}")
        self.client.skip_record(saved.reviewer, saved.id)
        return "skipped"
