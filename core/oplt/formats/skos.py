"""SKOS vocabularies, as Turtle, N-Triples or RDF/XML.

These properties are read: `prefLabel`, `altLabel`, `hiddenLabel`, `definition` or `scopeNote`,
`notation`, `broader`, `narrower`, `owl:deprecated` and `dct:isReplacedBy`.
"""

import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from xml.parsers import expat

from oplt.data.concept import Concept, is_language, language_code
from oplt.formats.source import Source, is_unicode, quoted

_SKOS, _OWL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2002/07/owl#"
_CONCEPT = f"{_SKOS}Concept"
_PROPERTIES = {
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://purl.org/dc/terms/isReplacedBy": "replacement",
    f"{_OWL}deprecated": "deprecated",
    f"{_SKOS}hiddenLabel": "altLabel",
} | {
    _SKOS + name: name
    for name in (
        "prefLabel",
        "altLabel",
        "definition",
        "scopeNote",
        "notation",
        "broader",
        "narrower",
    )
}
_XML = re.compile(r"\s*<(\?xml|!--|!DOCTYPE|rdf:RDF\s|rdf:RDF$|[\w:]+\s+xmlns)")
_TURTLE = re.compile(
    r"\s*(@prefix\s|@base\s|(?i:prefix\s+\S*:\s*<|base\s+<)|(<\S+>|_:\S+)\s+<\S+>\s+\S)"
)
# The text is decoded already, whatever its declaration says.
_DECLARATION = re.compile(r"\A\ufeff?\s*(<\?xml[^>]*\?>)?")

_Facts = dict[str, str]
"""By subject, its properties, languages and values in turn. As one string they take less room."""
_BETWEEN = "\udcff"  # No decoded text holds it.


def recognises(head: list[str]) -> bool:
    first = next((line for line in head if not line.lstrip().startswith("#")), "")
    is_ntriples = first.rstrip().endswith(".") and len(first.split()) > 3
    is_turtle = _TURTLE.match(first) and (is_ntriples or "\t" not in first or "<" not in first[0])
    return bool(_XML.match(first) or is_turtle)


def read(source: Source, language: str | None) -> dict[str, Concept]:
    facts, languages = _gather(source)
    wanted = language_code(language) if language else None
    if wanted and not any(code.partition("-")[0] == wanted.partition("-")[0] for code in languages):
        had = ", ".join(sorted(filter(None, languages))) or "none"
        raise source.error(None, f"has no names in the language {quoted(wanted)}; it has {had}")
    order = sorted(languages, key=lambda code: (-languages[code], code != "en", code))
    if len(order) > 1 and not wanted:
        source.note(f"display names are in {order[0] or 'no language'!r} (see --language)")
    concepts, split = {}, 0
    for uri in sorted(facts):
        values: dict[str, list[tuple[str, str]]] = defaultdict(list)
        parts = facts.pop(uri).split(_BETWEEN)
        for name, code, value in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
            values[name].append((code, value))
        if "type" in values or ("prefLabel" in values and "other type" not in values):
            concepts[uri] = _concept(values, wanted, order)
            split += concepts[uri].deprecated and len(set(values["replacement"])) > 1
    if all(concept.name is None for concept in concepts.values()):
        raise source.error(None, "holds no skos:Concept that has a skos:prefLabel")
    if split:
        source.note(f"{split} deprecated concepts have several replacements, so they follow none")
    return concepts


def _gather(source: Source) -> tuple[_Facts, Counter[str]]:
    """Also counts the preferred names in each language."""
    facts: _Facts = defaultdict(str)
    languages: Counter[str] = Counter()
    for triple in _triples(source):
        if (name := _PROPERTIES.get(triple.predicate.value)) is None:
            continue
        subject, term = triple.subject, triple.object
        if "BlankNode" in (type(subject).__name__, type(term).__name__):
            continue  # It has another id at each reading.
        uri, value, code = subject.value, getattr(term, "value", "").strip(), ""
        if name == "type":
            if value != _CONCEPT and not value.startswith((_SKOS, _OWL)):
                continue
            name, value = "type" if value == _CONCEPT else "other type", "-"
        elif name == "narrower":
            uri, name, value = value, "broader", uri
        elif tag := getattr(term, "language", None):
            code = tag if tag in languages or is_language(tag) else ""
        if value:
            facts[uri] += f"{name}{_BETWEEN}{code}{_BETWEEN}{value}{_BETWEEN}"
            if name == "prefLabel":
                languages[code] += 1
    return facts, languages


def _concept(
    values: dict[str, list[tuple[str, str]]], wanted: str | None, order: list[str]
) -> Concept:
    """Values are sorted, so that the order of the triples does not matter."""
    preferred = sorted(values["prefLabel"] or values["label"])
    names = dict(reversed(preferred))
    first = next((names[code] for code in (*order, *names) if code in names), None)
    concept = Concept(first, {code: names[code] for code in sorted(names) if code})
    concept.name = concept.name_in(wanted) if wanted else first
    others = {name for _, name in (*values["altLabel"], *preferred)} - {concept.name}
    concept.synonyms = tuple(sorted(others.difference(concept.names.values())))
    if notes := dict(sorted(values["definition"] or values["scopeNote"], reverse=True)):
        concept.description = next(notes[c] for c in (wanted, *order, *notes) if c in notes)
    concept.notation = min((value for _, value in values["notation"]), default=None)
    concept.broader = tuple(sorted({value for _, value in values["broader"]}))
    replacements = {value for _, value in values["replacement"]}
    is_marked = any(value.lower() in ("true", "1") for _, value in values["deprecated"])
    concept.deprecated = is_marked or first is None or bool(replacements)
    concept.replaced_by = replacements.pop() if len(replacements) == 1 else None
    return concept


def _triples(source: Source) -> Iterator[Any]:
    from pyoxigraph import RdfFormat, parse

    is_xml = _XML.match(source.head[0])
    # N-Triples is a subset of Turtle. Leniently, as published vocabularies hold a few bad IRIs.
    kind = RdfFormat.RDF_XML if is_xml else RdfFormat.TURTLE
    # The RDF parser takes XML that stops between two elements, which would pass for an edition.
    xml = expat.ParserCreate()
    stream = _Utf8(source, xml.Parse if is_xml else len)
    try:
        yield from parse(io.BufferedReader(stream), kind, lenient=True)
        if is_xml:
            xml.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"is not valid RDF/XML, or is cut short: {expat.ErrorString(error.code)}"
        raise source.error(error.lineno, cause) from None
    except SyntaxError as error:
        cause = re.sub(r"^Parser error (at|between) [^:]*: ", "", error.msg)
        raise source.error(error.lineno, f"is not valid {kind.name}: {cause[:200]!r}") from None


class _Utf8(io.RawIOBase):
    """A source's text as the bytes that the parser reads."""

    def __init__(self, source: Source, on_bytes: Callable[[bytes], object]) -> None:
        self._source, self._pieces, self._on_bytes = source, source.pieces(), on_bytes
        self._unread = self._encode(_DECLARATION.sub("", next(self._pieces, ""), 1))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(self._unread) < len(buffer) and (piece := next(self._pieces, "")):
            self._unread += self._encode(piece)
        data, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(data)] = data
        self._on_bytes(data)
        return len(data)

    def _encode(self, piece: str) -> bytes:
        if not (piece.isascii() or is_unicode(piece)):
            raise self._source.error(self._source.undecodable_line, self._source.decoding_fault)
        return unicodedata.normalize("NFC", piece).encode()
