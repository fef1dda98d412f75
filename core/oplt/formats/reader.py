"""`Reader`, which detects a file's format and parses it."""

import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, cast

from oplt.errors import InputError
from oplt.example import Example
from oplt.formats.options import Options
from oplt.formats.records import Format
from oplt.formats.source import File, FormatError, Source, is_unicode, name_of, open_source

# Each is the module of its name. A file is of the first format that recognises it.
FORMATS = ("arff", "json", "jsonl", "xmc", "csv", "fasttext", "annif", "libsvm", "text")

_MODULES = {name: cast(Format, import_module(f"{__package__}.{name}")) for name in FORMATS}
_SKIPS_SHOWN = 10


class Reader:
    """The examples of a file in any of the `FORMATS`. Each loop reads it anew.

    Args:
        file: A path, or a binary stream.
        on_note: Called with each guess that was made and with what was left unread, the first
            bad lines too. By default these are warnings.
        **options: The fields of `Options`.

    Raises:
        InputError: An option is invalid.
        FormatError: In a loop, if the file cannot be read, or a line is bad and not skipped.

    >>> import io
    >>> file = io.BytesIO(b"0,4 1:0.5 7:2\\n3 1:oops\\n")
    >>> reader = Reader(file, skip_bad=True, on_note=print)
    >>> [example.features for example in reader], reader.bad_lines
    skipped <stream>, line 2: '1:oops' is not index:value, as in 7:0.5
    ([{'1': 0.5, '7': 2.0}], 1)
    """

    def __init__(
        self, file: File, *, on_note: Callable[[str], None] = warnings.warn, **options: Any
    ) -> None:
        self.name = name_of(file)
        self.options = Options(**options)
        self.format = self.options.format and _check_format(self.options.format)
        """The format's name, known once reading has begun."""
        self.line = 0
        """The line on which the last example started."""
        self.bad_lines = 0
        """How many `skip_bad` has passed over."""
        self._file = file
        self._on_note = on_note
        self._source: Source | None = None

    @property
    def progress(self) -> float | None:
        """The share of the file read so far, or None where its size is not known.

        >>> Reader("not-yet-opened.txt").progress is None
        True
        """
        return self._source.progress if self._source else None

    def __iter__(self) -> Iterator[Example]:
        self.line = self.bad_lines = 0
        with open_source(self._file, self.options.encoding, self._on_note) as source:
            self._source = source
            self.format = self.format or _detect(source, self.options)
            for line, record in _MODULES[self.format].parse(source, self.options):
                if source.undecodable_line >= line and _is_undecodable(record, line, source):
                    self.skip(line, source.decoding_fault)
                elif isinstance(record, Example):
                    self.line = line
                    yield record
                else:
                    self.skip(line, str(record))

    def skip(self, line: int, cause: str) -> None:
        """Treat a line as bad, as for an example that the caller must refuse.

        Args:
            line: Its number. That of the last example is `Reader.line`.
            cause: What is wrong with it.

        Raises:
            FormatError: Unless `skip_bad` is set; then the line is counted in `bad_lines`.

        >>> reader = Reader("train.txt", skip_bad=True, on_note=print)
        >>> reader.skip(3, "has too many labels")
        skipped train.txt, line 3: has too many labels
        """
        error = FormatError(self.name, line, cause)
        if not self.options.skip_bad:
            raise error
        self.bad_lines += 1
        if self.bad_lines <= _SKIPS_SHOWN:
            self._on_note(f"skipped {error}")


def _check_format(name: str) -> str:
    name = "csv" if name.lower() == "tsv" else name.lower()
    if name not in _MODULES:
        raise InputError("format", f"must be one of {', '.join(FORMATS)}")
    return name


def _detect(source: Source, options: Options) -> str:
    if not source.head:
        return "jsonl"
    for name, format in _MODULES.items():
        if format.recognises(source.head, options):
            return name
    raise source.error(
        None,
        "its format is unknown, as no labels were found in its first lines. If it is a table "
        "with a header, name the columns with --text-column and --label-column; otherwise give "
        f"--format ({', '.join(FORMATS)})",
    )


def _is_undecodable(record: Example | InputError, line: int, source: Source) -> bool:
    if isinstance(record, InputError):
        return source.undecodable_line == line
    texts = [*record.text.values()] if isinstance(record.text, dict) else [record.text or ""]
    return not is_unicode("".join([*texts, *record.labels, record.id or ""]))
