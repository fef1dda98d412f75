"""What a cell means, whether it comes from a text file, JSON, a workbook or a data frame.

A column of labels is read as follows. What one cell cannot tell, the column's first rows decide.

- A blank cell means that the row is not labelled yet, so it is counted and left out. The same goes
  for `NaN`, `<NA>`, `NULL` and Excel's errors, such as `#N/A`. `NA` and `None` are labels.
- `[]`, or the value of `--no-label`, says that no label applies.
- `bread|rye`, `<bread><rye>` and `#bread #rye` are two labels. Under `subject_uris`, each word is
  one.
- So are printed lists, such as `["bread", "rye"]`, `[bread, rye]`, `['bread' 'rye']`,
  `{'bread', 'rye'}` and `c("bread", "rye")`. Among plain labels, `[draft]` keeps its brackets.
- An object, such as `{"name": "bug", "color": "red"}`, is read by its `uri`, `name`, `label`,
  `title` or the like. Label Studio's `choices` and River's `{"bread": true}` are read too.
- `food, drink` and `food; drink` are one label in a column that `|` separates, and are otherwise
  ambiguous. In a column for several labels they are an error that asks for `--label-separator`.
  Elsewhere they are one label, with a note.
- A label that holds the separator is quoted, as in `"Scents, Oils", Sale`, or has a backslash, as
  in `Scents\\, Oils, Sale`.
- `12.0` is the label `12`, if the column holds only such numbers. A JSON string stays as it is.
- `[1, 0, 1]` is an error until `--indicators` names the label of each place.
"""

import datetime
import json
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from oplt.data.example import check_name
from oplt.errors import InputError
from oplt.formats.annif import split_uris
from oplt.formats.nested import WRAPPERS, Bare, entry, is_list, printed
from oplt.formats.source import flag, quoted

NAME_KEYS = (
    "uri",
    "name",
    "label",
    "title",
    "display_name",
    "term",
    "tag",
    "text",
    "value",
    "slug",
)
"""Where an object has its label, the likeliest first."""
# Spreadsheets' errors are in the user's language, as in #NUM! and #WERT!.
_PLACEHOLDER = re.compile(
    r"NaN|nan|<NA>|NULL|\\N|#[¡¿]?[A-ZÀ-ÝА-Я/0_.]{3,}[!?]|#(N/[ADB]|NV|Н/Д|GETTING_DATA)|Err:5\d\d"
)
_YES = frozenset({"1", "1.", "1.0", "true", "yes", "y", "x"})
_NO = frozenset({"0", "0.", "0.0", "false", "no", "n"})
_FLOAT_CODE = re.compile(r"-?\d+\.0?")
_FLAGS = re.compile(r"[01]([ ,;]+[01]){2,}")
_SPACED = re.compile(r"([\d.]+|True|False)(\s+([\d.]+|True|False))+")
_ANGLED = re.compile(r"(<[^<>]+>[\s,;|]*)+|(&lt;[^&]+&gt;)+|(\[[^\[\]]+\][\s,;]*){2,}")
_IN_ANGLES = re.compile(r"(?:<|&lt;|\[)(.+?)(?:>|&gt;|\](?=[\s,;]*(?:\[|$)))")
# What may separate labels, or be part of one, the likeliest separator first.
_MARKS = ("\n", "\t", ";#", ";", "；", ",", "，", "、")
_HASHTAGS = re.compile(r"(#[^\s#,;|]+\s*){2,}")
_SEPARATORS = {"newline": "\n", r"\n": "\n", "tab": "\t", r"\t": "\t", "space": " "}
_QUOTED = r""""(?:[^"\\]|\\.|"")*"|'[^']*'|“[^”]*”|‘[^’]*’"""
# Most cells of a label column come again and again.
_CACHED, _CACHED_LENGTH = 4096, 200


class UnclearError(InputError):
    """A column can be read in two ways. No row of it is safe, so this is never skipped."""


class IndicatorError(InputError):
    """Zeros and ones stand where labels should."""

    def __init__(self, field: str = "labels", rule: str = "", *, code: str | None = None) -> None:
        advice = "give the names of their labels, in order, with --indicators a,b,c"
        super().__init__(field, rule or f"holds 0/1 indicators; {advice}", code=code)


class Shown(str):
    """A workbook's number as its format shows it, such as the code `004.10`."""

    number: float
    number_format: str


def is_missing(cell: object) -> bool:
    """Whether it is None, NaN, pandas' NA or NaT, or the error of a cell that cannot be read."""
    if isinstance(cell, numbers.Real):
        return cell != cell
    return (
        cell is None or isinstance(cell, InputError) or type(cell).__name__ in ("NAType", "NaTType")
    )


def is_placeholder(text: str) -> bool:
    """Whether it is how programs write a missing value. `NA` and `None` name real things."""
    return bool(_PLACEHOLDER.fullmatch(text))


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
    if not word or is_placeholder(word):
        return None
    if (word := word.lower()) not in _YES and word not in _NO:
        raise InputError("", f"{quoted(word)} stands where 0 or 1 should")
    return word in _YES


def are_float_codes(cells: Collection[object]) -> bool:
    """Whether all are like `12.0`, as pandas writes whole numbers beside a missing one."""
    are_codes = (_FLOAT_CODE.fullmatch(str(one)) and not isinstance(one, Shown) for one in cells)
    return bool(cells) and all(are_codes)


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
    r"""The labels of a cell. Between bars, needless quotes are the label's own.

    >>> split_labels("bread; high altitude;", ";"), split_labels(r'a\, b, "c, d", e', ",")
    (['bread', 'high altitude'], ['a, b', 'c, d', 'e'])
    """
    separator = _SEPARATORS.get(separator, separator)
    mark = {" ": r"\s", "#": "#(?=[^#])"}.get(separator, re.escape(separator))  # As in C##bread.
    if separator == "none":
        return [cell] if cell else []
    if separator not in "# " and not re.search(r"""[\\"'“‘]""", cell):
        return [label for padded in cell.split(separator) if (label := padded.strip())]
    item = rf"[ ]*({_QUOTED})(?=[ ]*(?:{mark}|$))|((?:\\{mark}|(?!{mark}).)+)"
    labels = (
        re.sub(r'\\(["\\])|"(")', r"\1\2", enclosed[1:-1])
        if enclosed and (separator != "|" or "|" in enclosed)
        else enclosed or plain.replace(f"\\{separator}", separator)
        for enclosed, plain, _ in re.findall(f"{item}|({mark})", cell, re.DOTALL)
    )
    return [label for padded in labels if (label := padded.strip())]


class LabelCells:
    """Reads the cells of one label column.

    Args:
        note: Called once with each kind of guess.
        separator, no_label: As `label_separator` and `no_label` of `Options`.
        names: The labels that the places of a 0/1 list stand for.
        uris: Whether the labels are URIs, which white space separates.
        column: Its name, for advice.
        several: Whether a cell that may hold several labels is an error, and not only noted. None
            says that each is known to hold one.
        by_hand: Whether people fill it in beside oplt's own lists, so that its cells differ.
        typed: Whether its file tells numbers from strings, so that "12.0" is meant as written.

    >>> cells = LabelCells(print)
    >>> cells.read("bread|rye"), cells.read("[]"), cells.read(""), cells.read({"name": 7})
    (['bread', 'rye'], [], None, ['7'])
    """

    def __init__(
        self,
        note: Callable[[str], None],
        separator: str | None = None,
        no_label: str | None = None,
        names: Collection[str] = (),
        *,
        uris: bool = False,
        column: str = "labels",
        several: bool | None = None,
        by_hand: bool = False,
        typed: bool = False,
    ) -> None:
        self._note, self._noted = note, set[str]()
        self.separator, self._no_label, self._names = separator, no_label, names
        self._uris, self._column, self._several, self._by_hand = uris, column, several, by_hand
        self._mark, self._keeps_whole, self._is_borrowed = "", "none", False
        self._read_text = lru_cache(_CACHED)(self._read)
        self._keys: list[str] = []
        """The keys that lead from an object to its label."""
        self._float_codes = self._angled = False
        self._bracketed, self._typed = True, typed

    def look_at(self, cells: Collection[object], usual_separator: str | None = None) -> None:
        """Settle what one cell cannot tell, from the first ones of the column."""
        texts = [cell.strip() for cell in cells if isinstance(cell, str)]
        texts = [one for one in texts if one not in ("", "[]", self._no_label)]
        texts = [one for one in texts if not is_placeholder(one)]
        plain = [one for one in texts if not (one[0] in "[{" and one[-1] in "]}")]
        lists = [one for one in {*texts} - {*plain} if re.search("[,'\"]", one)]
        self._bracketed = self._by_hand or bool(lists) or 2 * len(plain) <= len(texts)
        self._angled = 2 * sum(bool(_ANGLED.fullmatch(one)) for one in plain) > len(plain)
        self._choose_separator(plain, usual_separator, bool(lists))
        rows = []
        for cell in cells:
            with suppress(InputError):  # It is reported when its row is read.
                rows.append(self._split(cell) or [])
        if not self._names and are_indicators(row for row in rows if row):
            raise IndicatorError
        items = [item for row in rows for item in row if item is not None]
        self._float_codes = are_float_codes(items) and not self._typed and self.separator != "none"
        # Words are labels if they also stand alone, or if whole cells seldom come again.
        alone = {*plain} if self._several and not (self.separator or self._uris) else set()
        spaced = [one for one in plain if " " in one and not re.search("[|<#]", one)]
        are_new = len(plain) > 2 and 2 * len({*spaced} & alone) > len(plain)
        if spaced := [one for one in spaced if are_new or {*one.split()} <= alone]:
            advice = "if spaces separate labels, give --label-separator space"
            self.note_once("spaces", f"{quoted(spaced[0])} is read as one label; {advice}")

    def read(self, cell: object) -> list[str] | None:
        """The cell's labels, or None if its row is not labelled yet."""
        if type(cell) is not str or len(cell) > _CACHED_LENGTH:
            return self._read(cell)
        return None if (labels := self._read_text(cell)) is None else [*labels]

    def _read(self, cell: object) -> list[str] | None:
        items = self._split(cell)
        if items and self._names:
            if len(items) != len(self._names):
                counts = f"{len(items)} indicators, but --indicators names {len(self._names)}"
                raise InputError("labels", f"holds {counts}")
            return [name for name, on in zip(self._names, items, strict=True) if as_indicator(on)]
        if items and len(items) > 2 and are_indicators([items]):
            raise IndicatorError
        return items and ([self._label(one) for one in items if not is_missing(one)] or None)

    def _choose_separator(self, texts: list[str], usual: str | None, has_lists: bool) -> None:
        """The usual one is that of the model's earlier tables, which this one need not share."""
        counts = Counter(mark for text in texts for mark in ("|", *_MARKS) if mark in text)
        self._mark = next((mark for mark in _MARKS if counts[mark]), "")
        self._keeps_whole = "'|'" if counts["|"] or has_lists else "none"
        if self.separator or self._uris:
            return
        if any("\\," in text for text in texts):
            self.separator = ","
        elif self._mark and counts["|"] == max(counts.values()) and not self._by_hand:
            self.separator = "|"
        if usual and not (usual == "|" and self._by_hand) and (texts or not has_lists):
            is_shared = usual == "none" or any(_SEPARATORS.get(usual, usual) in t for t in texts)
            if is_shared or not (self.separator or counts["|"]):
                self.separator, self._is_borrowed = usual, not is_shared

    def _split(self, cell: Any) -> list[Any] | None:
        if isinstance(cell, Shown) and cell != self._no_label:
            return [cell]
        if not isinstance(cell, str):
            if is_list(cell) or isinstance(cell, Mapping):
                return self._items(cell)
            if isinstance(cell, datetime.date | datetime.time) and not is_missing(cell):
                raise InputError("labels", f"holds the date or time {cell}; store labels as text")
            if isinstance(cell, float) and cell.is_integer() and as_text(cell) != self._no_label:
                return [cell]
        cell = as_text(cell)
        if cell in (self._no_label, "[]"):
            return []
        if is_placeholder(cell):
            written = json.dumps([cell], ensure_ascii=False)
            advice = f"; if it is a label, write {written}" * (self.separator != "none")
            self.note_once("missing", f"{quoted(cell)} is read as not labelled{advice}")
            return None
        if self.separator == "none" and not self._by_hand:
            return [cell] if cell else None
        value = printed(cell)
        if not isinstance(value, Bare):
            return self._parts(cell) or None if value is None else self._items(value)
        if _SPACED.fullmatch(value):
            return [*value.split()]
        if "," in value or not value or self._bracketed:
            parts = split_labels(value, ",") if "," in value else self._parts(value)
            return [
                None if one in ("None", "null") or is_placeholder(one) else one for one in parts
            ]
        return self._parts(cell)

    def _parts(self, text: str) -> list[Any]:
        """The labels of a text that is no printed list."""
        is_angled = self._angled or text.count("<") > 1 or ":" in text or text[:1] != "<"
        if is_angled and _ANGLED.fullmatch(text):
            return [label.strip() for label in _IN_ANGLES.findall(text)]
        separator = None if self._by_hand and "|" in text else self.separator
        if separator is None and _FLAGS.fullmatch(text):
            return re.findall("[01]", text)
        if separator is None and self._uris and "|" not in text:
            return split_uris(text)
        if separator is None and _HASHTAGS.fullmatch(text):
            return re.findall(r"#[^\s#]+", text)
        labels = split_labels(text, separator or "|")
        is_open = (separator is None or self._is_borrowed) and self._several is not None
        if is_open and len(labels) == 1 and (found := [m for m in _MARKS if m in text]):
            mark = {"\n": "newline", "\t": "tab"}.get(mark := self._mark or found[0], mark)
            cause = f"{quoted(text)} may be one label or several"
            advice = f"give --label-separator {mark!r} to split it"
            if self._several and not self._is_borrowed:
                advice += f", or --label-separator {self._keeps_whole} not to"
                raise UnclearError("", f"{cause}; {advice}")
            self.note_once("separator", f"{cause}, and is read as one; {advice}")
        return labels

    def _items(self, value: Any) -> list[Any]:
        """Those of a list or an object."""
        if isinstance(value, Mapping):
            if isinstance(paths := value.get("taxonomy"), list):  # Label Studio's.
                return [path[-1] if isinstance(path, list) and path else path for path in paths]
            flags = [isinstance(one, numbers.Real) and one in (0, 1) for one in value.values()]
            if all(flags) and [*value] != ["id"]:
                return [label for label, applies in value.items() if applies]
        values, depth = _listed(value), 0
        while objects := [one for one in values if isinstance(one, Mapping)]:
            key = self._key(objects[0], depth)
            if any(entry(one, key) is None for one in objects):
                raise InputError("labels", f"holds an object that lacks {quoted(key)}")
            inner = (entry(one, key) if isinstance(one, Mapping) else one for one in values)
            values, depth = [item for one in inner for item in _listed(one)], depth + 1
        return values

    def _key(self, value: Mapping[Any, Any], depth: int) -> str:
        """The column's first object decides for all."""
        if depth == len(self._keys):
            keys = [*map(str, value)]
            usual = [key for key in (*NAME_KEYS, *WRAPPERS) if entry(value, key) is not None]
            paths = (".".join([self._column, *self._keys, key]) for key in keys[:8])
            flags = " or ".join(flag("--label-column", path) for path in paths)
            if not keys:
                raise InputError("labels", "holds an empty object")
            are_scores = (isinstance(one, int | float) and 0 <= one <= 1 for one in value.values())
            if not usual and "id" not in value and all(are_scores):
                raise InputError("labels", "holds scores; list the labels that apply")
            if not usual and len(keys) > 1:
                raise UnclearError("", f"holds objects; say which key is the label, with {flags}")
            self._keys.append((usual or keys)[0])
            if len(keys) > 1 and not is_list(entry(value, self._keys[-1])):
                path = ".".join([self._column, *self._keys])
                self._note(f"its objects are read by {quoted(path)} (see --label-column)")
        return self._keys[depth]

    def _label(self, item: object) -> str:
        is_float = isinstance(item, float) and item.is_integer()
        if is_float or (self._float_codes and _FLOAT_CODE.fullmatch(str(item))):
            code = as_text(item).partition(".")[0]
            guess = f"labels such as {item} look like codes turned into floats, and are read as"
            keep = "" if is_float else "; --label-separator none keeps them as written"
            self.note_once("floats", f"{guess} {code}. Any leading zeros are lost{keep}")
            return code
        return check_name("labels", as_text(item) if isinstance(item, bytes) else item)

    def note_once(self, kind: str, remark: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self._note(remark)


def _listed(value: Any) -> list[Any]:
    if not is_list(value):
        return [value]
    return list(value.tolist() if hasattr(value, "tolist") else value)
