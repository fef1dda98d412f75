"""The body of a feedback request, checked and made into one event."""

from typing import TYPE_CHECKING, Any

import orjson

from oplt import Example, InputError, UnknownLabelError
from oplt_service.api import remembering
from oplt_service.api.schemas import FEATURES, NAME, TEXT, closed_object
from oplt_service.events import Feedback, Limits, parse_json
from oplt_service.replica import Follower

if TYPE_CHECKING:
    from oplt import OPLT

_LABELS = {"type": "array", "items": NAME}
EXAMPLE = closed_object(
    {
        "text": TEXT,
        "features": FEATURES,
        "prediction_id": {
            "type": "string",
            "description": "From a prediction with `remember`, in place of its text and features.",
        },
        "labels": _LABELS | {"description": "All the labels that apply. Required unless partial."},
        "partial": {"type": "boolean", "description": "Labels left out are unknown, not wrong."},
        "rejected": _LABELS | {"description": "Labels that a person turned down."},
        "id": NAME
        | {"description": "The record. Sent again, it is a duplicate or else a correction."},
        "source": NAME | {"description": "Who or what sent it."},
    },
    description="An input with its labels. It needs `text`, `features` or `prediction_id`.",
    examples=[{"text": "Sourdough at altitude", "labels": ["bread", "high altitude"]}],
)


class Batch:
    """The body goes into the log as it came, and the fold reads it by these same rules.

    Only a body with prediction ids is written anew, with their inputs in their place.
    """

    def __init__(self, limits: Limits, body: bytes, by_line: bool) -> None:
        self._limits = limits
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
        self.event = Feedback(body)
        self.ids = remembering.find_ids(self._items, self._placed)
        """The prediction ids, by index. If there are any, `recall` comes next."""
        self.examples = [] if self.ids else self._checked()

    def recall(self, follower: Follower) -> None:
        remembering.recall(follower, self._items, self.ids, self._placed)
        self.examples = self._checked()
        self.event = Feedback(orjson.dumps([example.to_dict() for example in self.examples]))
        self._limits.check_size("body", len(self.event.json))

    def find_typo(self, model: "OPLT") -> InputError | None:
        """The first label that a closed vocabulary refuses, with its near match."""
        for index, example in enumerate(self.examples):
            try:
                model.check_example(example)
            except UnknownLabelError as error:
                return self._placed(InputError(error.field, error.rule, code=error.code), index)
            except InputError:
                pass  # It depends on the examples before this one, so the fold decides.
        return None

    def _checked(self) -> list[Example]:
        examples = []
        for index, item in enumerate(self._items):
            try:
                examples.append(Example.from_dict(item))
                self._limits.check_example(examples[-1])
            except InputError as error:
                raise self._placed(error, index) from None
        return examples

    def _placed(self, error: InputError, index: int) -> InputError:
        place = self._places[index] if self._places else f"[{index}]"
        return error.within(place) if place else error
