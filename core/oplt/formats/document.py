"""A PDF, a Word document (`.docx`) or, with `--format document`, a file of text, as one input.

PDF and Word need the extra `documents`. A PDF's pages are separated by form feeds, by which an
explanation gives page numbers. A scan has no text, and is refused: oplt does no OCR. Of a Word
document, the body is read with its tables and text boxes, as if tracked changes were accepted.

Its id is `folder/name.pdf`. Its labels are in a `.tsv` or `.key` file beside it, with a `<uri>` or
a name on each line, as in Annif's full-text corpus.
"""

import logging
import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from oplt.data.example import Example
from oplt.extras import install_advice
from oplt.formats.annif import without_brackets
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import FormatError, Source, open_source

OPTIONS = ("no_label",)
SUBJECT_SUFFIXES = ".tsv", ".key"
# Word keeps text that was deleted or moved away, and a second copy of each text box.
_SHOWN_RUNS = (
    ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])]"
)

# pypdf logs each flaw that it mends, often with a piece of the file.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def parse(source: Source, options: Options) -> Iterator[Record]:
    text, path = text_of(source), source.path
    beside = [path.with_suffix(suffix) for suffix in SUBJECT_SUFFIXES] if path else []
    labels = labels_in(next(filter(Path.is_file, beside), None), options, source.note)
    if options.labelled and labels is None:
        advice = "put them in a .tsv or .key file beside it, or label it in the review queue"
        raise source.error(None, f"is a document, and has no labels to learn; {advice}")
    # A pipe has no name of its own, and an upload has the one that it was sent with.
    is_named = path.is_file() if path else not source.name.startswith("<")
    id = id_of(path) if path else source.name
    yield 1, Example(text, labels=labels or (), id=id if is_named else None)


def id_of(path: Path) -> str:
    name = f"{path.parent.resolve().name}/{path.name}"
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def labels_in(
    subjects: Path | None, options: Options, note: Callable[[str], None]
) -> tuple[str, ...] | None:
    """Those that a file lists, or None if the document is not labelled yet."""
    if not (subjects and options.labelled):
        return None
    with open_source(subjects, options.encoding, note) as source:
        labels = tuple(filter(None, dict.fromkeys(map(_subject, _lines(source)))))
    return () if labels in (("[]",), (options.no_label,)) else labels or None


def text_of(source: Source) -> str:
    """The whole text. Raises `FormatError` if the file is no readable document."""
    if not source.binary_format:
        return "\n".join(_lines(source)).strip()
    if source.binary_format != "document":
        raise source.error(None, "is a zip archive or a table, and not a document")
    with source.seekable() as file:
        is_pdf = file.read(2) != b"PK"
        kind = "PDF" if is_pdf else "Word document"
        try:
            text = _pdf_text(source, file) if is_pdf else _word_text(source, file)
        except FormatError:
            raise
        except ImportError:
            raise source.error(None, f"is a {kind}, which {install_advice('documents')}") from None
        except Exception as error:  # Both libraries let through whatever their parsers raise.
            cause = f"{type(error).__name__}: {str(error)[:100]!r}"
            raise source.error(None, f"is a damaged {kind} ({cause}); save it again") from None
    # A font's own table of characters may give lone surrogates.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def _pdf_text(source: Source, file: BinaryIO) -> str:
    import pypdf

    reader = pypdf.PdfReader(file)
    # Many PDFs are encrypted only against editing, and open without a password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise source.error(None, "is a PDF that needs a password; save a copy without one")
    pages = [page.extract_text().replace("\f", "\n").strip() for page in reader.pages]
    blank = [number for number, page in enumerate(pages, 1) if not _has_letters(page)]
    if len(blank) == len(pages):
        advice = "add the text with an OCR program, such as OCRmyPDF"
        raise source.error(None, f"is a PDF with no text, such as a scan; {advice}")
    if blank:
        share = f"{len(blank):,} of its {len(pages):,} pages, first on page {blank[0]:,}"
        source.note(f"found no text on {share}; a scanned page needs OCR")
    return "\n\f".join(pages)


def _word_text(source: Source, file: BinaryIO) -> str:
    import docx

    runs = docx.Document(file).element.body.xpath(_SHOWN_RUNS)
    by_paragraph = groupby(runs, lambda run: run.xpath("ancestor::w:p[1]"))
    paragraphs = ("".join(run.text for run in own).strip() for _, own in by_paragraph)
    if not _has_letters(text := "\n\n".join(filter(None, paragraphs))):
        advice = "if it holds scanned pages, they need OCR"
        raise source.error(None, f"is a Word document with no text; {advice}")
    return text


def _has_letters(text: str) -> bool:
    """A scan may have page numbers."""
    return any(map(str.isalpha, text))


def _lines(source: Source) -> list[str]:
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
