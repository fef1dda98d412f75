"""A folder of documents, as in Annif's full-text corpus: `.txt`, `.pdf`, `.docx` or its `.json`.

A text's subjects are in a `.tsv` or `.key` file beside it, with a `<uri>` or a name on each line.
A document without subjects is left out; a line `[]` says that none applies. Its id is its
`document_id`, or else `folder/name.txt`. Of a `.txt`, a `.pdf` and a `.docx` with one name, the
first is read, so a scan's text can lie beside it. Folders within the folder are not read.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.annif import from_document
from oplt.formats.document import SUBJECT_SUFFIXES, id_of, labels_in, text_of
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import FormatError, Origin, open_source, quoted

OPTIONS = ("no_label",)
_TEXT_SUFFIXES = ".txt", ".pdf", ".docx"
# Hidden files, and the lock files that Word leaves beside an open document.
_IGNORED = ".", "~$"


def parse(folder: Path, options: Options, origin: Origin) -> Iterator[Record]:
    """A document's number stands for its line, and its folder and name for its id."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_IGNORED))
    except OSError as error:
        raise FormatError(str(folder), None, str(error.strerror)) from None
    by_kind = {(path.stem, path.suffix.lower()): path for path in paths if path.is_file()}

    def beside(path: Path, suffixes: tuple[str, ...]) -> Path | None:
        return next(filter(None, (by_kind.get((path.stem, one)) for one in suffixes)), None)

    def note(remark: str) -> None:
        origin.note(remark.removeprefix(f"{folder}{os.sep}"))

    texts = [path for (_, suffix), path in by_kind.items() if suffix in _TEXT_SUFFIXES]
    twins = [path for path in texts if path != beside(path, _TEXT_SUFFIXES)]
    of_annif = {path for (_, suffix), path in by_kind.items() if suffix == ".json"}
    documents, unlabelled = sorted({*texts, *of_annif} - {*twins}), []
    if not documents:
        cause = "is a folder with no .txt, .pdf, .docx or .json file; name a file in it"
        raise origin.error(None, cause)
    for number, path in enumerate(documents, 1):
        origin.progress = number / len(documents)
        try:
            if path in of_annif:
                data = _json_document(path, options, note)
            else:
                data = {"labels": labels_in(beside(path, SUBJECT_SUFFIXES), options, note)}
            if options.labelled and data.get("labels") is None:
                unlabelled.append(path)
                continue
            if path not in of_annif:
                data["text"] = _text(path, options, note)
            data.setdefault("id", id_of(path))
            data["labels"] = data.get("labels") or []
            yield number, Example.from_dict(data, labelled=options.labelled)
        except FormatError as error:
            yield number, InputError("", str(error))
        except InputError as error:
            yield number, InputError("", f"{path}: {error}")
    if len(unlabelled) == len(documents):
        advice = "put them in a .tsv or .key file beside each, or under subjects in a .json"
        raise origin.error(None, f"is a folder in which no document has subjects; {advice}")
    for left_out, why in (unlabelled, "without subjects"), (twins, "with another's name"):
        if left_out:
            note(f"left out {len(left_out)} {why}, such as {quoted(left_out[0].name)}")
    if inner := next(filter(Path.is_dir, paths), None):
        note(f"did not read the folders in it, such as {quoted(inner.name)}")


def _text(path: Path, options: Options, note: Callable[[str], None]) -> str:
    with open_source(path, options.encoding, note, tables=True) as source:
        return text_of(source)


def _json_document(path: Path, options: Options, note: Callable[[str], None]) -> dict[str, Any]:
    try:
        document = orjson.loads(_text(path, options, note) or "{}")
    except orjson.JSONDecodeError as error:
        raise FormatError(str(path), error.lineno, f"is not valid JSON: {error.msg}") from None
    if not isinstance(document, dict):
        raise FormatError(str(path), None, "is not one document; name this file, not its folder")
    return from_document(document)
