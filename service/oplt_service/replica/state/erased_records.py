"""The records that were erased, as keyed hashes, so that they are left out if they come again.

A row is three hashes of 64 bits, each 0 if absent: `source, id, input`. `source` is set only if the
record was erased by its source, and is the name by which it can be admitted again. An item is
erased if it has the `id` or the `input` of a row. A row with neither covers all of its source.

A record that was admitted leaves a row `_ADMITTED, id, whole`, which exempts it from the rows of
other records with its input or its id. `whole` is set only if the id alone would exempt those too.

Snapshots and events hold these hashes, so the way in which they are made must not change.
"""

import secrets
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oplt import Example, InputError
from oplt_service.events.limits import RECORD_SOURCE
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erasure import name_hash

Row = tuple[int, int, int]
Rows = NDArray[np.uint64]
_SOURCE, _ID, _INPUT = range(3)
_ADMITTED = 2**64 - 1
_NO_ROWS: Rows = np.empty((0, 3), np.uint64)


class Hashes(NamedTuple):
    """Of one item under one key, each 0 if it lacks that part."""

    source: int
    id: int
    input: int
    whole: int
    """Of all three. In a row it stands for an id or an input that is absent, or that a record
    which stays has too."""

    @classmethod
    def of(cls, item: Mapping[str, Any], key: str) -> "Hashes":
        parts = name_of(item, "source"), name_of(item, "id"), input_of(item)
        source, id_, input_ = (short(name_hash(part, key)) if part else 0 for part in parts)
        return cls(source, id_, input_, _whole((source, id_, input_), key))


class _Index:
    """The rows of one key, as sorted columns."""

    def __init__(self, rows: Rows) -> None:
        rows, admitted = _split(rows)
        self._whole_sources = _sorted(rows[_is_whole_source(rows), _SOURCE])
        self._named_ids = _sorted(rows[rows[:, _SOURCE] == 0, _ID])
        self._ids, self._inputs = _sorted(rows[:, _ID]), _sorted(rows[:, _INPUT])
        self._admitted = _sorted(
            np.where(admitted[:, _INPUT], admitted[:, _INPUT], admitted[:, _ID])
        )
        # The forms of a record count as one.
        self.records = len(rows) - int(np.count_nonzero(np.diff(self._ids) == 0))

    def has(self, item: Hashes) -> bool:
        if _holds(self._whole_sources, item.source) or _holds(self._ids, item.whole):
            return True
        if not (_holds(self._ids, item.id) or _holds(self._inputs, item.input)):
            return False
        is_admitted = _holds(self._admitted, item.id) or _holds(self._admitted, item.whole)
        return not is_admitted or _holds(self._named_ids, item.id)


class ErasedRecords:
    """It is replaced and never changed, so that any thread may read it.

    Rows are kept by key. There is one key, unless two first erasures came at once, or there are
    erasures of event format 2, whose key is empty.

    >>> rye = Hashes.of({"id": "a", "text": "Rye  loaf"}, "5e")
    >>> erased = ErasedRecords().plus("5e", [(0, rye.id, rye.input)])
    >>> [erased.has(one) for one in ({"id": "a"}, {"text": {"title": "Rye loaf"}}, {"id": "b"})]
    [True, True, False]
    >>> len(erased), len(erased.minus("5e", [name_hash("a", "5e")], []))
    (1, 0)
    """

    def __init__(self, tables: Mapping[str, Rows] = {}) -> None:
        self.tables = dict(sorted(tables.items()))
        self._indexes = {key: _Index(rows) for key, rows in self.tables.items() if len(rows)}
        self._length = sum(index.records for index in self._indexes.values())

    def __len__(self) -> int:
        return self._length

    @property
    def bytes(self) -> int:
        return 2 * sum(rows.nbytes for rows in self.tables.values())

    def choose_key(self) -> str:
        """For a new erasure."""
        return max(self.tables, default="") or secrets.token_hex(16)

    def has(self, item: object) -> bool:
        """`item` is an example as JSON, which need not be valid."""
        if not isinstance(item, dict):
            return False
        indexes = self._indexes.items()
        forms = [item, as_record(item)] if RECORD_SOURCE in item else [item]
        return any(index.has(Hashes.of(form, key)) for key, index in indexes for form in forms)

    def knows(self, field: Literal["id", "source"], names: list[str]) -> list[bool]:
        """For each name, whether anything was erased under it."""
        column = _ID if field == "id" else _SOURCE
        found = np.zeros(len(names), np.bool_)
        for key, rows in self.tables.items():
            hashes = _array(name_hash(name, key) for name in names)
            found |= np.isin(hashes, _split(rows)[0][:, column])
        return [*map(bool, found)]

    def plus(self, key: str, rows: Iterable[Row]) -> "ErasedRecords":
        (old, admitted), new = _split(self._rows(key)), set(rows)
        ids = np.array([row[_ID] for row in new], np.uint64)
        # Only a row with the same id can be the same, and few are.
        alike = old[np.isin(old[:, _ID], ids)]
        added = _table(new - set(map(tuple, alike.tolist())))
        if len(admitted):  # A record that is erased again is no longer exempt, under either name.
            names = {name for row in new for name in (row[_ID], row[_INPUT], _whole(row, key))}
            admitted = admitted[~np.isin(admitted[:, _ID], np.array([*names], np.uint64))]
        return self._with(key, np.concatenate([old, added, admitted]))

    def minus(self, key: str, ids: list[str], sources: list[str]) -> "ErasedRecords":
        """Admits the records of these names, as `name_hash` gives them."""
        rows, admitted = _split(self._rows(key))
        named = np.isin(rows[:, _ID], _array(ids)) | np.isin(rows[:, _SOURCE], _array(sources))
        kept, freed = rows[~named], rows[named & (rows[:, _ID] != 0)]
        if not len(kept):
            return self.minus_all(key)
        exempt = {(_ADMITTED, short(id_), 0) for id_ in ids} | {*map(tuple, admitted.tolist())}
        for row, is_shared in zip(
            freed.tolist(), np.isin(freed[:, _ID], kept[:, _ID]), strict=True
        ):
            exempt.add((_ADMITTED, row[_ID], _whole(row, key) if is_shared else 0))
        return self._with(key, np.concatenate([kept, _table(exempt)]))

    def minus_whole_sources(self, key: str, sources: Iterable[str]) -> "ErasedRecords":
        rows = self._rows(key)
        named = _is_whole_source(rows) & np.isin(rows[:, _SOURCE], _array(sources))
        return self._with(key, rows[~named])

    def minus_all(self, key: str) -> "ErasedRecords":
        return self._with(key, _NO_ROWS)

    def _rows(self, key: str) -> Rows:
        return self.tables.get(key, _NO_ROWS)

    def _with(self, key: str, rows: Rows) -> "ErasedRecords":
        return ErasedRecords(self.tables | {key: rows})


def rows_of_names(ids: Iterable[str], sources: Iterable[str]) -> list[Row]:
    """What a request covers by its hashed names alone."""
    return [*((0, short(one), 0) for one in ids), *((short(one), 0, 0) for one in sources)]


def row_text(row: Row) -> str:
    return "".join(f"{part:016x}" for part in row)


def parse_row(text: str) -> Row:
    return short(text), short(text[16:]), short(text[32:])


def short(hashed: str) -> int:
    return int(hashed[:16], 16)


def name_of(item: Mapping[str, Any], field: str) -> str | None:
    """An item's id or source, as the fold would read it."""
    value = item.get(field)
    return str(value) if type(value) in (str, int) else None


def text_name(item: Mapping[str, Any]) -> str | None:
    """What stands for an id where an erasure names a record by its text."""
    return (words := input_of(item)) and f"\0{words}"


def as_record(item: dict[str, Any]) -> dict[str, Any]:
    """A machine's answer under the source of its queued record. Any other item is as it was."""
    return item | {"source": item[RECORD_SOURCE]} if RECORD_SOURCE in item else item


def input_of(item: Mapping[str, Any]) -> str | None:
    """The text's words, in any order, case and fields; or without any, a hash of the numbers.

    >>> input_of({"text": {"title": "Rye", "body": " Too\\ndense"}})
    'dense rye too'
    """
    text = item.get("text")
    fields = text.values() if isinstance(text, dict) else [text]
    joined = " ".join(field for field in fields if type(field) is str)
    if words := unicodedata.normalize("NFD", joined).casefold().split():
        return " ".join(sorted(words))
    numbers = {field: item.get(field) for field in ("features", "embedding")}
    if not any(numbers.values()):
        return None
    try:
        return f"\n{content_hash(Example.from_dict(numbers, labelled=False))}"
    except InputError:
        return None


def _whole(row: Row, key: str) -> int:
    return short(name_hash(" ".join(map(str, row)), key))


def _split(rows: Rows) -> tuple[Rows, Rows]:
    """The rows of erased records, and those of admitted ones."""
    is_admitted = rows[:, _SOURCE] == _ADMITTED
    return rows[~is_admitted], rows[is_admitted]


def _table(rows: Iterable[Row]) -> Rows:
    return np.array(sorted(rows), np.uint64).reshape(-1, 3)


def _sorted(column: Rows) -> memoryview:
    return np.sort(column[column != 0]).data


def _array(hashes: Iterable[str]) -> Rows:
    return np.fromiter(map(short, hashes), np.uint64)


def _is_whole_source(rows: Rows) -> NDArray[np.bool_]:
    return ~(rows[:, _ID] | rows[:, _INPUT]).astype(np.bool_)


def _holds(ordered: memoryview, value: int) -> bool:
    index = bisect_left(ordered, value)
    return index < len(ordered) and ordered[index] == value
