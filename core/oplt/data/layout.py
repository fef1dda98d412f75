"""How a model's tables are read: the value of the setting `table_layout`."""

import shlex
from collections.abc import Mapping, Sequence

from oplt.errors import InputError

Layout = dict[str, tuple[str, ...]]
"""The values of each reading option that is set."""

INPUTS = ("text_column", "category_column", "number_column")
ROLES = (*INPUTS, "label_column", "indicators", "id_column", "weight_column")
USUAL_TEXT = "usual_text"
"""No option, but the text columns that were found by their names, so that a lack is noticed."""
TABLE_OPTIONS = (*ROLES, "label_separator", "no_label", "decimal")
"""Those that a table of any format takes."""
OPTIONS = (*TABLE_OPTIONS, "quoting", "sheet", "encoding", USUAL_TEXT)
LONGEST = 100_000


def parse_layout(text: object) -> Layout:
    """
    >>> parse_layout("--text-column Memo --text-column=Payee --label-separator ';'")
    {'text_column': ('Memo', 'Payee'), 'label_separator': (';',)}
    """
    example = "as in --text-column Memo --label-separator ';'"
    try:
        if not isinstance(text, str) or len(text) > LONGEST:
            raise ValueError
        words = iter(shlex.split(text))
    except ValueError:
        raise InputError("table_layout", f"must be flags with their values, {example}") from None
    layout: Layout = {}
    for word in words:
        flag, is_joined, joined = word.partition("=")
        option, value = flag[2:].replace("-", "_"), joined if is_joined else next(words, None)
        if option not in OPTIONS or flag[:2] != "--" or value is None:
            flags = ", ".join(map(flag_of, OPTIONS))
            raise InputError("table_layout", f"takes only {flags}, each with a value, {example}")
        layout[option] = (*layout.get(option, ()), value)
    return layout


def as_flags(layout: Mapping[str, Sequence[str]]) -> str:
    """Options as a shell takes them.

    >>> as_flags({"label_separator": [";"], "text_column": ["Short text"]})
    "--text-column 'Short text' --label-separator ';'"
    """
    pairs = ((flag_of(option), value) for option in OPTIONS for value in layout.get(option, ()))
    return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in pairs)


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")
