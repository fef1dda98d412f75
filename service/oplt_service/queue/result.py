"""The queue's records with their labels, as JSON Lines or as CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from oplt.data.example import MACHINE
from oplt.formats.review import escaped
from oplt.formats.suggestions import cell_text
from oplt.model import Model
from oplt_service.log.queue import Record

Pages = Iterable[list[Record]]
_LABELLED_BY = {"answered": "reviewer", "accepted": "model"}
_FIRST, _LAST = ("id",), ("features", "labels", "names", "scores", "labelled_by", "source")


def as_row(model: Model, record: Record) -> dict[str, Any]:
    """A label that was renamed or merged since has its present name."""
    row = {"id": record.id} | {k: v for k, v in record.input.items() if k != "embedding"}
    labels, labeller = record.labels, _LABELLED_BY.get(record.state)
    if record.proposed is not None and not labeller:
        labels, labeller = record.proposed, MACHINE
    if labeller:
        found: dict[str, tuple[str | None, float]] = {}
        for label in labels:
            info, score = model.labels.find(label), (record.scores or {}).get(label, 0)
            present, name = (str(info.label), info.name) if info else (label, None)
            found.setdefault(present, (name, score))
        row["labels"] = [*found]
        if any(name for name, _ in found.values()):
            row["names"] = [name or label for label, (name, _) in found.items()]
        if record.state == "accepted":
            row["scores"] = [round(score, 3) for _, score in found.values()]
        row["labelled_by"] = labeller
    return row | ({} if record.source is None else {"source": record.source})


def json_lines(model: Model, pages: Callable[[], Pages]) -> Iterator[bytes]:
    """Labels that are null tell a reader that the record is not labelled yet."""
    for page in pages():
        rows = (as_row(model, record) for record in page)
        yield b"".join(orjson.dumps(row | {"labels": row.get("labels")}) + b"\n" for row in rows)


def csv_lines(model: Model, pages: Callable[[], Pages]) -> Iterator[bytes]:
    """A first pass finds the columns: one for each named text, and no other that would be empty."""
    used = dict.fromkeys(("id", "labels", "labelled_by"))
    for record in chain.from_iterable(pages()):
        used |= dict.fromkeys(_cells(as_row(model, record)))
    texts = [name for name in used if name not in _FIRST + _LAST]
    header = [*_FIRST, *texts, *(name for name in _LAST if name in used)]
    # Excel needs the byte-order mark to take a file for UTF-8.
    yield b"\xef\xbb\xbf" + _written([header])
    for page in pages():
        rows = (_cells(as_row(model, record)) for record in page)
        yield _written([row.get(name, "") for name in header] for row in rows)


def _cells(row: dict[str, Any]) -> dict[str, str]:
    """
    >>> _cells({"id": "a", "text": {"title": "Rye", "id": "7"}, "labels": [], "scores": [0.9, 0.8]})
    {'title': 'Rye', 'text.id': '7', 'id': 'a', 'labels': '[]', 'scores': '0.9 | 0.8'}
    """
    text = row.pop("text", {})
    cells = {
        f"text.{name}" if name in _FIRST + _LAST or name.startswith("text.") else name: value
        for name, value in (text if isinstance(text, dict) else {"text": text}).items()
    }
    for name, value in row.items():
        if name == "features":
            cells[name] = orjson.dumps(value).decode()
        elif name in ("names", "scores"):
            cells[name] = " | ".join(map(str, value))
        else:
            cells[name] = cell_text(value) if name == "labels" else value
    return cells


def _written(rows: Iterable[list[str]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(map(escaped, row) for row in rows)
    return text.getvalue().encode()
