"""Vocabularies: SKOS, Annif's TSV and CSV, and plain lists of labels.

- A list has a label on each line. The label is its own name, with spaces for underscores.
- Annif's TSV has `<uri>⇥name⇥notation` on each line.
- A table has a column `uri`, `id` or `label`. It may also have `name`, `label_xx` for each
  language, `notation`, `description`, `synonyms` and `broader` (both split by `|` or `;`),
  `deprecated` and `replaced_by`.

As in Annif, a row without a name retires its label.
"""

import csv
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson

from oplt.data.concept import Concept, check_concepts, is_language, language_code
from oplt.errors import InputError
from oplt.formats import review, skos
from oplt.formats.annif import is_uri, without_brackets
from oplt.formats.records import mostly
from oplt.formats.source import File, Source, open_source, quoted
from oplt.formats.tables import TITLE_LINES, Table, check_entry, column_key, find_table, split_line

_Entry = tuple[int, str, Concept]
"""A line's number, its label and what it says of it."""
_LABEL_COLUMNS = ("uri", "label", "id")
_COLUMNS = ("notation", "synonyms", "description", "broader", "replaced_by")
_LONE_HEADERS = ("label", "labels", "name", "names", "uri", "uris", "id", "ids")
_LONGEST_LISTED = 100
_QUOTED = re.compile('"([^"]|"")*"')  # A cell, as a spreadsheet saves a list of one column.


def read_concepts(
    file: File,
    *,
    language: str | None = None,
    encoding: str | None = None,
    on_note: Callable[[str], None] = warnings.warn,
) -> dict[str, Concept]:
    """Read a vocabulary: SKOS, a table, lines of `<uri>⇥name`, or a label on each line.

    Args:
        file: A path, or a binary stream.
        language: That of the display names. Where a concept has none in it, another stands in.
        encoding: The file's. By default it is detected.
        on_note: Called with each guess that was made. By default these are warnings.

    Returns:
        Each label's concept, as `OPLT.load_vocabulary` takes them.

    Raises:
        FormatError: The file cannot be read, or gives a label two names.

    >>> import io
    >>> table = io.BytesIO(b"uri,label_en,label_de\\ngnd:1,Bread,Brot\\n")
    >>> read_concepts(table, language="de")["gnd:1"].to_dict()
    {'name': 'Brot', 'names': {'en': 'Bread', 'de': 'Brot'}}
    """
    with open_source(file, encoding, on_note) as source:
        return read_source(source, language)


def write_concepts(concepts: Mapping[str, Concept], path: str | os.PathLike[str]) -> None:
    """Write a vocabulary as CSV, with Annif's columns and the others that `read_concepts` reads.

    Args:
        concepts: By label, as `OPLT.concepts` has them.
        path: The file to write.

    >>> write_concepts({"gnd:1": Concept("Bread", synonyms=("loaf",))}, "subjects.csv")
    >>> read_concepts("subjects.csv")["gnd:1"].synonyms
    ('loaf',)
    """
    languages = sorted({code for concept in concepts.values() for code in concept.names})
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["uri", "name", *(f"label_{code}" for code in languages), *_COLUMNS])
        for label, one in concepts.items():
            # In Annif's CSV a deprecated concept is one with no name.
            names = [
                None if one.deprecated else n for n in (one.name, *map(one.names.get, languages))
            ]
            cells = [label, *names, *(getattr(one, column) for column in _COLUMNS)]
            writer.writerow(map(_write_cell, cells))


def concepts_from(vocabulary: Any, language: str | None) -> dict[str, Concept]:
    """What `load_vocabulary` is given, checked."""
    if not isinstance(vocabulary, Mapping):
        if not (isinstance(vocabulary, str | os.PathLike) or hasattr(vocabulary, "read")):
            rule = "must be a file, or map each label to its name or Concept"
            raise InputError("vocabulary", rule)
        return read_concepts(vocabulary, language=language)
    concepts = check_concepts(vocabulary, "vocabulary")
    for concept in concepts.values() if language else ():
        concept.name = concept.name_in(language)
    return concepts


def read_source(source: Source, language: str | None) -> dict[str, Concept]:
    if language and not is_language(language):
        raise InputError("language", "must be a code such as de or pt-BR")
    if skos.recognises(source.head):
        return skos.read(source, language)
    if table := find_table(source, _is_header):
        entries = list(_table_entries(table, language))
    elif mostly(source.head, lambda line: "\t" in line or _is_bare_uri(line)):
        entries = list(_tsv_entries(source, language))
    else:
        entries = list(_listed_entries(source))
    concepts: dict[str, Concept] = {}
    for line, uri, concept in entries:
        label = without_brackets(uri)
        check_entry(source, line, label, concept.name or "")
        if concepts.setdefault(label, concept).name != concept.name:
            raise source.error(line, f"gives {quoted(label)} a second, different name")
    if source.undecodable_line:
        raise source.error(source.undecodable_line, source.decoding_fault)
    if not concepts:
        raise source.error(None, "holds no labels")
    _check_retirements(source, entries)
    return concepts


def _is_header(keys: set[str]) -> bool:
    describes = any(key in ("name", *_COLUMNS) or key.startswith("label_") for key in keys)
    return ("uri" in keys and len(keys) > 1) or (describes and bool(keys & {"label", "id"}))


def _check_retirements(source: Source, entries: list[_Entry]) -> None:
    """A row without a name retires its label, so a title or a total must not pass for one."""
    if mostly([uri for _, uri, _ in entries], is_uri):
        for line, uri, concept in entries:
            if not (concept.name or is_uri(uri)):
                advice = "remove it or, to retire such a label, put it in <>"
                raise source.error(line, f"{quoted(uri)} is no URI and has no name; {advice}")
    if not any(concept.name for _, _, concept in entries):
        source.note("no label in it has a name, so it retires them all")


def _tsv_entries(source: Source, language: str | None) -> Iterator[_Entry]:
    """The file does not say its language, so as in Annif it is the one that is asked for."""
    for number, line in source.lines():
        if not line.strip():
            continue
        if "\t" not in line and len(line.split()) > 1:
            raise source.error(number, "has no tab between its label and its name")
        # Annif quotes nothing, and a name may stand in quotes. A quoted label is a spreadsheet's.
        cells = split_line(line, "\t") if line.startswith('"') else line.split("\t")
        uri, name, notation, *_ = (cell.strip() for cell in [*cells, "", ""])
        if any(map(_is_bare_uri, cells[1:])) and not is_uri(uri):
            place = "the second" if _is_bare_uri(name) else "a later"
            raise source.error(number, f"has its <uri> in {place} column; put it first")
        if name.startswith('"') and name.count('"') == 1:
            raise source.error(number, "its name's quote is not closed; remove any tab or break")
        names = {language_code(language): name} if name and language else {}
        concept = Concept(name or None, names, notation=notation or None, deprecated=not name)
        yield number, uri, concept


def _listed_entries(source: Source) -> Iterator[_Entry]:
    """Each line is a label that names itself. A file of examples must not pass for that."""
    head = [line.strip() for line in source.head if not line.startswith("```")]
    odd = [line for line in head if re.search(r"[,;|<{]|__", line) and not _QUOTED.fullmatch(line)]
    if {"{", "["} & {*head} or mostly(
        head, lambda line: len(line) > _LONGEST_LISTED or line in odd
    ):
        shapes = (
            "SKOS, CSV with uri and label_en, lines of <uri>, a tab and a name, or of one label"
        )
        raise source.error(None, f"is not a vocabulary: {shapes}")
    stripped = ((number, line.strip()) for number, line in source.lines())
    lines = [(number, line) for number, line in stripped if line and not line.startswith("```")]
    # A spreadsheet quotes every cell, or those that need it. Other quotes are the label's own.
    quotes_all = all(_QUOTED.fullmatch(line) for _, line in lines)
    for at, (number, line) in enumerate(lines):
        if _QUOTED.fullmatch(line) and (quotes_all or re.search('[,;|"]', line[1:-1])):
            lines[at] = number, split_line(line, "\t")[0]
    keys = [column_key(line) for _, line in lines[:TITLE_LINES]]
    # Further down a header may as well be a label, unless URIs follow it.
    above = keys.index("uri") if "uri" in keys else 0
    if above and mostly([line for _, line in lines[above + 1 :]], is_uri):
        source.note(f"the header is on line {lines[above][0]}; what stands above it is not read")
        del lines[: above + 1]
    elif keys and keys[0] in _LONE_HEADERS:
        source.note(f"the first line, {quoted(lines.pop(0)[1])}, is taken for a header")
    for number, label in lines:
        if label:
            yield number, label, Concept(_readable(label))


def _table_entries(table: Table, language: str | None) -> Iterator[_Entry]:
    source, keys = table.source, table.keys
    # Beside an id, `label` is the name, unless there is a column for that.
    identifying = ("uri", "id") if "id" in keys and "name" not in keys else _LABEL_COLUMNS
    label = next(key for key in identifying if key in keys)
    names = [k for k in keys if k != label and (k in ("label", "name") or k.startswith("label_"))]
    codes = {key: language_code(key[6:]) for key in names if is_language(key[6:])}
    wanted = column_key(f"label_{language}")
    if (not names and label != "label") or (language and wanted not in keys):
        raise source.error(table.header_line, f"has no column {wanted if language else 'label_xx'}")
    names.sort(key=lambda key: (key != wanted, key != "name"))
    if len(names) > 1 and not language and names[0] != "name":
        source.note(f"display names are from the column {quoted(names[0])} (see --language)")
    unread = [key for key in keys if key not in (*_LABEL_COLUMNS, *_COLUMNS, "deprecated")]
    for number, cells in table.rows():
        row = dict(zip(reversed(keys), map(review.unescaped, reversed(cells)), strict=True))
        name = next(filter(None, map(row.get, names)), None) if names else _readable(row[label])
        concept = Concept(
            name,
            {code: row[key] for key, code in codes.items() if row[key]},
            _split(row.get("synonyms", "")),
            row.get("description") or None,
            row.get("notation") or None,
            tuple(map(without_brackets, _split(row.get("broader", "")))),
            replaced_by=without_brackets(row.get("replaced_by", "")) or None,
        )
        is_marked = row.get("deprecated", "").lower() in ("true", "yes", "1", "x")
        concept.deprecated = is_marked or concept.replaced_by is not None
        if not (name or concept.deprecated):
            _check_nameless(source, number, {key: row[key] for key in unread})
            concept.deprecated = True
        yield number, row[label], concept


def _check_nameless(source: Source, line: int, unread: dict[str, str]) -> None:
    """The name may be in a column that is not understood, which must not retire the label."""
    for key, cell in unread.items():
        if re.search(r"[^\W\d]{2}", cell) and not is_uri(cell):
            cause = f"has no name, but {quoted(cell)} under {quoted(key)}, which is not read"
            advice = "call that column label_xx or, to retire the label, empty the cell"
            raise source.error(line, f"{cause}; {advice}")


def _split(cell: str) -> tuple[str, ...]:
    """
    >>> _split("loaf | roll; bun"), _split('["a;b"]')
    (('loaf', 'roll', 'bun'), ('a;b',))
    """
    values = re.split(r"[|;\n]", cell)
    if cell.startswith('["'):
        with suppress(orjson.JSONDecodeError):
            values = [str(value) for value in orjson.loads(cell)]
    return tuple(dict.fromkeys(filter(None, map(str.strip, values))))


def _write_cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        joined = "|".join(value)
        value = joined if _split(joined) == tuple(value) else orjson.dumps(value).decode()
    return review.escaped(value or "")


def _readable(label: str) -> str:
    return label.replace("_", " ").strip() or label


def _is_bare_uri(line: str) -> bool:
    return line.startswith("<") and line.rstrip().endswith(">") and len(line.split()) == 1
