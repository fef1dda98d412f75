"""A table's columns by name, with those that repeat and those inside objects."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from oplt.errors import InputError
from oplt.formats.cells import NAME_KEYS, as_text
from oplt.formats.nested import WRAPPERS, is_list, leaves, opened, reach
from oplt.formats.tables import column_key

# How pandas, R, Polars and the tools that flatten JSON tell columns of one name apart.
_INDEX = re.compile(r"(\.{1,3}|/|__|_duplicated_)\d+(?=$|[./]|__)|_?[(\[]\d*[)\]]")
_NUMBER = re.compile(r"_?#?(?<!\d)\d{1,3}$")
_DEPTH, _MOST_KEYS = 5, 50


@dataclass(frozen=True)
class Column:
    name: str
    places: tuple[int, ...]
    """The indexes of its cells. A repeated column has several."""
    path: tuple[str, ...] = ()
    """The keys that lead to its values, in a cell that holds objects."""

    @cached_property
    def key(self) -> str:
        return column_key(self.name)

    def values(self, cells: Sequence[Any]) -> list[Any]:
        if self.path:
            return [reach(cells[at], self.path) for at in self.places]
        return [cells[at] for at in self.places]


def stem(name: str) -> str:
    """The key that repeated columns share.

    >>> stem("Labels.1"), stem("labels/0/name"), stem("Tags[2]"), stem("4.1")
    ('labels', 'labels.name', 'tags', '4.1')
    """
    key = _INDEX.sub("", column_key(name))
    return _dotted(key if key and not key.isdecimal() else name)


def _dotted(name: str) -> str:
    return re.sub("/|__", ".", column_key(name))


def header_keys(names: Sequence[str]) -> set[str]:
    """Every key by which these columns may be found, to tell a header from another row."""
    stems = {*map(stem, names)}
    parts = {part for key in stems if "." in key for part in key.split(".", 1)}
    return {*map(column_key, names), *stems, *parts, *(_NUMBER.sub("", key) for key in stems)}


class Header:
    """The names of a table's columns, and its first rows."""

    def __init__(self, names: Sequence[str], sample: Sequence[Sequence[Any]]) -> None:
        self.names, self.sample = names, sample
        self._exact, self._repeated = defaultdict(list), defaultdict(list)
        self._numbered = defaultdict(list)
        for at, name in enumerate(names):
            self._exact[column_key(name)].append(at)
            self._repeated[stem(name)].append(at)
            if _NUMBER.search(stem(name)):
                self._numbered[_NUMBER.sub("", stem(name))].append(at)

    def exact(self, name: str) -> Column | None:
        places = self._exact.get(column_key(name))
        return Column(self.names[places[0]], (*places,)) if places and name else None

    def repeated(self, name: str) -> Column | None:
        """With `Labels.1` and the like. After a plural, `Labels 2` is a repeat too."""
        key, exact = column_key(name), self.exact(name)
        places = {*self._exact.get(key, ()), *self._repeated.get(_dotted(name), ())}
        if places and re.search("[^isu]s$|uris$", key):
            places.update(self._numbered.get(key, ()))
        return Column(exact.name if exact else name, (*sorted(places),)) if places else None

    def find(self, name: str) -> Column | None:
        """Also `tag` for `Tag 1` and `Tag 2`, or for `tag.name`; and `a.b` in the cells of `a`."""
        inner = (self.repeated(f"{name}.{key}") for key in (*NAME_KEYS, "rendered"))
        if found := self.repeated(name) or next(filter(None, inner), None):
            return found
        if places := self._numbered.get(column_key(name)):
            return Column(name, (*places,))
        for cut in re.finditer(r"[.\[]", name):
            if outer := self.exact(name[: cut.start()]):
                path = re.findall(r"[^.\[\]*]+", column_key(name[cut.start() :]))
                column = Column(name, outer.places, (*path,))
                if self.filled(column) or all(one in ([], "[]") for one in self.cells(outer)):
                    return column
        return None

    def inside(self, texts: Sequence[str], labels: Sequence[str]) -> list[str]:
        """The objects that hold a record's own fields, as Jira's `fields` does, each with a dot."""
        parents = dict.fromkeys(key.partition(".")[0] for key in self._exact)

        def holds(parent: str, names: Sequence[str]) -> bool:
            found = (self.find(f"{parent}.{name}") for name in names)
            return any(column and self.filled(column) for column in found)

        def is_object(parent: str) -> bool:
            outer = self.exact(parent)
            return not outer or any(isinstance(one, Mapping) for one in self._opened(outer))

        return [
            f"{parent}."
            for parent in filter(is_object, parents)
            if parent in WRAPPERS or (holds(parent, texts) and holds(parent, labels))
        ]

    def cells(self, column: Column) -> list[Any]:
        """Those of the first rows that are not blank."""
        found = []
        for row in self.sample:
            with suppress(InputError):  # It is reported when its row is read.
                found += [one for one in column.values(row) if is_list(one) or as_text(one)]
        return found

    def filled(self, column: Column) -> list[Any]:
        """The same, with lists taken apart."""
        return [one for one in leaves(self.cells(column)) if one is not None]

    def columns(self) -> Iterator[Column]:
        """All that a user can name. A repeated one comes once, and objects by their keys."""
        for key, places in self._repeated.items():
            if key:
                first = self.names[places[0]]
                is_plain = len(places) == 1 or _dotted(first) == key
                yield from self._leaf_columns(Column(first if is_plain else key, (*places,)))

    def _leaf_columns(self, column: Column) -> Iterator[Column]:
        objects = (one for one in leaves(self._opened(column)) if isinstance(one, Mapping))
        keys = dict.fromkeys(str(key) for one in objects for key in one)
        if not 0 < len(keys) <= _MOST_KEYS or len(column.path) == _DEPTH:
            yield column
            return
        for key in keys:
            path = (*column.path, column_key(key))
            yield from self._leaf_columns(Column(f"{column.name}.{key}", column.places, path))

    def _opened(self, column: Column) -> list[Any]:
        with suppress(InputError):
            return [*map(opened, self.cells(column)[:20])]
        return []
