"""Routes that list, count and export what a model was taught."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from oplt import InputError
from oplt_service.api.access import ADMIN, require
from oplt_service.api.bodies import reply
from oplt_service.api.lookup import CaughtUp, replica_of
from oplt_service.api.openapi import header
from oplt_service.api.parameters import position_of
from oplt_service.api.scratch import pieces
from oplt_service.errors import disk_errors
from oplt_service.events import START, Position
from oplt_service.replica.rebuild.selection import Selection
from oplt_service.replica.rebuild.spool import Spool
from oplt_service.replica.rebuild.taught import Taught, TaughtExamples

router = APIRouter(prefix="/v1/models/{name}/history", tags=["rebuild"])
_JSON_LINES = "application/x-ndjson"
# A page ends early at this size.
_PAGE_BYTES = 8_000_000
# Distinct sources, days and labels that are counted, each beyond the number of the model's labels.
_MOST_COUNTED = 100_000
# Examples that are read between two checks that the caller is still there.
_STEP = 5000
_BOUND = "a position, a day such as `2026-12-27`, or a time in ISO 8601. UTC, unless it says."
_IDS = "A record. May be repeated. It needs `admin`."
_Status = Annotated[
    Literal["all", "taught", "left_out"],
    Query(description="`left_out` is what a rebuild has taken out, and `taught` is the rest."),
]


class _Reading:
    """The examples that fit all of a request's filters."""

    def __init__(
        self,
        request: Request,
        served: CaughtUp,
        source: Annotated[str | None, Query(description="Empty for those without one.")] = None,
        label: Annotated[str | None, Query(description="One of an example's labels.")] = None,
        id: Annotated[list[str], Query(description=_IDS)] = [],  # noqa: B006
        first: Annotated[str | None, Query(alias="from", description=f"From {_BOUND}")] = None,
        last: Annotated[str | None, Query(alias="to", description=f"Through {_BOUND}")] = None,
    ) -> None:
        if id:
            require(request, "admin", "Looking up an id")
        self._request, self.served, self._examples = request, served, TaughtExamples(served)
        start = position_of(first, "from") if first else START.position
        label = label and self._examples.present_name(label)
        self._selection = Selection(source, label, frozenset(id), start)
        if last:
            self.stop_at(end := position_of(last, "to", is_end=True))
            if end < start:
                raise InputError("to", "must not be before from")

    def stop_at(self, position: Position) -> None:
        self._examples.last = min(position, self._examples.last)

    def keep_inputs(self, spool: Spool) -> None:
        self._examples.inputs = spool

    async def read(self, status: str, take: Callable[[Taught], None]) -> dict[str, Any]:
        """Call `take` for each, in a thread. Returns what every reply says of the history."""
        examples = iter(self._examples)

        def step() -> bool:
            one = None
            for one in islice(examples, _STEP):
                if status in ("all", _status_of(one)) and self._selection.fits(one):
                    take(one)
            return one is not None

        async with self._request.app.state.history_readers:
            while await asyncio.to_thread(step):
                if await self._request.is_disconnected():
                    raise ClientDisconnect
        lacks = self._examples.lacks
        incomplete = lacks and f"The history is incomplete: {lacks}."
        return {"incomplete": incomplete, "position": str(self._examples.through)}


_Filtered = Annotated[_Reading, Depends()]


class HistoryReply(BaseModel):
    incomplete: str | None = Field(description="Why the model has learned more than is here.")
    position: str = Field(description="How far the model had learned.")


class HistoryEntry(BaseModel):
    position: str = Field(description="Its event's.")
    index: int = Field(description="Its place in that event.")
    time: float | None = Field(description="The log's time, in Unix seconds.")
    left_out: bool = Field(description="Whether a rebuild has taken it out of the model.")
    example: dict[str, Any] = Field(description="As feedback takes it, with its labels' new names.")


class HistoryPage(HistoryReply):
    examples: list[HistoryEntry] = Field(description="Newest first.")
    next: str | None = Field(description="If there are older ones, pass this as `before`.")


class HistoryCount(BaseModel):
    taught: int = Field(description="Examples that the model has learned.")
    left_out: int = Field(description="Examples that a rebuild has taken out.")


class SourceCount(HistoryCount):
    source: str | None = Field(description="Null for the examples without one.")


class DayCount(HistoryCount):
    day: str | None = Field(description="In UTC. Null for positions that are no times.")


class LabelCount(HistoryCount):
    label: str = Field(description="By the name that it has now.")


class HistoryCounts(HistoryCount, HistoryReply):
    sources: list[SourceCount] = Field(description="Largest first.")
    days: list[DayCount] = Field(description="Newest first.")
    labels: list[LabelCount] = Field(description="Largest first.")
    cut: list[str] = Field(description="Those of the three lists that have more rows.")


@router.get("", dependencies=[ADMIN], response_model=HistoryPage, response_description="A page.")
async def history(
    reading: _Filtered,
    status: _Status = "all",
    limit: Annotated[int, Query(ge=1, le=1000, description="The most examples to list.")] = 50,
    before: Annotated[
        str | None, Query(description="The `next` of the page before.", max_length=60)
    ] = None,
) -> Response:
    """The examples that the model was taught, with their texts.

    A retry or a refused example is not among them; each correction or withdrawal is.
    Every call reads the history from its start.
    """
    page, end = _Page(limit), before and _parse_place(before)
    if end:
        reading.stop_at(end[0])

    def take(one: Taught) -> None:
        if not end or one[:2] < end:
            page.add(one)

    about = await reading.read(status, take)
    return reply(page.describe() | about)


@router.get(
    "/counts",
    response_model=HistoryCounts,
    response_description="The counts.",
)
async def history_counts(
    reading: _Filtered,
    status: _Status = "all",
    limit: Annotated[int, Query(ge=1, le=100_000, description="The most rows of a list.")] = 100,
) -> Response:
    """How many examples the model was taught, by source, day and label."""
    counts = _Counts(_MOST_COUNTED + len(reading.served.model.labels))
    about = await reading.read(status, counts.add)
    return reply(await asyncio.to_thread(counts.describe, limit) | about)


_EXPORTED = {
    "description": "An example a line. The header `Oplt-Incomplete` says if some are missing.",
    "content": {_JSON_LINES: {"schema": {"type": "string", "format": "binary"}}},
    "headers": {
        "Oplt-Position": header("How far the model had learned."),
        "Oplt-Examples": header("How many lines there are.", "integer"),
    },
}


@router.get("/export", dependencies=[ADMIN], response_class=Response, responses={200: _EXPORTED})
async def export_history(
    request: Request, reading: _Filtered, status: _Status = "taught"
) -> Response:
    """The examples as JSON Lines, oldest first, for `oplt send` and `oplt train`.

    A correction that came by id alone has its input here. If the model has an encoder, a text comes
    without its embedding, so that a model with another encoder can learn it.
    """
    lines, has_encoder = 0, reading.served.model.recipe.settings.encoder

    def write(one: Taught) -> None:
        nonlocal lines
        lines += 1
        record = one.example.to_dict()
        if has_encoder and one.example.text:
            record.pop("embedding", None)
        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))

    # Through a file without a name: a slow client then holds up no other reader, and the headers
    # can tell of a gap.
    with disk_errors(), ExitStack() as on_error:
        file = on_error.enter_context(replica_of(request).store.scratch())
        with closing(Spool(replica_of(request).config.data_dir)) as inputs:
            reading.keep_inputs(inputs)
            about = await reading.read(status, write)
        file.flush()
        on_error.pop_all()
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{reading.served.name}-history.jsonl"',
        "Oplt-Position": about["position"],
        "Oplt-Examples": str(lines),
    }
    if about["incomplete"]:
        headers["Oplt-Incomplete"] = about["incomplete"]
    return StreamingResponse(pieces(file), headers=headers, media_type=_JSON_LINES)


class _Page:
    """The latest examples of those that it is given."""

    def __init__(self, limit: int) -> None:
        self._kept: deque[tuple[Position, int, bool, bytes]] = deque()
        self._limit, self._bytes, self._has_more = limit, 0, False

    def add(self, one: Taught) -> None:
        kept, json = self._kept, orjson.dumps(one.example.to_dict())
        kept.append((one.position, one.number, one.is_left_out, json))
        self._bytes += len(json)
        while len(kept) > self._limit or (self._bytes > _PAGE_BYTES and len(kept) > 1):
            self._bytes -= len(kept.popleft()[-1])
            self._has_more = True

    def describe(self) -> dict[str, Any]:
        rows = [
            {"position": str(position), "index": index, "time": position.seconds}
            | {"left_out": is_left_out, "example": orjson.Fragment(json)}
            for position, index, is_left_out, json in reversed(self._kept)
        ]
        oldest = "{position}.{index}".format_map(rows[-1]) if self._has_more else None
        return {"examples": rows, "next": oldest}


class _Counts:
    def __init__(self, most: int) -> None:
        self._most, self._total = most, [0, 0]
        self._groups: dict[str, dict[Any, list[int]]] = {"source": {}, "day": {}, "label": {}}
        """For each value, how many examples were taught and how many left out."""

    def add(self, one: Taught) -> None:
        self._total[one.is_left_out] += 1
        values = [one.example.source], [_day(one.position)], one.example.labels
        for group, own in zip(self._groups.values(), values, strict=True):
            for value in own:
                if value in group or len(group) <= self._most:
                    group.setdefault(value, [0, 0])[one.is_left_out] += 1

    def describe(self, limit: int) -> dict[str, Any]:
        counts: dict[str, Any] = {"taught": self._total[0], "left_out": self._total[1], "cut": []}
        for kind, group in self._groups.items():
            rows = [*group.items()]
            rows = rows[::-1] if kind == "day" else sorted(rows, key=lambda row: -sum(row[1]))
            counts[f"{kind}s"] = [
                {kind: value, "taught": taught, "left_out": left_out}
                for value, (taught, left_out) in rows[:limit]
            ]
            counts["cut"] += [f"{kind}s"] * (len(rows) > limit)
        return counts


def _status_of(one: Taught) -> str:
    return "left_out" if one.is_left_out else "taught"


@lru_cache(1)
def _day(position: Position) -> str | None:
    seconds = position.seconds
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).date().isoformat()


def _parse_place(text: str) -> tuple[Position, int]:
    position, _, index = text.partition(".")
    if not index.isdecimal():
        raise InputError("before", "must be the `next` of an earlier reply")
    return Position.parse(position, "before"), int(index)
