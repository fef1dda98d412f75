"""Numbers as people write them.

`-21,8`, `-$1,200.00`, `($21.80)`, `1 200,50 €`, `1'200.50`, `1,20,000`, `21.80-`, `21.80 DR` and
`12%` are all read. A column has one decimal mark, which its first rows show. Where they do not, as
with `1.200`, the other columns of numbers or the model's memory decide. Failing those, the error
asks for `--decimal`. A blank, `-`, `NA`, `N/A` and `null` are missing numbers.
"""

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from oplt.errors import InputError
from oplt.formats.cells import Shown, UnclearError, as_text, is_placeholder
from oplt.formats.source import quoted

_MISSING = frozenset({"", "-", "na", "n/a", "null", "none"})
_PLAIN = str.maketrans("−–—’`", "---''", "\u200e\u200f")
# A currency's sign or code. Other letters, as in 5k or 3 kg, may change what a number means.
_CURRENCY = re.compile(
    r" ?([A-Z]{0,3}[$¢-¥֏؋৳฿៛₠-⃀元円원]"
    r"|(?<![A-Za-z])([A-Z]{3}|[Kk]r|Fr|Rs|Rp|RM|R|Ft|Kč|zł|lei|руб)(?![A-Za-z])\.?) ?"
)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<before>[-+])? ?(?P<digits>[\d.,' ]*\d([.,]-{0,2})?([eE][-+]?\d+)?)"
    r" ?(?P<percent>%)?(?(before)|(?P<after>[-+]|[CD][Rr]|[SH])?)(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}' ])(\d{{2,3}}\2)*\d{{3}})([{mark}]\d*)?([eE].*)?"
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, float]:
    """What an amount is, by each decimal mark with which it is one.

    >>> readings("($21.80)"), readings("-1.200"), readings("5k")
    ({'.': -21.8}, {'.': -1.2, ',': -1200.0}, {})
    """
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text).translate(_PLAIN), count=1)
    if not (match := _AMOUNT.fullmatch(text.strip())):
        return {}
    is_negative = match["open"] or (match["before"] or match["after"]) in ("-", "DR", "Dr", "S")
    divisor = (-1 if is_negative else 1) * (100 if match["percent"] else 1)
    digits = match["digits"].rstrip("-")
    found = {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", digits).replace(",", ".")) / divisor
        for mark, form in _DIGITS.items()
        if form.fullmatch(digits)
    }
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The one that most cells show, if any does.

    >>> decimal_mark(["1.200", "-21,8"]), decimal_mark(["1.200", "7"])
    (',', None)
    """
    texts = (cell for cell in cells if type(cell) is str and not cell.isdecimal())
    votes = Counter(next(iter(found)) for found in map(readings, texts) if len(found) == 1)
    return max(votes, key=votes.__getitem__, default=None)


class Amounts:
    """Reads the cells of one column of numbers. Without a `mark`, the first to show one decides."""

    def __init__(self, mark: str | None) -> None:
        self.mark = mark

    def read(self, cell: object) -> float | None:
        cell = cell.number if isinstance(cell, Shown) else cell
        text = as_text(int(cell) if isinstance(cell, bool) else cell)
        if self.mark == "." or text.isdecimal() or isinstance(cell, numbers.Number):
            try:
                if math.isfinite(number := float(text)):
                    return number
            except ValueError:
                pass
        if not (found := readings(text)):
            if (
                is_placeholder(text)
                or _CURRENCY.sub("", text).translate(_PLAIN).lower() in _MISSING
            ):
                return None
            raise InputError("", f"{quoted(text)} is not a finite number")
        if self.mark is None and len(found) == 1:
            (self.mark,) = found
        if self.mark is None and found["."] != found[","]:
            choices = (f"--decimal '{mark}' if it is {found[mark]:g}" for mark in found)
            raise UnclearError("", f"{quoted(text)} is ambiguous; give {', or '.join(choices)}")
        if (mark := self.mark or ".") not in found:
            rule = f"is no number with the decimal mark {mark!r}, which is taken for this column"
            raise InputError("", f"{quoted(text)} {rule}; write them all alike")
        return found[mark]
