"""Plain text, an input on each line. It has no labels, so it serves only to predict."""

from collections.abc import Iterator

from oplt.data.example import Example
from oplt.formats.csv import unusual_header
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line
from oplt.formats.source import Source, listed

# Inputs for a fastText model, of which none happens to have a label, are plain text.
OPTIONS = ("label_prefix",)


def recognises(head: list[str], options: Options) -> bool:
    return not options.labelled


def parse(source: Source, options: Options) -> Iterator[Record]:
    if options.labelled:
        raise source.error(None, "plain text has no labels, so it serves only to predict")
    if not options.format and (names := unusual_header(source.head)):
        advice = "name the text with --text-column or, if each line is a text, give --format text"
        raise source.error(None, f"seems to be a table with the columns {listed(names)}; {advice}")
    return line_by_line(source.lines(), lambda line: Example(line.strip()))
