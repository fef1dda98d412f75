"""Routes that erase examples for good, say how far that has come, and admit them again."""

import asyncio
from dataclasses import replace
from itertools import compress
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import InputError
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, catch_up_briefly, find_model, replica_of
from oplt_service.api.openapi import error_response, request_body, schema_of
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout
from oplt_service.api.schemas import Body, Name, OneOrMany
from oplt_service.errors import UnavailableError
from oplt_service.events import Admit, Erase, Position
from oplt_service.replica.erasure.clearing import left_over_files
from oplt_service.replica.erasure.survey import Survey
from oplt_service.replica.fold.erasures import check_may_admit
from oplt_service.replica.history import EXPIRED
from oplt_service.replica.rebuild.imported import missing_history
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.erased_records import ErasedRecords, text_name
from oplt_service.replica.state.erasure import Erasure, name_hash

router = APIRouter(prefix="/v1/models/{name}/erase", tags=["rebuild"], dependencies=[ADMIN])
_STEPS = ["remembered inputs", "model", "log", "snapshots", "archive"]
_PUBLISH_SECONDS = 5.0
_Request = TypeVar("_Request", bound="_Names")


class _Names(Body):
    ids: list[Name] = Field([], description="Records, in all their forms.")
    source: OneOrMany = Field([], description="A source, or several.")
    texts: list[Name] = Field(
        [], description="All records with one of these texts. In replies they follow the `ids`."
    )

    @property
    def record_names(self) -> list[str]:
        return [*self.ids, *(text_name({"text": text}) or text for text in self.texts)]

    @property
    def as_given(self) -> dict[str, list[str]]:
        return {"ids": self.ids + self.texts, "source": self.source}


class AdmitRequest(_Names):
    """A source admits only the records that were erased by that source's name."""

    all: bool = Field(False, description="Admit every record that was ever erased.")


class EraseRequest(_Names):
    """An example is erased if any of these fits it, and it was logged before the request. So is
    what repeats it under another source."""

    accept_incomplete: bool = Field(
        False,
        description="Where the history is incomplete, let the model forget all that is not in it, "
        "an imported model included. Without this, such an erasure ends as `incomplete`.",
    )


class ErasureCounts(BaseModel):
    ids: int = Field(description="Named by the request.")
    sources: int = Field(description="Named by the request.")
    queued: int = Field(description="Records that were taken from the review queue.")
    examples: int | None = Field(
        description="Found in the log and the archive, less their retries."
    )
    copies: int | None = Field(
        description="Examples and queued records that have an erased text, but stay."
    )


class UnmatchedNames(BaseModel):
    ids: list[str] = Field(description="As the request gave them.")
    source: list[str] = Field(description="Likewise.")


class UnmatchedIndexes(BaseModel):
    ids: list[int] = Field(description="Indexes into the request's `ids`, which are not stored.")
    source: list[int] = Field(description="Likewise, into its `source`.")


class ErasurePreview(BaseModel):
    counts: ErasureCounts = Field(description="What it names, and what it would find.")
    unmatched: UnmatchedNames = Field(description="The names that no stored record has.")
    erased_before: UnmatchedNames = Field(description="The names that an earlier erasure had.")
    problems: list[str] = Field(description="What would keep it from being `done`.")
    would_forget: str | None = Field(description="What `accept_incomplete` would cost the model.")


class Admitted(BaseModel):
    admitted: int = Field(description="How many records may be taught again.")
    unmatched: UnmatchedNames = Field(description="The names under which nothing is kept out.")


class ErasureStatus(BaseModel):
    state: Literal["none", "running", "done", "incomplete"] = Field(
        description="`incomplete` has ended, and `problems` says what it could not do."
    )
    position: str | None = Field(description="The request's, by which to ask for its status.")
    ended: str | None = Field(description="The position at which it ended.")
    left: list[str] = Field(description=f"What is yet to be cleared, of: {', '.join(_STEPS)}.")
    counts: ErasureCounts | None = Field(description="What it names, and what it has found.")
    unmatched: UnmatchedIndexes | None = Field(
        description="The names that no stored record had, once that is known."
    )
    waits_for: str | None = Field(
        description="What holds it up, if anything. It goes on by itself."
    )
    problems: list[str] = Field(description="What it could not do.")
    notes: list[str] = Field(description="What else to know of the result.")
    kept_out: int = Field(description="How many records all of the model's erasures keep out.")
    left_out: int = Field(description="How often feedback has brought one, by any route.")


_BODY = schema_of(EraseRequest) | {"examples": [{"ids": ["ticket-4711"]}]}


@router.post(
    "",
    status_code=202,
    response_model=ErasureStatus,
    response_description="It has begun.",
    responses=error_response(409, "The model has stopped."),
    openapi_extra=request_body(_BODY),
)
async def erase(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Erase examples from the model, and from all that the service stores. It cannot be undone.

    The model is rebuilt without them while it goes on learning and predicting. Requests that come
    together, or during a rebuild, share the next one; a mere comparison gives way. Meanwhile the
    model cannot be deleted, emptied or rebuilt in another way. The rebuild keeps the planned tree
    and the epochs, and is never compared.

    A record belongs to the source that sent it first. Erasing that source also takes the record's
    retries under other sources, and whatever was taught or queued later with its id and its text.
    A machine's answers go with the source of their queued records, and erasing the machine's own
    source takes only its answers.

    From then on a record is left out and counted if it has an erased record's id or text, by
    whatever route it comes, until `admit` is called. No rebuild, import or deletion ends that.

    - Two texts are the same if they have the same words, in any order, case, spacing and fields.
    - An id that matched nothing is kept out too, since its record may be on the way.
    - An id or a text that a remaining record also has is still accepted, so that this record can
      be corrected. The erased record itself is not.
    - A source may send new records as soon as the erasure's rebuild has begun.
    - What another program adds to Redis is left out too, and then removed from the log.

    It ends `incomplete` if Redis refuses to rewrite its files, if the data folder has an unused
    `log.sqlite`, or if the model has learned more than its history holds.
    """
    served = await find_model(replica := replica_of(request), name)
    asked = await _read(request, served, EraseRequest)
    erasure = _as_erasure(served, asked)
    event = Erase(
        key=erasure.key,
        ids=erasure.ids,
        sources=erasure.sources,
        accept_incomplete=asked.accept_incomplete,
    )
    position = (await replica.writer.change(served, event, timeout)).position
    erasure = _find(served, position) or replace(erasure, position=position)
    return reply(await _status(replica, served, erasure), 202)


@router.post(
    "/preview",
    response_model=ErasurePreview,
    response_description="What it would find.",
    openapi_extra=request_body(_BODY),
)
async def preview_erasure(request: Request, name: ModelName) -> Response:
    """What an erasure would find, and which names match nothing. It reads the whole history, and
    changes nothing."""
    served = await find_model(replica := replica_of(request), name)
    asked = await _read(request, served, EraseRequest)
    await catch_up_briefly(replica, served)
    replica.pairing.require_log()
    erasure, erased = _as_erasure(served, asked), served.state.erased
    async with request.app.state.history_readers:
        survey = await asyncio.to_thread(
            Survey, served.history, replica.log.queue, [erasure], lambda: None
        )
    given = asked.as_given
    unmatched = {
        field: [given[field][at] for at in indexes]
        for field, indexes in survey.unmatched(erasure).items()
    }
    counts, known = erasure.counts | survey.counts(erasure), _names(erased, asked, known=True)
    found = {"counts": counts, "unmatched": unmatched, "erased_before": known}
    return reply(found | await replica.writer.in_thread(_foresee, replica, served, asked))


def _foresee(replica: Replica, served: ServedModel, asked: EraseRequest) -> dict[str, Any]:
    lineage, would_forget = served.state.lineage, None
    problems = left_over_files(replica.config, served.name)
    cause = "the model was imported" if lineage.imported else missing_history(lineage, False)
    if not (cause or served.history.is_complete(lineage.after)):
        cause = EXPIRED
    if cause:
        would_forget = (
            "With accept_incomplete, the model forgets all that is not in its history: up to all "
            f"of its {served.model.n_examples:,} examples."
        )
        if not asked.accept_incomplete:
            problems.append(f"The model may keep what it learned from them, since {cause}.")
    return {"problems": problems, "would_forget": would_forget}


@router.post(
    "/admit",
    response_model=Admitted,
    response_description="They may be taught again.",
    responses=error_response(409, "An erasure is running, or the model has stopped."),
    openapi_extra=request_body(schema_of(AdmitRequest) | {"examples": [{"ids": ["ticket-4711"]}]}),
)
async def admit(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Stop leaving erased records out. Nothing comes back until it is sent again.

    An admitted record is taught even if another erased record has its text. That one stays out.
    """
    served = await find_model(replica := replica_of(request), name)
    asked = await _read(request, served, AdmitRequest)
    await catch_up_briefly(replica, served)
    check_may_admit(served.state)
    before = served.state.erased
    known = (
        [*compress(asked.record_names, before.knows("id", asked.record_names))],
        [*compress(asked.source, before.knows("source", asked.source))],
    )
    for key in before.tables:
        ids, sources = ([name_hash(one, key) for one in names] for names in known)
        event = Admit(key=key, ids=ids, sources=sources, everything=asked.all)
        if (await replica.writer.change(served, event, timeout)).outcome is None:
            raise UnavailableError("It is logged, but this replica has not yet come to it; retry.")
    admitted = max(0, len(before) - len(served.state.erased))
    return reply({"admitted": admitted, "unmatched": _names(before, asked, known=False)})


async def _read(request: Request, served: ServedModel, kind: type[_Request]) -> _Request:
    asked = parse_as(kind, await read_json_bytes(request))
    if not (asked.record_names or asked.source or (isinstance(asked, AdmitRequest) and asked.all)):
        raise InputError("body", "names nothing; give ids, texts or a source")
    served.limits.check_batch("ids", len(asked.ids))
    served.limits.check_batch("texts", len(asked.texts))
    served.limits.check_batch("source", len(asked.source))
    return asked


def _as_erasure(served: ServedModel, asked: EraseRequest) -> Erasure:
    """It covers all that is logged."""
    key = served.state.erased.choose_key()
    named = asked.record_names, asked.source
    ids, sources = ([name_hash(one, key) for one in names] for names in named)
    counts = {"ids": len(set(ids)), "sources": len(set(sources)), "queued": 0}
    return Erasure(Position(2**64 - 1, 0), ids, sources, asked.accept_incomplete, counts, key=key)


def _names(erased: ErasedRecords, asked: _Names, *, known: bool) -> dict[str, list[str]]:
    """Those under which something is kept out, or else the others."""
    ids = zip(asked.as_given["ids"], erased.knows("id", asked.record_names), strict=True)
    sources = zip(asked.source, erased.knows("source", asked.source), strict=True)
    return {
        "ids": [name for name, is_known in ids if is_known == known],
        "source": [name for name, is_known in sources if is_known == known],
    }


@router.get("", response_model=ErasureStatus, response_description="Its status.")
async def erasure_status(
    request: Request,
    served: CaughtUp,
    position: Annotated[
        str | None, Query(description="A request's. By default the latest, which ends last.")
    ] = None,
) -> Response:
    """How far an erasure has come. The latest 1,000 that have ended are remembered."""
    await catch_up_briefly(replica := replica_of(request), served)
    if position is None:
        erasure = next(reversed(served.state.erasures), None)
    else:
        if (erasure := _find(served, at := Position.parse(position))) is None:
            if served.position < at <= served.head.last:
                raise UnavailableError("This replica has not yet come to that request; retry.")
            raise InputError("position", "is not that of an erasure which the model remembers")
    if erasure is None:
        empty = {"state": "none", "left": [], "problems": [], "notes": []}
        return reply(dict.fromkeys(ErasureStatus.model_fields) | empty | _totals(served))
    return reply(await _status(replica, served, erasure))


def _find(served: ServedModel, position: Position) -> Erasure | None:
    return next((one for one in served.state.erasures if one.position == position), None)


async def _status(replica: Replica, served: ServedModel, erasure: Erasure) -> dict[str, Any]:
    # Workers answer from the old model until they have been given the new one.
    has_ended = erasure.ended is not None and await served.wait_for(erasure.ended, _PUBLISH_SECONDS)
    notes, waits_for = list(erasure.notes), None
    if has_ended:
        state, left = "incomplete" if erasure.problems else "done", []
    else:
        state, left = "running", _STEPS[2 if erasure.rebuilt else min(erasure.attempts, 1) :]
        waits_for = await _obstacle(replica, served)
    if copies := erasure.counts.get("copies"):
        stay = f"Other records with the same text stay: {copies:,}."
        notes.append(f"{stay} Erase by that text to take them too.")
    return {
        "state": state,
        "position": str(erasure.position),
        "ended": str(erasure.ended) if has_ended else None,
        "left": left,
        "counts": dict.fromkeys(ErasureCounts.model_fields) | erasure.counts,
        "unmatched": erasure.unmatched,
        "waits_for": waits_for,
        "problems": erasure.problems,
        "notes": notes,
    } | _totals(served)


async def _obstacle(replica: Replica, served: ServedModel) -> str | None:
    if cause := replica.pairing.outage or (served.fault and served.fault.detail) or served.outage:
        return cause
    if (rebuild := served.state.running_rebuild) is None:
        return replica.eraser.obstacles.get(served.name)
    if not rebuild.erases:
        return "A rebuild that began earlier has to end first."
    progress = await replica.writer.in_thread(replica.rebuilds.progress, served, rebuild)
    return progress.get("waits_for")


def _totals(served: ServedModel) -> dict[str, int]:
    return {"kept_out": len(served.state.erased), "left_out": served.state.n_erased}
