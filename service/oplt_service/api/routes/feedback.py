"""The route that takes examples: it checks a request's body and logs it as one event."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import Example, InputError, Settings, UnknownLabelError
from oplt.data.example import LABELLERS, LEAST_WEIGHT, MOST_WEIGHT, PERSON
from oplt.features.encoder import embed
from oplt.model import Model
from oplt.model.withdrawal import STAYS_LEARNED, keeps_examples
from oplt_service.api import remembered
from oplt_service.api.access import WRITE
from oplt_service.api.bodies import INLINE_BYTES, NDJSON_TYPES, media_type, read_json_bytes, reply
from oplt_service.api.earlier import find_earlier
from oplt_service.api.lookup import find_model, reach_end_of_log, replica_of
from oplt_service.api.openapi import Responses, error_response, reference, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, IdempotencyKey, ModelName, Timeout
from oplt_service.api.schemas import (
    EMBEDDING,
    FEATURES,
    NAME,
    TEXT,
    Logged,
    closed_object,
    optional,
)
from oplt_service.events import Feedback, parse_json
from oplt_service.events.limits import as_logged
from oplt_service.log import Inputs
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import Receipt

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_CATCH_UP_SECONDS = 2.0
_OF_FORMAT_3 = frozenset({"weight", "labelled_by"})

Wait = Annotated[bool, Query(description="Reply once this replica has learned it.")]


class Accepted(Logged):
    accepted: int = Field(description="How many examples the request had.")
    erased: int = optional("How many of them were left out, as they had been erased.")
    note: str = optional("What a withdrawal leaves in a model that keeps no examples.")


class Skipped(BaseModel):
    index: int | None = Field(description="Its place in the request; null for all of it.")
    reason: str = Field(description="Why it was not learned.")


class Applied(Accepted):
    learned: int = Field(description="How many of them were learned.")
    duplicates: int = Field(
        description="How many had been learned before, or were a machine's "
        "for an id that a person has answered."
    )
    skipped: list[Skipped] = Field(description="Those that the model refused.")


NO_ENCODER = error_response(409, "The model's encoder is missing, or has other files.")
REPLIES: Responses = {
    200: {"model": Applied, "description": "With `wait`: this replica has applied it."},
    202: {"model": Accepted, "description": "It is in the log."},
    **NO_ENCODER,
    **error_response(429),
}
_LABELS = {"type": "array", "items": NAME}
_EXAMPLE = closed_object(
    {
        "text": TEXT,
        "features": FEATURES,
        "embedding": EMBEDDING,
        "prediction_id": {
            "type": "string",
            "description": "From a prediction with `remember`, in place of its text and features.",
        },
        "labels": _LABELS | {"description": "All the labels that apply. Required unless partial."},
        "partial": {"type": "boolean", "description": "Labels left out are unknown, not wrong."},
        "rejected": _LABELS | {"description": "Labels that a person turned down."},
        "id": NAME
        | {"description": "The record. Sent again, it is a duplicate or else a correction."},
        "withdrawn": {"type": "boolean", "description": "Take back the example of this `id`."},
        "source": NAME | {"description": "Who or what sent it."},
        "weight": {
            "type": "number",
            "minimum": LEAST_WEIGHT,
            "maximum": MOST_WEIGHT,
            "default": 1,
            "description": "As how many examples it counts.",
        },
        "labelled_by": {
            "enum": [*LABELLERS],
            "default": PERSON,
            "description": "A machine's example yields to people's, and never replaces one.",
        },
    },
    description="An input with its labels. It needs `text`, `features`, `prediction_id`, or the "
    "`id` of an earlier example.",
    examples=[{"text": "Sourdough at altitude", "labels": ["bread", "high altitude"]}],
)
_ONE = reference("Example")
_BODY = request_body(
    {"anyOf": [_ONE, {"type": "array", "items": _ONE}], "$defs": {"Example": _EXAMPLE}}
)
_BODY["requestBody"]["content"][NDJSON_TYPES[0]] = {
    "schema": {"type": "string", "description": "One example a line."}
}


@router.post(
    "/feedback",
    status_code=202,
    dependencies=[WRITE],
    responses=REPLIES
    | error_response(410, "A `prediction_id` has expired, or is not this model's."),
    openapi_extra=_BODY,
)
async def feedback(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: IdempotencyKey = None,
) -> Response:
    """Log one example, an array of them, or one a line. All are logged, or none.

    For one example a line, send `Content-Type: application/x-ndjson`. A malformed example fails the
    whole request, and so does a label outside a closed vocabulary or an ambiguous name. An example
    that only the model's state rules out, such as one past `max_labels`, is skipped when its turn
    comes, and the others are learned.

    A retry is learned once if it has the same `Idempotency-Key` and the same examples, or if each
    example has an `id`. An id with the content that it last had is a duplicate, whatever its
    `source` and the order of its labels. With other content or another `weight` it is a
    correction, so a late retry could undo a correction, which a key prevents. Ids and keys are
    remembered for the last `duplicate_window` examples. Those of skipped examples are not, so they
    can be sent again. The model forgets them along with their examples: at an undo, an import or a
    deletion.

    With an `id` and no input, an example corrects the earlier one of that id, or withdraws it. The
    input is looked up in the history, which takes longer, if the model lacks it or the request has
    over 20 examples. An id that is in neither fails the whole request.

    What was replaced or withdrawn is no longer counted. A label that has lost its last example is
    not suggested or listed until it is used again, unless a vocabulary names it or it was edited.
    The model knows about the last million ids for each GB of `max_memory`. Past that, a correction
    is counted beside the old example until the next rebuild.

    A `weight` is not relative: if most are well below 1, the model learns little. A correction has
    its own. Whatever its weight, an example checks the scores only once.

    A machine's example never replaces a person's of the same id. It is counted as a duplicate.

    An erased record is left out and counted as `erased`, and the others are learned.

    Before it refuses a label outside a closed vocabulary, a replica catches up with the log, in
    case the vocabulary has only just been sent. If that takes over two seconds, the request is
    logged, and the example is skipped in its turn.
    """
    served = await find_model(replica := replica_of(request), name)
    body = await read_json_bytes(request, also=NDJSON_TYPES)
    replica.writer.check_lag(served)
    by_line = media_type(request) in NDJSON_TYPES
    if len(body) <= INLINE_BYTES:
        batch = FeedbackBody(served, body, by_line)
    else:
        batch = await asyncio.to_thread(FeedbackBody, served, body, by_line)
    if batch.ids:
        await replica.writer.in_thread(batch.recall, replica.log.inputs, name)
    for error in await batch.join_earlier(request, served, timeout):
        raise error
    settings = served.model.recipe.settings
    may_be_names = settings.names_as_labels != "new" and served.model.labels.vocabulary
    if settings.closed_vocabulary or may_be_names:
        await _refuse_typos(replica, served, batch)
    if batch.needs_embedding(settings):
        await asyncio.to_thread(batch.embed, settings)
    event, count, erased = batch.event, len(batch.examples) + len(batch.erased), len(batch.erased)
    note = batch.note(settings)
    del batch  # Its examples would be held, at many times the body's size, all through the wait.
    receipt = await replica.writer.submit(served, event, timeout if wait else None, key)
    return acknowledge(receipt, count, erased, note)


class FeedbackBody:
    """The body goes into the log as it came, and the fold reads it by these same rules.

    It is written anew only to add embeddings or the inputs that ids stand for, or to put `null` in
    the place of an erased record, so that the others keep their indexes.
    """

    def __init__(self, served: ServedModel, body: bytes, by_line: bool) -> None:
        self._limits = limits = served.limits
        self._erased_records = served.state.erased
        self._items: list[Any]
        if by_line:
            lines = {n: line for n, line in enumerate(body.split(b"\n"), 1) if line.strip()}
            limits.check_batch("body", len(lines))
            self._items = [parse_json(line, f"line {number}") for number, line in lines.items()]
            self._places = [f"line {number}" for number in lines]
            parts = (line.removeprefix(b"\xef\xbb\xbf") for line in lines.values())
            body = b"[%b]" % b",".join(parts)
        else:
            data = parse_json(body, "body")
            self._items, self._places = (data, []) if isinstance(data, list) else ([data], [""])
        limits.check_size("body", len(body))
        limits.check_batch("body", len(self._items))
        is_new = any(type(x) is dict and not _OF_FORMAT_3.isdisjoint(x) for x in self._items)
        self.event = Feedback(body, needs_format_3=is_new)
        self.erased: set[int] = set()
        """The indexes of the records that are left out."""
        self._leave_out_erased()
        self.ids = remembered.find_ids(self._items, self._locate)
        """The prediction ids, by index. If there are any, `recall` comes next."""
        self.examples = {} if self.ids else self._checked()
        if self.erased and not self.ids:
            self._rewrite()

    def recall(self, inputs: Inputs, name: str) -> None:
        self.erased |= remembered.recall(
            inputs, name, self._limits, self._items, self.ids, self._locate
        )
        self._leave_out_erased()
        self.examples = self._checked()
        self._rewrite()

    async def join_earlier(
        self, request: Request, served: ServedModel, timeout: float
    ) -> list[InputError]:
        """Give corrections the inputs that the model lacks. Returns the errors of unknown ids."""
        if not any(one.is_by_id for one in self.examples.values()):
            return []
        self.event = replace(self.event, needs_format_3=True)
        found, lacking = await find_earlier(request, served, self.examples, timeout)
        if found:
            self.examples |= found
            await asyncio.to_thread(self._rewrite)
        return [self._locate(error, index) for index, error in lacking.items()]

    def note(self, settings: Settings) -> str | None:
        stays = not keeps_examples(settings) and any(x.withdrawn for x in self.examples.values())
        return STAYS_LEARNED.format("rebuilt") if stays else None

    def needs_embedding(self, settings: Settings) -> bool:
        return bool(settings.encoder) or any(one.embedding for one in self.examples.values())

    def embed(self, settings: Settings) -> None:
        whole = {index: one for index, one in self.examples.items() if not one.is_by_id}
        self.examples |= zip(whole, embed(settings, list(whole.values())), strict=True)
        self._rewrite()

    def _leave_out_erased(self) -> None:
        for index, item in enumerate(self._items if self._erased_records else ()):
            if self._erased_records.has(item):
                self._items[index] = None
                self.erased.add(index)

    def _rewrite(self) -> None:
        examples = map(self.examples.get, range(len(self._items)))
        body = orjson.dumps([example and as_logged(example) for example in examples])
        self.event = replace(self.event, json=body, lacks_erased=bool(self.erased))
        self._limits.check_size("body", len(body))

    def find_typo(self, model: Model) -> InputError | None:
        """The first label that the vocabulary refuses, with what may have been meant."""
        for index, example in self.examples.items():
            try:
                model.labels.check_example(example.labels, model.recipe.settings)
            except UnknownLabelError as error:
                return self._locate(InputError(error.field, error.rule, code=error.code), index)
            except InputError:
                pass  # It depends on the examples before this one, so the fold decides.
        return None

    def _checked(self) -> dict[int, Example]:
        examples = {}
        for index, item in enumerate(self._items):
            try:
                if index not in self.erased:
                    examples[index] = self._limits.read_example(item)
            except InputError as error:
                raise self._locate(error, index) from None
        return examples

    def _locate(self, error: InputError, index: int) -> InputError:
        place = self._places[index] if self._places else f"[{index}]"
        return error.within(place) if place else error


async def _refuse_typos(replica: Replica, served: ServedModel, batch: FeedbackBody) -> None:
    """A label may be in a vocabulary that is logged but not yet applied, so look twice.

    A replica that cannot catch up soon lets the batch pass, and the fold skips what it must.
    """
    if (
        await asyncio.to_thread(batch.find_typo, served.model)
        and await reach_end_of_log(replica, served, _CATCH_UP_SECONDS)
        and (typo := await asyncio.to_thread(batch.find_typo, served.model))
    ):
        raise typo


def acknowledgement(receipt: Receipt, count: int, erased: int, note: str | None) -> dict[str, Any]:
    """`erased` is the route's own count. The fold's also has what a lagging replica let through."""
    accepted, outcome = {"accepted": count, "position": str(receipt.position)}, receipt.outcome
    if erased := outcome.erased if outcome else erased:
        accepted["erased"] = erased
    if note:
        accepted["note"] = note
    if outcome is None:
        return accepted
    skipped = [{"index": skip.example, "reason": skip.reason} for skip in outcome.skipped]
    return accepted | {
        "learned": outcome.learned,
        "duplicates": outcome.duplicates,
        "skipped": skipped,
    }


def acknowledge(receipt: Receipt, count: int, erased: int = 0, note: str | None = None) -> Response:
    return reply(acknowledgement(receipt, count, erased, note), 200 if receipt.outcome else 202)
