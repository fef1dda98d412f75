"""A command's files: examples in batches, its model, and the check of its outputs."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import oplt
from oplt import Example, InputError, ModelFileError
from oplt.formats import Options, Reader
from oplt.formats.batches import BATCH_SIZE, Batch, holds_nothing, read_batches
from oplt_command.terminal import count_of, progress, progress_once_begun, say

STANDARD_INPUT = Path("-")


class InputFiles:
    """One pass over some files. Unless `by_id` is set, a row without an input is a bad line."""

    def __init__(
        self,
        files: Sequence[Path],
        options: Options,
        on_note: Callable[[str], None] = say,
        *,
        by_id: bool = False,
    ) -> None:
        self.examples, self._by_id = 0, by_id
        self._on_note = on_note
        self.readers = open_readers(files, options, on_note)

    @property
    def bad_lines(self) -> int:
        return sum(reader.bad_lines for reader in self.readers)

    @property
    def unlabelled(self) -> int:
        return sum(reader.unlabelled for reader in self.readers)

    @property
    def model_labelled(self) -> int:
        return sum(reader.model_labelled for reader in self.readers)

    def read_for(self, settings: Mapping[str, Any]) -> None:
        """Read as the model of these settings remembers, where no flag says otherwise."""
        for reader in self.readers:
            reader.options = reader.options.for_model(settings)

    def remember_in(self, model: "oplt.Estimator") -> None:
        """Call it once the model has learned from the files."""
        layout = model.settings.table_layout
        for reader in self.readers:
            reader.options = replace(reader.options, layout=layout)
            layout = reader.layout
        if layout != model.settings.table_layout:
            model.reconfigure(table_layout=layout)

    def batches(self, verb: str, size: int = BATCH_SIZE, *, bar: bool = True) -> Iterator[Batch]:
        """All the examples, in order. A file of labelled examples must hold at least one."""
        for reader in self.readers:
            before = self.examples
            with progress(f"{verb} {Path(reader.name).name}", shown=bar) as move:
                for batch in read_batches(reader, reader if self._by_id else _whole(reader), size):
                    self.examples += len(batch.examples)
                    yield batch
                    move(reader.progress, count_of(self.examples, "example"))
            if reader.bad_lines:
                self._on_note(f"{reader.name}: skipped {count_of(reader.bad_lines, 'bad line')}")
            if self.examples == before and reader.options.labelled:
                raise holds_nothing(reader)


def _whole(reader: Reader) -> Iterator[Example]:
    for example in reader:
        if example.is_by_id:
            reader.skip(reader.line, "has no text or features, which this command needs")
        else:
            yield example


def open_readers(
    files: Sequence[Path], options: Options, on_note: Callable[[str], None] = say
) -> list[Reader]:
    # A mistyped last file should not be found only after an hour's work on the others.
    for file in files:
        if file != STANDARD_INPUT:
            file.stat()
    return [
        Reader(file_or_stream(file), on_note=on_note, on_table=on_note, **vars(options))
        for file in files
    ]


def file_or_stream(file: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if file == STANDARD_INPUT else file


def can_be_read_again(file: Path) -> bool:
    return file != STANDARD_INPUT and (file.is_file() or file.is_dir())


def new_model(settings: dict[str, Any]) -> "oplt.Estimator":
    model = oplt.create(**settings)
    load_kernels(everything=_needs_more_kernels(model))
    return model


def load_model(path: Path, *, shared: bool = False) -> "oplt.Estimator":
    """Processes that load a `shared` model hold its file's pages only once."""
    with path.open("rb") as file:
        load_kernels()
        try:
            model = oplt.load(file, mmap=shared and path.is_file(), check=True)
        except ModelFileError as error:
            raise type(error)(f"{path}: {error}") from None
    if _needs_more_kernels(model):
        load_kernels(everything=True)
    return model


@cache
def load_kernels(*, everything: bool = False) -> None:
    """Say so, and show a bar, if they must be compiled."""
    with progress_once_begun("Compiling") as report:

        def show(done: int, total: int) -> None:
            if not done:
                say("Compiling the kernels for this machine. Later runs start at once.")
            report(done, total)

        oplt.warm_up(progress=show, everything=everything)


def _needs_more_kernels(model: "oplt.Estimator") -> bool:
    return model.settings.algorithm != "oplt" or model.settings.embedding_size is not None


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Fail before the work is done, and not when its result is to be written."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", str(path))
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder", str(path.parent))
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "the folder is not writable", str(path.parent))
    if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
        raise InputError(str(path), "is also an input, and would be overwritten")
