"""A user's own rows with suggestions added, to correct in a spreadsheet and to send back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from oplt.data.example import Example
from oplt.formats import review
from oplt.formats.cells import as_text
from oplt.formats.reader import Reader
from oplt.formats.source import FormatError
from oplt.formats.tables import column_key


def best_set(settings: Mapping[str, Any]) -> dict[str, Any]:
    """How to rank. Suggestions that a person agrees to are taught as they stand, so they are a set.

    >>> best_set({"one_label": False, "costs": "f1"})
    {'select': 'f1'}
    """
    if settings["one_label"]:
        return {"k": 1}
    return {"select": "f1"} if "f1" in settings["costs"] else {"threshold": 0.5}


class SuggestionTable:
    """The `first` examples of the reader settle the columns.

    `name_of` gives a label's display name. It is None for a model that has no names.
    """

    def __init__(
        self, reader: Reader, first: Iterable[Example], name_of: Callable[[str], str | None] | None
    ) -> None:
        self._reader, self._name_of = reader, name_of
        own = (name for example in first for name in _own_cells(example))
        self._columns = [*(reader.columns or dict.fromkeys(own))]
        if clash := {*map(column_key, self._columns)} & {*review.COLUMNS}:
            cause = f"already has the column {min(clash)}; predict from a file without it"
            raise FormatError(reader.name, None, cause)
        added = [name for name in review.COLUMNS if name_of or name != review.NAMES]
        self.header = [*self._columns, *added]

    def row(
        self, example: Example, line: int, row: Sequence[Any], ranking: Sequence[tuple[str, float]]
    ) -> list[Any]:
        """`line` and `row` are the reader's, as they were when it gave the example."""
        if not self._reader.columns:
            cells = _own_cells(example)
            if example.features or not cells.keys() <= {*self._columns}:
                cause = "has features, or a field that the first rows lack; give it as a table"
                raise FormatError(self._reader.name, line, cause)
            row = [cells.get(name) for name in self._columns]
        labels, name_of = [label for label, _ in ranking], self._name_of
        names = [" | ".join(name_of(label) or label for label in labels)] if name_of else []
        scores = [round(score, 3) for _, score in ranking]
        shown = scores[0] if len(scores) == 1 else " | ".join(map(str, scores))
        return [*row, review.write_labels(labels), *names, shown, None]


def cell_text(cell: Any) -> str:
    """A cell of any table as text, in which a list is written as labels are.

    >>> cell_text(["a", "b"]), cell_text(None)
    ('a | b', '')
    """
    if isinstance(cell, Collection) and not isinstance(cell, str | bytes | dict):
        return review.write_labels([*map(as_text, cell)]) or "[]"
    return as_text(cell)


def _own_cells(example: Example) -> dict[str, str]:
    """The row of an input that is not from a table."""
    fields = example.text if isinstance(example.text, dict) else {"text": example.text or ""}
    return fields if example.id is None else {"id": example.id, **fields}
