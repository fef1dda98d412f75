"""The columns that `oplt predict` adds to a table, by which it is read back as corrections.

They are `suggested_labels`, `suggested_names` if there is a vocabulary, `suggested_scores`, and an
empty `corrected_labels`. Labels in that last column are taught, and the other suggestions are
rejected. `ok` teaches `suggested_labels` as that cell now stands, `[]` says that no label applies,
and a blank teaches nothing. `--label-column suggested_labels` teaches the suggestions of blank rows
too. In CSV, a text that would run as a formula gets a leading `'`, which is dropped when the file
is read back.
"""

import re
from collections.abc import Sequence

import orjson
from xxhash import xxh3_128_hexdigest

from oplt.data.example import MACHINE, PERSON
from oplt.formats.cells import LabelCells, as_text, is_placeholder

SUGGESTED, CORRECTED = "suggested_labels", "corrected_labels"
NAMES, SCORES = "suggested_names", "suggested_scores"
COLUMNS = (SUGGESTED, NAMES, SCORES, CORRECTED)
ACCEPT = "ok"
"""As a correction, it says that the suggestions are right."""
LABELLED_BY, BY_MODEL = "labelled_by", "model"
"""The column by which the review queue's download marks the model's own guesses."""

# A spreadsheet would run such a cell of a CSV file as a formula. A number is no formula.
_FORMULA = re.compile(r"'*\s*(?![+-][\d.,]+$)[=+\-@]")
# These would be read back as something else, or be changed by a spreadsheet into a number or date.
_NOT_PLAIN = re.compile(
    r"""[|;,\r\n\t；，、]|^[\s\[{(<&"'“‘]|[\s)]$|^(0\d|\d+[-./:eE]\d|\d{12}|#.*#)"""
)


def write_labels(labels: Sequence[str]) -> str:
    """A cell from which `read_labels` gives exactly these.

    >>> write_labels(["bread", "high altitude"]), write_labels(["a|b"]), write_labels(["0111"])
    ('bread | high altitude', '["a|b"]', '["0111"]')
    """
    if any(
        _NOT_PLAIN.search(one) or is_placeholder(one) or one.casefold() == ACCEPT for one in labels
    ):
        return orjson.dumps(list(labels)).decode()
    return " | ".join(labels)


def read_labels(cell: object) -> list[str]:
    return LabelCells(lambda remark: None).read(as_text(cell)) or []


def labeller(cell: object, otherwise: str) -> str:
    """Who a `labelled_by` cell stands for. Any other word is taken for a person's name.

    >>> [labeller(cell, "machine") for cell in ("Machine ", "model", "reviewer", "")]
    ['machine', 'model', 'person', 'machine']
    """
    word = as_text(cell).strip().casefold()
    return word if word in (BY_MODEL, MACHINE) else PERSON if word else otherwise


def row_id(text: object, features: object) -> str:
    """An id for a row that has none, so that a file can be sent again after more corrections."""
    return f"row-{xxh3_128_hexdigest(ascii((text, features)).encode())}"


def escaped(cell: str) -> str:
    """A CSV cell that a spreadsheet shows as text.

    >>> escaped("=1+1"), escaped("-5"), unescaped(escaped("'=1"))
    ("'=1+1", '-5', "'=1")
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
