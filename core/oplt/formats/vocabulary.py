"""Vocabularies: labels with their display names, as Annif keeps them."""

import warnings
from collections.abc import Callable, Iterator

from oplt.formats.annif import is_uri, without_brackets
from oplt.formats.records import mostly
from oplt.formats.source import File, Source, open_source, quoted
from oplt.formats.tables import Table, check_entry, column_key, find_table, split_line

_Entry = tuple[int, str, str]
"""A line's number, its label and its name."""


def read_vocabulary(
    file: File,
    *,
    language: str | None = None,
    encoding: str | None = None,
    on_note: Callable[[str], None] = warnings.warn,
) -> dict[str, str | None]:
    """Read lines of `<uri>⇥name`, or a table of `uri` and `label_xx` (or `label` and `name`).

    Args:
        file: A path, or a binary stream.
        language: Picks among several `label_xx`. Where that cell is empty, another stands in.
        encoding: The file's. By default it is detected.
        on_note: Called with each guess that was made. By default these are warnings.

    Returns:
        Each label's name, or None for a retired label, as `OPLT.import_vocabulary` takes them.

    Raises:
        FormatError: The file cannot be read, or gives a label two names.

    >>> import io
    >>> read_vocabulary(io.BytesIO(b"<gnd:1>\\tBread\\n<gnd:2>\\t\\n"))
    {'gnd:1': 'Bread', 'gnd:2': None}
    """
    names: dict[str, str | None] = {}
    with open_source(file, encoding, on_note) as source:
        table = find_table(source, _is_header)
        entries = list(_table_entries(table, language) if table else _tsv_entries(source))
        for line, uri, name in entries:
            label = without_brackets(uri)
            check_entry(source, line, label, name)
            if names.setdefault(label, name or None) != (name or None):
                raise source.error(line, f"gives {quoted(label)} a second, different name")
        if not names:
            raise source.error(None, "holds no labels")
        _check_retirements(source, entries)
    return names


def _is_header(keys: set[str]) -> bool:
    return ("uri" in keys and len(keys) > 1) or {"label", "name"} <= keys


def _check_retirements(source: Source, entries: list[_Entry]) -> None:
    """A row without a name retires its label, so a title or a total must not pass for one."""
    if mostly([uri for _, uri, _ in entries], is_uri):
        for line, uri, name in entries:
            if not (name or is_uri(uri)):
                advice = "remove it or, to retire such a label, put it in <>"
                raise source.error(line, f"{quoted(uri)} is no URI and has no name; {advice}")
    if not any(name for _, _, name in entries):
        source.note("no label in it has a name, so it retires them all")


def _tsv_entries(source: Source) -> Iterator[_Entry]:
    if source.head and not mostly(source.head, lambda line: "\t" in line or _is_bare_uri(line)):
        shapes = "lines of <uri>, a tab and a name, or CSV with uri and label_en"
        raise source.error(None, f"is not a vocabulary: {shapes}")
    for number, line in source.lines():
        if not line.strip():
            continue
        if "\t" not in line and len(line.split()) > 1:
            raise source.error(number, "has no tab between its label and its name")
        # Annif quotes nothing, and a name may stand in quotes. A quoted label is a spreadsheet's.
        cells = split_line(line, "\t") if line.startswith('"') else line.split("\t")
        uri, name, *_notation = (cell.strip() for cell in [*cells, ""])
        if _is_bare_uri(name) and not is_uri(uri):
            raise source.error(number, "has its <uri> in the second column; put it first")
        yield number, uri, name


def _table_entries(table: Table, language: str | None) -> Iterator[_Entry]:
    source, keys = table.source, table.keys
    label = keys.index("uri" if "uri" in keys else "label")
    names = [
        index
        for index, key in enumerate(keys)
        if index != label and (key in ("label", "name") or key.startswith("label_"))
    ]
    wanted = column_key(f"label_{language}")
    if not names or (language and wanted not in keys):
        raise source.error(table.header_line, f"has no column {wanted if language else 'label_xx'}")
    names.sort(key=lambda index: keys[index] != wanted)
    if len(names) > 1 and not language:
        source.note(f"names are from the column {quoted(keys[names[0]])} (see --language)")
    for number, cells in table.rows():
        yield number, cells[label], next((cells[index] for index in names if cells[index]), "")


def _is_bare_uri(line: str) -> bool:
    return line.startswith("<") and line.rstrip().endswith(">") and len(line.split()) == 1
