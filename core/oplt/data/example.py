"""An example: the one shape shared by a request body, a line of a file and a stream entry."""

import base64
import difflib
import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from oplt.errors import InputError

LEAST_WEIGHT, MOST_WEIGHT = 0.001, 100
PERSON, MACHINE = LABELLERS = "person", "machine"


@dataclass(slots=True)
class Example:
    """An input with what is known of its labels.

    Build one from untrusted data with `from_dict`, which checks every field. `embedding` is a
    vector of numbers for the input; once checked, it is a signed byte for each of them. The
    model learns from it as from `weight` examples.

    One with an `id` and no input corrects the earlier example of that id, and one that is
    `withdrawn` takes that example back, whatever else it holds. One that is `labelled_by` a
    `"machine"`, such as a language model, yields to the examples of people.

    >>> example = Example.from_dict({"text": "Rye starter", "labels": ["bread", 7, "bread"]})
    >>> example.labels
    ('bread', '7')
    >>> example.to_dict()
    {'text': 'Rye starter', 'labels': ['bread', '7']}
    """

    text: str | dict[str, str] | None = None
    features: dict[str, float] | None = None
    labels: tuple[str, ...] = ()
    partial: bool = False
    rejected: tuple[str, ...] = ()
    id: str | None = None
    source: str | None = None
    embedding: Any = None
    weight: float = 1.0
    withdrawn: bool = False
    labelled_by: str = PERSON

    @property
    def is_by_machine(self) -> bool:
        """Whether a program gave its labels, and no person has checked them."""
        return self.labelled_by == MACHINE

    @property
    def is_by_id(self) -> bool:
        """Whether it only refers to an earlier example, to correct or withdraw it."""
        has_no_input = self.text is None and self.features is None and self.embedding is None
        return self.withdrawn or (has_no_input and self.id is not None)

    @classmethod
    def from_dict(cls, data: object, *, labelled: bool = True) -> "Example":
        """Check decoded JSON.

        Args:
            data: An object with the fields of an example.
            labelled: False for an input, whose labels may be absent.

        >>> Example.from_dict({"text": "Rye starter"}, labelled=False).labels
        ()
        """
        if not isinstance(data, dict):
            raise InputError("", 'an example must be an object, as in {"text": "", "labels": []}')
        if not data.keys() <= _FIELDS:
            raise _unknown_field(min(str(name) for name in data.keys() - _FIELDS))
        get = data.get
        text, features, labels = get("text"), get("features"), get("labels")
        partial, rejected = get("partial"), get("rejected")
        id_, source, embedding = get("id"), get("source"), get("embedding")
        if (withdrawn := get("withdrawn")) is not None and not isinstance(withdrawn, bool):
            raise InputError("withdrawn", "must be true or false")
        labeller = PERSON if (given := get("labelled_by")) is None else check_labeller(given)
        if withdrawn and labelled:
            source = None if source is None else check_name("source", source)
            return cls(
                id=check_withdrawn_id(id_), source=source, withdrawn=True, labelled_by=labeller
            )
        if (
            text is None
            and features is None
            and embedding is None
            and (id_ is None or not labelled)
        ):
            raise InputError("text", "is missing; give text, features or both")
        if partial is not None and not isinstance(partial, bool):
            raise InputError("partial", "must be true or false")
        if labels is None and labelled and not partial:
            raise InputError("labels", "is missing; list all that apply, or [] if none does")
        example = cls(
            None if text is None else check_text(text),
            None if features is None else check_features(features),
            () if labels is None else _check_label_list("labels", labels),
            bool(partial),
            () if rejected is None else _check_label_list("rejected", rejected),
            None if id_ is None else check_name("id", id_),
            None if source is None else check_name("source", source),
            None if embedding is None else check_embedding("embedding", embedding),
            1.0 if (weight := get("weight")) is None else check_weight("weight", weight),
            labelled_by=labeller,
        )
        if example.rejected:
            check_disjoint(example.labels, example.rejected)
        return example

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that have their default.

        >>> Example("Rye starter", labels=("bread",)).to_dict()
        {'text': 'Rye starter', 'labels': ['bread']}
        """
        data: dict[str, Any] = {} if self.id is None else {"id": self.id}
        if self.text is not None:
            data["text"] = self.text
        if self.features is not None:
            data["features"] = self.features
        if self.withdrawn:
            data["withdrawn"] = True
        else:
            data["labels"] = _as_array(self.labels)
        if self.partial:
            data["partial"] = True
        if self.rejected:
            data["rejected"] = _as_array(self.rejected)
        if self.source is not None:
            data["source"] = self.source
        if self.weight != 1:
            data["weight"] = self.weight
        if self.labelled_by != PERSON:
            data["labelled_by"] = self.labelled_by
        if self.embedding is not None:
            data["embedding"] = embedding_text(self.embedding)
        return data


_FIELDS = frozenset(field.name for field in fields(Example))


def _as_array(labels: Any) -> Any:
    """A string or a dict given by mistake stays what it is, for `from_dict` to refuse."""
    return labels if isinstance(labels, str | dict) else list(labels)


def check_string(field: str, value: object) -> str:
    """A string that can be written as UTF-8."""
    if not isinstance(value, str):
        raise InputError(field, "must be a string")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InputError(field, "holds a lone surrogate; send valid Unicode") from None
    return value


def check_name(field: str, value: object) -> str:
    """A label, id or source as a string: 7 means "7"."""
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
            raise InputError(field, "must be a string or an integer")
        return str(int(value))
    if type(value) is not str:
        value = str.__str__(value)  # An enum's own str() is not its value.
    if not value or value.isspace():
        raise InputError(field, "must not be blank")
    return check_string(field, value)


def check_withdrawn_id(value: object) -> str:
    if value is None:
        raise InputError("id", "is missing; it says which example is withdrawn")
    return check_name("id", value)


def check_labeller(value: object) -> str:
    if value not in LABELLERS:
        raise InputError("labelled_by", f'must be "{PERSON}" or "{MACHINE}"')
    return str(value)


def check_number(field: str, value: Any) -> float:
    """A finite number as a float."""
    try:
        if isinstance(value, str | bytes):
            raise TypeError
        number = float(value)
    except TypeError:
        raise InputError(field, "must be a number") from None
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise InputError(field, "must be finite, not NaN or infinity; leave out what is missing")
    return number


def check_weight(field: str, value: Any) -> float:
    if isinstance(value, bool) or not LEAST_WEIGHT <= check_number(field, value) <= MOST_WEIGHT:
        raise InputError(field, f"must be a number from {LEAST_WEIGHT} to {MOST_WEIGHT}")
    return float(value)


def as_labels(field: str, labels: Any) -> Collection[Any]:
    """The labels that apply, from a collection of them or from River's `{label: bool}`."""
    if isinstance(labels, (list, tuple, set)):
        return labels
    if isinstance(labels, Mapping):
        if not all(applies in (True, False) for applies in labels.values()):
            raise InputError(field, "must map each label to True or False")
        return [label for label, applies in labels.items() if applies]
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(field, 'must be a collection of labels, as in {"bread"}')
    return list(labels)


def check_disjoint(labels: Iterable[str], rejected: Iterable[str]) -> None:
    if not set(labels).isdisjoint(rejected):
        raise InputError("rejected", "holds a label that is also in labels; keep it in one only")


def entry_field(field: str, name: object) -> str:
    """How an error names one entry of an object: cut short, and safe to print."""
    shown = str(name)[:40].encode("utf-8", "replace").decode()
    return f"{field}[{shown!r}]"


def check_text(text: object) -> str | dict[str, str]:
    if isinstance(text, str):
        return check_string("text", text)
    if not isinstance(text, Mapping):
        raise InputError("text", "must be a string, or an object of named strings")
    for name, value in text.items():
        try:
            check_string("", name)
            check_string("", value)
        except InputError as error:
            raise error.within(entry_field("text", name)) from None
    return dict(text)


def check_features(features: object) -> dict[str, float]:
    if not isinstance(features, Mapping):
        raise InputError("features", "must be an object of name to number")
    checked = {}
    for name, value in features.items():
        try:
            checked[check_string("", name)] = check_number("", value)
        except InputError as error:
            raise error.within(entry_field("features", name)) from None
    return checked


def check_embedding(field: str, value: Any) -> bytes:
    """A vector as signed bytes. Only its direction counts, so its largest number becomes 127.

    >>> list(check_embedding("embedding", [0.5, 0.25, 0]))
    [127, 64, 0]
    """
    import numpy as np  # A client must not pay for it unless it sends vectors.

    try:
        if isinstance(value, str):
            value = base64.b64decode(value, validate=True)
        if not isinstance(value, bytes):
            vector = np.asarray(value)
            if vector.ndim != 1 or vector.dtype.kind not in "iuf" or not np.isfinite(vector).all():
                raise ValueError
            vector = vector.astype(np.float64)
            value = np.rint(vector / (abs(vector).max() or 1) * 127).astype(np.int8).tobytes()
    except ValueError:
        raise InputError(field, "must be an array of finite numbers, as in [0.1, -0.3]") from None
    if not value.strip(b"\0"):
        raise InputError(field, "must not be all zeros")
    return bytes(value)


def embedding_text(value: Any) -> str:
    """The compact form that a log holds: the signed bytes in Base64."""
    return base64.b64encode(check_embedding("embedding", value)).decode()


def _check_label_list(field: str, labels: object) -> tuple[str, ...]:
    if not isinstance(labels, list | tuple):
        raise InputError(field, 'must be an array of labels, as in ["bread"]')
    checked: dict[str, None] = {}
    for index, label in enumerate(labels):
        try:
            checked[check_name("", label)] = None
        except InputError as error:
            raise error.within(f"{field}[{index}]") from None
    return tuple(checked)


def _unknown_field(name: str) -> InputError:
    near = difflib.get_close_matches(name[:40], _FIELDS, n=1)
    advice = f"did you mean {near[0]}?" if near else f"the fields are {', '.join(sorted(_FIELDS))}"
    return InputError(entry_field("example", name), f"is not a field of an example; {advice}")
