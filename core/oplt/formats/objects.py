"""What JSON objects mean, in JSON Lines or in an array.

An object with only the fields of a feedback request, as in `{"text": "Rye", "labels": ["bread"]}`,
means what it would as a request. So its `weight` is the example's, and with an `id` and no input it
corrects the earlier example of that id, or with `"withdrawn": true` withdraws it. In Annif's form,
`subjects` are the labels, `document_id` is the id, and `metadata` adds text fields.

Any other objects are the rows of a table, whose columns are their keys. So are all, once a flag
names a key. `null`, `NaN` and a key that is left out are blank cells. Of the usual names for a
text, `text` stands alone. A request's `features`, `embedding`, `partial`, `rejected` and `source`
are read there too.

An API's reply, such as `{"items": [...]}`, gives the objects in its list. One object that holds a
whole table, by columns or by rows as pandas writes it, gives its rows.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from oplt.data.example import LABELLERS, MACHINE, PERSON, Example
from oplt.data.layout import ROLES
from oplt.errors import InputError
from oplt.formats import review
from oplt.formats.annif import DOCUMENT_KEYS, from_document
from oplt.formats.cells import UnclearError, are_indicators
from oplt.formats.columns import RowReader, first_rows
from oplt.formats.header import Header, header_keys
from oplt.formats.nested import WRAPPERS, is_list
from oplt.formats.options import Options
from oplt.formats.records import LeftOut, Record
from oplt.formats.roles import IDS, Roles, header_names
from oplt.formats.source import Source, listed
from oplt.formats.tables import column_key

_FIELDS = frozenset(field.name for field in dataclasses.fields(Example))
_INPUTS = frozenset({"text", "features", "embedding"})
_OF_ANSWERS = frozenset({"weight", "labelled_by"})
# In an export these keys may mean something else, which their values' types then mostly show.
_PASSED: dict[str, Any] = {"features": dict, "embedding": list | str, "source": str | int}
_PASSED |= {"partial": bool, "rejected": list}
_WEIGHT_NOTE = (
    "the key 'weight' is read as how many examples each counts for; if it means something else, "
    "give --number-column weight, or --text-column text to leave it out"
)
# Keys that are data, such as words with their counts, must not each become a column.
_MOST_KEYS, _MOST_LATE_KEYS = 1000, 100


def parse_objects(
    source: Source, options: Options, values: Iterator[tuple[int, Any]]
) -> Iterator[Record]:
    """A value that could not be decoded comes as its `InputError`."""
    first = first_rows(values)
    known = set().union(*header_names(options))
    if len(first) == 1:
        first = [(first[0][0], row) for row in _table_rows(first[0][1], known)]
        if len(first) > 1:
            source.note(f"its one object is read as a table of {len(first):,} rows")
    rows = ((line, row) for line, one in chain(first, values) for row in _unwrapped(one, known))
    first = first_rows(rows)
    if not options.given.keys() & ROLES and all(_may_be_annifs(one) for _, one in first):
        first = [(line, _as_request(one)) for line, one in first]
        rows = ((line, _as_request(one)) for line, one in rows)
    objects = _Objects(source, options, [one for _, one in first if isinstance(one, dict)])
    for line, data in chain(first, rows):
        try:
            yield line, data if isinstance(data, InputError) else objects.example(data)
        except UnclearError as error:
            raise source.error(line, str(error)) from None
        except InputError as error:
            yield line, error


class _Objects:
    def __init__(self, source: Source, options: Options, sample: list[dict[str, Any]]) -> None:
        self._source, self._options, self._sample = source, options, sample
        source.reads_labellers = True
        layout = options.remembered | options.given
        self._named = {column_key(name) for role in ROLES for name in layout.get(role, ())}
        self._usable = set().union(self._named, *header_names(options), IDS)
        counts = Counter(chain(*map(self._cells, sample)))
        kept = dict(counts.most_common(max([_MOST_KEYS, *map(len, sample)])))
        self._names, self._met = [key for key in counts if key in kept], {*kept}
        self._late_keys = 0
        self._table: RowReader | InputError | None = None
        others = sum(not _is_request(one) for one in sample)
        has_role = any(self._named & {"source", "weight"} & one.keys() for one in sample)
        has_role |= are_indicators(one["labels"] for one in sample if one.get("labels"))
        self._is_export = bool(options.given.keys() & ROLES) or has_role or 2 * others > len(sample)
        self._has_noted_weight = False

    def example(self, data: Any) -> Example | LeftOut | None:
        """None for an object that is not labelled yet."""
        labelled = self._options.labelled
        if isinstance(data, dict) and (self._is_export or not _is_request(data)):
            return self._row(data)
        example = Example.from_dict(data, labelled=labelled) if labelled else _input(data)
        if labelled or (self._options.proposals and "labels" in data):
            example.labelled_by = data.get("labelled_by", self._options.labelled_by)
        if labelled and "weight" in data and not self._has_noted_weight:
            self._has_noted_weight = True
            self._source.note(_WEIGHT_NOTE)
        return example

    def _cells(self, data: dict[str, Any]) -> dict[str, Any]:
        """Without the keys that are read as a request's fields."""
        passed = [key for key in data.keys() & _PASSED.keys() - self._named if _passes(data, key)]
        return {key: data[key] for key in data if key not in passed} if passed else data

    def _row(self, data: dict[str, Any]) -> Example | LeftOut | None:
        cells, labelled = self._cells(data), self._options.labelled
        table = self._table_for(cells)
        passed = {key: data[key] for key in data.keys() - cells.keys() if data[key] is not None}
        roles, row = table.roles, [cells.get(name) for name in self._names]
        answers = roles.of["label_column"] + roles.of["indicators"] + [*roles.families.values()]
        keys = {self._names[at] for one in answers for at in one.places}
        id_key = next((self._names[one.places[0]] for one in roles.of["id_column"]), None)
        others = data.keys() - {*keys, *_FIELDS - _INPUTS, id_key}
        is_by_id = labelled and data.get(id_key or "") is not None and not others
        if is_by_id and data.get("withdrawn") is True:
            labeller = review.labeller(data.get(review.LABELLED_BY), self._options.labelled_by)
            passed["labelled_by"] = PERSON if labeller == PERSON else MACHINE
            return Example.from_dict({"id": data[id_key or ""], "withdrawn": True} | passed)
        if labelled and not self._is_export and keys.isdisjoint(data) and "partial" not in passed:
            return Example.from_dict(data)  # Its error says which key may be misspelt.
        self._source.row = row
        example = table.example(row, needs_labels=not passed.get("partial"))
        if not isinstance(example, Example):
            return example
        has_text = any(self._names[one.places[0]] in data for one in roles.of["text_column"])
        if is_by_id or (passed.keys() & _INPUTS and not has_text):
            example.text, example.features = None, None if is_by_id else example.features
        if example.features and "features" in passed:
            passed["features"] = passed["features"] | example.features
        return Example.from_dict(example.to_dict() | passed, labelled=labelled)

    def _table_for(self, cells: dict[str, Any]) -> RowReader:
        """A key that the first objects lack adds a column."""
        if self._late_keys < _MOST_LATE_KEYS and (new := sorted(cells.keys() - self._met)):
            self._met.update(new)
            self._late_keys += 1
            if header_keys(new) & self._usable:
                self._names, self._table = [*self._names, *new], None
                self._sample.append(cells)
            else:
                self._source.note(f"columns not read: {listed(new)}")
        if self._table is None:
            self._table = self._new_table()
        if isinstance(self._table, InputError):
            raise self._table.with_traceback(None)
        return self._table

    def _new_table(self) -> RowReader | InputError:
        source, names = self._source, self._names
        source.header = Header(names, [[*map(one.get, names)] for one in self._sample])
        has_input = any(_INPUTS & one.keys() - self._cells(one).keys() for one in self._sample)
        try:
            roles = Roles(source.header, self._options, is_json=True, has_input=has_input)
        except InputError as error:
            keys = listed([one.name for one in source.header.columns()], 30)
            return InputError("", f"{error.rule}. Its keys are {keys}")
        table = RowReader(source, self._options, source.header, roles)
        table.describe()
        if self._is_export and not has_input and not source.columns:
            has_named_texts = any(isinstance(one.get("text"), dict) for one in self._sample)
            source.columns = () if has_named_texts else names
        return table


def _passes(data: dict[str, Any], key: str) -> bool:
    return data[key] is None or isinstance(data[key], _PASSED[key])


def _is_request(data: dict[str, Any]) -> bool:
    labels, text = data.get("labels", []), data.get("text", "")
    if type(labels) is not list or not data.keys() <= _FIELDS:
        return False
    if data.get("labelled_by", PERSON) not in LABELLERS:
        return False
    if isinstance(text, dict):
        return {*map(type, labels)} <= {str, int} and None not in text.values()
    has_input = type(text) is str or data.get("withdrawn") or data.keys() & _INPUTS - {"text"}
    return {*map(type, labels)} <= {str, int} and bool(has_input)


def _input(data: Any) -> Example:
    if isinstance(data, dict) and not _OF_ANSWERS.isdisjoint(data):
        data = {key: data[key] for key in data.keys() - _OF_ANSWERS}
    return Example.from_dict(data, labelled=False)


def _may_be_annifs(data: Any) -> bool:
    """Other tools have `subjects` and `metadata` of other forms."""
    if not isinstance(data, dict):
        return True
    subjects, metadata = data.get("subjects") or [], data.get("metadata") or {}
    if not (isinstance(subjects, list) and isinstance(metadata, dict)):
        return False
    are_named = (isinstance(s, dict) and (not s or s.keys() & {"uri", "label"}) for s in subjects)
    return all(are_named) and all(isinstance(one, str) for one in metadata.values())


def _as_request(data: Any) -> Any:
    try:
        is_annifs = isinstance(data, dict) and not DOCUMENT_KEYS.isdisjoint(data)
        return from_document(data) if is_annifs else data
    except InputError as error:
        return error


def _unwrapped(value: Any, known: set[str]) -> list[Any]:
    """The objects in an API's reply, or the value itself.

    >>> _unwrapped({"data": {"issues": [{"title": "Crash"}]}, "total": 1}, {"title"})
    [{'title': 'Crash'}]
    """
    inner = value
    while isinstance(inner, dict) and not inner.keys() & _FIELDS - {"id"}:
        keys = [*inner] if len(inner) == 1 else [key for key in WRAPPERS if key in inner]
        if not keys or header_keys([*inner]) & known:
            break
        inner = inner[keys[0]]
        if isinstance(inner, list) and all(isinstance(one, dict) for one in inner):
            return inner
    return [value]


def _table_rows(value: Any, known: set[str]) -> list[Any]:
    """The rows of an object that holds a whole table, or the value itself.

    >>> _table_rows({"text": {"0": "Rye"}, "label": {"0": "bread"}}, {"text"})
    [{'text': 'Rye', 'label': 'bread'}]
    """
    match value:
        case {"columns": [str(), *_] as names, "data": [*rows]} if all(map(is_list, rows)):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if not isinstance(value, dict) or not value or value.keys() & WRAPPERS:
        return [value]
    are_rows = all(isinstance(one, dict) and header_keys([*one]) & known for one in value.values())
    if are_rows and not header_keys([*value]) & known:
        return [*value.values()]
    columns = [
        [*one.values()] if isinstance(one, dict) and all(map(str.isdecimal, one)) else one
        for one in value.values()
    ]
    are_columns = all(isinstance(one, list) and len(one) == len(columns[0]) > 0 for one in columns)
    if not are_columns or "features" in value or all(isinstance(one[0], dict) for one in columns):
        return [value]
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
