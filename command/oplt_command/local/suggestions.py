"""The table that `oplt predict -o` writes: the user's own rows, with suggestions to correct."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from oplt import InputError
from oplt.formats import FormatError, Reader, review
from oplt.formats.suggestions import SuggestionTable
from oplt_command.files import Batch
from oplt_command.rankers import Ranker, Ranking
from oplt_command.spreadsheets import write_table
from oplt_command.terminal import count_of


def check_no_corrections(path: Path) -> None:
    """Refuse to replace a table in which someone has written corrections."""
    if not path.is_file():
        return
    # Any column will do for the text, and a bad row must not hide the corrections after it.
    options: dict[str, Any] = {"text_column": review.CORRECTED, "labelled": False, "skip_bad": True}
    with suppress(FormatError):  # Then it is no table of suggestions.
        if count := sum(bool(row.text) for row in Reader(path, on_note=lambda _: None, **options)):
            held = f"holds {count_of(count, 'correction')}, which would be lost"
            raise InputError(str(path), f"{held}; choose another name, or delete the file")


@contextmanager
def write_suggestions(
    path: Path, model: Ranker
) -> Iterator[Callable[[Batch, list[Ranking]], None]]:
    """Gives a function that writes a batch. The first one settles the columns."""
    name_of = model.name if any(info.name for info in model.labels()) else None
    table: SuggestionTable | None = None
    write: Callable[[Sequence[Any]], None]

    def write_batch(batch: Batch, rankings: list[Ranking]) -> None:
        nonlocal table, write
        if table is None:
            table = SuggestionTable(batch.readers[0], batch.examples, name_of)
            write = stack.enter_context(write_table(path, batch.readers[0].delimiter))
            write(table.header)
        for example, _, line, row, ranking in zip(*batch, rankings, strict=True):
            write(table.row(example, line, row, ranking))

    with ExitStack() as stack:
        yield write_batch
