"""JSON that ignores lines: an array of objects, or indented objects one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

from oplt.data.layout import TABLE_OPTIONS
from oplt.formats.objects import parse_objects
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import Source

OPTIONS = TABLE_OPTIONS
_START = re.compile(r"\s*(\[\s*(\{|\]\s*$|$)|\{\s*$)")
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()
# A value that the buffer cuts short fails within a token's length of the buffer's end.
_LONGEST_TOKEN = 16


def recognises(head: list[str], options: Options) -> bool:
    # Past a comment or a Markdown fence, so that the error names that line.
    first = next((line for line in head if not line.startswith(("//", "```"))), "")
    return bool(_START.match(first))


def parse(source: Source, options: Options) -> Iterator[Record]:
    return parse_objects(source, options, _Scanner(source).examples())


class _Scanner:
    """Decodes one value at a time, so that memory follows the largest and not the file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pieces = source.pieces()
        self._buffer = ""
        self._at = 0
        self._line = 1

    def examples(self) -> Iterator[tuple[int, Any]]:
        while self._peek():
            if not self._take("["):
                yield self._value()
                continue
            while not self._take("]"):
                if not self._peek():
                    raise self._source.error(self._line, "the file ends inside its JSON array")
                yield self._value()
                if not self._take(",") and self._peek() not in ("]", ""):
                    raise self._source.error(self._line, "is not valid JSON: a comma is missing")

    def _peek(self) -> str:
        """The next character that is not white space, or none at the end of the file."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _value(self) -> tuple[int, Any]:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._buffer) - _LONGEST_TOKEN
                if (near_end or error.msg.startswith("Unterminated")) and self._fill():
                    continue
                line += self._buffer.count("\n", self._at, error.pos)
                raise self._source.error(line, f"is not valid JSON: {error.msg}") from None
            except (RecursionError, ValueError):
                cause = "is nested too deeply, or too long a number"
                raise self._source.error(line, cause) from None
            self._advance(end)
            return line, value

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Double what is unread, so that a long value is decoded only a few times."""
        pieces, wanted = [], len(self._buffer) - self._at
        for piece in self._pieces:
            pieces.append(piece)
            wanted -= len(piece)
            if wanted <= 0:
                break
        if pieces:
            self._buffer, self._at = self._buffer[self._at :] + "".join(pieces), 0
        return bool(pieces)
