"""Mulan's and MEKA's ARFF, with sparse or dense rows.

The labels are those of the XML file beside it (`yeast.xml` for `yeast-train.arff.gz`), or of
`--label-xml`. Without such a file, `-C` in the relation line names them. Numeric and `{0,1}`
attributes become features, other nominal ones become the feature `name=value`, and strings become
text fields. A feature's `?` is left out. A label's `?` makes the example partial, with its other
absent labels rejected.
"""

import math
import re
from collections.abc import Iterable, Iterator

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.arff_header import Attribute, read_header, unquote
from oplt.formats.nested import STRING
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line
from oplt.formats.source import Source, quoted

OPTIONS = ("label_xml",)
_TOKEN = re.compile(rf"{STRING}|.")
_TRUTH = {"1": True, "1.0": True, "true": True, "yes": True}
_TRUTH |= {"0": False, "0.0": False, "false": False, "no": False}


def recognises(head: list[str], options: Options) -> bool:
    # A long licence in comments can fill the whole head.
    first = next((line for line in head if not line.lstrip().startswith("%")), None)
    if first is None:
        return len(head) > 10
    return bool(re.match(r"\s*@(relation|attribute)\s", first, re.IGNORECASE))


def parse(source: Source, options: Options) -> Iterator[Record]:
    lines = source.lines()
    return line_by_line(lines, _Rows(read_header(lines, source, options)).parse)


class _Rows:
    def __init__(self, attributes: list[Attribute]) -> None:
        self._attributes = [
            one._replace(kind="numeric") if set(one.values) == {"0", "1"} else one
            for one in attributes
        ]
        self._labels = [one.name for one in attributes if one.is_label]
        # A sparse row leaves out a nominal attribute that has its first value, which need not be 0.
        self._omitted = {
            index: values[0]
            for index, (_, kind, values, is_label) in enumerate(self._attributes)
            if values and (values[0] != "0" or (kind == "nominal" and not is_label))
        }

    def parse(self, line: str) -> Example | None:
        line = line.strip()
        if line.startswith("%"):
            return None
        if line.startswith("{"):
            return self._example(self._sparse(line).items())
        words = _split(line)
        if len(words) != len(self._attributes):
            cause = f"has {len(words)} values, but there are {len(self._attributes)} attributes"
            raise InputError("", cause)
        return self._example(enumerate(words))

    def _sparse(self, line: str) -> dict[int, str]:
        *pairs, last = _split(line[1:])
        if not last.endswith("}") or last.startswith("{"):
            raise InputError("", "a sparse row must end with its }, and have no weight")
        if last := last[:-1].strip():
            pairs.append(last)
        words = {}
        for pair in pairs:
            try:
                index, word = pair.split(None, 1)
                if not 0 <= int(index) < len(self._attributes):
                    raise ValueError
            except ValueError:
                cause = f"{quoted(pair)} is not an attribute's index and a value"
                raise InputError("", cause) from None
            words[int(index)] = word
        if len(words) < len(pairs):
            raise InputError("", "gives an attribute twice")
        return dict(sorted((self._omitted | words).items())) if self._omitted else words

    def _example(self, words: Iterable[tuple[int, str]]) -> Example:
        features: dict[str, float] = {}
        texts: dict[str, str] = {}
        labels: list[str] = []
        unknown: list[str] = []
        for index, word in words:
            name, kind, values, is_label = self._attributes[index]
            if word == "?":
                unknown += [name] * is_label
            elif is_label:
                applies = _TRUTH.get(unquote(word).lower())
                if applies is None:
                    raise InputError(quoted(name), f"is a label, so 0 or 1, not {quoted(word)}")
                labels += [name] * applies
            elif kind == "numeric":
                if number := _number(name, word):
                    features[name] = number
            elif kind == "string":
                texts[name] = unquote(word)
            elif (value := unquote(word)) in values:
                features[f"{name}={value}"] = 1.0
            else:
                raise InputError(quoted(name), f"has no value {quoted(value)} in the header")
        example = Example(texts or None, features, tuple(labels))
        if unknown:
            not_rejected = {*labels, *unknown}
            example.partial = True
            example.rejected = tuple(name for name in self._labels if name not in not_rejected)
        return example


def _split(line: str) -> list[str]:
    """A row's words up to any comment, with their quotes still on."""
    if "'" not in line and '"' not in line:
        line = line.partition("%")[0]
        return [word.strip() for word in line.split("," if "," in line else "\t")]
    words: list[list[str]] = [[]]
    for token in _TOKEN.findall(line):
        if token == "%":
            break
        if token == ",":
            words.append([])
        else:
            words[-1].append(token)
    return ["".join(word).strip() for word in words]


def _number(name: str, word: str) -> float:
    try:
        number = float(unquote(word) if word[-1:] in "'\"" else word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(quoted(name), f"must be a finite number or ?, not {quoted(word)}")
    return number
