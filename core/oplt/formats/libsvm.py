"""Multi-label LibSVM: `0,4 1:0.5 7:2`.

Feature `7` is the same as column 7 of a matrix given to the library. Labels are any words separated
by commas, and a row may have none. A repeated index is summed, and `#` starts a comment.
"""

import math
import re
from collections.abc import Iterator

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line, mostly
from oplt.formats.source import Source, quoted

# A comment starts a word or follows a value, so that `C#` can be a label.
_COMMENT = re.compile(r"(?<!\S)#|(?<=[\d.])#")
_ROW = re.compile(r"\s*(?:[^\s,:]+(?:\s*,\s*[^\s,:]+)*,?\s+)?\d+:[-+.\d]\S*(?:\s+\d+:\S*)*\s*")


def recognises(head: list[str], options: Options) -> bool:
    rows = [row for line in head if (row := _without_comment(line).strip())]
    if not options.labelled and all(row.count(":") < 2 for row in rows):
        return False  # "meeting 10:30" is a text
    # A very long first line reaches the head cut, perhaps within a pair.
    return mostly(rows, lambda row: _ROW.fullmatch(" ".join(row.split()[:200])))


def parse(source: Source, options: Options) -> Iterator[Record]:
    return line_by_line(source.lines(), parse_row)


def parse_row(line: str) -> Example | None:
    """A row's example, or None for a comment.

    >>> parse_row("3, 8 5:1 5:0.5 # a repeated index is summed").to_dict()
    {'features': {'5': 1.5}, 'labels': ['3', '8']}
    """
    words = _without_comment(line).split()
    if not words:
        return None
    first = next((index for index, word in enumerate(words) if ":" in word), len(words))
    labels = [label.strip() for label in " ".join(words[:first]).split(",")]
    for label in labels:
        if " " in label:
            raise InputError("", f"{quoted(label)} is not a label; separate labels with commas")
    features: dict[str, float] = {}
    for word in words[first:]:
        index, _, value = word.partition(":")
        try:
            if not (index.isdigit() and word.isascii()) or "_" in value:
                raise ValueError
            if index[0] == "0":
                index = index.lstrip("0") or "0"
            features[index] = total = features.get(index, 0.0) + float(value)
        except ValueError:
            raise InputError("", f"{quoted(word)} is not index:value, as in 7:0.5") from None
        if not math.isfinite(total):
            raise InputError("", f"{quoted(word)} is not finite; leave out what is missing")
    return Example(None, features, tuple(dict.fromkeys(filter(None, labels))))


def _without_comment(line: str) -> str:
    return _COMMENT.split(line, maxsplit=1)[0] if "#" in line else line
