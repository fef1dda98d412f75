"""The records that were erased, as keyed hashes, so that they are left out if they come again.

A row is three hashes of 64 bits, each 0 if absent: `source, id, input`. `source` is set only if the
record was erased by its source, and is the name by which it can be admitted again. An item is
erased if it has the `id` or the `input` of a row. A row with neither covers all of its source.

Snapshots and events hold these hashes, so the way in which they are made must not change.
"""

import secrets
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oplt import Example, InputError
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erasure import name_hash

Row = tuple[int, int, int]
Rows = NDArray[np.uint64]
_SOURCE, _ID, _INPUT = range(3)
_NO_ROWS: Rows = np.empty((0, 3), np.uint64)


class Hashes(NamedTuple):
    """Of one item under one key, each 0 if it lacks that part."""

    source: int
    id: int
    input: int
    whole: int
    """Of all three. It takes the place of `input` in a row if records that stay share the input."""

    @classmethod
    def of(cls, item: Mapping[str, Any], key: str) -> "Hashes":
        parts = name_of(item, "source"), name_of(item, "id"), input_of(item)
        source, id_, input_ = (short(name_hash(part, key)) if part else 0 for part in parts)
        return cls(source, id_, input_, short(name_hash(f"{source} {id_} {input_}", key)))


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
        self._sorted = {
            key: [
                np.sort(column[column != 0]).data
                for column in (rows[_is_whole_source(rows), _SOURCE], rows[:, _ID], rows[:, _INPUT])
            ]
            for key, rows in self.tables.items()
            if len(rows)
        }
        # The forms of a record that has an id count as one.
        self._length = sum(
            len(self.tables[key]) - int(np.count_nonzero(np.diff(ids) == 0))
            for key, (_, ids, _) in self._sorted.items()
        )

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
        for key, (sources, ids, inputs) in self._sorted.items():
            own = Hashes.of(item, key)
            if any(map(_holds, (sources, ids, inputs, inputs), own)):
                return True
        return False

    def knows(self, field: Literal["id", "source"], names: list[str]) -> list[bool]:
        """For each name, whether anything was erased under it."""
        column = _ID if field == "id" else _SOURCE
        found = np.zeros(len(names), np.bool_)
        for key, rows in self.tables.items():
            found |= np.isin(_array(name_hash(name, key) for name in names), rows[:, column])
        return [*map(bool, found)]

    def plus(self, key: str, rows: Iterable[Row]) -> "ErasedRecords":
        old, new = self._rows(key), set(rows)
        # Only a row with the same input can be the same, and few are.
        alike = old[np.isin(old[:, _INPUT], np.array([row[_INPUT] for row in new], np.uint64))]
        added = np.array(sorted(new - set(map(tuple, alike.tolist()))), np.uint64)
        return self._with(key, np.concatenate([old, added.reshape(-1, 3)]))

    def minus(self, key: str, ids: list[str], sources: list[str]) -> "ErasedRecords":
        """Without the rows of these names, as `name_hash` gives them."""
        rows = self._rows(key)
        named = np.isin(rows[:, _ID], _array(ids)) | np.isin(rows[:, _SOURCE], _array(sources))
        return self._with(key, rows[~named])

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


def input_of(item: Mapping[str, Any]) -> str | None:
    """The text, whatever its spacing and its fields' names; or without one, a hash of the numbers.

    >>> input_of({"text": {"title": "Rye", "body": " Too\\ndense"}})
    'Rye Too dense'
    """
    text = item.get("text")
    fields = text.values() if isinstance(text, dict) else [text]
    if joined := " ".join(
        filter(None, sorted(" ".join(f.split()) for f in fields if type(f) is str))
    ):
        return joined
    numbers = {field: item.get(field) for field in ("features", "embedding")}
    if not any(numbers.values()):
        return None
    try:
        return f"\n{content_hash(Example.from_dict(numbers, labelled=False))}"
    except InputError:
        return None


def _array(hashes: Iterable[str]) -> Rows:
    return np.fromiter(map(short, hashes), np.uint64)


def _is_whole_source(rows: Rows) -> NDArray[np.bool_]:
    return ~(rows[:, _ID] | rows[:, _INPUT]).astype(np.bool_)


def _holds(ordered: memoryview, value: int) -> bool:
    index = bisect_left(ordered, value)
    return index < len(ordered) and ordered[index] == value
