"""What a user can say about a file where its content does not tell."""

from dataclasses import dataclass, field
from typing import Any

from oplt.errors import InputError


def _option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a file: the keywords of `Reader`, and the command's flags of the same names.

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
        label_separator: What separates labels in a cell: a string, `space` or `none`.
        no_label: The cell that says that no label applies, as `[]` always does. A blank cell
            means that its row is not labelled yet, unless this is "".
        sheet: That of a workbook to read. By default it is the first.
        quoting: Whether quotes in a table enclose cells: `csv` or `none`.
        label_prefix: What marks a label in a fastText file.
        label_xml: The XML file that names an ARFF file's labels.
        labelled: False reads inputs to predict: labels may be absent, and plain text will do.

    Raises:
        InputError: `label_separator`, `quoting` or `label_prefix` is invalid.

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
    label_separator: str | None = _option(
        None, "What separates labels in a cell: a string, 'space', or 'none' for one label."
    )
    no_label: str | None = _option(
        None, "The cell that says no label applies. A blank is not labelled yet, unless this is ''."
    )
    sheet: str | None = _option(None, "The sheet of a workbook. By default it is the first.")
    quoting: str | None = _option(None, "Whether quotes in a table enclose cells: csv, or none.")
    label_prefix: str = _option("__label__", "What marks a label in a fastText file.")
    label_xml: str | None = _option(None, "The XML file that names an ARFF file's labels.")
    labelled: bool = True

    def __post_init__(self) -> None:
        for name in (
            "text_column",
            "category_column",
            "number_column",
            "label_column",
            "indicators",
        ):
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else (*columns,))
        if self.label_separator == "":
            raise InputError("label_separator", "must not be empty; 'none' keeps a cell whole")
        if self.quoting not in (None, "csv", "none"):
            raise InputError("quoting", "must be csv or none")
        if self.label_prefix.split() != [self.label_prefix]:
            raise InputError("label_prefix", "must be one word, such as __label__")

    @property
    def indicator_names(self) -> list[str]:
        """Those of `indicators`, one by one."""
        return [name.strip() for names in self.indicators for name in names.split(",") if name]

    @property
    def names_columns(self) -> bool:
        """Whether any input or label column is named."""
        inputs = self.text_column or self.category_column or self.number_column
        return bool(inputs or self.label_column or self.indicators)
