"""What a user can say about a file where its content does not tell."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from oplt.data.example import PERSON, check_labeller
from oplt.data.families import family_names
from oplt.data.layout import (
    INPUTS,
    LONGEST,
    OPTIONS,
    ROLES,
    TABLE_OPTIONS,
    USUAL_TEXT,
    Layout,
    as_flags,
    parse_layout,
)
from oplt.errors import InputError

_OF_SOME_FORMATS = (*TABLE_OPTIONS, "sheet", "quoting", "label_prefix", "label_xml")


def _option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a file: the keywords of `Reader`, and the command's flags of the same names.

    One that the file's format does not take, such as `sheet` for CSV, gets a note.

    Args:
        format: One of `FORMATS`. By default it is detected.
        encoding: The file's. By default it is detected.
        skip_bad: Go on past bad lines, and count them.
        text_column: The columns or JSON keys with text, if their names are not usual ones.
        category_column: Those whose value is one of a few, each the feature `name=value`.
        number_column: Those with a number.
        label_column: Those with labels.
        indicators: The 0/1 columns, one for each label: names split by commas, a range
            `first..last` or a pattern `tag_*`. Or the labels of the places in a 0/1 list.
        id_column: The one with the record's id.
        weight_column: The one that says as how many examples a row counts. A blank is 1.
        labelled_by: `machine` if a program gave the labels, but for rows that say otherwise.
        label_separator: What separates labels in a cell: a string, `space`, `newline` or `none`.
        no_label: The cell that says that no label applies, as `[]` always does. A blank cell
            means that its row is not labelled yet, unless this is "".
        decimal: The decimal mark of numbers, `.` or `,`. By default each column shows its own.
        sheet: That of a workbook to read. By default it is the first with a header.
        quoting: Whether quotes in a table enclose cells: `csv` or `none`.
        label_prefix: What marks a label in a fastText file.
        label_xml: The XML file that names an ARFF file's labels.
        labelled: False reads inputs to predict: labels may be absent, and plain text will do.
        proposals: Such inputs keep the labels that a machine gave, as for the review queue.
        layout: A model's setting `table_layout`. It stands in for the options that are not given.
        families: The names of a model's families of labels, each of which may have a column.

    Raises:
        InputError: An option has a value that it cannot take.

    >>> Options(text_column="title", label_separator=";").text_column
    ('title',)
    """

    format: str | None = _option(None, "The format. By default it is detected.")
    encoding: str | None = _option(None, "Needed if not UTF-8, UTF-16, UTF-32 or Windows-1252.")
    skip_bad: bool = _option(False, "Go on past bad lines, and count them.")
    text_column: tuple[str, ...] = _option((), "A column or JSON key with text. May be repeated.")
    category_column: tuple[str, ...] = _option((), "One with a category. May be repeated.")
    number_column: tuple[str, ...] = _option((), "One with a number. May be repeated.")
    label_column: tuple[str, ...] = _option((), "One with labels. May be repeated.")
    indicators: tuple[str, ...] = _option(
        (), "The 0/1 columns, as a,b,c or first..last or tag_*; or the labels of a 0/1 list."
    )
    id_column: str | None = _option(None, "The one with the record's id.")
    weight_column: str | None = _option(
        None, "The one that says as how many examples a row counts, from 0.001 to 100."
    )
    labelled_by: str = _option(
        PERSON, "Who gave the labels, where a row does not say: person, or machine."
    )
    label_separator: str | None = _option(
        None, "What separates labels in a cell: a string, 'space', 'newline', or 'none' for one."
    )
    no_label: str | None = _option(
        None, "The cell that says no label applies. A blank is not labelled yet, unless this is ''."
    )
    decimal: str | None = _option(
        None, "The decimal mark of numbers, if they do not show it: . or ,"
    )
    sheet: str | None = _option(None, "The sheet of a workbook, if not the first with a header.")
    quoting: str | None = _option(None, "Whether quotes in a table enclose cells: csv, or none.")
    label_prefix: str = _option("__label__", "What marks a label in a fastText file.")
    label_xml: str | None = _option(None, "The XML file that names an ARFF file's labels.")
    labelled: bool = True
    proposals: bool = False
    layout: str = ""
    families: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in (*INPUTS, "label_column", "indicators"):
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else (*columns,))
        if self.label_separator == "":
            raise InputError("label_separator", "must not be empty; 'none' keeps a cell whole")
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal", "must be . or ,")
        check_labeller(self.labelled_by)
        parse_layout(self.layout)
        if self.quoting not in (None, "csv", "none"):
            raise InputError("quoting", "must be csv or none")
        if self.label_prefix.split() != [self.label_prefix]:
            raise InputError("label_prefix", "must be one word, such as __label__")

    @property
    def given(self) -> Layout:
        """Those that are set, of the options that a model remembers."""
        values = ((option, getattr(self, option, None)) for option in OPTIONS)
        return {o: (v,) if isinstance(v, str) else v for o, v in values if v not in (None, ())}

    @property
    def remembered(self) -> Layout:
        """Those of `layout`."""
        return parse_layout(self.layout)

    @property
    def names_columns(self) -> bool:
        """Whether any input or label column is named."""
        return bool(self.given.keys() & {*INPUTS, "label_column", "indicators"})

    def for_model(self, settings: Mapping[str, Any]) -> "Options":
        """These options, with what a model knows of its tables.

        Args:
            settings: The model's, by name.

        >>> Options().for_model({"table_layout": "--sheet May"}).layout
        '--sheet May'
        """
        layout = settings.get("table_layout", "")
        return replace(self, layout=layout, families=family_names(settings))

    def setting(self, option: str) -> str | None:
        """The value of an option that has one, as it is given or else remembered.

        Args:
            option: Its name.

        >>> Options(layout="--decimal ,").setting("decimal")
        ','
        """
        values = self.given.get(option) or self.remembered.get(option)
        return values[-1] if values else None

    def next_layout(self, found: Layout) -> str:
        """What a model remembers once it has learned from a table that was read with these.

        Args:
            found: What the table itself has shown.

        >>> Options(layout="--text-column a --id-column b", text_column="c").next_layout({})
        '--text-column c --id-column b'
        """
        given, kept = self.given, self.remembered
        named = {name.casefold() for role in ROLES for name in given.get(role, ()) if name}
        kept = {o: (*(v for v in kept[o] if v.casefold() not in named),) for o in kept}
        if given.keys() & {"label_column", "indicators"}:
            kept |= {"label_column": (), "indicators": ()}
        usual = dict.fromkeys([*kept.get(USUAL_TEXT, ()), *found.get(USUAL_TEXT, ())])
        texts = {USUAL_TEXT: () if "text_column" in given else (*usual,)}
        layout = as_flags(found | kept | given | texts)
        return layout if len(layout) <= LONGEST else self.layout


def unused_options(options: Options, taken: Collection[str]) -> list[str]:
    """Those that are given, but would have no effect on a format that has the `taken` ones."""
    others = (name for name in _OF_SOME_FORMATS if name not in taken)
    return [name for name in others if getattr(options, name) not in (getattr(Options, name), "")]
