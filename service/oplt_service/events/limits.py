"""The limits that decide whether an example is learned.

They are logged with each model, because every replica must skip the same events.
"""

from dataclasses import dataclass, fields

from oplt import Example, InputError
from oplt.data.example import check_name
from oplt_service.errors import TooLargeError

RECORD_SOURCE = "record_source"
"""In the log, a machine's answer has its own `source`, and under this name that of the queued
record, or null. An erasure finds it by either."""
_LOGGED_ONLY = frozenset({"recalled", RECORD_SOURCE})


class Recalled(Example):
    """A correction that came by id alone, with the input that the service found for it.

    The log marks it `"recalled": true`, so that its retry is known with or without the input.
    """

    __slots__ = ()

    @classmethod
    def of(cls, example: Example) -> "Recalled":
        return cls(*(getattr(example, field.name) for field in fields(Example)))


def as_logged(example: Example) -> dict[str, object]:
    return example.to_dict() | ({"recalled": True} if isinstance(example, Recalled) else {})


@dataclass(frozen=True)
class Limits:
    """A default here is what an event or a snapshot means by leaving a limit out, so none may
    change. The limits of a new model come from `Config`."""

    max_body_size: int = 32_000_000
    max_batch_size: int = 10_000
    max_text_length: int = 2_000_000
    max_example_features: int = 100_000
    max_example_labels: int = 10_000
    max_label_length: int = 1_000
    duplicate_window: int = 1_000_000

    def check_size(self, field: str, size: int) -> None:
        if size > self.max_body_size:
            raise too_large(field, "bytes", "max_body_size", self.max_body_size)

    def check_batch(self, field: str, size: int) -> None:
        if size > self.max_batch_size:
            raise too_large(field, "items", "max_batch_size", self.max_batch_size)

    def check_label(self, field: str, value: object) -> str:
        """A label from a request, by the rules that hold for one in an example."""
        self.check_length(field, label := check_name(field, value))
        return label

    def check_length(self, field: str, label: str) -> None:
        if len(label) > self.max_label_length:
            rule = f"is longer than {self.max_label_length} characters (max_label_length)"
            raise InputError(field, f"{rule}; shorten it, or raise the limit")

    def read_logged(self, data: object) -> Example:
        """As `read_example`, for an item of an event."""
        if type(data) is not dict or _LOGGED_ONLY.isdisjoint(data):
            return self.read_example(data)
        is_recalled = data.get("recalled") is True
        own = _LOGGED_ONLY if is_recalled else {RECORD_SOURCE}
        example = self.read_example({k: v for k, v in data.items() if k not in own})
        return Recalled.of(example) if is_recalled else example

    def read_example(self, data: object, *, labelled: bool = True) -> Example:
        """Check decoded JSON as an example, within these limits.

        >>> Limits(max_label_length=3).read_example({"text": "rye", "labels": ["bread"]})
        Traceback (most recent call last):
        oplt.errors.InputError: labels[0]: is longer than 3 characters (max_label_length); \
shorten it, or raise the limit
        """
        example = Example.from_dict(data, labelled=labelled)
        text = example.text
        length = sum(map(len, text.values())) if isinstance(text, dict) else len(text or "")
        if length > self.max_text_length:
            raise too_large("text", "characters", "max_text_length", self.max_text_length)
        most = self.max_example_features
        if example.features and len(example.features) > most:
            raise too_large("features", "entries", "max_example_features", most)
        if isinstance(text, dict) and len(text) > most:
            raise too_large("text", "fields", "max_example_features", most)
        if len(example.labels) + len(example.rejected) > self.max_example_labels:
            raise too_large("labels", "entries", "max_example_labels", self.max_example_labels)
        for label in (*example.labels, *example.rejected, example.id, example.source):
            if label and len(label) > self.max_label_length:
                self.check_length(_field_of(example, label), label)
        return example


def too_large(field: str, unit: str, limit: str, value: int) -> TooLargeError:
    rule = f"has more than {value} {unit} ({limit}); send less at a time, or raise the limit"
    return TooLargeError(field, rule)


def _field_of(example: Example, label: str) -> str:
    if label in example.labels:
        return f"labels[{example.labels.index(label)}]"
    if label in example.rejected:
        return f"rejected[{example.rejected.index(label)}]"
    return "id" if label == example.id else "source"
