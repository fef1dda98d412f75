"""CSV and TSV with a header that names the text and label columns."""

import re
from collections.abc import Iterator, Sequence

from oplt.errors import InputError
from oplt.example import Example
from oplt.formats.annif import split_uris
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import Source, is_unicode, quoted
from oplt.formats.tables import (
    DELIMITERS,
    TITLE_LINES,
    column_key,
    listed_labels,
    split_labels,
    split_line,
    split_rows,
)

_TEXTS = (
    *("text", "title", "abstract", "description", "summary", "body", "content", "headline"),
    *("question", "sentence", "document", "message", "comment", "review"),
)
_URIS = ("subject_uris", "uris")
_SEVERAL = ("labels", *_URIS, "tags", "subjects", "categories", "classes", "topics", "keywords")
_LABELS = (*_SEVERAL, "label", "tag", "category", "class", "topic", "target", "intent")
_IDS = ("id", "document_id")


def recognises(head: list[str], options: Options) -> bool:
    if options.text_column or options.label_column:
        return True
    header = _find_header(head, options)
    return header is not None and options.label_prefix not in "".join(head[: header[0] + 1])


def parse(source: Source, options: Options) -> Iterator[Record]:
    above, delimiter = _find_header(source.head, options) or (0, "")
    number, line, lines = source.lines_from(above)
    if not line:
        return
    delimiter = delimiter or max(DELIMITERS, key=line.count)
    names = split_line(line, delimiter)
    while names and not names[-1]:
        names.pop()
    columns = _Columns(names, options, source, number)
    if above:
        source.note(f"the header is on line {number}; what stands above it is not read")
    elif len(names) == 1:
        source.note(f"line {number} is taken for a header; if it is a text, add --format text")
    for number, cells in split_rows(lines, delimiter, len(names), options.quoting):
        try:
            yield number, cells if isinstance(cells, InputError) else columns.example(number, cells)
        except InputError as error:
            yield number, error


def _find_header(head: list[str], options: Options) -> tuple[int, str] | None:
    """The index and delimiter of the first row that names text and label columns, or either."""
    texts = {column_key(name) for name in options.text_column or _TEXTS}
    labels = {column_key(name) for name in options.label_column or _LABELS}
    stated = re.fullmatch(r'"?sep=(.)"?[,;\t]*', head[0], re.IGNORECASE) if head else None
    partly = None
    for index, line in enumerate(head[:TITLE_LINES]):
        delimiters = [mark for mark in DELIMITERS if mark in line] or ["\t"]
        for delimiter in stated[1] if stated and stated[1] not in '" \r' else delimiters:
            names = split_line(line, delimiter)
            keys = {column_key(name) for name in names}
            if keys & texts and keys & labels:
                return index, delimiter
            # One usual name may be chance, above all in plain text, unless the rows fit under it.
            if partly is None and keys & (texts | labels if options.labelled else texts):
                below = [len(split_line(row, delimiter)) for row in head[index + 1 : index + 3]]
                fits = set(below) == {len(names)} and (len(names) > 1 or index == 0)
                if fits or (index == 0 and options.labelled):
                    partly = index, delimiter
    return partly


class _Columns:
    """Which cells of a row make its example."""

    def __init__(self, names: list[str], options: Options, source: Source, line: int) -> None:
        self._names, self._source, self._header_line = names, source, line
        self._keys = [column_key(name) for name in names]
        self._separator = options.label_separator
        self._noted_separator = False
        self._texts = self._find(options.text_column, _TEXTS)
        self._labels = self._find(options.label_column, _LABELS)
        self._ids = self._find([options.id_column] if options.id_column else [], _IDS)[:1]
        if not options.labelled:
            self._labels = []
        elif not options.label_column:
            self._labels = self._one_label_column()
        self._texts = [index for index in self._texts if index not in self._labels]
        if not self._texts:
            raise self._error("has no text column of a usual name; name it with --text-column")
        if not is_unicode("".join(names)):
            raise source.error(line, source.decoding_fault)
        read = {*self._texts, *self._labels, *self._ids}
        unread = [name for index, name in enumerate(names) if name and index not in read]
        if unread and options.labelled and not options.text_column:
            source.note(f"columns not read: {_listed(unread)} (see --text-column)")

    def example(self, line: int, cells: list[str]) -> Example:
        if cells == self._names:
            raise InputError("", "repeats the header")
        text: str | dict[str, str] = cells[self._texts[0]]
        if len(self._texts) > 1:
            text = {self._keys[index]: cells[index] for index in self._texts if cells[index]}
        labels = [
            label for index in self._labels for label in self._split(line, index, cells[index])
        ]
        id_ = cells[self._ids[0]] if self._ids else None
        return Example(text, None, tuple(dict.fromkeys(labels)), id=id_ or None)

    def _find(self, named: Sequence[str], usual: Sequence[str]) -> list[int]:
        keys = dict.fromkeys(column_key(name) for name in named or usual)
        for key in keys:
            if self._keys.count(key) > 1:
                raise self._error(f"has two columns named {quoted(key)}; rename one")
            if named and key not in self._keys:
                raise self._error(f"has no column {quoted(key)}")
        return [self._keys.index(key) for key in keys if key in self._keys]

    def _one_label_column(self) -> list[int]:
        if not self._labels:
            raise self._error("has no label column of a usual name; name it with --label-column")
        if len(self._labels) > 1 and self._keys[self._labels[0]] not in ("labels", *_URIS):
            raise self._error("has several columns that may be labels; choose with --label-column")
        return self._labels[:1]

    def _split(self, line: int, column: int, cell: str) -> list[str]:
        if self._separator is not None:
            return split_labels(cell, self._separator)
        if (listed := listed_labels(cell)) is not None:
            return listed
        key = self._keys[column]
        if key in _URIS or re.fullmatch(r"(<[^\s<>]+:[^\s<>]+>\s*)+", cell):
            return split_uris(cell)
        if "|" not in cell and (mark := re.search(r"[;,\n]", cell)):
            cause = f"{quoted(cell)} may be one label or several"
            if key in _SEVERAL:
                advice = f"give --label-separator {mark[0]!r} to split it, or 'none' not to"
                raise self._source.error(line, f"{cause}; {advice}")
            if not self._noted_separator:
                self._noted_separator = True
                self._source.note(f"line {line}: {cause}; read as one (see --label-separator)")
        return split_labels(cell, "|")

    def _error(self, cause: str) -> Exception:
        columns = f"Its columns are {_listed(self._names)}"
        return self._source.error(self._header_line, f"the header {cause}. {columns}")


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names[:12])) + (" and more" if len(names) > 12 else "")
