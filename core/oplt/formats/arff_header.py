"""An ARFF file's attributes, and which of them are labels."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from oplt.formats.nested import STRING
from oplt.formats.options import Options
from oplt.formats.source import Source, is_unicode, quoted

_ATTRIBUTE = re.compile(rf"@attribute\s+({STRING}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_NOMINAL_VALUE = re.compile(rf"\s*({STRING}|[^,]+)")
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric", "string": "string"}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Attribute(NamedTuple):
    name: str
    kind: str
    """numeric, string or nominal."""
    values: tuple[str, ...] = ()
    is_label: bool = False


def unquote(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), word[1:-1])


def read_header(
    lines: Iterator[tuple[int, str]], source: Source, options: Options
) -> list[Attribute]:
    """Read up to and including `@data`."""
    relation = ""
    attributes: dict[str, Attribute] = {}
    for number, padded in lines:
        line = padded.strip()
        if not line or line.startswith("%"):
            continue
        keyword = line.split()[0].lower()
        if keyword == "@data":
            labels = _label_names(relation, list(attributes), source, options)
            return [one._replace(is_label=one.name in labels) for one in attributes.values()]
        if keyword == "@relation":
            relation = line
            continue
        attribute = _parse_attribute(number, line, source)
        if attributes.setdefault(attribute.name, attribute) is not attribute:
            raise source.error(number, f"declares {quoted(attribute.name)} a second time")
    raise source.error(None, "has no @data line")


def _parse_attribute(number: int, line: str, source: Source) -> Attribute:
    if not is_unicode(line):
        raise source.error(number, source.decoding_fault)
    match = _ATTRIBUTE.match(line)
    if not match or not unquote(match[1]).strip():
        raise source.error(number, "must be @relation, @data, or @attribute with a name and a type")
    name, declared = unquote(match[1]), match[2]
    if declared.startswith("{") and "}" in declared:
        words = _NOMINAL_VALUE.findall(declared[1 : declared.rindex("}")])
        if values := tuple(unquote(word.strip()) for word in words if word.strip()):
            return Attribute(name, "nominal", values)
    if kind := _KINDS.get(re.split(r"[\s%]", declared)[0].lower()):
        return Attribute(name, kind)
    raise source.error(number, f"the type {quoted(declared)} is not numeric, nominal or string")


def _label_names(relation: str, names: list[str], source: Source, options: Options) -> set[str]:
    """Mulan's XML wins over MEKA's `-C`, which Weka's filters leave stale."""
    xml = Path(options.label_xml) if options.label_xml else _xml_beside(source.path)
    if xml is not None:
        labels = _read_xml(xml, source)
        if missing := labels.difference(names):
            raise source.error(None, f"has no attribute {quoted(min(missing))}, a label in {xml}")
        return labels
    if match := re.search(r"-C\s+(-?[0-9]{1,9})", relation):
        count = int(match[1])
        if not 0 < abs(count) <= len(names):
            raise source.error(None, f"has -C {count} in @relation, but {len(names)} attributes")
        source.note(f"no XML file is beside it, so -C {count} in @relation marks its labels")
        return set(names[:count] if count > 0 else names[count:])
    if options.labelled:
        cause = "nothing says which attributes are labels; name Mulan's XML file with --label-xml"
        raise source.error(None, cause)
    return set()


def _xml_beside(path: Path | None) -> Path | None:
    """For `yeast-train.arff.gz`: `yeast-train.arff.xml`, `yeast-train.xml` or `yeast.xml`."""
    if path is None:
        return None
    ends = [mark.start() for mark in re.finditer(r"[-_. ]|$", path.name)]
    beside = (
        path.with_name(path.name[:end] + suffix)
        for end in reversed(ends)
        for suffix in (".xml", ".XML")
    )
    return next((xml for xml in beside if xml.is_file()), None)


def _read_xml(xml: Path, source: Source) -> set[str]:
    try:
        elements = ElementTree.parse(xml).iter()
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise source.error(None, f"its labels cannot be read from {xml}: {cause}") from None
    labels = {one.get("name", "") for one in elements if one.tag.rpartition("}")[2] == "label"}
    if not labels:
        raise source.error(None, f'{xml} names no labels, as <label name="..."/> would')
    return {unicodedata.normalize("NFC", label) for label in labels}
