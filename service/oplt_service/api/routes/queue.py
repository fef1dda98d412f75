"""The routes of the review queue."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from oplt import ConflictError, Example, InputError
from oplt.data.batch import Query as Options
from oplt.data.example import MACHINE
from oplt.formats import Reader
from oplt.labels.search import Fit
from oplt.model import Model
from oplt.model.withdrawal import STAYS_LEARNED, keeps_examples
from oplt_service.api import queue_schemas as schemas
from oplt_service.api.access import ADMIN, WRITE
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, catch_up, catch_up_briefly, find_model, replica_of
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Offset, Timeout
from oplt_service.api.routes.feedback import NO_ENCODER, REPLIES, acknowledge
from oplt_service.api.uploads import (
    FILE_BODY,
    FILE_ERRORS,
    FileName,
    Reading,
    checked,
    receive_file,
)
from oplt_service.events import parse_json
from oplt_service.log.queue import STATES, Record, State
from oplt_service.queue import choice, proposals, result
from oplt_service.queue.completion import complete
from oplt_service.queue.ids import SeenIds
from oplt_service.queue.review import Logged, Review, version_of
from oplt_service.replica.fold.fold import Outcome
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import Receipt
from oplt_service.sending import BATCH_SIZE, next_batch, rows_of

T = TypeVar("T")
router = APIRouter(prefix="/v1/models/{name}/queue", tags=["review"])
# Work on many records has threads of its own, so that it holds up no reviewer and no prediction.
_BULK_THREADS = ThreadPoolExecutor(2, "queue")
_FULL = error_response(409, "The queue is full, or the model's encoder is missing.")
_ONE_RECORD = error_response(409, "The record is gone, or another reviewer has it.")
_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_FILES = {kind: {"schema": {"type": "string"}} for kind in _MEDIA_TYPES.values()}
States = Annotated[list[State], Query(description="Only records in this state. May be repeated.")]


async def _open(request: Request, name: str) -> tuple[Replica, ServedModel, Review]:
    served = await find_model(replica := replica_of(request), name)
    replica.pairing.require_log()
    if served.state.lineage.exclusions:
        await replica.writer.in_thread(proposals.drop_undone, replica.log, name, served.state)
    return replica, served, Review(replica.log.queue, served)


async def _in_bulk(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.wrap_future(_BULK_THREADS.submit(work, *arguments))


@router.get("", response_model=schemas.QueueTotals, response_description="Its size.")
async def queue_status(request: Request, name: ModelName) -> Response:
    """How many records the review queue has in each state."""
    replica, _, _ = await _open(request, name)
    return reply(await replica.writer.in_thread(_totals, replica, name))


def _totals(replica: Replica, name: str) -> dict[str, float]:
    most = int(replica.config.queue_bytes)
    return {"time": time.time(), **replica.log.queue.totals(name), "max_bytes": most}


@router.post(
    "",
    dependencies=[WRITE],
    response_model=schemas.Queued,
    response_description="They are in the queue.",
    responses=_FULL,
    openapi_extra=request_body(schemas.RECORDS),
)
async def queue_records(request: Request, name: ModelName) -> Response:
    """Add a record to the review queue, or an array of them: all, or none.

    A record with a machine's `labels` becomes `proposed`, which teaches nothing. If the queue has
    it without a proposal or an answer, it gains that proposal.

    A record that the queue has is not added again. Another record under its `id` is refused.
    One that was erased is left out and counted.
    """
    replica, served, review = await _open(request, name)
    body = await read_json_bytes(request)

    def add() -> dict[str, int]:
        return review.add(_read_records(served, review, body), replica.config.queue_bytes)

    return reply(await _in_bulk(add))


@router.post(
    "/check",
    status_code=204,
    response_description="None of them is bad.",
    response_class=Response,
    dependencies=[WRITE],
    openapi_extra=request_body(schemas.RECORDS),
)
async def check_records(request: Request, name: ModelName) -> None:
    """Refuse a bad record as adding it would, but add nothing.

    A caller with more records than one request takes can so check them all before it adds any.
    """
    _, served, review = await _open(request, name)
    await _in_bulk(_read_records, served, review, await read_json_bytes(request))


def _read_records(served: ServedModel, review: Review, body: bytes) -> list[Example]:
    data, examples, seen = parse_json(body, "body"), [], SeenIds()
    served.limits.check_batch("body", len(items := data if isinstance(data, list) else [data]))
    for index, item in enumerate(items):
        try:
            example = served.limits.read_example(item, labelled=False)
            if example.is_by_machine and item.get("labels") is None:
                raise InputError("labels", "is missing; list all that the machine proposes, or []")
            if example.labels and not example.is_by_machine:
                advice = f'send these as feedback, or propose them with "labelled_by": "{MACHINE}"'
                raise InputError("labels", f"are the reviewer's to give; {advice}")
            if example.rejected or example.partial:
                raise InputError("labels", "are the reviewer's to give; send these as feedback")
            if example.weight != 1:
                raise InputError("weight", "is for feedback; a record to review has none")
            review.check(example, seen)
        except InputError as error:
            raise error.within(f"[{index}]") if items is data else error from None
        examples.append(example)
    return examples


@router.post(
    "/file",
    dependencies=[WRITE],
    response_model=schemas.QueuedFile,
    response_description="Its records are in the queue.",
    responses=_FULL | FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def queue_file(
    request: Request,
    name: ModelName,
    reading: Reading,
    filename: FileName = "upload",
    source: Annotated[str | None, Query(description="That of records which name none.")] = None,
) -> Response:
    """Add a file's records to the review queue, without any labels but a machine's.

    Those are proposed: the labels of each row whose `labelled_by` is `machine` or, with that
    parameter, of each row that does not say.

    A file with a bad line adds nothing. If the queue fills, the records added so far stay.
    """
    replica, served, review = await _open(request, name)
    if source is not None:
        served.limits.check_label("source", source)
    async with receive_file(request, filename) as upload:
        reading = reading | {"proposals": True}
        reader = upload.reader(reading, served, labelled=False)

        def sound(reader: Reader) -> Iterator[Example]:
            return checked(reader, served.limits, partial(review.check, seen=SeenIds()))

        def add() -> dict[str, Any]:
            has_id = Counter(one.id is not None for one in sound(reader))
            upload.notes.clear()
            again = upload.reader(reading, served, labelled=False)
            rows, counts = rows_of(again, sound(again), source), Counter[str]()
            while batch := next_batch(rows, BATCH_SIZE):
                counts.update(
                    review.add([row.example for row in batch], replica.config.queue_bytes)
                )
            return {**counts, "without_id": has_id[False], "bad_lines": reader.bad_lines}

        return reply(await upload.run(add) | {"notes": upload.notes})


@router.post(
    "/claim",
    dependencies=[WRITE],
    response_model=schemas.Claim,
    response_description="The record, with suggestions.",
    responses=NO_ENCODER,
    openapi_extra=request_body(schemas.ClaimRequest),
)
async def claim_record(request: Request, name: ModelName) -> Response:
    """The next record for a reviewer, which no other is given for five minutes.

    Until it is answered or skipped, each call gives the same record, and five minutes more.

    A record whose claim has ended comes first. Otherwise the model scores 50 waiting records, and
    gives the one whose best label has the least lead over the next. One in ten is random instead,
    so that the answers also show how right the model is where it is sure. The scores of the 50
    count as served, so the quality figures describe all the waiting records.

    While there are both kinds, half of a person's other records are proposed ones. Three in four of
    those are random, and the fourth is the one of 50 whose proposal the model supports least.
    """
    replica, served, review = await _open(request, name)
    asked = parse_as(schemas.ClaimRequest, await read_json_bytes(request))
    await catch_up(served, asked.after, asked.timeout)

    def claim() -> dict[str, Any]:
        record = review.claim(asked.reviewer, is_machine=asked.labelled_by == MACHINE)
        shown = record and _shown(served.model, record, asked)
        return {"record": shown, "queue": _totals(replica, name)}

    return reply(await replica.writer.in_thread(claim))


def _shown(learned: Model, record: Record, asked: schemas.ClaimRequest) -> dict[str, Any]:
    def named(label: str) -> dict[str, Any]:
        return {"label": label, **learned.labels.describe(label, asked.language)}

    def described(label: str) -> dict[str, Any]:
        text = learned.labels.concept(label).description
        return named(label) | ({"description": text} if text else {})

    def present(label: str) -> str | None:
        """None for one that is retired, or that went with the answer that brought it."""
        info = learned.labels.find(label)
        return None if info is None or info.retired else str(info.label)

    (scores,) = choice.rank(learned, [record], Options(asked.k, alternatives=True))
    for label, score in (record.scores or {}).items():  # The answer may have pushed them down.
        if name := present(label):
            scores.setdefault(name, score)
    shown = result.as_row(learned, record) | {"version": version_of(record)}
    proposed = shown.pop("labels", None)
    shown = {name: value for name, value in shown.items() if name not in ("names", "labelled_by")}
    shown["proposed"] = None if proposed is None else [*map(named, proposed)]
    shown["suggestions"] = [described(label) | {"score": score} for label, score in scores.items()]
    shown["was_taken_back"] = record.finished is not None
    shown["taken_back"] = [*map(named, filter(None, dict.fromkeys(map(present, record.labels))))]
    return shown


@router.get("/labels", response_model=schemas.Completions, response_description="The best.")
async def complete_label(
    served: CaughtUp,
    search: Annotated[str, Query(max_length=1000, description="What was typed so far.")] = "",
    retired: Annotated[bool, Query(description="List retired labels too.")] = False,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100, description="The most to list.")] = 10,
) -> Response:
    """The labels that a reviewer may mean, found as `GET /labels` finds them.

    They include those of the vocabulary that the model has not learned. A text that no name holds
    gets the label with the nearest spelling.
    """
    learned = served.model
    total, matches = await asyncio.to_thread(
        complete, learned.labels, search.strip(), offset + limit, retired=retired
    )
    labels = [
        {"label": match.label, **learned.labels.describe(match.label), "matched": match.name}
        | {"exact": match.fit == Fit.EXACT, "retired": match.label in learned.labels.retired}
        for match in matches[offset:]
    ]
    return reply({"total": total, "labels": labels})


@router.post(
    "/answer",
    dependencies=[WRITE],
    responses=REPLIES | _ONE_RECORD,
    openapi_extra=request_body(schemas.AnswerRequest),
)
async def answer_record(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Give all of a record's labels, and wait until the model has learned them.

    They are logged as feedback with the record's `id` and `source`. A retry is a duplicate.

    A machine's answer is logged as a machine's example, under the `source` given here, and leaves
    the record `proposed`. It is refused if the record has an answer or another proposal. A partial
    answer without a label proposes nothing, and leaves it `skipped`. Once the machine's example is
    undone, the record waits again.
    """
    replica, served, review = await _open(request, name)
    asked = parse_as(schemas.AnswerRequest, await read_json_bytes(request))
    id_ = served.limits.check_label("id", asked.id)
    answer: dict[str, object] = {"labels": asked.labels, "rejected": asked.rejected}
    if asked.labelled_by == MACHINE:
        given = asked.reviewer if asked.source is None else asked.source
        answer |= {"partial": asked.partial, "source": given, "labelled_by": MACHINE}
        step = partial(review.propose, asked.reviewer, id_, answer, asked.version)
        return await _teach(replica, served, timeout, step, in_retry=Outcome(duplicates=1))
    if asked.source is not None:
        raise InputError("source", "is for a machine's answer; a person's has the record's")
    if asked.partial:
        raise InputError("partial", "is for a machine's answer; a person gives all labels")
    step = partial(review.answer, asked.reviewer, id_, answer, asked.version)
    return await _teach(replica, served, timeout, step)


@router.post(
    "/take-back",
    dependencies=[WRITE],
    responses=REPLIES | _ONE_RECORD,
    openapi_extra=request_body(schemas.RecordRequest),
)
async def take_back_answer(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Take back a reviewer's answer. The record is the next that they claim.

    Its example is withdrawn, as by feedback with `withdrawn`. If it had replaced a machine's
    example, that is learned again.
    """
    replica, served, review = await _open(request, name)
    asked = parse_as(schemas.RecordRequest, await read_json_bytes(request))
    id_ = served.limits.check_label("id", asked.id)
    step = partial(review.take_back, asked.reviewer, id_)
    is_unlearned = keeps_examples(served.model.recipe.settings)
    note = None if is_unlearned else STAYS_LEARNED.format("rebuilt")
    return await _teach(replica, served, timeout, step, note)


async def _teach(
    replica: Replica,
    served: ServedModel,
    timeout: float,
    step: Callable[[bytes], Logged],
    note: str | None = None,
    in_retry: Outcome | None = None,
) -> Response:
    replica.writer.check_lag(served)
    with served.progress.ticket() as ticket:
        position, count = await replica.writer.in_thread(step, ticket)
        if position is None:
            head = await replica.writer.in_thread(served.refresh_head)
            return acknowledge(Receipt(head.last, in_retry), in_retry.duplicates if in_retry else 0)
        is_learned = not served.fault and await served.wait_for(position, timeout)
        outcome = served.progress.outcome(ticket) if is_learned else None
    return acknowledge(Receipt(position, outcome), count, note=note)


@router.post(
    "/skip",
    dependencies=[WRITE],
    response_model=schemas.QueueTotals,
    response_description="The queue's size.",
    responses=_ONE_RECORD,
    openapi_extra=request_body(schemas.RecordRequest),
)
async def skip_record(request: Request, name: ModelName) -> Response:
    """Leave a record unanswered. Only a person gets it again, once no other is left."""
    replica, served, review = await _open(request, name)
    asked = parse_as(schemas.RecordRequest, await read_json_bytes(request))
    id_ = served.limits.check_label("id", asked.id)
    await replica.writer.in_thread(review.skip, asked.reviewer, id_)
    return reply(await replica.writer.in_thread(_totals, replica, name))


@router.post(
    "/accept",
    dependencies=[WRITE],
    response_model=schemas.AcceptedRecords,
    response_description="What was accepted.",
    responses=NO_ENCODER,
    openapi_extra=request_body(schemas.AcceptRequest),
)
async def accept_records(request: Request, name: ModelName) -> Response:
    """Accept the model's own labels for the waiting records that it is sure of. None is learned.

    The threshold is the lowest of the `thresholds` of `GET /quality`, from 0.5 up, whose whole
    `precision_interval` reaches that precision. If there is none, or the model cannot know how
    right it is, nothing is accepted, and `reason` says why. A record is sure if it has a label from
    0.5 up, and all of those reach the threshold. It may lack labels that apply. Proposed records
    are left as they are.
    """
    _, served, review = await _open(request, name)
    asked = parse_as(schemas.AcceptRequest, await read_json_bytes(request))

    def accept() -> dict[str, Any]:
        assessment = served.model.assess()
        if (threshold := choice.threshold_for(asked.precision, assessment)) is None:
            reason = choice.why_no_threshold(asked.precision, assessment)
            return {
                "accepted": 0,
                "examined": 0,
                "cursor": None,
                "threshold": None,
                "reason": reason,
            }
        cursor = -1 if asked.cursor is None else asked.cursor
        done = review.accept(threshold, cursor, asked.timeout, dry_run=asked.dry_run)
        return done._asdict() | {"threshold": threshold._asdict()}

    return reply(await _in_bulk(accept))


@router.get(
    "/records",
    dependencies=[ADMIN],
    response_class=Response,
    responses={200: {"description": "The records, in their order of arrival.", "content": _FILES}},
)
async def export_queue(
    request: Request,
    name: ModelName,
    format: Annotated[Literal["jsonl", "csv"], Query(description="JSON Lines, or CSV.")] = "jsonl",
    state: States = list(STATES),  # noqa: B006
) -> Response:
    """The records with their `id`, their `labels`, and `labelled_by`.

    That is `reviewer` for an answer, `machine` for a proposal, and `model` for an accepted record.
    Any other has null or blank `labels`. Display `names` and the model's `scores` come with the
    labels. In CSV, a cell that a spreadsheet would run as a formula starts with an apostrophe.
    Teaching from the file leaves out the model's own labels.
    """
    replica, served, review = await _open(request, name)

    def pages() -> Iterator[list[Record]]:
        for page in replica.log.queue.pages(name):
            yield [one for one in page if one.state in state and not review.is_erased(one)]

    pieces = (result.csv_lines if format == "csv" else result.json_lines)(served.model, pages)
    first = await _in_bulk(next, pieces, b"")  # While an error can still be the reply.

    async def body() -> AsyncIterator[bytes]:
        yield first
        while (piece := await _in_bulk(next, pieces, None)) is not None:
            yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}-queue.{format}"'}
    return StreamingResponse(body(), headers=headers, media_type=_MEDIA_TYPES[format])


@router.delete(
    "/records",
    dependencies=[ADMIN],
    response_model=schemas.Removed,
    response_description="How many were removed.",
    responses=error_response(409, "An erasure has yet to read the queue."),
)
async def clear_queue(
    request: Request,
    name: ModelName,
    state: States,
    before: Annotated[
        float | None,
        Query(
            ge=0, le=10**12, description="The queue's `time` before a download. Later answers stay."
        ),
    ] = None,
) -> Response:
    """Remove records from the queue, to make room. What the model has learned from them stays."""
    replica, served, review = await _open(request, name)
    await catch_up_briefly(replica, served)
    if any(one.ended is None and not one.attempts for one in served.state.erasures):
        detail = "An erasure has yet to find its records in the queue; wait for it."
        raise ConflictError("", detail, code="erasure_running")
    return reply({"removed": await _in_bulk(review.remove, state, before)})
