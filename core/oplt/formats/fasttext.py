"""fastText: `__label__a __label__b some text`, with the labels anywhere in the line.

`--label-prefix` changes their mark. A line without a label is an example to which no label applies,
whereas fastText itself ignores such lines.
"""

import re
from collections.abc import Iterator
from functools import partial

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line, mostly
from oplt.formats.source import Source

OPTIONS = ("label_prefix",)


def recognises(head: list[str], options: Options) -> bool:
    prefix = options.label_prefix.lower()
    return any(prefix in line.lower() for line in head)


def parse(source: Source, options: Options) -> Iterator[Record]:
    joined = re.compile(rf"{re.escape(options.label_prefix)}[^\s,]+,")
    if options.labelled and mostly(source.head, joined.search):
        source.note(
            "a comma joins label and text, so both are read as the label; put a space there"
        )
    return line_by_line(source.lines(), partial(_parse_line, options.label_prefix))


def _parse_line(prefix: str, line: str) -> Example:
    words = line.split()
    marks = line.count(prefix)
    labels = [word[len(prefix) :] for word in words[:marks] if word.startswith(prefix)]
    if len(labels) == marks:
        # The usual line, with all its labels first, needs no look at its other words.
        del words[:marks]
    else:
        labels = [word[len(prefix) :] for word in words if word.startswith(prefix)]
        words = [word for word in words if not word.startswith(prefix)]
        # A prefix as short as `#` may well stand inside a word.
        if len(labels) < marks and len(prefix) > 2:
            raise InputError("", "a label is joined to what stands before it; put a space there")
    if not labels and len(prefix) > 2 and prefix.lower() in line.lower():
        raise InputError("", f"a label's prefix is not written as {prefix}")
    if "" in labels:
        raise InputError("", f"a label is blank; put no space after {prefix}")
    return Example(" ".join(words), None, tuple(dict.fromkeys(labels)))
