"""The files that a command was given, as batches of examples under a progress bar."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from oplt import Example, InputError
from oplt.formats import FormatError, Options, Reader
from oplt_command.terminal import count_of, progress, say

STANDARD_INPUT = Path("-")
_BATCH = 512


class Batch(NamedTuple):
    examples: list[Example]
    readers: list[Reader]
    lines: list[int]

    def refuse(self, index: int, error: InputError) -> None:
        """An example that the model refuses is a bad line like any other."""
        self.readers[index].skip(self.lines[index], str(error))


class Inputs:
    """One pass over some files."""

    def __init__(
        self, files: Sequence[Path], options: Options, on_note: Callable[[str], None] = say
    ) -> None:
        self.examples = 0
        self._on_note = on_note
        self._readers = open_readers(files, options, on_note)

    @property
    def bad_lines(self) -> int:
        return sum(reader.bad_lines for reader in self._readers)

    def batches(self, verb: str, size: int = _BATCH, *, bar: bool = True) -> Iterator[Batch]:
        """All the examples, in order. A file of labelled examples must hold at least one."""
        for reader in self._readers:
            before = self.examples
            with progress(f"{verb} {Path(reader.name).name}", shown=bar) as move:
                for batch in _cut(reader, size):
                    self.examples += len(batch.examples)
                    yield batch
                    move(reader.progress, count_of(self.examples, "example"))
            if reader.bad_lines:
                self._on_note(f"{reader.name}: skipped {count_of(reader.bad_lines, 'bad line')}")
            if self.examples == before and reader.options.labelled:
                raise FormatError(reader.name, None, "holds no examples")

    def shuffled(self, verb: str, rng: random.Random) -> Iterator[Batch]:
        """All the examples in a random order, for which they must all be in memory."""
        rows = [row for batch in self.batches("Reading") for row in zip(*batch, strict=True)]
        rng.shuffle(rows)
        with progress(f"{verb} the shuffled examples") as move:
            for start in range(0, len(rows), _BATCH):
                move(start / len(rows), count_of(start, "example"))
                examples, readers, lines = zip(*rows[start : start + _BATCH], strict=True)
                yield Batch([*examples], [*readers], [*lines])


def open_readers(
    files: Sequence[Path], options: Options, on_note: Callable[[str], None] = say
) -> list[Reader]:
    # A mistyped last file should not come to light after an hour's work on the others.
    for file in files:
        if file != STANDARD_INPUT:
            file.stat()
    return [Reader(file_or_stream(file), on_note=on_note, **vars(options)) for file in files]


def file_or_stream(file: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if file == STANDARD_INPUT else file


def can_be_read_again(file: Path) -> bool:
    return file != STANDARD_INPUT and file.is_file()


def _cut(reader: Reader, size: int) -> Iterator[Batch]:
    batch = Batch([], [], [])
    for example in reader:
        batch.examples.append(example)
        batch.readers.append(reader)
        batch.lines.append(reader.line)
        if len(batch.lines) == size:
            yield batch
            batch = Batch([], [], [])
    if batch.lines:
        yield batch
