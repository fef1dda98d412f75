"""Examples in batches, each with its place in its file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.reader import Reader
from oplt.formats.source import FormatError

BATCH_SIZE = 512


class Batch(NamedTuple):
    examples: list[Example]
    readers: list[Reader]
    lines: list[int]
    rows: list[Sequence[Any]]
    """The cells of each, if it is from a table."""

    def refuse(self, index: int, error: InputError) -> None:
        """An example that the model refuses is a bad line like any other."""
        self.readers[index].skip(self.lines[index], str(error))


def read_batches(
    reader: Reader, examples: Iterable[Example], size: int = BATCH_SIZE
) -> Iterator[Batch]:
    """The examples come from the reader."""
    return batched(((one, reader, reader.line, reader.row) for one in examples), size)


def batched(rows: Iterator[tuple[Any, ...]], size: int) -> Iterator[Batch]:
    while batch := list(islice(rows, size)):
        yield Batch(*map(list, zip(*batch, strict=True)))


def holds_nothing(reader: Reader) -> FormatError:
    """The error for a file that has given no example."""
    kind = "labelled " * bool(reader.left_out) + "examples" if reader.options.labelled else "inputs"
    if reader.model_labelled:
        kind += f", but for {reader.model_labelled:,} that a model labelled, which are guesses"
    return FormatError(reader.name, None, f"holds no {kind}")
