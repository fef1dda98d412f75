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
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from oplt.errors import InputError, OpltError

File = str | os.PathLike[str] | BinaryIO

_CHUNK = 1 << 16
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


class Source:
    """An open file. Bytes that cannot be decoded stay in their line as lone surrogates."""

    def __init__(
        self, file: File, stream: BinaryIO, encoding: str | None, note: Callable[[str], None]
    ) -> None:
        self.name = name_of(file)
        self.path = Path(file) if isinstance(file, str | os.PathLike) else None
        self._size = _size(stream)
        self._note, self._encoding = note, encoding or ""
        self._needs_note = False
        self._stored = content = _Peekable(_chunks(stream))
        for magic, decompress in _COMPRESSIONS.items():
            if re.match(magic, self._stored.head):
                content = _Peekable(_chunks(decompress(io.BufferedReader(self._stored))))
        self.undecodable_line = 0
        """The last line so far that could not be decoded."""
        for magic, kind in _NOT_TEXT.items():
            if re.match(magic, content.head):
                raise self.error(None, f"is {kind}")
        texts = self._decode(_chunks(io.BufferedReader(content)))
        utf8 = _Peekable(text.encode("utf-8", "surrogatepass") for text in texts)
        head = utf8.head.decode("utf-8", "replace").lstrip("\ufeff")
        if len(re.findall(r"[\0-\x08\x0e-\x19]", head)) > max(4, len(head) // 20):
            raise self.error(None, "is not a text file; if it is one, give its --encoding")
        # Where lines end in LF, a stray CR is part of a text and must not start a row.
        old_mac = len(re.findall(r"\r(?![\r\n])", head)) > head.count("\n")
        self._text = io.TextIOWrapper(
            io.BufferedReader(utf8), "utf-8", "surrogatepass", newline=None if old_mac else "\n"
        )
        lines = re.split(r"\r\n?|\n" if old_mac else r"\r*\n", unicodedata.normalize("NFC", head))
        if len(content.head) == _CHUNK and any(line.strip() for line in lines[:-1]):
            lines.pop()
        self.head = [line for line in lines if line.strip()][:100]
        """The first lines that are not blank, to detect the format by."""

    @property
    def progress(self) -> float | None:
        return self._stored.position / self._size if self._size else None

    @property
    def decoding_fault(self) -> str:
        """What to say of a line that could not be decoded."""
        name = self._encoding.upper().replace("CP1252", "Windows-1252").removesuffix("-SIG")
        return (
            f"is not valid {name}, as the rest of the file is taken to be; "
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

    def _decode(self, chunks: Iterator[bytes]) -> Iterator[str]:
        """ASCII tells nothing of a file's encoding, so that is detected where the ASCII ends."""
        for chunk in chunks:
            if not self._encoding and (not chunk.isascii() or b"\0" in chunk):
                chunk += next(chunks, b"")  # The first accent may be cut in two.
                self._encoding = _detect_encoding(chunk)
                self._needs_note = self._encoding == "cp1252"
                if self._encoding in _OTHER_SCRIPTS:
                    advice = f"name its encoding, which may be --encoding {self._encoding}"
                    raise self.error(None, f"is not UTF-8; save it as UTF-8, or {advice}")
            if self._encoding:
                rest = chain([chunk], chunks)
                yield from codecs.iterdecode(rest, self._encoding, "oplt.surrogate")
            else:
                yield chunk.decode("ascii")

    def _checked(self, number: int, line: str) -> str:
        """A line that is not ASCII. Nearly any bytes pass for Windows-1252, so a word is shown."""
        if self._needs_note:
            self._needs_note = False
            word = quoted(next((word for word in line.split() if not word.isascii()), line))
            reading = f"read as Windows-1252, as in {word}. If that is wrong, give --encoding"
            self.note(f"line {number} is not UTF-8; {reading}")
        if not is_unicode(line):
            self.undecodable_line = number
        return line


@contextmanager
def open_source(file: File, encoding: str | None, note: Callable[[str], None]) -> Iterator[Source]:
    """Open a file. Whatever goes wrong in reading it is raised as a `FormatError`."""
    if encoding is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, ValueError):
            raise InputError("encoding", "must be a text encoding, such as cp1252") from None
    try:
        with (
            open(file, "rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as stream
        ):
            yield Source(file, stream, encoding, note)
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


def quoted(text: str) -> str:
    """A piece of a file as an error shows it: cut short, and safe to print."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def _detect_encoding(data: bytes) -> str:
    """The encoding's name, or "" for ASCII."""
    import chardet  # It is slow to load, and ASCII files never need it.

    # A line with two bytes above 127 in a row is evidence enough, and a damaged line further on
    # must not outvote it. With no such line, chardet would take a French "à" for a Russian word.
    enough = re.search(rb"[\x80-\xff]{2}[^\r\n]*[\r\n]?", data)
    candidates = _ENCODINGS + _OTHER_SCRIPTS if enough else _ENCODINGS
    # UTF-16 and UTF-32, with their zero bytes, cannot be cut into lines before they are decoded.
    if b"\0" not in data:
        lines = data[: enough.end() if enough else None].splitlines(keepends=True)
        # chardet would obey a charset that the markup in a text names.
        data = b"".join(line for line in lines if not line.isascii()).replace(b"<", b" ")
    found = chardet.detect(data, include_encodings=candidates, compat_names=False)
    return (found["encoding"] or "cp1252").removeprefix("ascii")


class _Peekable(io.RawIOBase):
    """Chunks as a stream, whose first chunk can be looked at even where they come from a pipe."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.head = self._unread = next(chunks, b"")
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or next(self._chunks, b"")
        data, self._unread = unread[: len(buffer)], unread[len(buffer) :]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Chunks of one size but for the last, though an unbuffered pipe may give less at a time."""
    chunk = b""
    while more := stream.read(_CHUNK - len(chunk)):
        chunk += more
        if len(chunk) == _CHUNK:
            yield chunk
            chunk = b""
    if chunk:
        yield chunk


def _size(stream: BinaryIO) -> int | None:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, AttributeError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
