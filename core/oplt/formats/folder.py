"""Annif's full-text corpus: a folder of `.txt` files, of its `.json` documents, or of both.

A text's subjects are in a `.tsv` or `.key` file beside it, with a `<uri>` or a name on each line.
A document without subjects is left out; a line `[]` says that none applies. Its id is its
`document_id`, or else `folder/name.txt`.
"""

import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.annif import from_document, without_brackets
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
    documents = [path for (_, suffix), path in by_kind.items() if suffix in (".txt", ".json")]
    if not documents:
        cause = "is a folder with no .txt or .json file; name a file in it"
        raise FormatError(str(folder), None, cause)
    above, unlabelled, note = folder.resolve().name, [], origin.note
    for number, path in enumerate(documents, 1):
        origin.progress = number / len(documents)
        subjects = by_kind.get((path.stem, ".tsv")) or by_kind.get((path.stem, ".key"))
        try:
            if path.suffix.lower() == ".json":
                data = _json_document(path, options, note)
            else:
                data = _text_document(path, subjects, options, note)
            if options.labelled and data.get("labels") is None:
                unlabelled.append(path.name)
                continue
            name = f"{above}/{path.name}".encode(errors="backslashreplace").decode()
            data.setdefault("id", unicodedata.normalize("NFC", name))
            data["labels"] = data.get("labels") or []
            yield number, Example.from_dict(data, labelled=options.labelled)
        except FormatError as error:
            yield number, InputError("", str(error))
        except InputError as error:
            yield number, InputError("", f"{path}: {error}")
    if len(unlabelled) == len(documents):
        advice = "put them in a .tsv or .key beside each .txt file, or under subjects in a .json"
        raise origin.error(None, f"is a folder in which no document has subjects; {advice}")
    if unlabelled:
        note(f"left out {len(unlabelled)} without subjects, such as {quoted(unlabelled[0])}")


def _json_document(path: Path, options: Options, note: Callable[[str], None]) -> dict[str, Any]:
    try:
        document = orjson.loads("\n".join(_lines(path, options, note)).strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise FormatError(str(path), error.lineno, f"is not valid JSON: {error.msg}") from None
    if not isinstance(document, dict):
        raise FormatError(str(path), None, "is not one document; name this file, not its folder")
    return from_document(document)


def _text_document(
    path: Path, subjects: Path | None, options: Options, note: Callable[[str], None]
) -> dict[str, Any]:
    lines = _lines(subjects, options, note) if subjects and options.labelled else []
    labels = [*filter(None, dict.fromkeys(map(_subject, lines)))]
    if options.labelled and not labels:
        return {}
    text = "\n".join(_lines(path, options, note)).strip()
    return {"text": text, "labels": [] if labels in (["[]"], [options.no_label]) else labels}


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
