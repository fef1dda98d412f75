"""Vocabularies: labels with their display names, as Annif keeps them."""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice

from oplt.errors import InputError
from oplt.formats.annif import without_brackets
from oplt.formats.cells import DELIMITERS, column_key, split_line, split_rows
from oplt.formats.records import mostly, quoted
from oplt.formats.source import File, Source, is_unicode, open_source

_Entry = tuple[int, str, str]
"""A line's number, its label and its name."""


def read_vocabulary(
    file: File,
    *,
    language: str | None = None,
    encoding: str | None = None,
    on_note: Callable[[str], None] = warnings.warn,
) -> dict[str, str | None]:
    """Each label's name, or None for a retired label, as `OPLT.import_vocabulary` takes them.

    The file has lines `<uri>⇥name`, or is a table with the columns `uri` and `label_xx` (or `label`
    and `name`). `language` picks among several `label_xx`; where that cell is empty, the first of
    the others stands in.

    >>> import io
    >>> read_vocabulary(io.BytesIO(b"<gnd:1>\\tBread\\n<gnd:2>\\t\\n"))
    {'gnd:1': 'Bread', 'gnd:2': None}
    """
    names: dict[str, str | None] = {}
    with open_source(file, encoding, on_note) as source:
        for line, uri, name in _entries(source, language):
            label = without_brackets(uri)
            if not is_unicode(label + name):
                raise source.error(line, source.damage)
            if not label:
                raise source.error(line, "the label is blank")
            if names.setdefault(label, name or None) != (name or None):
                raise source.error(line, f"gives {quoted(label)} a second, different name")
        if not names:
            raise source.error(None, "holds no labels")
    return names


def _entries(source: Source, language: str | None) -> Iterator[_Entry]:
    for above, line in enumerate(source.head[:30]):
        for delimiter in DELIMITERS:
            keys = [column_key(name) for name in split_line(line, delimiter)]
            if len(keys) > 1 and ("uri" in keys or {"label", "name"} <= set(keys)):
                return _table_entries(source, above, delimiter, keys, language)
    # A name that is missing retires its label, so any other file must not pass for a vocabulary.
    if source.head and not mostly(source.head, lambda line: "\t" in line or _is_bare_uri(line)):
        cause = (
            "is not a vocabulary: lines of <uri>, a tab and a name, or CSV with uri and label_en"
        )
        raise source.error(None, cause)
    return _tsv_entries(source)


def _tsv_entries(source: Source) -> Iterator[_Entry]:
    for number, line in source.lines():
        if line.strip():
            if "\t" not in line and len(line.split()) > 1:
                raise source.error(number, "has no tab between its label and its name")
            uri, name, *_notation = f"{line}\t".split("\t")
            yield number, uri.strip(), name.strip()


def _table_entries(
    source: Source, above: int, delimiter: str, keys: list[str], language: str | None
) -> Iterator[_Entry]:
    lines = source.lines()
    header_line, _ = next(islice((pair for pair in lines if pair[1].strip()), above, None))
    while not keys[-1]:
        keys.pop()
    label = keys.index("uri" if "uri" in keys else "label")
    names = [
        index
        for index, key in enumerate(keys)
        if index != label and (key in ("label", "name") or key.startswith("label_"))
    ]
    wanted = column_key(f"label_{language}")
    if not names or (language and wanted not in keys):
        raise source.error(header_line, f"has no column {wanted if language else 'label_xx'}")
    names.sort(key=lambda index: keys[index] != wanted)
    if len(names) > 1 and not language:
        source.note(f"names are from the column {quoted(keys[names[0]])} (see --language)")
    for number, cells in split_rows(lines, delimiter, len(keys)):
        if isinstance(cells, InputError):
            raise source.error(number, str(cells))
        yield number, cells[label], next((cells[index] for index in names if cells[index]), "")


def _is_bare_uri(line: str) -> bool:
    return line.startswith("<") and line.rstrip().endswith(">") and len(line.split()) == 1
