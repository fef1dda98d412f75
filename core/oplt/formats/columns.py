"""Which cells of a table's row make its example, whatever kind of file the table is in.

Columns are found by their names, in any letter case. For any other name, give the flag.

- Text (`--text-column`): `text`, `title`, `abstract`, `description`, `summary`, `body`, `content`,
  `headline`, `question`, `sentence`, `document`, `message`, `comment` or `review`. Several text
  columns become fields, named in lower case with `_` for spaces.
- Several labels (`--label-column`): `labels`, `subject_uris`, `uris`, `tags`, `subjects`,
  `categories`, `classes`, `topics` or `keywords`.
- One label (`--label-column`): `label`, `tag`, `category`, `class`, `topic`, `target` or `intent`.
- The id (`--id-column`): `id` or `document_id`.
- The weight (`--weight-column`) has no usual name, as a column `weight` is more often a thing's. It
  is from 0.001 to 100, and a blank is 1.
- A category (`--category-column`) becomes the feature `name=value`, and a number
  (`--number-column`) becomes the feature `name`.
- 0/1 columns (`--indicators`) may also hold `true`, `yes` or `x`, and `false`, `no` or a blank. A
  row that is blank in all of them is not labelled yet.
- A row whose `labelled_by` is `model`, as in the review queue's download, holds a model's own
  guess. It is left out and counted, unless it has `corrected_labels`. In such a table, `source` is
  each example's source.
- A table of nothing but ids and labels corrects the earlier examples of those ids. It may have a
  0/1 column `withdrawn`, beside the labels or in their place, for the examples to withdraw.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import Any

from oplt.data.example import Example, check_weight, check_withdrawn_id, entry_field
from oplt.errors import InputError
from oplt.formats import review
from oplt.formats.cells import MISSING, IndicatorError, LabelCells, as_indicator, as_text
from oplt.formats.options import Options
from oplt.formats.records import LeftOut, Record
from oplt.formats.source import Origin, is_unicode, quoted
from oplt.formats.tables import column_key

TEXTS = (
    *("text", "title", "abstract", "description", "summary", "body", "content", "headline"),
    *("question", "sentence", "document", "message", "comment", "review"),
)
_URIS = ("subject_uris", "uris")
_SEVERAL = ("labels", *_URIS, "tags", "subjects", "categories", "classes", "topics", "keywords")
LABELS = (*_SEVERAL, "label", "tag", "category", "class", "topic", "target", "intent")
_IDS, _WITHDRAWN = ("id", "document_id"), "withdrawn"
# How many rows are looked at to tell what a column holds.
_SAMPLE = 100

Row = tuple[int, Sequence[Any] | InputError]
"""The line on which a row starts, with a cell for each column or with what is wrong with it."""


def header_names(options: Options) -> tuple[set[str], set[str]]:
    """The names by which a header is known: those of inputs, and those of labels."""
    inputs = (*(options.text_column or TEXTS), *options.category_column, *options.number_column)
    labels = (*(options.label_column or LABELS), *options.indicator_names, review.CORRECTED)
    return {*map(column_key, inputs)}, {*map(column_key, labels)}


def parse_table(
    origin: Origin, options: Options, header_line: int, names: list[str], rows: Iterator[Row]
) -> Iterator[Record]:
    first = list(islice(rows, _SAMPLE))
    sample = [cells for _, cells in first if not isinstance(cells, InputError)]
    columns = _Columns(origin, options, header_line, names, sample)
    origin.columns = names
    for line, cells in chain(first, rows):
        try:
            if isinstance(cells, InputError):
                raise cells
            origin.row = cells
            yield line, columns.example(line, cells)
        except InputError as error:
            yield line, error


def features_of(
    categories: Iterable[tuple[str, object]], numbers: Iterable[tuple[str, object]]
) -> dict[str, float]:
    """The features of named cells. A missing cell gives none.

    >>> features_of([("region", "North"), ("size", None)], [("price", "3.5"), ("weight", "NA")])
    {'region=North': 1.0, 'price': 3.5}
    """
    texts = ((name, as_text(cell)) for name, cell in categories)
    features = {f"{name}={text}": 1.0 for name, text in texts if text and text not in MISSING}
    for name, cell in numbers:
        text = as_text(int(cell) if isinstance(cell, bool) else cell)
        if text and text != "NA" and text not in MISSING:
            try:
                features[name] = float(text)
                if not math.isfinite(features[name]):
                    raise ValueError
            except ValueError:
                rule = f"{quoted(text)} is not a finite number written as 1234.5"
                raise InputError(entry_field("column", name), rule) from None
    return features


def weight_of(name: str, cell: object) -> float:
    """
    >>> weight_of("votes", "2.5"), weight_of("votes", "")
    (2.5, 1.0)
    """
    number = features_of((), [(name, cell)]).get(name, 1.0)
    return check_weight(entry_field("column", name), number)


class _Columns:
    def __init__(
        self,
        origin: Origin,
        options: Options,
        line: int,
        names: list[str],
        sample: list[Sequence[Any]],
    ) -> None:
        self._origin, self._options, self._header_line = origin, options, line
        self._names, self._keys = names, [column_key(name) for name in names]
        self._sample, self._line = sample, line
        if not is_unicode("".join(names)):
            raise origin.error(line, origin.decoding_fault)
        self._review = self._find(review.COLUMNS) if review.CORRECTED in self._keys else []
        self._labelled_by = self._find([review.LABELLED_BY]) if options.labelled else []
        # What the user has named is settled first, so that no usual name can claim it.
        self._categories = self._named(options.category_column)
        self._numbers = self._named(options.number_column)
        self._ids = self._named([options.id_column] if options.id_column else [])
        weight = options.weight_column if options.labelled else None
        self._weights = self._named([weight] if weight else [])
        self._texts = self._named(options.text_column)
        find_labels = self._named if options.labelled else self._find
        self._labels = find_labels(options.label_column)
        self._indicators = self._find_indicators()
        # Beside any column that may be an input, `withdrawn` could mean something else.
        answers = {*self._labels, *self._weights, *self._find([*LABELS, _WITHDRAWN])}
        ids = self._ids or self._find(_IDS)[:1]
        is_by_id = options.labelled and ids and {*ids, *answers} == {*range(len(names))}
        is_by_id = is_by_id and not (self._texts or self._categories or self._numbers)
        self._withdrawn = self._find([_WITHDRAWN]) if is_by_id else []
        self._withdrawn = [at for at in self._withdrawn if at not in self._labels]
        only_withdraws = self._withdrawn and len(names) == 2
        if options.labelled and not (
            self._labels or self._indicators or self._review or only_withdraws
        ):
            self._labels = self._usual_label_column()
        self._texts = [at for at in self._texts or self._usual(TEXTS) if at not in self._labels]
        self._ids = ids
        self._sources = self._usual(["source"]) if review.LABELLED_BY in self._keys else []
        if not (self._texts or self._categories or self._numbers or is_by_id):
            raise self._error("has no text column of a usual name; name it with --text-column")
        if not options.labelled:
            self._labels = self._indicators = self._review = []
        self._cells = {at: self._label_cells(at) for at in (*self._labels, *self._review)}
        self._describe()

    def example(self, line: int, cells: Sequence[Any]) -> Example | LeftOut | None:
        """None for a row that is not labelled yet."""
        if isinstance(cells[0], str) and cells[0] == self._names[0] and [*cells] == self._names:
            raise InputError("", "repeats the header")
        self._line, keys = line, self._keys
        id_ = as_text(cells[self._ids[0]]) if self._ids else None
        if any(self._read_indicator(cells, at) for at in self._withdrawn):
            return Example(id=check_withdrawn_id(id_ or None), withdrawn=True)
        if self._withdrawn and not self._labels:
            return None
        labels, rejected = self._read_labels(cells) if self._options.labelled else ([], [])
        if labels is None:
            return None
        is_corrected = self._review and as_text(cells[self._review[-1]])
        if not is_corrected and any(review.is_by_model(cells[at]) for at in self._labelled_by):
            return LeftOut.MODEL_LABELLED
        fields = {keys[at]: as_text(cells[at]) for at in self._texts}
        text: str | dict[str, str] | None = next(iter(fields.values()), None)
        if len(fields) > 1:
            text = {key: field for key, field in fields.items() if field}
        features = None
        if self._categories or self._numbers:
            features = features_of(
                ((keys[at], cells[at]) for at in self._categories),
                ((keys[at], cells[at]) for at in self._numbers),
            )
        if text is None and features is None and not id_:
            raise InputError("id", "is blank, and the table has no text to stand in for it")
        if self._review and not id_:
            id_ = review.row_id(text, features)
        source = as_text(cells[self._sources[0]]) if self._sources else None
        distinct = (*dict.fromkeys(labels),)
        example = Example(
            text, features, distinct, False, (*rejected,), id_ or None, source or None
        )
        for at in self._weights:
            example.weight = weight_of(self._names[at], cells[at])
        return example

    def _read_labels(self, cells: Sequence[Any]) -> tuple[list[str] | None, list[str]]:
        """Those that apply, and the suggestions that a correction turned down."""
        if self._review:
            by_key = {self._keys[at]: cells[at] for at in self._review}
            suggested = review.read_labels(by_key.get(review.SUGGESTED))
            if as_text(by_key[review.CORRECTED]).casefold() == review.ACCEPT:
                return suggested, []
            if (corrected := self._read_cell(cells, self._review[-1])) is not None:
                return corrected, [one for one in dict.fromkeys(suggested) if one not in corrected]
        found = [self._read_cell(cells, at) for at in self._labels]
        for at in self._indicators:
            if (applies := self._read_indicator(cells, at)) is not None:
                found.append([self._names[at]] * applies)
        if all(one is None for one in found) and self._options.no_label != "":
            return None, []
        return [label for one in found for label in one or ()], []

    def _read_indicator(self, cells: Sequence[Any], at: int) -> bool | None:
        try:
            return as_indicator(cells[at])
        except InputError as error:
            raise error.within(entry_field("column", self._names[at])) from None

    def _read_cell(self, cells: Sequence[Any], at: int) -> list[str] | None:
        cell, column = cells[at], self._cells[at]
        labels = column.read(cell)
        unsplit = isinstance(cell, str) and labels == [cell] and not self._options.label_separator
        if unsplit and (mark := re.search(r"[;,\n]", cell)):
            cause = f"{quoted(cell)} may be one label or several"
            if self._keys[at] in (*_SEVERAL, review.CORRECTED):
                advice = f"give --label-separator {mark[0]!r} to split it, or 'none' not to"
                raise self._origin.error(self._line, f"{cause}; {advice}")
            column.note_once("separator", f"{cause}; read as one (see --label-separator)")
        return labels

    def _label_cells(self, at: int) -> LabelCells:
        options, key = self._options, self._keys[at]
        column = LabelCells(
            lambda remark: self._origin.note(f"column {quoted(self._names[at])}: {remark}"),
            options.label_separator,
            None if at in self._review and not options.no_label else options.no_label,
            () if self._indicators or at in self._review else options.indicator_names,
            uris=key in _URIS,
        )
        try:
            column.look_at(cells[at] for cells in self._sample)
        except IndicatorError as error:
            cause = f"the column {quoted(self._names[at])} {error.rule}"
            raise self._origin.error(None, cause) from None
        if at in self._labels[1:] and all(map(self._holds_indicators, self._labels)):
            advice = f"in place of --label-column give {self._indicators_flag(self._labels)}"
            raise self._origin.error(None, f"the label columns hold only 0 and 1; {advice}")
        return column

    def _find(self, names: Iterable[str]) -> list[int]:
        keys = dict.fromkeys(map(column_key, names))
        for key in keys:
            if self._keys.count(key) > 1:
                raise self._error(f"has two columns named {quoted(key)}; rename one")
        return [self._keys.index(key) for key in keys if key in self._keys]

    def _named(self, names: Sequence[str]) -> list[int]:
        for key in map(column_key, names):
            if key not in self._keys:
                raise self._error(f"has no column {quoted(key)}")
        return self._find(names)

    def _usual(self, names: Sequence[str]) -> list[int]:
        taken = {self._keys[at] for at in chain(*self._roles().values())}
        return self._find(name for name in names if name not in taken)

    def _usual_label_column(self) -> list[int]:
        if not (found := self._usual(LABELS)):
            advice = "name it with --label-column"
            if flags := [at for at in range(len(self._names)) if self._holds_indicators(at)]:
                advice += f" or, for a 0/1 column for each label, {self._indicators_flag(flags)}"
            raise self._error(f"has no label column of a usual name; {advice}")
        if len(found) > 1 and self._keys[found[0]] not in ("labels", *_URIS):
            raise self._error("has several columns that may be labels; choose with --label-column")
        return found[:1]

    def _find_indicators(self) -> list[int]:
        """None where the names are no columns, but those of the places in a label cell's list."""
        named = {name: self._matching(name) for name in self._options.indicator_names}
        absent = [name for name, columns in named.items() if not columns]
        in_cells = len(absent) == len(named) and (self._labels or self._find(LABELS))
        if absent and not in_cells and self._options.labelled:
            raise self._error(f"has no column {quoted(absent[0])}")
        return [*dict.fromkeys(chain(*named.values()))]

    def _matching(self, name: str) -> list[int]:
        """The columns of a name, of a range `first..last`, or of a pattern such as `tag_*`."""
        if found := self._find([name]):
            return found
        if len(ends := self._find(name.split(".."))) == 2:
            return [*range(min(ends), max(ends) + 1)]
        return [at for at, key in enumerate(self._keys) if fnmatchcase(key, column_key(name))]

    def _holds_indicators(self, at: int) -> bool:
        try:
            return bool({as_indicator(cells[at]) for cells in self._sample} - {None})
        except InputError:
            return False

    def _indicators_flag(self, columns: list[int]) -> str:
        names = [self._names[at] for at in columns]
        in_a_run = len(columns) > 3 and columns == [*range(columns[0], columns[-1] + 1)]
        return f"--indicators {f'{names[0]}..{names[-1]}' if in_a_run else ','.join(names)!r}"

    def _roles(self) -> dict[str, list[int]]:
        return {
            "text": self._texts,
            "categories": self._categories,
            "numbers": self._numbers,
            "id": self._ids,
            "weight": self._weights,
            "labels": self._labels,
            "0/1 labels": self._indicators,
            "corrections": self._review[-1:],
            "withdrawals": self._withdrawn,
        }

    def _describe(self) -> None:
        roles = {role: [self._names[at] for at in ats] for role, ats in self._roles().items()}
        parts = (f"{role} from {listed(names)}" for role, names in roles.items() if names)
        self._origin.describe("; ".join(parts))
        used = {*chain(*self._roles().values()), *self._review, *self._labelled_by, *self._sources}
        unread = [
            name or f"column {at + 1}"
            for at, name in enumerate(self._names)
            if at not in used and (name or any(as_text(cells[at]) for cells in self._sample))
        ]
        if unread:
            flags = "--text-column, --category-column and --number-column"
            if self._options.labelled and "weight" in map(column_key, unread):
                flags = f"--weight-column, {flags}"
            self._origin.note(f"columns not read: {listed(unread, len(unread))} (see {flags})")

    def _error(self, cause: str) -> Exception:
        columns = f"Its columns are {listed(self._names)}"
        return self._origin.error(self._header_line, f"the header {cause}. {columns}")


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
