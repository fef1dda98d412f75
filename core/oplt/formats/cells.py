"""What a cell means, whether it comes from a text file, a workbook or a data frame.

A cell of labels is read as follows.

- A blank cell means that the row is not labelled yet, so it is counted and left out. The same goes
  for `NaN`, `<NA>`, `NULL` and Excel's errors, such as `#N/A`. `NA` and `None` are labels.
- `[]`, or the value of `--no-label`, says that no label applies.
- `bread|rye` is two labels. So are printed lists, such as `["bread", "rye"]`, `[bread, rye]`,
  `['bread' 'rye']`, `{'bread', 'rye'}`, `c("bread", "rye")` and Label Studio's `choices`.
- `<uri> <uri>` is two labels, and under `subject_uris` each word is one.
- `food, drink` and `food; drink` are ambiguous. In a column for several labels they are an error
  that asks for `--label-separator`. Elsewhere they are one label, with a note.
- `12.0` is the label `12`, if the first 100 rows hold only such numbers.
- `[1, 0, 1]` is an error until `--indicators` names the label of each place.
"""

import ast
import datetime
import numbers
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import orjson

from oplt.data.example import check_name
from oplt.errors import InputError
from oplt.formats.annif import split_uris
from oplt.formats.source import quoted

MISSING = frozenset({"NaN", "nan", "<NA>", "NULL", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"})
"""How programs write a missing value. `NA` and `None` are not here, as they name real things."""
_YES = frozenset({"1", "1.", "1.0", "true", "yes", "y", "x"})
_NO = frozenset({"0", "0.", "0.0", "false", "no", "n"})
_FLOAT_CODE = re.compile(r"-?\d+\.0")
_FLAGS = re.compile(r"[01]([ ,;]+[01]){2,}")
_URIS = re.compile(r"(<[^\s<>]+:[^\s<>]+>\s*)+")
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"(?:np\.str_\()?({_STRING})\)?|np\.\w+\(([^()]+)\)|([^\s,'\"][^,'\"]*)")
_PRINTED = re.compile(
    r"""(?:array\(|frozenset\()?(?:\[(.*)\]|\{(.*)\})(?:, dtype=\S+\)|\))?|c?\((['"].*['"],?|)\)"""
    r"|set\(()\)",
    re.DOTALL,
)


class IndicatorError(InputError):
    """Zeros and ones stand where labels should."""

    def __init__(self, field: str = "labels", rule: str = "", *, code: str | None = None) -> None:
        advice = "give the names of their labels, in order, with --indicators a,b,c"
        super().__init__(field, rule or f"holds 0/1 indicators; {advice}", code=code)


def is_missing(cell: object) -> bool:
    """Whether it is None, NaN, or pandas' NA or NaT."""
    if isinstance(cell, numbers.Real):
        return cell != cell
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def as_text(cell: object) -> str:
    """A cell as a spreadsheet shows it.

    >>> as_text(12.0), as_text(0.5), as_text(float("nan")), as_text(" Rye ")
    ('12', '0.5', '', 'Rye')
    """
    if isinstance(cell, str):
        return cell.strip()
    if is_missing(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "surrogateescape").strip()
    return str(cell)


def composed(cells: Iterable[Any]) -> list[Any]:
    """The cells with their accents joined to their letters, as in the lines of a text file."""
    return [unicodedata.normalize("NFC", one) if isinstance(one, str) else one for one in cells]


def as_indicator(cell: object) -> bool | None:
    """Whether the label of a 0/1 column applies, or None for a blank."""
    word = as_text(cell)
    if not word or word in MISSING:
        return None
    if (word := word.lower()) not in _YES and word not in _NO:
        raise InputError("", f"{quoted(word)} stands where 0 or 1 should")
    return word in _YES


def are_indicators(rows: Iterable[Any]) -> bool:
    """Whether lists of labels are really the rows of a 0/1 matrix.

    >>> are_indicators([[1, 0, 1]]), are_indicators([[0, 1], [1, 0]]), are_indicators([[0, 1]])
    (True, True, False)
    """
    distinct = set()
    for row in rows:
        if not (isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1) or len(row) < 2:
            return False
        words = tuple(as_text(item).lower().removesuffix(".0").removesuffix(".") for item in row)
        if not {*words} <= {"0", "1", "true", "false"}:
            return False
        distinct.add(words)
    if len({len(row) for row in distinct}) != 1:
        return False
    return len(distinct) > 1 or any(len({*row}) < len(row) for row in distinct)


def split_labels(cell: str, separator: str) -> list[str]:
    """The labels of a cell.

    >>> split_labels("bread; high altitude;", ";"), split_labels("a, b", "none")
    (['bread', 'high altitude'], ['a, b'])
    """
    if separator == "none":
        labels = [cell]
    elif separator == "#":
        labels = re.split("#(?=[^#])", cell)  # As in C##bread.
    else:
        labels = cell.split(None if separator in ("space", " ") else separator)
    return [label for padded in labels if (label := padded.strip())]


def printed_list(cell: str) -> list[Any] | None:
    """The items of a collection as JSON, Python, NumPy, R or PostgreSQL print it.

    >>> printed_list("['bread' 'a,b']"), printed_list("[bread, high altitude]")
    (['bread', 'a,b'], ['bread', 'high altitude'])
    >>> printed_list('{"choices": ["bread"]}'), printed_list("[draft] and [final]")
    (['bread'], None)
    """
    if cell[-1:] not in ("]", "}", ")") or not (match := _PRINTED.fullmatch(cell)):
        return None
    inner = next(part for part in match.groups() if part is not None).strip()
    try:
        return _items(orjson.loads(cell))
    except orjson.JSONDecodeError:
        pass
    bare = re.sub(_STRING, "", inner)
    if cell[0] == "{" and ":" in bare and inner[0] in "'\"":
        return _items(_literal(cell))
    if re.search(r"[\[\]{}]", bare):
        return None
    if "..." in bare:
        raise InputError("labels", "is a list that was cut short in printing; export it whole")
    if re.fullmatch(r"([\d.]+|True|False)(\s+([\d.]+|True|False))+", inner):
        return [f"{word}0" if word.endswith(".") else word for word in inner.split()]
    if not re.search(r"""(^|,)\s*(np\.|['"])""", inner):
        return [*map(_bare, split_labels(inner, ","))]
    if _ITEM.sub("", inner).replace(",", "").strip():
        raise InputError("labels", "is a list in which a quote is not closed")
    found = _ITEM.findall(inner)
    return [
        _literal(string) if string else number or _bare(word.strip())
        for string, number, word in found
    ]


def _bare(word: str) -> str | None:
    return None if word == "None" or word in MISSING else word


def _literal(source: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(source)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError("labels", 'must be a list, as in ["a", "b"]') from None


def _items(value: Any) -> list[Any]:
    """Those of a list, of Label Studio's `choices` or `taxonomy`, or of River's `{label: bool}`."""
    if not isinstance(value, Mapping):
        return list(value.tolist() if hasattr(value, "tolist") else value)
    if isinstance(choices := value.get("choices"), list):
        return choices
    if isinstance(paths := value.get("taxonomy"), list):
        return [path[-1] if isinstance(path, list) and path else path for path in paths]
    if not all(isinstance(flag, numbers.Real) and flag in (0, 1) for flag in value.values()):
        raise InputError("labels", 'must be a list, as in ["a", "b"], and not an object')
    return [label for label, applies in value.items() if applies]


class LabelCells:
    """Reads the cells of one label column.

    Args:
        note: Called once with each kind of guess.
        separator, no_label: As `label_separator` and `no_label` of `Options`.
        names: The labels that the places of a 0/1 list stand for.
        uris: Whether the labels are URIs, which white space separates.

    >>> cells = LabelCells(print)
    >>> cells.read("bread|rye"), cells.read("[]"), cells.read(""), cells.read(7)
    (['bread', 'rye'], [], None, ['7'])
    """

    def __init__(
        self,
        note: Callable[[str], None],
        separator: str | None = None,
        no_label: str | None = None,
        names: Collection[str] = (),
        uris: bool = False,
    ) -> None:
        self._note, self._noted = note, set[str]()
        self._separator, self._no_label, self._names = separator, no_label, names
        self._uris, self._float_codes = uris, False

    def look_at(self, cells: Iterable[object]) -> None:
        """Settle what one cell cannot tell, from the first ones of the column."""
        lists = []
        for cell in cells:
            try:
                lists.append(self._split(cell) or [])
            except InputError:
                continue  # It is reported when its row is read.
        items = [item for row in lists for item in row if item is not None]
        if not self._names and are_indicators(row for row in lists if row):
            raise IndicatorError
        floats = [_FLOAT_CODE.fullmatch(str(item)) for item in items]
        self._float_codes = bool(floats) and all(floats) and self._separator != "none"

    def read(self, cell: object) -> list[str] | None:
        """The cell's labels, or None if its row is not labelled yet."""
        items = self._split(cell)
        if items and self._names:
            if len(items) != len(self._names):
                counts = f"{len(items)} indicators, but --indicators names {len(self._names)}"
                raise InputError("labels", f"holds {counts}")
            return [name for name, on in zip(self._names, items, strict=True) if as_indicator(on)]
        if items and len(items) > 2 and are_indicators([items]):
            raise IndicatorError
        return items and ([self._label(one) for one in items if not is_missing(one)] or None)

    def note_once(self, kind: str, remark: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self._note(remark)

    def _split(self, cell: Any) -> list[Any] | None:
        if not isinstance(cell, str):
            if isinstance(cell, Collection) and not isinstance(cell, bytes):
                return _items(cell)
            if isinstance(cell, datetime.date | datetime.time) and not is_missing(cell):
                raise InputError("labels", f"holds the date or time {cell}; store labels as text")
            if isinstance(cell, float) and cell.is_integer() and as_text(cell) != self._no_label:
                return [cell]
        cell = as_text(cell)
        if cell in (self._no_label, "[]"):
            return []
        if cell in MISSING:
            advice = f'if it is a label, write ["{cell}"]'
            self.note_once("missing", f"{quoted(cell)} is read as not labelled; {advice}")
            return None
        if self._separator != "none" and (listed := printed_list(cell)) is not None:
            if self._separator and len(listed) == 1 and listed == [cell[1:-1].strip()]:
                return split_labels(listed[0], self._separator)
            return listed
        if self._separator is None and _FLAGS.fullmatch(cell):
            return re.findall("[01]", cell)
        if self._separator is None and (self._uris or _URIS.fullmatch(cell)):
            return split_uris(cell) or None
        return split_labels(cell, self._separator or "|") or None

    def _label(self, item: object) -> str:
        is_float = isinstance(item, float) and item.is_integer()
        if is_float or (self._float_codes and _FLOAT_CODE.fullmatch(str(item))):
            code = as_text(item).removesuffix(".0")
            guess = f"labels such as {item} look like codes turned into floats, and are read as"
            keep = "" if is_float else "; --label-separator none keeps them as written"
            self.note_once("floats", f"{guess} {code}. Any leading zeros are lost{keep}")
            return code
        return check_name("labels", item)
