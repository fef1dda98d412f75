"""`Reader`, which detects a file's format and parses it."""

import os
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from oplt.data.example import MACHINE, Example
from oplt.data.layout import INPUTS, TABLE_OPTIONS, USUAL_TEXT, flag_of
from oplt.errors import InputError
from oplt.formats import folder, review
from oplt.formats.cells import composed
from oplt.formats.columns import parse_table
from oplt.formats.csv import unusual_header
from oplt.formats.frames import frame_rows, is_frame
from oplt.formats.label_notes import label_notes
from oplt.formats.options import Options, unused_options
from oplt.formats.records import Format, LeftOut, Record
from oplt.formats.roles import TEXTS
from oplt.formats.source import (
    File,
    FormatError,
    Origin,
    Source,
    is_unicode,
    listed,
    name_of,
    open_source,
)
from oplt.formats.tables import column_key

# Each is the module of its name. A file is of the first format that recognises it.
FORMATS = (
    "arff",
    "json",
    "jsonl",
    "xmc",
    "csv",
    "fasttext",
    "annif",
    "libsvm",
    "text",
    "xlsx",
    "parquet",
    "document",
)

_MODULES = {name: cast(Format, import_module(f"{__package__}.{name}")) for name in FORMATS}
_SKIPS_SHOWN = 10


class Reader:
    """The examples of a data frame, or of a file in any of the `FORMATS`. Each loop reads it anew.

    A bad line is an error that names the file, the line and the cause. With `skip_bad`, the first
    ten are named and all are counted. A damaged archive, a broken JSON array or an unclear header
    cannot be skipped. Labels that differ only in case or outer spaces get a note.

    While it is read, a reader has `format`, `line`, `progress`, `bad_lines`, `unlabelled` and
    `model_labelled`. For a table it also has `columns`, and the last example's `row`.

    Args:
        file: A path, a binary stream, or a data frame.
        on_note: Called with each guess that was made and with what was left unread, the first
            bad lines too. By default these are warnings.
        on_table: Called with the use of each column, once the header of a table is read.
        **options: The fields of `Options`.

    Raises:
        InputError: An option is invalid.
        FormatError: In a loop, if the file cannot be read, or a line is bad and not skipped.

    >>> import io
    >>> file = io.BytesIO(b"0,4 1:0.5 7:2\\n3 1:oops\\n")
    >>> reader = Reader(file, skip_bad=True, on_note=print)
    >>> [example.features for example in reader], reader.bad_lines
    skipped <stream>, line 2: '1:oops' is not index:value, as in 7:0.5
    ([{'1': 0.5, '7': 2.0}], 1)
    """

    def __init__(
        self,
        file: File | Any,
        *,
        on_note: Callable[[str], None] = warnings.warn,
        on_table: Callable[[str], None] = lambda layout: None,
        **options: Any,
    ) -> None:
        self.name = "<data frame>" if is_frame(file) else name_of(file)
        self.options = Options(**options)
        self.format = self.options.format and _check_format(self.options.format)
        """The format's name, known once reading has begun."""
        self.line = 0
        """The line on which the last example started."""
        self.bad_lines = 0
        """How many `skip_bad` has passed over."""
        self.unlabelled = 0
        """How many rows were left out, as they are not labelled yet."""
        self.model_labelled = 0
        """How many were left out, as their `labelled_by` says that a model guessed them."""
        self.origin = Origin(self.name, on_note)
        """What has been found of the file so far, also after an error: its header and roles."""
        self._file = file
        self._on_note, self._on_table = on_note, on_table

    @property
    def left_out(self) -> int:
        """How many sound rows gave no example."""
        return self.unlabelled + self.model_labelled

    @property
    def columns(self) -> Sequence[str]:
        """The names in a table's header, once reading has begun. Other formats have none."""
        return self.origin.columns

    @property
    def row(self) -> Sequence[Any]:
        """The cells of the table's row that gave the last example, one for each of `columns`."""
        return self.origin.row[: len(self.columns)]

    @property
    def delimiter(self) -> str:
        """What separates the cells of a CSV file, once reading has begun."""
        return self.origin.delimiter

    @property
    def layout(self) -> str:
        """The `table_layout` for a model that learns from this file, once reading has begun.

        >>> import io
        >>> reader = Reader(io.BytesIO(b"Memo,label\\nRye,bread"), text_column="Memo")
        >>> examples = list(reader)
        >>> reader.layout
        '--text-column Memo'
        """
        found = self.origin.layout()
        return self.options.layout if found is None else self.options.next_layout(found)

    @property
    def progress(self) -> float | None:
        """The share of the file read so far, or None where its size is not known.

        >>> Reader("not-yet-opened.txt").progress is None
        True
        """
        return self.origin.progress

    def __iter__(self) -> Iterator[Example]:
        self.line = self.bad_lines = self.unlabelled = self.model_labelled = 0
        if is_frame(self._file):
            self._note_unused("a data frame", TABLE_OPTIONS)
            names, cells = frame_rows(self._file)
            origin, rows = Origin(self.name, self._on_note), enumerate(map(composed, cells), 1)
            records = parse_table(origin, self.options, 0, [*map(str, names)], rows)
            yield from self._examples(origin, records)
            return
        if isinstance(self._file, str | os.PathLike) and os.path.isdir(self._file):
            self._note_unused("a folder", folder.OPTIONS)
            self.format, origin = "annif", Origin(self.name, self._on_note)
            yield from self._examples(origin, folder.parse(Path(self._file), self.options, origin))
            return
        encoding, usual = self.options.encoding, self.options.setting("encoding")
        with open_source(
            self._file, encoding, self._on_note, tables=True, usual_encoding=usual
        ) as source:
            self.format = source.binary_format or self.format or _detect(source, self.options)
            format = _MODULES[self.format]
            if source.head or source.binary_format:  # An empty file may be of any format.
                self._note_unused(f"the format {self.format}", getattr(format, "OPTIONS", ()))
            yield from self._examples(source, format.parse(source, self.options))

    def _note_unused(self, kind: str, taken: Collection[str]) -> None:
        """It is no error, as one command may read files of several formats."""
        if unused := unused_options(self.options, taken):
            flags = " or ".join(map(flag_of, unused))
            self._on_note(f"{self.name}: {kind} takes no {flags}, so that has no effect")

    def _examples(self, origin: Origin, records: Iterator[Record]) -> Iterator[Example]:
        self.origin, labels = origin, set[str]()
        given = self.options.weight_column if self.options.labelled else None
        has_weights = has_proposals = is_compared = False
        origin.describe = lambda layout: self._on_table(f"{self.name}: {layout}")
        for line, record in records:
            if record is None:
                self.unlabelled += 1
            elif record is LeftOut.MODEL_LABELLED:
                self.model_labelled += 1
            elif origin.undecodable_line >= line and _is_undecodable(record, line, origin):
                self.skip(line, origin.decoding_fault)
            elif isinstance(record, Example):
                self.line = line
                labels.update(record.labels)
                is_labelled = self.options.labelled or (self.options.proposals and record.labels)
                if is_labelled and not origin.reads_labellers:
                    record.labelled_by = self.options.labelled_by
                has_proposals |= record.is_by_machine
                has_weights |= record.weight != 1
                if not (is_compared or origin.header or record.is_by_id):
                    is_compared = True
                    _note_lacking(origin, self.options, record)
                yield record
            else:
                self.skip(line, str(record))
        if given and not has_weights:  # As for a misspelt JSON key.
            origin.note(f"no example has a weight other than 1 under {given!r}")
        if self.options.proposals and self.options.labelled_by == MACHINE and not has_proposals:
            origin.note("no record has a machine's labels, so nothing is proposed")
        if self.unlabelled:
            origin.note(_unlabelled_note(self.unlabelled, origin.columns))
        if self.model_labelled:
            origin.note(_model_labelled_note(self.model_labelled))
        for remark in label_notes(labels) if self.options.labelled else ():
            origin.note(remark)

    def skip(self, line: int, cause: str) -> None:
        """Treat a line as bad, as for an example that the caller must refuse.

        Args:
            line: Its number. That of the last example is `Reader.line`.
            cause: What is wrong with it.

        Raises:
            FormatError: Unless `skip_bad` is set; then the line is counted in `bad_lines`.

        >>> reader = Reader("train.txt", skip_bad=True, on_note=print)
        >>> reader.skip(3, "has too many labels")
        skipped train.txt, line 3: has too many labels
        """
        error = FormatError(self.name, line, cause)
        if not self.options.skip_bad:
            raise error
        self.bad_lines += 1
        if self.bad_lines <= _SKIPS_SHOWN:
            self._on_note(f"skipped {error}")


def _note_lacking(origin: Origin, options: Options, first: Example) -> None:
    """For a file that is no table. Named texts and features may stand for any of the columns."""
    inputs = {r: names for r, names in options.remembered.items() if r in (*INPUTS, USUAL_TEXT)}
    texts = inputs.pop("text_column", inputs.pop(USUAL_TEXT, ()))
    if isinstance(first.text, str) and len(texts) > 1:
        origin.note(f"has single texts, whereas the model learned from {listed(texts)}")
    if first.features is None:
        origin.note_lacking(inputs)


def _unlabelled_note(count: int, columns: Sequence[str]) -> str:
    rows = "1 row that is" if count == 1 else f"{count:,} rows that are"
    if review.CORRECTED in columns:
        advice = f"write the right labels under {review.CORRECTED}, or {review.ACCEPT} to agree"
        return f"left out {rows} not reviewed yet; {advice}"
    return f"left out {rows} not labelled yet; where no label applies, write [] (see --no-label)"


def _model_labelled_note(count: int) -> str:
    rows = "1 row" if count == 1 else f"{count:,} rows"
    advice = f"once a person has checked one, change its {review.LABELLED_BY}"
    return f"left out {rows} that a model labelled, as those are guesses; {advice}"


def _check_format(name: str) -> str:
    name = "csv" if name.lower() == "tsv" else name.lower()
    if name not in _MODULES:
        raise InputError("format", f"must be one of {', '.join(FORMATS)}")
    return name


def _detect(source: Source, options: Options) -> str:
    if not source.head:
        return "jsonl"
    has_no_rows = len(source.head) == 1 and source.name.lower().endswith((".csv", ".tsv"))
    if has_no_rows and (column_key(source.head[0]) in TEXTS or unusual_header(source.head * 2)):
        return "csv"
    for name, format in _MODULES.items():
        if hasattr(format, "recognises") and format.recognises(source.head, options):
            return name
    if names := unusual_header(source.head):
        advice = "name them with --text-column and --label-column, or give --format"
        raise source.error(None, f"seems to be a table with the columns {listed(names)}; {advice}")
    raise source.error(
        None,
        "its format is unknown, as no labels were found in its first lines. If it is a table "
        "with a header, name the columns with --text-column and --label-column; otherwise give "
        f"--format ({', '.join(FORMATS)})",
    )


def _is_undecodable(record: Example | InputError, line: int, origin: Origin) -> bool:
    if isinstance(record, InputError):
        return origin.undecodable_line == line
    texts = [*record.text.values()] if isinstance(record.text, dict) else [record.text or ""]
    return not is_unicode(
        "".join([*texts, *(record.features or ()), *record.labels, record.id or ""])
    )
