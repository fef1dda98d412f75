"""A file as numbered lines of text, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import stat
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from oplt.errors import InputError, OpltError

File = str | os.PathLike[str] | BinaryIO

_HEAD_BYTES = 1 << 16
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through zstdcat",
    rb"PAR1\x15": "a Parquet file; export it as JSON Lines or CSV",
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it",
}
# UTF-32 comes first, as its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Western text has its accents one or two at a time. Other scripts, read as Windows-1252, come
# out as runs of them.
_OTHER_SCRIPT = re.compile(rb"[\x81-\x84\x86-\x90\x98-\x9f\xa1-\xff]{4}")
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)


class FormatError(OpltError, ValueError):
    """A file, or a line of it, cannot be read.

    >>> str(FormatError("train.txt", 3, "a label is blank"))
    'train.txt, line 3: a label is blank'
    """

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.cause}"


class Source:
    """An open file. Bytes that cannot be decoded stay in their line as lone surrogates."""

    def __init__(
        self, file: File, stream: BinaryIO, encoding: str | None, note: Callable[[str], None]
    ) -> None:
        self.name = name_of(file)
        self.path = Path(file) if isinstance(file, str | os.PathLike) else None
        self.size = _size(stream)
        self.damaged_line = 0
        """The last line so far that could not be decoded."""
        self._note = note
        self._stored = content = _Peeked(stream)
        for magic, decompress in _COMPRESSIONS.items():
            if re.match(magic, self._stored.head):
                content = _Peeked(decompress(io.BufferedReader(self._stored)))
        for magic, kind in _NOT_TEXT.items():
            if re.match(magic, content.head):
                raise self.error(None, f"is {kind}")
        # Without a mark, the first line that is not ASCII tells UTF-8 from Windows-1252.
        self._encoding = encoding or _marked_encoding(content.head)
        self._western = False
        head = content.head.decode(self._encoding or "utf-8", "replace").lstrip("\ufeff")
        if len(re.findall(r"[\0-\x08\x0e-\x19]", head)) > max(4, len(head) // 20):
            raise self.error(None, "is not a text file")
        # Where lines end in LF, a stray CR is part of a text and must not start a row.
        old_mac = len(re.findall(r"\r(?![\r\n])", head)) > head.count("\n")
        self._text = io.TextIOWrapper(
            io.BufferedReader(content, _HEAD_BYTES),
            self._encoding or "utf-8",
            "surrogateescape",
            newline=None if old_mac else "\n",
        )
        if self._encoding is None and "\ufffd" in head[:-1]:
            head = content.head.decode("cp1252", "replace")
        lines = re.split(r"\r\n?|\n" if old_mac else r"\r*\n", unicodedata.normalize("NFC", head))
        if len(content.head) == _HEAD_BYTES and any(line.strip() for line in lines[:-1]):
            lines.pop()
        self.head = [line for line in lines if line.strip()][:100]
        """The first lines that are not blank, to tell the format by."""

    @property
    def position(self) -> int:
        """How many of the file's `size` bytes have been read."""
        return self._stored.position

    @property
    def damage(self) -> str:
        encoding = "Windows-1252" if self._western else (self._encoding or "utf-8").upper()
        return (
            f"is not valid {encoding}, as the rest of the file is taken to be; "
            "save the file as UTF-8, or name its encoding with --encoding"
        )

    def error(self, line: int | None, cause: str) -> FormatError:
        return FormatError(self.name, line, cause)

    def note(self, remark: str) -> None:
        """Tell the user of a guess that was made, or of something that was not read."""
        self._note(f"{self.name}: {remark}")

    def lines(self, *, compose: bool = True) -> Iterator[tuple[int, str]]:
        """Each line with its number, without its end. `compose` joins accents to their letters."""
        for number, line in enumerate(self._text, 1):
            if not line.isascii():
                line = self._decode(number, line).lstrip("\ufeff")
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
        for piece in iter(partial(self._text.readline, _HEAD_BYTES), ""):
            yield piece if piece.isascii() else self._decode(number, piece)
            number += piece.endswith("\n")

    def _decode(self, number: int, line: str) -> str:
        if self._western:
            return self._decode_western(number, line)
        try:
            line.encode()
        except UnicodeEncodeError:
            # A line with one sound sequence in it is damaged UTF-8, and no other encoding.
            if self._encoding is None and not re.search("[^\0-\x7f\udc80-\udcff]", line):
                self._western = True
                self.note(f"line {number} is not UTF-8; read as Windows-1252 (see --encoding)")
                return self._decode_western(number, line)
            self.damaged_line = number
        self._encoding = self._encoding or "utf-8"
        return line

    def _decode_western(self, number: int, line: str) -> str:
        data = line.encode("utf-8", "surrogateescape")
        if _OTHER_SCRIPT.search(data) and not is_unicode(line):
            raise self.error(
                number,
                "is neither UTF-8 nor Windows-1252; "
                "save it as UTF-8, or name the encoding, as in --encoding cp1251",
            )
        line = data.decode("ascii" if is_unicode(line) else "cp1252", "surrogateescape")
        if not is_unicode(line):
            self.damaged_line = number
        return line


@contextmanager
def open_source(file: File, encoding: str | None, note: Callable[[str], None]) -> Iterator[Source]:
    """Open a file. Whatever goes wrong in reading it is raised as a `FormatError`."""
    if encoding is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, ValueError):
            raise InputError("encoding", "must be a text encoding, such as cp1252") from None
    with ExitStack() as stack:
        try:
            if isinstance(file, str | os.PathLike):
                yield Source(file, stack.enter_context(open(file, "rb")), encoding, note)
            else:
                yield Source(file, file, encoding, note)
        except UnicodeError as error:
            cause = f"cannot be decoded ({error}); name its encoding with --encoding"
            raise FormatError(name_of(file), None, cause) from None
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


class _Peeked(io.RawIOBase):
    """A stream whose first bytes can be looked at, even where it is a pipe."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := stream.read(_HEAD_BYTES - len(self.head))):
            self.head += more
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head[self.position : self.position + len(buffer)]
        if not data and len(self.head) == _HEAD_BYTES:
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def _size(stream: BinaryIO) -> int | None:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, AttributeError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _marked_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Unmarked UTF-16 shows by the zero half of its spaces, digits and line ends.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(2, len(head) // 16, 8 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
