"""The files that a command was given, as batches of examples under a progress bar."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oplt import Example, Learned
from oplt.formats import FormatError, Options, Reader
from oplt_service.cli.terminal import count_of, progress, say

STANDARD_INPUT = Path("-")


class Batch(NamedTuple):
    reader: Reader
    examples: list[Example]
    lines: list[int]

    def report_refused(self, learned: Learned) -> None:
        """An example that the model refuses is a bad line like any other."""
        for index, error in learned.refused.items():
            self.reader.skip(self.lines[index], str(error))


class Inputs:
    """One pass over some files."""

    def __init__(
        self, files: Sequence[Path], options: Options, on_note: Callable[[str], None] = say
    ) -> None:
        # A mistyped last file should not come to light after an hour's work on the others.
        for file in files:
            if file != STANDARD_INPUT:
                file.stat()
        self.examples = 0
        self._on_note = on_note
        self._readers = [
            Reader(sys.stdin.buffer if file == STANDARD_INPUT else file, options, on_note=on_note)
            for file in files
        ]

    @property
    def skipped(self) -> int:
        return sum(reader.skipped for reader in self._readers)

    def batches(self, verb: str, size: int = 512, *, bar: bool = True) -> Iterator[Batch]:
        """All the examples, in order. A file of labelled examples must hold at least one."""
        for reader in self._readers:
            before = self.examples
            with progress(f"{verb} {Path(reader.name).name}", shown=bar) as move:
                for batch in _cut(reader, size):
                    self.examples += len(batch.examples)
                    yield batch
                    move(reader.progress, count_of(self.examples, "example"))
            if reader.skipped:
                self._on_note(f"{reader.name}: skipped {count_of(reader.skipped, 'bad line')}")
            if self.examples == before and reader.options.labelled:
                raise FormatError(reader.name, None, "holds no examples")


def can_be_read_again(file: Path) -> bool:
    return file != STANDARD_INPUT and file.is_file()


def _cut(reader: Reader, size: int) -> Iterator[Batch]:
    batch = Batch(reader, [], [])
    for example in reader:
        batch.examples.append(example)
        batch.lines.append(reader.line)
        if len(batch.lines) == size:
            yield batch
            batch = Batch(reader, [], [])
    if batch.lines:
        yield batch
