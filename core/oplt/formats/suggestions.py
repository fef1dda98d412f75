"""Tags a file: a ranking on each line, or the user's own rows with suggestions to correct."""

import codecs
import csv
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import IO, Any

import orjson

from oplt.data.example import Example
from oplt.data.results import Explanation
from oplt.formats import review
from oplt.formats.batches import Batch
from oplt.formats.cells import as_text
from oplt.formats.nested import leaves
from oplt.formats.reader import Reader
from oplt.formats.source import FormatError
from oplt.formats.tables import column_key

Ranking = Sequence[tuple[Any, float]]
Explained = tuple[Ranking, Sequence[Explanation]]


def tagging_options(
    settings: Mapping[str, Any],
    *,
    table: bool,
    k: int | None = None,
    threshold: float | None = None,
    select: str | None = None,
) -> dict[str, Any]:
    """How to rank. Suggestions that a person agrees to are taught as they stand, so they are a set.

    >>> tagging_options({"one_label": False, "costs": "f1"}, table=True)
    {'k': None, 'threshold': None, 'select': 'f1'}
    """
    options = {"k": k, "threshold": threshold, "select": select}
    if k is not None or threshold is not None or select not in (None, "rare"):
        return options
    if select or not table:
        return options | {"k": 5}
    if settings["one_label"] and not settings.get("families"):
        return options | {"k": 1}
    return options | ({"select": "f1"} if "f1" in settings["costs"] else {"threshold": 0.5})


def explanation_fields(explanation: Explanation) -> dict[str, Any]:
    """What a predicted label gains in JSON when it is explained."""
    fields: dict[str, Any] = {
        "features": [{"feature": word, "weight": float(w)} for word, w in explanation.features],
        "path": [{"node": int(node), "score": float(factor)} for node, factor in explanation.path],
        "neighbours": [{"id": id, "similarity": float(c)} for id, c in explanation.neighbours],
    }
    if explanation.sections:
        fields["sections"] = [
            {name: value for name, value in asdict(one).items() if value is not None}
            for one in explanation.sections
        ]
    return fields


@dataclass(frozen=True)
class Tagger:
    """What the command and the service write for a file, wherever the model is."""

    rank: Callable[[list[Example]], Sequence[Ranking]]
    names: Callable[[str], Mapping[str, Any]]
    """What `OPLT.describe_label` says of a ranked label."""

    def write_lines(
        self,
        batches: Iterable[Batch],
        file: IO[bytes],
        explain: Callable[[Example], Explained] | None = None,
    ) -> int:
        """JSON Lines, flushed after each batch. Returns how many. `explain` ranks, if given."""
        count = 0
        for batch in batches:
            examples = batch.examples
            found = map(explain, examples) if explain else ((r, ()) for r in self.rank(examples))
            for example, line, (ranking, reasons) in zip(examples, batch.lines, found, strict=True):
                place = {"line": line} if example.id is None else {"line": line, "id": example.id}
                labels = [{"label": str(y), "score": p, **self.names(str(y))} for y, p in ranking]
                for label, explanation in zip(labels, reasons, strict=False):
                    label.update(explanation_fields(explanation))
                file.write(orjson.dumps(place | {"labels": labels}) + b"\n")
            file.flush()
            count += len(examples)
        return count

    def table(self, batches: Iterable[Batch], *, named: bool) -> Iterator[list[Any]]:
        """The header and the rows. The first batch settles the columns; `named` adds the names."""
        columns = None
        for batch in batches:
            if columns is None:
                columns = _own_columns(batch.readers[0], batch.examples)
                yield [*columns, *(one for one in review.COLUMNS if named or one != review.NAMES)]
            for example, reader, line, row, ranking in zip(
                *batch, self.rank(batch.examples), strict=True
            ):
                if not reader.columns:
                    cells = _own_cells(example)
                    if example.features or not cells.keys() <= {*columns}:
                        cause = "has features, or a field that the first rows lack"
                        raise FormatError(reader.name, line, f"{cause}; give it as a table")
                    row = [cells.get(name) for name in columns]
                yield [*row, *self._suggestions(ranking, named), None]

    def _suggestions(self, ranking: Ranking, named: bool) -> list[Any]:
        labels, scores = [str(y) for y, _ in ranking], [round(p, 3) for _, p in ranking]
        names = [" | ".join(self.names(y).get("name", y) for y in labels)] if named else []
        shown = scores[0] if len(scores) == 1 else " | ".join(map(str, scores))
        return [review.write_labels(labels), *names, shown]


def write_csv(rows: Iterable[Sequence[Any]], file: IO[bytes], delimiter: str) -> int:
    """Write a table in which users' text stays text. Returns how many rows it has."""
    # Excel needs the byte-order mark to take a file for UTF-8.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "replace"), delimiter=delimiter)
    count = 0
    for row in rows:
        writer.writerow(review.escaped(cell_text(cell)) for cell in row)
        count += 1
    return count


def cell_text(cell: Any) -> str:
    """A cell of any table as text, in which a list is written as labels are.

    >>> cell_text(["a", "b"]), cell_text(None)
    ('a | b', '')
    """
    if any(isinstance(one, dict) for one in leaves(cell)):
        return json.dumps(cell, ensure_ascii=False, default=as_text)
    if isinstance(cell, Collection) and not isinstance(cell, str | bytes | dict):
        return review.write_labels([*map(as_text, cell)]) or "[]"
    return as_text(cell)


def _own_columns(reader: Reader, first: Iterable[Example]) -> list[str]:
    columns = [*(reader.columns or dict.fromkeys(name for x in first for name in _own_cells(x)))]
    if clash := {*map(column_key, columns)} & {*review.COLUMNS}:
        cause = f"already has the column {min(clash)}; predict from a file without it"
        raise FormatError(reader.name, None, cause)
    return columns


def _own_cells(example: Example) -> dict[str, str]:
    """The row of an input that is not from a table."""
    fields = example.text if isinstance(example.text, dict) else {"text": example.text or ""}
    return fields if example.id is None else {"id": example.id, **fields}
