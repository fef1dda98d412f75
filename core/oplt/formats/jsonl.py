"""JSON Lines: an example on each line, in our form or in Annif's.

An object has the fields of a feedback request, as in `{"text": "Rye", "labels": ["bread"]}`. Where
it lacks `text` or `labels`, keys with the usual names of a table's columns stand in, and the flags
for columns name any others. Labels that are `null` mean that it is not labelled yet. In Annif's
form, `subjects` are the labels, `document_id` is the id, and `metadata` adds text fields. An
object whose `labelled_by` is `model` is left out and counted, as a table's row is.

The key `weight` is the example's weight only in an object that has nothing but a request's fields,
and while no flag names a key. Elsewhere it may be a thing's weight, so it needs `--weight-column`.

An object with an `id` and no input corrects the earlier example of that id, or with
`"withdrawn": true` withdraws it. Beside an input and other keys, `withdrawn` is not read.
"""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import orjson

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.cells import IndicatorError, LabelCells, are_indicators, as_indicator
from oplt.formats.columns import LABELS, TEXTS, features_of, listed, weight_of
from oplt.formats.options import Options
from oplt.formats.records import LeftOut, Record, line_by_line, mostly
from oplt.formats.review import LABELLED_BY, is_by_model
from oplt.formats.source import Source, quoted
from oplt.formats.tables import column_key

_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
# Python's json module writes these, though JSON has no such numbers.
_NOT_FINITE = re.compile(r"NaN|Infinity")
_FIELDS = frozenset(field.name for field in dataclasses.fields(Example))
_FIELDS_BUT_WEIGHT = _FIELDS - {"weight"}
_ANSWER_FIELDS = _FIELDS - {"text", "features", "embedding"}
_WEIGHT_NOTE = (
    "the key 'weight' is read as how many examples each counts for; if it means something else, "
    "give --number-column weight, or --text-column text to leave it out"
)
_KEYS_NOTED = 100
_ANNIF_KEYS = frozenset({"subjects", "document_id", "metadata"})


def recognises(head: list[str], options: Options) -> bool:
    return bool(_OBJECT.match(head[0])) or mostly(head, _OBJECT.match)


def parse(source: Source, options: Options) -> Iterator[Record]:
    # A line means exactly what it would as a request's body, so its accents are left as they are.
    lines, objects = source.lines(compose=False), Objects(source, options)
    return line_by_line(lines, lambda line: objects.example(_decoded(line)), comments=False)


class Objects:
    """Makes examples of a file's decoded JSON values."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, options
        self._named = options.names_columns or bool(options.id_column or options.weight_column)
        self._has_noted_weight = False
        self._unread: set[str] = set()
        self._only_flags: set[tuple[Any, ...]] | None = set()
        # A string is one label, unless a separator is given.
        separator, names = options.label_separator or "\0", options.indicator_names
        self._cells = LabelCells(source.note, separator, options.no_label, names)

    def example(self, data: Any) -> Example | LeftOut | None:
        """None for an object that is not labelled yet."""
        labelled = self._options.labelled
        if not isinstance(data, dict):
            return Example.from_dict(data)
        if is_by_model(data.get(LABELLED_BY)) and labelled:
            return LeftOut.MODEL_LABELLED
        has_own_weight = labelled and not self._named and data.keys() <= _FIELDS
        if has_own_weight and "weight" in data and not self._has_noted_weight:
            self._has_noted_weight = True
            self._source.note(_WEIGHT_NOTE)
        fields = _FIELDS if has_own_weight else _FIELDS_BUT_WEIGHT
        if not self._named and not _ANNIF_KEYS.isdisjoint(data):
            data = _from_annif(data)
        given = data.get("labels", [])
        is_request = (
            data.keys() <= fields and type(given) is list and float not in map(type, given[:1])
        )
        if self._named or not is_request:
            data = self._from_keys(data, fields)
            if data.get("labels", ()) is None and labelled and not data.get("partial"):
                return None
        example = Example.from_dict(data, labelled=labelled)
        given = data.get("labels") or ()
        if given and labelled and self._only_flags is not None:
            self._check_flags(given)
        return example

    def _check_flags(self, labels: list[Any]) -> None:
        """One list such as [0, 1] may be labels or indicators. The next ones tell."""
        if self._only_flags is None or len(labels) < 2 or not {*map(str, labels)} <= {"0", "1"}:
            self._only_flags = None
            return
        self._only_flags.add(tuple(labels))
        if are_indicators(self._only_flags):
            raise self._source.error(None, str(IndicatorError()))

    def _from_keys(self, data: dict[str, Any], fields: frozenset[str]) -> dict[str, Any]:
        """The request that an object of another shape stands for."""
        options = self._options
        is_by_id = data.keys() <= {*_ANSWER_FIELDS, options.id_column, *options.label_column}
        is_by_id &= options.labelled and (options.id_column or "id") in data
        if options.text_column and not is_by_id and data.keys().isdisjoint(options.text_column):
            raise InputError("", f"has no key {quoted(options.text_column[0])}")
        flags = [name for name in options.indicator_names if name in data]
        features = (*options.category_column, *options.number_column)
        named = {*options.text_column, *features, *options.label_column, *flags}
        named |= {key for key in (options.id_column, options.weight_column) if key}
        usual = {column_key(key): key for key in data if key not in named}
        picked = {key: data[key] for key in data.keys() & fields - named}

        texts = () if is_by_id else options.text_column
        if not texts and "text" not in picked:
            texts = tuple(usual[name] for name in TEXTS if name in usual)
        if len(texts) > 1:
            picked["text"] = {key: data[key] for key in texts if data.get(key) is not None}
        elif texts:
            picked["text"] = data[texts[0]] or ""
        if features and not is_by_id:
            picked["features"] = features_of(
                ((column_key(key), data.get(key)) for key in options.category_column),
                ((column_key(key), data.get(key)) for key in options.number_column),
            )
        if has_input := not picked.keys().isdisjoint(("text", "features", "embedding")):
            picked.pop("withdrawn", None)
            fields -= {"withdrawn"}
        if options.id_column:
            picked["id"] = data.get(options.id_column)
        if (key := options.weight_column) and options.labelled:
            picked["weight"] = weight_of(key, data.get(key))

        labels = options.label_column
        if not (labels or flags):
            labels = tuple(usual[name] for name in LABELS if name in usual)
            labels = ("labels",) if "labels" in picked else labels
            if len(labels) > 1 and options.labelled:
                raise InputError("", f"has the keys {listed(labels)}; choose with --label-column")
        picked.pop("labels", None)
        unread = data.keys() - {*fields, *named, *texts, *labels, LABELLED_BY}
        if options.labelled and (labels or flags) and picked.get("withdrawn") is not True:
            picked["labels"] = self._labels(data, labels, flags)
        lacks_labels = options.labelled and picked.keys().isdisjoint(
            ("labels", "partial", "withdrawn")
        )
        unknown = unread - _FIELDS
        if unknown and (lacks_labels or not has_input):
            _refuse_unknown(unknown)
        if (new := unread - self._unread) and len(self._unread) < _KEYS_NOTED:
            self._unread |= new
            advice = " (see --weight-column)" * ("weight" in new and options.labelled)
            self._source.note(f"keys not read: {listed(sorted(new), len(new))}{advice}")
        return picked

    def _labels(self, data: dict[str, Any], keys: tuple[str, ...], flags: list[str]) -> Any:
        if keys and data.keys().isdisjoint(keys):
            raise InputError("", f"has no key {quoted(keys[0])}")
        values = [data.get(key) for key in keys]
        if len(keys) > 1 and all(isinstance(one, int) and one in (0, 1) for one in values):
            advice = f"in place of --label-column give --indicators {','.join(keys)!r}"
            raise InputError("", f"its label keys hold only 0 and 1; {advice}")
        found = [*map(self._cells.read, values)]
        found += [[key] * on for key in flags if (on := as_indicator(data[key])) is not None]
        if all(one is None for one in found):
            return None
        return [label for one in found for label in one or ()]


def _refuse_unknown(keys: set[str]) -> None:
    """What an object lacks may be under one of these, or misspelt."""
    try:
        Example.from_dict(dict.fromkeys(keys))
    except InputError as error:
        advice = "name other keys with --text-column and --label-column"
        raise InputError(error.field, f"{error.rule} ({advice})") from None


def _decoded(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError as error:
        cause = f"is not valid JSON: {error.msg}, at column {error.colno}"
        if _NOT_FINITE.match(line, max(0, error.colno - 1)):
            cause = f"the number at column {error.colno} must be finite; leave out what is missing"
        raise InputError("", cause) from None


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
