"""A file as numbered lines of text, whatever its compression, encoding and line ends.

A file may be compressed with gzip, bzip2 or xz, end its lines with LF, CRLF or CR, and hold blank
lines. Files are streamed, so memory does not grow with their size.

UTF-8, UTF-16, UTF-32 and Windows-1252 are told apart by the first megabyte. A file that seems to be
in another script's encoding, such as Windows-1251 or GBK, is refused until `--encoding` names it.
Other encodings, and UTF-8 with a damaged byte, can pass for Windows-1252, so a note shows the first
word with an accent as it was read. A line that is not valid in the file's encoding is a bad line.

Accents that are stored apart from their letters are composed (NFC). JSON is the exception, because
a line of JSON means exactly what it would mean as a request.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shlex
import shutil
import stat
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from oplt.data.layout import Layout
from oplt.errors import InputError, OpltError

if TYPE_CHECKING:
    from oplt.formats.header import Column, Header

File = str | os.PathLike[str] | BinaryIO

_CHUNK = 1 << 16
# The encoding is told from this much of a file's start.
_DETECTED = 1 << 20
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_BINARY_FORMATS = {
    # A Word document is a zip archive with an entry under word/.
    rb"(?s)\s*%PDF-\d|(?=PK\x03\x04).*PK\x03\x04.{26}word/": "document",
    rb"PK\x03\x04": "xlsx",
    rb"PAR1\x15": "parquet",
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook or Word document; save it as .xlsx, "
    "CSV or .docx",
    rb"\s*%PDF-\d": "a PDF; save what it lists as text",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through zstdcat",
    rb"PAR1\x15": "a Parquet file; export it as JSON Lines or CSV",
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it",
}
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# chardet tells these from Western text well, but from each other too poorly to go by its word.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs")
# Python's "surrogateescape" cannot stand in for the bytes below 128 that UTF-16 may fail on.
codecs.register_error("oplt.surrogate", lambda error: ("\udcff", getattr(error, "end", 0)))
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)


class FormatError(OpltError, ValueError):
    """A file, or a line of it, cannot be read.

    Args:
        file: The file's name.
        line: The line's number, or None for the file as a whole.
        cause: What is wrong there, and how to correct it.

    >>> str(FormatError("train.txt", 3, "a label is blank"))
    'train.txt, line 3: a label is blank'
    """

    code = "invalid_file"

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.cause}"


class Origin:
    """A file or a data frame that is being read, and what there is to say of it."""

    progress: float | None = None
    undecodable_line = 0
    """The last line so far that could not be decoded."""
    columns: Sequence[str] = ()
    row: Sequence[Any] = ()
    delimiter = ","
    sheets: Sequence[str] = ()
    header: "Header | None" = None
    lacking: Sequence[str] = ()
    """The columns that the model learned from, and that are not here."""
    reads_labellers = False
    """Whether a record can say who labelled it."""

    def __init__(self, name: str, note: Callable[[str], None]) -> None:
        self.name, self._note, self._encoding = name, note, "utf-8"
        self.describe: Callable[[str], None] = lambda layout: None
        """Called with the use of each column of a table."""
        self.roles: dict[Column, str] = {}
        self.layout: Callable[[], Layout | None] = lambda: None

    @property
    def decoding_fault(self) -> str:
        """What to say of a line that could not be decoded."""
        return (
            f"is not valid {self._encoding_name}, as the rest of the file is taken to be; "
            "save the file as UTF-8, or name its encoding with --encoding"
        )

    @property
    def _encoding_name(self) -> str:
        return self._encoding.upper().replace("CP1252", "Windows-1252").removesuffix("-SIG")

    def error(self, line: int | None, cause: str) -> FormatError:
        return FormatError(self.name, line or None, cause)

    def note(self, remark: str) -> None:
        """Tell the user of a guess that was made, or of something that was not read."""
        self._note(f"{self.name}: {remark}")

    def note_lacking(self, inputs: Layout, *, is_given: bool = False) -> None:
        if names := [name for role in inputs.values() for name in role if name]:
            self.lacking = () if is_given else names
            self.note(f"has no key {listed(names)} in its first rows" if is_given else lacks(names))


class Source(Origin):
    """An open file. Bytes that cannot be decoded stay in their line as lone surrogates."""

    def __init__(
        self,
        file: File,
        stream: BinaryIO,
        encoding: str | None,
        note: Callable[[str], None],
        tables: bool = False,
        usual_encoding: str | None = None,
    ) -> None:
        super().__init__(name_of(file), note)
        self.path = Path(file) if isinstance(file, str | os.PathLike) else None
        self._size, self._stream = _size(stream), stream
        self._stored = content = Peekable(_chunks(stream))
        for magic, decompress in _COMPRESSIONS.items():
            if re.match(magic, self._stored.head):
                content = Peekable(_chunks(decompress(io.BufferedReader(self._stored))))
        self._content = content
        found = (name for magic, name in _BINARY_FORMATS.items() if re.match(magic, content.head))
        self.binary_format = next(found, None) if tables else None
        """Set for a file that is not text, which is read through `seekable`."""
        self.head: list[str] = []
        """The first lines that are not blank, to detect the format by."""
        if self.binary_format:
            self._size = None
        else:
            self._open_text(encoding, usual_encoding)

    def _open_text(self, encoding: str | None, usual: str | None) -> None:
        for magic, kind in _NOT_TEXT.items():
            if re.match(magic, self._content.head):
                raise self.error(None, f"is {kind}")
        self._encoding = encoding or _detect_encoding(self._content.head)
        self._needs_note = not encoding and not self._encoding.startswith("utf")
        if self._needs_note and usual and not codecs.lookup(usual).name.startswith("utf"):
            self._encoding = usual
        elif not encoding and self._encoding in _OTHER_SCRIPTS:
            advice = "save it as UTF-8, or name its encoding with --encoding"
            raise self.error(None, f"is not UTF-8; {advice}")
        head = self._content.head[:_CHUNK].decode(self._encoding, "replace").lstrip("\ufeff")
        if len(re.findall(r"[\0-\x08\x0e-\x19]", head)) > max(4, len(head) // 30):
            raise self.error(None, "is not a text file; if it is one, give its --encoding")
        # Where lines end in LF, a stray CR is part of a text and must not start a row.
        old_mac = len(re.findall(r"\r(?![\r\n])", head)) > head.count("\n")
        content, newline = io.BufferedReader(self._content), None if old_mac else "\n"
        self._text = io.TextIOWrapper(content, self._encoding, "oplt.surrogate", newline)
        lines = re.split(r"\r\n?|\n" if old_mac else r"\r*\n", unicodedata.normalize("NFC", head))
        if len(self._content.head) > _CHUNK and any(line.strip() for line in lines[:-1]):
            lines.pop()
        self.head = [line for line in lines if line.strip()][:100]

    @property
    def progress(self) -> float | None:  # type: ignore[override]
        return self._stored.position / self._size if self._size else None

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        """The content as a file. What is piped or compressed is first copied to a temporary one."""
        if self.path and self.path.is_file() and self._content is self._stored:
            self._stream.seek(0)
            yield self._stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self._content, copy)
            copy.seek(0)
            yield copy

    def lines(self, *, compose: bool = True) -> Iterator[tuple[int, str]]:
        """Each line with its number, without its end. `compose` joins accents to their letters."""
        for number, line in enumerate(self._text, 1):
            if not line.isascii():
                line = self._checked(number, line).lstrip("\ufeff")
                if compose:
                    line = unicodedata.normalize("NFC", line)
            yield number, line.rstrip("\r\n")

    def lines_from(self, above: int) -> tuple[int, str, Iterator[tuple[int, str]]]:
        """The number and text of the line that is `head[above]`, and the lines after it."""
        lines = self.lines()
        filled = (pair for pair in lines if pair[1].strip())
        number, line = next(islice(filled, above, None), (0, ""))
        return number, line, lines

    def pieces(self) -> Iterator[str]:
        """The text in pieces of bounded size, for a format whose one line may be the whole file."""
        number = 1
        for piece in iter(partial(self._text.readline, _CHUNK), ""):
            yield piece if piece.isascii() else self._checked(number, piece)
            number += piece.endswith("\n")

    def _checked(self, number: int, line: str) -> str:
        """A line that is not ASCII. Nearly any bytes pass for Windows-1252, so a word is shown."""
        if self._needs_note:
            self._needs_note = False
            word = quoted(next((word for word in line.split() if not word.isascii()), line))
            reading = (
                f"read as {self._encoding_name}, as in {word}. If that is wrong, give --encoding"
            )
            self.note(f"line {number} is not UTF-8; {reading}")
        if not is_unicode(line):
            self.undecodable_line = number
        return line


@contextmanager
def open_source(
    file: File,
    encoding: str | None,
    note: Callable[[str], None],
    *,
    tables: bool = False,
    usual_encoding: str | None = None,
) -> Iterator[Source]:
    """Open a file of text or, with `tables`, one of a binary format. Faults raise `FormatError`."""
    is_binary = hasattr(file, "read") and not isinstance(file, io.TextIOBase)
    if not (is_binary or isinstance(file, str | os.PathLike)):
        raise InputError("file", 'must be a path, or a binary stream as from open(path, "rb")')
    if (named := usual_encoding if encoding is None else encoding) is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), named)
        except (LookupError, ValueError):
            raise InputError("encoding", "must be a text encoding, such as cp1252") from None
    try:
        with (
            open(file, "rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as stream
        ):
            yield Source(file, stream, encoding, note, tables, usual_encoding)
    except UnicodeError as error:
        cause = f"cannot be decoded ({error}); name its encoding with --encoding"
        raise FormatError(name_of(file), None, cause) from None
    except RecursionError:
        raise FormatError(name_of(file), None, "holds a value that is nested too deeply") from None
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"is cut short or damaged ({error})"
        raise FormatError(name_of(file), None, cause) from None


def name_of(file: File) -> str:
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return str(getattr(file, "name", "<stream>"))


def is_unicode(text: str) -> bool:
    """Whether the text is free of lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def quoted(text: str) -> str:
    """A piece of a file as an error shows it: cut short, and safe to print."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def flag(name: str, value: str) -> str:
    """As advice gives it, to be pasted into a shell.

    >>> print(flag("--sheet", "May"), flag("--sheet", "it's"))
    --sheet 'May' --sheet 'it'"'"'s'
    """
    word = shlex.quote(value)
    return f"{name} {word}" if word != value else f"{name} '{value}'"


def lacks(columns: Sequence[str]) -> str:
    return f"lacks {listed(columns)}, which the model learned from, so it has less to go by"


def _detect_encoding(start: bytes) -> str:
    import chardet

    # chardet believes a declaration such as <meta charset=gb2312>, which here is only some text.
    start = re.sub(rb"(?i)charset|coding", b"x", start)
    known = _ENCODINGS + _OTHER_SCRIPTS
    found = chardet.detect(start, max_bytes=_DETECTED, include_encodings=known, compat_names=False)
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])


class Peekable(io.RawIOBase):
    """Chunks as a stream, whose first chunk can be looked at even where they come from a pipe."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.head = next(chunks, b"")
        self._unread = memoryview(self.head)
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._chunks, b""))
        data, self._unread = unread[: len(buffer)], unread[len(buffer) :]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    """The first chunk is whole, though a pipe may give less at a time."""
    first = b""
    while len(first) < _DETECTED and (more := stream.read(_DETECTED - len(first))):
        first += more
    yield first
    if len(first) == _DETECTED:
        yield from iter(partial(stream.read, _CHUNK), b"")


def _size(stream: BinaryIO) -> int | None:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, AttributeError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
