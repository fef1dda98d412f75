"""Annif's full-text corpus: a folder of `.txt` files, with their subjects in files beside them.

The subjects are in a `.tsv` or `.key` file, with a `<uri>` or a name on each line. A document's id
is `folder/name.txt`.
"""

import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.annif import without_brackets
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import FormatError, Origin, open_source, quoted


def parse(folder: Path, options: Options, origin: Origin) -> Iterator[Record]:
    """A document's number stands for its line, and its folder and name for its id."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise FormatError(str(folder), None, str(error.strerror)) from None
    by_kind = {(path.stem, path.suffix.lower()): path for path in paths if path.is_file()}
    texts = [path for (_, suffix), path in by_kind.items() if suffix == ".txt"]
    if not texts:
        raise FormatError(str(folder), None, "is a folder with no .txt file; name a file in it")
    above, unlabelled, note = folder.resolve().name, [], origin.note
    for number, path in enumerate(texts, 1):
        origin.progress = number / len(texts)
        subjects = by_kind.get((path.stem, ".tsv")) or by_kind.get((path.stem, ".key"))
        if options.labelled and subjects is None:
            unlabelled.append(path.name)
            continue
        try:
            text = "\n".join(_lines(path, options, note)).strip()
            lines = _lines(subjects, options, note) if subjects and options.labelled else []
        except FormatError as error:
            yield number, InputError("", str(error))
            continue
        labels = tuple(filter(None, dict.fromkeys(map(_subject, lines))))
        name = f"{above}/{path.name}".encode(errors="backslashreplace").decode()
        yield number, Example(text, labels=labels, id=unicodedata.normalize("NFC", name))
    if len(unlabelled) == len(texts):
        raise origin.error(None, "is a folder in which no .txt file has a .tsv or .key beside it")
    if unlabelled:
        first = quoted(unlabelled[0])
        note(f"left out {len(unlabelled)} without a .tsv or .key file, such as {first}")


def _lines(path: Path, options: Options, note: Callable[[str], None]) -> list[str]:
    folder = f"{path.parent}{os.sep}"
    with open_source(
        path, options.encoding, lambda remark: note(remark.removeprefix(folder))
    ) as source:
        lines = [line for _, line in source.lines()]
        if source.undecodable_line:
            raise source.error(source.undecodable_line, source.decoding_fault)
    return lines


def _subject(line: str) -> str:
    """The `<uri>` in the line, or else its first cell: a label or a name.

    >>> _subject("<gnd:1>\\tBread"), _subject("<gnd:1> Bread"), _subject("Rye bread")
    ('gnd:1', 'gnd:1', 'Rye bread')
    """
    cells = [cell.strip() for cell in line.strip().split("\t")]
    uris = (cell[: cell.index(">") + 1] for cell in cells if cell.startswith("<") and ">" in cell)
    return without_brackets(next(uris, cells[0]))
