"""The steps that a record takes: it is added, claimed, and then skipped, answered or accepted.

A record's rank orders it within its state. Waiting records are in a random order, claimed ones by
the end of their claims, skipped ones oldest first, and answered ones newest first.
"""

import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from oplt import ConflictError, Example
from oplt.features.encoder import check_size, embed
from oplt.formats.review import row_id
from oplt_service.errors import UnavailableError
from oplt_service.events import Feedback, Position, encode
from oplt_service.log.queue import Queue, Record, State
from oplt_service.queue import choice
from oplt_service.queue.ids import SeenIds, check_same
from oplt_service.replica.served import ServedModel

CLAIM_SECONDS = 300
# Records that one choice compares. More take longer, and on held-out data taught no faster.
_SAMPLE = 50
# The share of records chosen at random. Their answers show how right the model is where it is sure.
_AT_RANDOM = 0.1
_RANKS = 2**53
_ATTEMPTS = 20
_INPUT = ("text", "features", "embedding")


class Acceptance(NamedTuple):
    accepted: int
    examined: int
    cursor: int | None
    """Where to go on, if the time ran out."""


class Review:
    """One model's queue. Every method blocks, and is safe beside any other on any replica."""

    def __init__(self, store: Queue, served: ServedModel) -> None:
        self._store, self._served, self._name = store, served, served.name

    def add(self, examples: Sequence[Example], room: int) -> Counter[str]:
        """Add all that are new and were not erased, or none. Each has passed `check`."""
        kept = [one for one in examples if not self._served.is_erased(replace(one, id=_id_of(one)))]
        records: dict[str, Record] = {}
        embedded = embed(self._served.model.recipe.settings, kept)
        for given, example in zip(kept, embedded, strict=True):
            rank = xxh3_64_intdigest((id_ := _id_of(given)).encode()) % _RANKS
            records.setdefault(id_, Record(id_, _input_of(example), example.source, rank=rank))
        if (added := self._store.add(self._name, [*records.values()], room)) is None:
            rule = "download and remove the finished records, or raise the limit"
            detail = f"The queue would hold more than {room} bytes (queue_bytes); {rule}."
            raise ConflictError("", detail, code="queue_full")
        return Counter(added=added, duplicates=len(kept) - added, erased=len(examples) - len(kept))

    def check(self, example: Example, seen: SeenIds) -> None:
        """Raise what would refuse a record. `seen` has those that came with it."""
        if example.embedding is not None:
            check_size(self._served.model.recipe.settings, example.embedding)
        seen.check(example)
        if example.id is not None and (known := self._store.get(self._name, example.id)):
            check_same(example.id, example, known.input)

    def is_erased(self, record: Record) -> bool:
        """Such a record may be here until the eraser removes it, and is shown to nobody."""
        text, features = record.input.get("text"), record.input.get("features")
        return self._served.is_erased(Example(text, features, id=record.id, source=record.source))

    def claim(self, reviewer: str) -> Record | None:
        """The record that the reviewer holds, or else the next. Its claim starts anew."""
        for _ in range(_ATTEMPTS):
            is_empty = True
            for record in filterfalse(self.is_erased, self._candidates(reviewer)):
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
            skipped = replace(record, state="skipped", rank=_now(), reviewer=None)
            if self._store.swap(self._name, [skipped]):
                return

    def answer(
        self,
        reviewer: str,
        id_: str,
        labels: object,
        rejected: object,
        version: str | None,
        ticket: bytes,
    ) -> Position:
        """Mark a record as answered and log its feedback, in one step.

        With a `version`, the record must be as it was claimed, unless this is a retry.
        """
        model, limits = self._served.model, self._served.limits
        while True:
            record = self._open_to(reviewer, id_)
            given = choice.as_examples(model, [record])[0].to_dict()
            example = limits.read_example(given | {"labels": labels, "rejected": rejected})
            model.labels.check_example(example.labels, model.recipe.settings)
            example = model.labels.as_meant(example, model.recipe.settings)
            is_retry = record.state == "answered" and {*record.labels} == {*example.labels}
            if version not in (None, version_of(record)) and not is_retry:
                rule = "was answered or replaced since it was claimed"
                raise ConflictError("id", rule, code="record_taken")
            # The suggestions from before the first answer come back if it is taken back.
            scores = record.scores
            if scores is None:
                (scores,) = choice.likely_labels(model, [record])
            record = replace(record, state="answered", rank=_RANKS - _now(), reviewer=reviewer)
            record = replace(record, labels=example.labels, scores=scores, finished=_now())
            if families := model.labels.families:  # The reviewer has seen them all.
                example = replace(example, labels=families.completed(example.labels))
            if position := self._log(record, example, ticket):
                return position

    def take_back(self, reviewer: str, id_: str, ticket: bytes) -> Position | None:
        """Give an answered record back to its reviewer, and withdraw its example.

        None in a retry, which logs nothing.
        """
        while (record := self._open_to(reviewer, id_)).state == "answered":
            example = Example(id=record.id, source=record.source, withdrawn=True)
            if position := self._log(_claimed(record, reviewer), example, ticket):
                return position
        if record.reviewer != reviewer or record.scores is None:
            raise ConflictError("id", "has no answer to take back", code="not_answered")
        self._store.swap(self._name, [_claimed(record, reviewer)])
        return None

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
        """Records that were finished after `before`, in seconds, stay."""
        removed, latest = 0, math.inf if before is None else before * 10**6
        for page in self._store.pages(self._name):
            if ids := [r.id for r in page if r.state in states and (r.finished or 0) < latest]:
                removed += self._store.remove(self._name, ids)
        return removed

    def _candidates(self, reviewer: str) -> Iterator[Record]:
        """The reviewer's latest claim, the claims that ended, a sample, and what was skipped."""
        claimed = [*chain.from_iterable(self._store.pages(self._name, "claimed"))]
        yield from (record for record in reversed(claimed) if record.reviewer == reviewer)
        yield from (record for record in claimed if record.rank < _now())
        model = self._served.model
        chance = random.Random(f"{reviewer} {model.n_examples}")
        start = chance.randrange(_RANKS)
        sample = self._first("waiting", start, _SAMPLE)
        if len(sample) < _SAMPLE:
            more = self._first("waiting", -1, _SAMPLE - len(sample))
            sample += [record for record in more if record.rank <= start]
        if not sample:
            yield from self._first("skipped", -1, _SAMPLE)
        elif chance.random() < _AT_RANDOM:
            yield from sample
        else:
            yield from choice.most_useful_first(model, sample, self._served.traffic)

    def _first(self, state: State, after: int, count: int) -> list[Record]:
        return [record for _, record in self._store.read(self._name, state, after, count)]

    def _open_to(self, reviewer: str, id_: str) -> Record:
        """The record, unless another reviewer holds it or has answered it."""
        if (record := self._store.get(self._name, id_)) is None or self.is_erased(record):
            rule = "is not in the queue; it may have been removed or erased"
            raise ConflictError("id", rule, code="unknown_record")
        if record.reviewer != reviewer:
            if record.state == "answered":
                raise ConflictError("id", "was answered by another reviewer", code="record_taken")
            if record.state == "claimed" and record.rank >= _now():
                raise ConflictError("id", "is with another reviewer now", code="record_taken")
        return record

    def _log(self, record: Record, example: Example, ticket: bytes) -> Position | None:
        served = self._served
        event = Feedback(orjson.dumps(example.to_dict()), needs_format_3=example.withdrawn)
        served.limits.check_size("id", len(event.json))

        def append(event: Feedback) -> Position | None:
            return self._store.swap_and_log(self._name, record, encode(event) | {b"ticket": ticket})

        if position := served.log_feedback(event, append):
            served.progress.logged(position, len(event.json))
            served.wake()
        return position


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
    return replace(record, state="claimed", reviewer=reviewer, rank=_now() + CLAIM_SECONDS * 10**6)


def _now() -> int:
    """In microseconds, so that two ranks are hardly ever the same."""
    return time.time_ns() // 1000
