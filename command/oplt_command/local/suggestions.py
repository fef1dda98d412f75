"""The table that `oplt predict -o` writes: the user's own rows, with suggestions to correct."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from oplt import Example
from oplt.formats import FormatError, review
from oplt.formats.tables import column_key
from oplt_command.files import Batch
from oplt_command.rankers import Ranker, Ranking
from oplt_command.spreadsheets import write_table


@contextmanager
def write_suggestions(
    path: Path, model: Ranker
) -> Iterator[Callable[[Batch, list[Ranking]], None]]:
    """Gives a function that writes a batch. The first one settles the columns."""
    named = any(info.name for info in model.labels())
    added = [name for name in review.COLUMNS if named or name != review.NAMES]
    columns: list[str] = []
    write: Callable[[Sequence[Any]], None]

    def write_batch(batch: Batch, rankings: list[Ranking]) -> None:
        nonlocal write
        reader = batch.readers[0]
        if not columns:
            own = (name for example in batch.examples for name in _own_cells(example))
            columns.extend(reader.columns or dict.fromkeys(own))
            if clash := {*map(column_key, columns)} & {*review.COLUMNS}:
                cause = f"already has the column {min(clash)}; predict from a file without it"
                raise FormatError(reader.name, None, cause)
            write = stack.enter_context(write_table(path, reader.delimiter))
            write([*columns, *added])
        for example, _, line, row, ranking in zip(*batch, rankings, strict=True):
            if not reader.columns:
                cells = _own_cells(example)
                if example.features or not cells.keys() <= {*columns}:
                    cause = "has features, or a field that the first rows lack; give it as a table"
                    raise FormatError(reader.name, line, cause)
                row = [cells.get(name) for name in columns]
            labels = [label for label, _ in ranking]
            names = [" | ".join(model.name(label) or label for label in labels)] if named else []
            scores = [round(score, 3) for _, score in ranking]
            shown = scores[0] if len(scores) == 1 else " | ".join(map(str, scores))
            write([*row, review.write_labels(labels), *names, shown, None])

    with ExitStack() as stack:
        yield write_batch


def _own_cells(example: Example) -> dict[str, str]:
    """The row of an input that is not from a table."""
    fields = example.text if isinstance(example.text, dict) else {"text": example.text or ""}
    return fields if example.id is None else {"id": example.id, **fields}
