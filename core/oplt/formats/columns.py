"""The examples of a table's rows, whatever kind of file the table is in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

from oplt.data.example import (
    MACHINE,
    PERSON,
    Example,
    check_features,
    check_name,
    check_weight,
    check_withdrawn_id,
    entry_field,
)
from oplt.data.layout import INPUTS, USUAL_TEXT, Layout, as_flags
from oplt.errors import InputError
from oplt.formats import review
from oplt.formats.amounts import Amounts, decimal_mark
from oplt.formats.cells import (
    NAME_KEYS,
    IndicatorError,
    LabelCells,
    UnclearError,
    are_float_codes,
    as_indicator,
    as_text,
    is_placeholder,
)
from oplt.formats.header import Column, Header
from oplt.formats.nested import entry, is_list, leaves, opened
from oplt.formats.options import Options
from oplt.formats.records import LeftOut, Record
from oplt.formats.roles import SEVERAL, TEXTS, URIS, Roles
from oplt.formats.source import Origin, is_unicode, listed, quoted

T = TypeVar("T")
Row = tuple[int, Sequence[Any] | InputError]
"""The line on which a row starts, with a cell for each column or with what is wrong with it."""

# The first rows decide how a column is read. More of them settle more, but are held in memory.
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 500_000
_TITLES = {
    "text_column": "text",
    "category_column": "categories",
    "number_column": "numbers",
    "id_column": "id",
    "weight_column": "weight",
    "label_column": "labels",
    "indicators": "0/1 labels",
    review.CORRECTED: "corrections",
    "withdrawn": "withdrawals",
}


def first_rows(rows: Iterator[T]) -> list[T]:
    first, size = [], 0
    for row in rows:
        first.append(row)
        size += len(repr(row))
        if len(first) == _SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(first) >= 100):
            break
    return first


def parse_table(
    origin: Origin, options: Options, header_line: int, names: list[str], rows: Iterator[Row]
) -> Iterator[Record]:
    if not is_unicode("".join(names)):
        raise origin.error(header_line, origin.decoding_fault)
    first = first_rows(rows)
    origin.header = Header(
        names, [cells for _, cells in first if not isinstance(cells, InputError)]
    )
    try:
        roles = Roles(origin.header, options)
    except InputError as error:
        cause = f"the header {error.rule}. Its columns are {listed(names)}"
        raise origin.error(header_line, cause) from None
    table = RowReader(origin, options, origin.header, roles)
    table.describe()
    origin.columns = names
    for line, cells in chain(first, rows):
        try:
            if isinstance(cells, InputError):
                raise cells
            if isinstance(cells[0], str) and cells[0] == names[0] and [*cells] == names:
                raise InputError("", "repeats the header")
            origin.row = cells
            yield line, table.example(cells)
        except UnclearError as error:
            raise origin.error(line, str(error)) from None
        except InputError as error:
            yield line, error


class RowReader:
    """Reads rows, with each column in the one way that its first cells show."""

    def __init__(self, origin: Origin, options: Options, header: Header, roles: Roles) -> None:
        self._origin, self._options, self._header, self.roles = origin, options, header, roles
        self._special = special = roles.special
        origin.reads_labellers = True
        # Its labels are in oplt's own form, whatever the user's tables are like.
        self._is_own = review.CORRECTED in special or review.LABELLED_BY in special
        self._no_label = options.no_label if self._is_own else options.setting("no_label")
        self._places = sorted({at for column in roles.used for at in column.places})
        ids = () if roles.is_json else roles.of["id_column"]
        self._float_ids = any(are_float_codes(header.cells(one)) for one in ids)
        marks = {one: decimal_mark(header.cells(one)) for one in roles.of["number_column"]}
        shown = {*marks.values()} - {None}
        usual = shown.pop() if len(shown) == 1 else options.setting("decimal")
        self._amounts = {one: Amounts(options.decimal or marks[one] or usual) for one in marks}
        self._labels = [(one, "") for one in roles.of["label_column"]]
        self._labels += [(one, f"{family}:") for family, one in roles.families.items()]
        read = [*(one for one, _ in self._labels), special.get(review.CORRECTED)]
        self._cells = {one: self._label_cells(one) for one in read if one and roles.reads_labels}

    def example(
        self, cells: Sequence[Any], *, needs_labels: bool = True
    ) -> Example | LeftOut | None:
        """None for a row that is not labelled yet."""
        roles, labelled = self.roles, self._options.labelled
        for at in self._places:
            if isinstance(cells[at], InputError):
                raise cells[at].within(entry_field("column", self._header.names[at]))
        own = {key: cells[column.places[0]] for key, column in self._special.items()}
        id_ = next((_read(_id, one, cells) for one in roles.of["id_column"]), None)
        id_ = id_.removesuffix(".0") if id_ and self._float_ids else id_
        labeller = review.labeller(own.get(review.LABELLED_BY), self._options.labelled_by)
        if "withdrawn" in own:
            if _read(as_indicator, self._special["withdrawn"], cells):
                by = PERSON if labeller == PERSON else MACHINE
                return Example(id=check_withdrawn_id(id_), withdrawn=True, labelled_by=by)
            if not self._labels:
                return None
        is_read = labelled or (roles.reads_labels and labeller == MACHINE)
        labels, rejected = self._read_labels(cells, own) if is_read else (None, [])
        if labels is None and labelled and needs_labels:
            return None
        if (labels is None and not labelled) or as_text(own.get(review.CORRECTED)):
            labeller = PERSON
        if labeller == review.BY_MODEL:
            return LeftOut.MODEL_LABELLED
        text, features = self._read_text(cells), self._read_features(cells, own)
        if roles.is_by_id and not id_:
            raise InputError("id", "is blank, and the table has no text to stand in for it")
        if labelled and review.CORRECTED in own and not id_:
            id_ = review.row_id(text, features)
        distinct, source = (*dict.fromkeys(labels or ()),), as_text(own.get("source")) or None
        example = Example(text, features, distinct, False, (*rejected,), id_, source)
        example.labelled_by = labeller
        for column in roles.of["weight_column"] if labelled else ():
            example.weight = _read(_weight, column, cells)
        return example

    def describe(self) -> None:
        """Say what is read from where, and what is not."""
        origin, roles, header = self._origin, self.roles, self._header
        origin.layout = self.layout
        by_role = roles.of | {key: [one] for key, one in self._special.items()}
        by_role["label_column"] = [one for one, _ in self._labels]
        if not roles.reads_labels:
            by_role["label_column"] = by_role["indicators"] = []
        if not self._options.labelled:
            by_role["weight_column"] = []
        origin.roles = {one: role for role, columns in by_role.items() for one in columns}
        parts = (
            f"{title} from {listed([one.name for one in by_role[role]])}"
            for role, title in _TITLES.items()
            if by_role.get(role)
        )
        origin.describe("; ".join(parts))
        # The columns have just been named, and a sheet or an encoding has its own note.
        options, unseen = self._options, ("label_separator", "no_label")
        kept = {
            o: v for o, v in options.remembered.items() if o in unseen and o not in options.given
        }
        if kept and options.labelled and not self._is_own:
            origin.describe(f"the model remembers {as_flags(kept)}")
        origin.note_lacking(
            roles.lacking, is_given=bool(roles.lacking.keys() & self._options.given)
        )
        texts = roles.of["text_column"]
        if texts and header.sample and not any(map(header.cells, texts)):
            origin.note(f"the first rows have no text in {listed([one.name for one in texts])}")
        unread = [
            name or f"column {at + 1}"
            for at, name in enumerate(header.names)
            if at not in self._places and (name or header.cells(Column(name, (at,))))
        ]
        if unread := [*dict.fromkeys(unread)]:
            flags = "--text-column, --category-column and --number-column"
            if self._options.labelled and header.exact("weight") and not roles.of["weight_column"]:
                flags = f"--weight-column, {flags}"
            origin.note(f"columns not read: {listed(unread, 100)} (see {flags})")

    def layout(self) -> Layout | None:
        """What its rows have shown that the next table may not. None unless it is an export."""
        roles = self.roles
        if self._is_own or roles.is_by_id:
            return None
        found: Layout = {}
        if roles.usual_texts and sum(len(roles.of[role]) for role in INPUTS) > 1:
            found[USUAL_TEXT] = tuple(one.name for one in roles.usual_texts)
        for option, values in (
            ("decimal", {one.mark for one in self._amounts.values()} - {None}),
            ("label_separator", {one.separator for one in self._cells.values()} - {None}),
        ):
            found |= {option: (str(*values),)} if len(values) == 1 else {}
        return found

    def _read_text(self, cells: Sequence[Any]) -> str | dict[str, str] | None:
        columns = self.roles.of["text_column"]
        if self.roles.has_fields:
            # A JSON key names its field as it would in a request.
            names = (one.name if self.roles.is_json else one.key for one in columns)
            fields = zip(names, (_text(one.values(cells)) for one in columns), strict=True)
            return {key: field for key, field in fields if field}
        if not columns:
            return None
        values = columns[0].values(cells)
        is_named = len(values) == 1 and isinstance(values[0], dict)
        if is_named and all(isinstance(one, str | None) for one in values[0].values()):
            return {str(name): field for name, field in values[0].items() if field is not None}
        return _text(values)

    def _read_features(self, cells: Sequence[Any], own: dict[str, Any]) -> dict[str, float] | None:
        categories = self.roles.of["category_column"]
        if as_text(own.get("features")):
            return check_features(opened(own["features"]))
        if not (categories or self._amounts):
            return None
        features = {
            f"{column.key}={name}": 1.0
            for column in categories
            for name in map(_category, leaves(column.values(cells)))
            if name and not is_placeholder(name)
        }
        for column, amounts in self._amounts.items():
            if (number := _read(amounts.read, column, cells)) is not None:
                features[column.key] = number
        return features

    def _read_labels(
        self, cells: Sequence[Any], own: dict[str, Any]
    ) -> tuple[list[str] | None, list[str]]:
        """Those that apply, and the suggestions that a correction turned down."""
        if review.CORRECTED in own:
            suggested = review.read_labels(own.get(review.SUGGESTED))
            correction = own[review.CORRECTED]
            if as_text(correction).casefold() == review.ACCEPT:
                return self._of_all_families(suggested), []
            if (right := self._cells[self._special[review.CORRECTED]].read(correction)) is not None:
                wrong = [one for one in dict.fromkeys(suggested) if one not in right]
                return self._of_all_families(right), wrong
        found, unjudged = [], []
        for column, prefix in self._labels:
            read = map(self._cells[column].read, column.values(cells))
            lists = [one for one in read if one is not None]
            labels = [one if one.startswith(prefix) else prefix + one for one in chain(*lists)]
            found += [labels or [prefix] * bool(prefix)] if lists else []
            unjudged += [column] if prefix and not lists else []
        for column in self.roles.of["indicators"]:
            if (applies := _read(as_indicator, column, cells)) is not None:
                found.append([column.name] * applies)
        for column in unjudged if found else ():
            advice = "if it means that none applies, give --no-label ''"
            self._cells[column].note_once("blank", f"a blank says nothing of this family; {advice}")
        return [*chain(*found)] if found or self._no_label == "" else None, []

    def _of_all_families(self, labels: list[str]) -> list[str]:
        """A reviewer has judged every family, so one without a label has none."""
        prefixes = (f"{family}:" for family in self._options.families)
        return labels + [one for one in prefixes if not any(y.startswith(one) for y in labels)]

    def _label_cells(self, column: Column) -> LabelCells:
        options, key = self._options, column.key.rpartition(".")[2]
        is_correction = key == review.CORRECTED
        cells = LabelCells(
            lambda remark: self._origin.note(f"column {quoted(column.name)}: {remark}"),
            options.label_separator,
            None if is_correction and not self._no_label else self._no_label,
            () if is_correction else self.roles.places,
            uris=key in URIS,
            column=column.name,
            several=None if len(column.places) > 1 else key in SEVERAL or is_correction,
            by_hand=self._is_own,
            typed=self.roles.is_json,
        )
        try:
            cells.look_at(self._header.cells(column), options.setting("label_separator"))
        except IndicatorError as error:
            cause = f"the column {quoted(column.name)} {error.rule}"
            raise self._origin.error(None, cause) from None
        return cells


def _read(read: Callable[[Any], T], column: Column, cells: Sequence[Any]) -> T:
    try:
        return read(column.values(cells)[0])
    except InputError as error:
        raise error.within(entry_field("column", column.name)) from None


def _id(cell: Any) -> str | None:
    if isinstance(cell, Mapping) and len(cell) == 1:  # As MongoDB's {"$oid": ...}.
        (cell,) = cell.values()
    return (
        check_name("", cell)
        if is_list(cell) or isinstance(cell, Mapping)
        else as_text(cell) or None
    )


def _weight(cell: Any) -> float:
    """No weight reaches a thousand, so any mark in it is the decimal one."""
    mark = "," if isinstance(cell, str) and "," in cell else "."
    return check_weight("", 1.0 if (number := Amounts(mark).read(cell)) is None else number)


def _category(value: Any) -> str:
    if isinstance(value, Mapping):
        named = (entry(value, key) for key in (*NAME_KEYS, "login", "key", "id"))
        value = next((one for one in named if one is not None), value or None)
    return as_text(value)


def _text(values: list[Any]) -> str:
    """The strings of lists and objects, each on a line. An object's usual keys stand for it.

    >>> _text(["Rye", None, {"type": "doc", "content": [{"type": "text", "text": "Day 3"}]}])
    'Rye\\nDay 3'
    """
    if len(values) == 1 and type(values[0]) is str:
        return values[0].strip()
    texts, stack = [], values[::-1]
    while stack:
        if isinstance(value := stack.pop(), Mapping):
            usual = [value[key] for key in (*TEXTS, "rendered", "value") if key in value]
            others = [one for one in value.values() if not isinstance(one, int | float)]
            stack += reversed(usual or ([] if "type" in value else others))
        elif is_list(value):
            stack += reversed(list(value))
        else:
            texts.append(as_text(value))
    return "\n".join(filter(None, texts))
