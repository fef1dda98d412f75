"""The steps that a record takes: it is added, claimed, and then skipped, answered or accepted.

A machine's answer does not finish a record, but leaves it proposed, for a person to check.

A record's rank orders it within its state. Waiting and proposed records are in a random order,
claimed ones by the end of their claims, skipped ones oldest first, and answered ones newest first.
"""

import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest

from oplt import ConflictError, Example, InputError, UnknownLabelError
from oplt.features.encoder import check_size, embed
from oplt.formats.review import row_id
from oplt_service.errors import UnavailableError
from oplt_service.events import Feedback, Position, encode
from oplt_service.events.limits import RECORD_SOURCE
from oplt_service.log.queue import RANKS, Proposal, Queue, Record, State, place_of
from oplt_service.queue import choice, proposals
from oplt_service.queue.ids import SeenIds, check_same
from oplt_service.replica.served import ServedModel

CLAIM_SECONDS = 300
# Records that one choice compares. More take longer, and on held-out data taught no faster.
_SAMPLE = 50
# The share of records chosen at random. Their answers show how right the model is where it is sure.
_AT_RANDOM = 0.1
# The share of the other proposed records that are random too. Disputed ones show single slips, but
# they are atypical and repeat the confusions already found, so alone they teach less.
_CHECKS_AT_RANDOM = 0.75
_ATTEMPTS = 20
_INPUT = ("text", "features", "embedding")
Answer = Mapping[str, object]
"""The fields of an example that a reviewer gives, not yet checked."""


class Acceptance(NamedTuple):
    accepted: int
    examined: int
    cursor: int | None
    """Where to go on, if the time ran out."""


class Logged(NamedTuple):
    position: Position | None = None
    """None in a retry that logs nothing."""
    examples: int = 0


class Review:
    """One model's queue. Every method blocks, and is safe beside any other on any replica."""

    def __init__(self, store: Queue, served: ServedModel) -> None:
        self._store, self._served, self._name = store, served, served.name

    def add(self, examples: Sequence[Example], room: int) -> Counter[str]:
        """Add all that are new and were not erased, or none. Each has passed `check`.

        A machine's labels are proposed, also for a record that the queue has without any.
        """
        kept = [one for one in examples if not self._served.is_erased(replace(one, id=_id_of(one)))]
        records: dict[str, Record] = {}
        embedded = embed(self._served.model.recipe.settings, kept)
        for given, example in zip(kept, embedded, strict=True):
            record = Record(id_ := _id_of(given), _input_of(example), example.source)
            record = replace(record, rank=place_of(id_))
            if example.is_by_machine:
                labels = self._labels_to_show(self._as_meant(example))
                record = _proposed(record, Proposal(labels, _now()))
            records.setdefault(id_, record)
        if (added := self._store.add(self._name, [*records.values()], room)) is None:
            rule = "download and remove the finished records, or raise the limit"
            detail = f"The queue would hold more than {room} bytes (queue_bytes); {rule}."
            raise ConflictError("", detail, code="queue_full")
        if added < len(records):
            added += sum(
                self._add_proposal(r.id, r.proposal) for r in records.values() if r.proposal
            )
        return Counter(added=added, duplicates=len(kept) - added, erased=len(examples) - len(kept))

    def check(self, example: Example, seen: SeenIds) -> None:
        """Raise what would refuse a record. `seen` has those that came with it."""
        if example.embedding is not None:
            check_size(self._served.model.recipe.settings, example.embedding)
        if example.is_by_machine:
            self._as_meant(example)
        seen.check(example)
        if example.id is not None and (known := self._store.get(self._name, example.id)):
            check_same(example.id, example, known.input)

    def is_erased(self, record: Record) -> bool:
        """Such a record may be here until the eraser removes it, and is shown to nobody."""
        return self._served.state.erased.has(record.as_item())

    def claim(self, reviewer: str, *, is_machine: bool) -> Record | None:
        """The record that the reviewer holds, or else the next. Its claim starts anew."""
        for _ in range(_ATTEMPTS):
            is_empty = True
            for record in filterfalse(self.is_erased, self._candidates(reviewer, is_machine)):
                is_empty, claimed = False, _claimed(record, reviewer)
                if self._store.swap(self._name, [claimed]):
                    return claimed
                if record.reviewer == reviewer:
                    break  # Another request of theirs came between, and they may still hold it.
            if is_empty:
                return None
        raise UnavailableError("Other reviewers took each record first. Retry.")

    def skip(self, reviewer: str, id_: str) -> None:
        """Put a record behind all that wait."""
        while (record := self._open_to(reviewer, id_)).state not in ("answered", "accepted"):
            skipped = replace(record, state="skipped", rank=_now(), reviewer=None, was_skipped=None)
            if self._store.swap(self._name, [skipped]):
                return

    def answer(
        self, reviewer: str, id_: str, answer: Answer, version: str | None, ticket: bytes
    ) -> Logged:
        """Mark a record as answered and log its feedback, in one step.

        With a `version`, the record must be as it was claimed, unless this is a retry.
        """
        model = self._served.model
        while True:
            record = self._open_to(reviewer, id_)
            example = self._answered(record, answer)
            is_retry = record.state == "answered" and {*record.labels} == {*example.labels}
            if not is_retry:
                _check_version(record, version)
            # The suggestions from before the first answer come back if it is taken back.
            scores = record.scores
            if scores is None:
                (scores,) = choice.likely_labels(model, [record])
            record = replace(record, state="answered", rank=RANKS - _now(), reviewer=reviewer)
            record = replace(record, labels=example.labels, scores=scores, finished=_now())
            if logged := self._log(replace(record, was_skipped=None), [example], ticket):
                return logged

    def propose(
        self, reviewer: str, id_: str, answer: Answer, version: str | None, ticket: bytes
    ) -> Logged:
        """As `answer`, for a machine. A record takes one proposal, and none once it is answered."""
        while True:
            record = self._get(id_)
            example = self._answered(record, answer)
            given = {name: value for name, value in example.to_dict().items() if name in answer}
            if earlier := record.proposal:
                if not (earlier.example and _is_same(earlier.example, given)):
                    raise ConflictError("id", "has a machine's labels already", code="record_taken")
                self._store.swap(self._name, [record])  # A retry too waits for Redis's replicas.
                return Logged()
            if record.state == "answered":
                raise ConflictError("id", "was answered by a person", code="record_taken")
            if self._served.is_erased(example):
                raise ConflictError("source", "is being erased; wait", code="erasure_running")
            _check_open(record, reviewer)
            _check_version(record, version)
            proposal = Proposal(self._labels_to_show(example), _now(), given, position="")
            if logged := self._log(_proposed(record, proposal), [example], ticket):
                return logged

    def take_back(self, reviewer: str, id_: str, ticket: bytes) -> Logged:
        """Give an answered record back to its reviewer, and withdraw its example.

        A machine's example that the answer had replaced is learned again.
        """
        while (record := self._open_to(reviewer, id_)).state == "answered":
            examples = [Example(id=record.id, source=record.source, withdrawn=True)]
            if (proposal := record.proposal) and proposals.is_learned(record, self._served.state):
                (given,) = choice.as_examples(self._served.model, [record])
                examples.append(Example.from_dict(given.to_dict() | (proposal.example or {})))
                record = replace(record, proposal=replace(proposal, index=1, position=""))
            if logged := self._log(_claimed(record, reviewer), examples, ticket):
                return logged
        if record.reviewer != reviewer or record.scores is None:
            raise ConflictError("id", "has no answer to take back", code="not_answered")
        self._store.swap(self._name, [_claimed(record, reviewer)])
        return Logged()

    def accept(
        self, threshold: choice.Threshold, cursor: int, seconds: float, *, dry_run: bool
    ) -> Acceptance:
        """Give the model's own labels to the waiting records that it is sure of. Logs nothing."""
        accepted, examined, deadline = 0, 0, time.monotonic() + seconds
        for page in self._store.pages(self._name, "waiting", cursor):
            if examined and time.monotonic() > deadline:
                return Acceptance(accepted, examined, cursor)
            pairs = zip(page, choice.likely_labels(self._served.model, page), strict=True)
            sure = [
                replace(record, state="accepted", labels=[*likely], scores=likely, finished=_now())
                for record, likely in pairs
                if choice.is_sure(likely, threshold, self._served.model.labels.families)
            ]
            accepted += len(sure) if dry_run or not sure else self._store.swap(self._name, sure)
            examined, cursor = examined + len(page), page[-1].rank
        return Acceptance(accepted, examined, None)

    def remove(self, states: Sequence[State], before: float | None) -> int:
        """Records that got their labels after `before`, in seconds, stay."""
        removed, latest = 0, math.inf if before is None else before * 10**6
        for page in self._store.pages(self._name):
            if ids := [r.id for r in page if r.state in states and _labelled_at(r) < latest]:
                removed += self._store.remove(self._name, ids)
        return removed

    def _candidates(self, reviewer: str, is_machine: bool) -> Iterator[Record]:
        """The reviewer's latest claim, the claims that ended, a sample, and what was skipped."""
        claimed = [*chain.from_iterable(self._store.pages(self._name, "claimed"))]
        if is_machine:
            claimed = [record for record in claimed if not (record.proposal or record.was_skipped)]
        yield from (record for record in reversed(claimed) if record.reviewer == reviewer)
        yield from (record for record in claimed if record.rank < _now())
        model, totals = self._served.model, self._store.totals(self._name)
        waiting, proposed = totals["waiting"], 0 if is_machine else totals["proposed"]
        # A person's answer in a machine's place leaves the count of examples as it was.
        chance = random.Random(f"{reviewer} {model.n_examples} {proposed}")
        start, is_random = chance.randrange(RANKS), chance.random() < _AT_RANDOM
        # A random record is a fair sample of both kinds. The others check and teach equally often,
        # as the kind with few records may well have the most useful ones.
        weights = (waiting, proposed) if is_random else (min(waiting, 1), min(proposed, 1))
        kinds: list[State] = ["waiting"] if is_machine else ["waiting", "proposed"]
        if chance.random() * sum(weights) < weights[1]:
            kinds.reverse()
        sample = next(filter(None, (self._sample(state, start) for state in kinds)), None)
        if not sample:
            yield from () if is_machine else self._first("skipped", -1, _SAMPLE)
        elif is_random or (sample[0].proposal and chance.random() < _CHECKS_AT_RANDOM):
            yield from sample
        elif sample[0].proposal:
            yield from choice.best_checks_first(model, sample)
        else:
            yield from choice.most_useful_first(model, sample, self._served.traffic)

    def _sample(self, state: State, start: int) -> list[Record]:
        sample = self._first(state, start, _SAMPLE)
        if len(sample) < _SAMPLE:
            more = self._first(state, -1, _SAMPLE - len(sample))
            sample += [record for record in more if record.rank <= start]
        return sample

    def _first(self, state: State, after: int, count: int) -> list[Record]:
        return [record for _, record in self._store.read(self._name, state, after, count)]

    def _get(self, id_: str) -> Record:
        if (record := self._store.get(self._name, id_)) is None or self.is_erased(record):
            rule = "is not in the queue; it may have been removed or erased"
            raise ConflictError("id", rule, code="unknown_record")
        return record

    def _open_to(self, reviewer: str, id_: str) -> Record:
        _check_open(record := self._get(id_), reviewer)
        return record

    def _add_proposal(self, id_: str, proposal: Proposal) -> bool:
        """False if the record has one already, or a person's answer. A claim goes on."""
        while record := self._store.get(self._name, id_):
            if record.proposed is not None or record.state == "answered":
                break
            changed = _proposed(record, proposal)
            if record.state == "claimed":
                changed = replace(record, proposal=proposal)
            if self._store.swap(self._name, [changed]):
                return True
        return False

    def _answered(self, record: Record, answer: Answer) -> Example:
        (given,) = choice.as_examples(self._served.model, [record])
        return self._as_meant(self._served.limits.read_example(given.to_dict() | {**answer}))

    def _as_meant(self, example: Example) -> Example:
        """Raises the error for which the model would refuse its labels."""
        labels, settings = self._served.model.labels, self._served.model.recipe.settings
        try:
            labels.check_example(example.labels, settings)
        except UnknownLabelError as error:  # As in feedback, it is a fault of the body.
            raise InputError(error.field, error.rule, code=error.code) from None
        return labels.as_meant(example, settings)

    def _labels_to_show(self, example: Example) -> list[str] | None:
        """Without the marks of families. None for a partial example that has no other."""
        families = self._served.model.labels.families
        labels = [label for label in example.labels if not (families and families.is_mark(label))]
        return None if example.partial and not labels else labels

    def _log(self, record: Record, examples: list[Example], ticket: bytes) -> Logged | None:
        """None if the record has changed since it was read."""
        served, families, items = self._served, self._served.model.labels.families, []
        for example in examples:
            if families and not (example.withdrawn or example.partial):  # All were judged.
                example = replace(example, labels=families.completed(example.labels))
            items.append(example.to_dict())
            if example.is_by_machine:
                items[-1][RECORD_SOURCE] = record.source
        is_new = any(one.withdrawn or one.is_by_machine for one in examples)
        event = Feedback(orjson.dumps(items if items[1:] else items[0]), needs_format_3=is_new)
        served.limits.check_size("id", len(event.json))

        def append(event: Feedback) -> Position | None:
            return self._store.swap_and_log(self._name, record, encode(event) | {b"ticket": ticket})

        if position := served.log_feedback(event, append):
            served.progress.logged(position, len(event.json))
            served.wake()
        return Logged(position, len(items)) if position else None


def version_of(record: Record) -> str:
    """It changes with each answer, and if another input is queued under the id."""
    shown = [record.input.get("text"), record.input.get("features"), record.finished]
    return xxh3_64_hexdigest(orjson.dumps(shown, option=orjson.OPT_SORT_KEYS))


def _input_of(example: Example) -> dict[str, Any]:
    return {name: value for name, value in example.to_dict().items() if name in _INPUT}


def _id_of(example: Example) -> str:
    has_input = example.text is not None or example.features
    return example.id or row_id(example.text if has_input else _input_of(example), example.features)


def _claimed(record: Record, reviewer: str) -> Record:
    if record.state == "skipped":
        record = replace(record, was_skipped=True)
    return replace(record, state="claimed", reviewer=reviewer, rank=_now() + CLAIM_SECONDS * 10**6)


def _proposed(record: Record, proposal: Proposal) -> Record:
    """Of all that happened to the record before, nothing stays."""
    fresh = Record(record.id, record.input, record.source, proposal=proposal, stored=record.stored)
    if proposal.labels is None:
        return replace(fresh, state="skipped", rank=_now())
    return replace(fresh, state="proposed", rank=place_of(record.id))


def _is_same(earlier: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    is_alike = all(earlier.get(name) == given.get(name) for name in ("source", "partial"))
    return is_alike and {*earlier["labels"]} == {*given["labels"]}


def _labelled_at(record: Record) -> int:
    return max(record.finished or 0, record.proposal.time if record.proposal else 0)


def _check_open(record: Record, reviewer: str) -> None:
    """Refuse a record that another reviewer holds or has answered."""
    if record.reviewer != reviewer:
        if record.state == "answered":
            raise ConflictError("id", "was answered by another reviewer", code="record_taken")
        if record.state == "claimed" and record.rank >= _now():
            raise ConflictError("id", "is with another reviewer now", code="record_taken")


def _check_version(record: Record, version: str | None) -> None:
    if version not in (None, version_of(record)):
        rule = "was answered or replaced since it was claimed"
        raise ConflictError("id", rule, code="record_taken")


def _now() -> int:
    """In microseconds, so that two ranks are hardly ever the same."""
    return time.time_ns() // 1000
