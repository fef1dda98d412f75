"""JSON Lines: an example on each line, in our form or in Annif's."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson

from oplt.errors import InputError
from oplt.example import Example
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line, mostly
from oplt.formats.source import Source, quoted
from oplt.formats.tables import split_labels

_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
# Python's json module writes these, though JSON has no such numbers.
_NOT_FINITE = re.compile(r"NaN|Infinity")
_ANNIF_KEYS = frozenset({"subjects", "document_id", "metadata"})


def recognises(head: list[str], options: Options) -> bool:
    return bool(_OBJECT.match(head[0])) or mostly(head, _OBJECT.match)


def parse(source: Source, options: Options) -> Iterator[Record]:
    # A line means exactly what it would as a request's body, so its accents are left as they are.
    return line_by_line(source.lines(compose=False), partial(_parse_line, options))


def to_example(data: Any, options: Options) -> Example:
    """The example of a decoded JSON value."""
    if isinstance(data, dict):
        if options.text_column or options.label_column or options.id_column:
            data = _from_named_keys(data, options)
        elif not _ANNIF_KEYS.isdisjoint(data):
            data = _from_annif(data)
    try:
        return Example.from_dict(data, labelled=options.labelled)
    except InputError as error:
        if not error.field.startswith("example["):
            raise
        advice = "to read some keys only, name them with --text-column and --label-column"
        raise InputError(error.field, f"{error.rule} ({advice})") from None


def _parse_line(options: Options, line: str) -> Example:
    try:
        data = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        cause = f"is not valid JSON: {error.msg}, at column {error.colno}"
        if _NOT_FINITE.match(line, max(0, error.colno - 1)):
            cause = f"the number at column {error.colno} must be finite; leave out what is missing"
        raise InputError("", cause) from None
    return to_example(data, options)


def _from_named_keys(data: dict[str, Any], options: Options) -> dict[str, Any]:
    texts = options.text_column or ("text",)
    for keys in (options.text_column, options.label_column if options.labelled else ()):
        if keys and data.keys().isdisjoint(keys):
            raise InputError("", f"has no key {quoted(keys[0])}")
    own = ("text", "features", "labels", "partial", "rejected", "id")
    picked = {key: data[key] for key in own if key in data}
    if len(texts) > 1:
        picked["text"] = {key: data[key] for key in texts if data.get(key) is not None}
    else:
        picked["text"] = data.get(texts[0])
    if options.label_column:
        picked["labels"] = []
        for key in options.label_column:
            value = data.get(key)
            if isinstance(value, str):
                value = split_labels(value, options.label_separator or "none")
            if value is not None:
                picked["labels"] += value if isinstance(value, list) else [value]
    if options.id_column:
        picked["id"] = data.get(options.id_column)
    return picked


def _from_annif(data: dict[str, Any]) -> dict[str, Any]:
    subjects, metadata = data.pop("subjects", None), data.pop("metadata", None)
    if (document_id := data.pop("document_id", None)) not in (None, ""):
        data.setdefault("id", document_id)
    if subjects is not None:
        if "labels" in data:
            raise InputError("subjects", "stands beside labels; keep one of the two")
        if not isinstance(subjects, list) or not all(isinstance(one, dict) for one in subjects):
            raise InputError("subjects", 'must be an array, as in [{"uri": "..."}]')
        data["labels"] = [subject.get("uri") or subject.get("label") for subject in subjects]
        if None in data["labels"]:
            raise InputError(f"subjects[{data['labels'].index(None)}]", "has no uri")
    if metadata:
        if not isinstance(metadata, dict) or not all(type(v) is str for v in metadata.values()):
            raise InputError("metadata", "must be an object of named strings")
        text = data.get("text") or {}
        fields = text if isinstance(text, dict) else {"text": text}
        if shared := fields.keys() & metadata.keys():
            raise InputError("metadata", f"repeats the field {quoted(min(shared))}")
        data["text"] = fields | metadata
    return data
