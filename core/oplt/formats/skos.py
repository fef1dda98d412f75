"""SKOS vocabularies, as Turtle, N-Triples, RDF/XML or JSON-LD.

| A concept's | Is read from |
|---|---|
| name | `prefLabel`, or else `rdfs:label`, a synonym, the notation or the end of its URI |
| synonyms | `altLabel`, `hiddenLabel` |
| description | `definition`, or else `scopeNote` or `description` |
| notation | `notation` |
| broader concepts | `broader`, `narrower` |
| retirement | `owl:deprecated`, `dct:isReplacedBy`, or a `status` that is `DEPRECATED` |

A text may be a literal, or a resource with a `skosxl:literalForm` or an `rdf:value`. The properties
count in any namespace, and so do their kinds in GND, MADS, ISO 25964 and EuroVoc, such as
`gndo:preferredNameForThePerson`. A JSON-LD file must hold its `@context`, as none is downloaded.
"""

import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote
from xml.parsers import expat

from oplt.data.concept import Concept, is_language, language_code
from oplt.formats.source import Peekable, Source, is_unicode, quoted

_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
# Schemes, collections, labels and ontologies have names too, but are no concepts.
_OTHER_TYPE = re.compile(r"https?://www\.w3\.org/(2004/02/skos|2008/05/skos-xl|2002/07/owl#)")
# By field, the local names of its properties.
_PROPERTIES = {
    "name": "prefLabel|authoritativeLabel|preferredName(ForThe.+)?",
    "label": "label|title|name",
    "synonym": "altLabel|hiddenLabel|hasVariant|variantName(ForThe.+)?",
    "definition": "definition|xlDefinition|definitionNote",
    "note": "scopeNote|xlScopeNote",
    "description": "description",
    "notation": "notation|xlNotation",
    "broader": "broader(Term.*|Generic|Partitive|Instantial|Preferred)?|hasBroaderAuthority",
    "narrower": "narrower(Term.*|Generic|Partitive|Instantial)?|hasNarrowerAuthority",
    "replacement": "isReplacedBy|useInstead",
    "scheme": "inScheme|topConceptOf",
    "deprecated": "deprecated",
    "status": "status|hasStatus",
    "value": "literalForm|value|variantLabel|nodeLiteral",
}
_TEXTS = ("name", "label", "synonym", "definition", "note", "description", "notation")
_XML = re.compile(r"\s*<(\?xml|!--|!DOCTYPE|rdf:RDF\s|rdf:RDF$|[\w:]+\s+xmlns)")
_JSON_LD = re.compile(r'\s*[\[{].*("@(context|graph|id)|prefLabel)"\s*:', re.DOTALL)
_TURTLE = re.compile(
    r"\s*(@prefix\s|@base\s|(?i:prefix\s+\S*:\s*<|base\s+<)|(<\S+>|_:\S+)\s+(<\S+>\s+\S|a\s+<))"
)
# The text is decoded already, whatever its declaration says.
_DECLARATION = re.compile(r"\A\ufeff?\s*(<\?xml[^>]*\?>)?")

_Facts = dict[str, str]
"""By subject, its fields, languages and values in turn. As one string they take less room."""
_Fields = dict[str, list[tuple[str, str]]]
"""Each value with its language."""
_BETWEEN = "\udcff"  # No decoded text holds it.
_RESOURCE = "<>"  # In place of the language, for a value that is no literal.


def recognises(head: list[str]) -> bool:
    first = next((line for line in head if not line.lstrip().startswith("#")), "")
    is_ntriples = first.rstrip().endswith(".") and len(first.split()) > 3
    is_turtle = _TURTLE.match(first) and (is_ntriples or "\t" not in first or "<" not in first[0])
    return bool(_XML.match(first) or is_turtle or _JSON_LD.match("".join(head)))


def read(source: Source, language: str | None) -> dict[str, Concept]:
    facts, wanted = _gather(source), language_code(language) if language else None
    concepts, notes, languages, split = {}, {}, Counter[str](), 0
    # Which name and description are shown depends on the languages of all concepts.
    for uri in sorted(facts):
        if _is_concept(uri, fields := _fields(facts, uri)):
            concept = concepts[uri] = _concept(fields)
            languages.update(concept.names.keys())
            if texts := fields["definition"] or fields["note"] or fields["description"]:
                notes[uri] = dict(sorted(texts, reverse=True))
            split += len(set(fields["replacement"])) > 1
    facts.clear()
    if not any(concept.name or concept.notation for concept in concepts.values()):
        raise source.error(None, "holds no skos:Concept that has a skos:prefLabel or a notation")
    if split:
        source.note(f"{split} deprecated concepts have several replacements, so they follow none")
    order = _by_preference(source, languages, wanted)
    for uri, concept in concepts.items():
        _choose_name(concept, order)
        if described := notes.get(uri):
            concept.description = next(described[c] for c in (*order, *described) if c in described)
    if unnamed := [uri for uri, one in concepts.items() if not (one.name or one.deprecated)]:
        stand_in = "a notation or the end of a URI stands in"
        source.note(f"{len(unnamed)} concepts have no name, such as {unnamed[0]!r}; {stand_in}")
    for uri in unnamed:
        concepts[uri].name = concepts[uri].notation or unquote(_local_name(uri)).strip() or uri
    return concepts


def _gather(source: Source) -> _Facts:
    from pyoxigraph import BlankNode, Literal

    def value_of(term: Any) -> str:
        return str(term) if type(term) is BlankNode else getattr(term, "value", "").strip()

    facts: _Facts = defaultdict(str)
    for triple in _triples(source):
        if (field := _field_of(triple.predicate.value)) is None:
            continue
        uri, value, code = value_of(triple.subject), value_of(term := triple.object), _RESOURCE
        if type(term) is Literal:
            code = tag if (tag := term.language) and is_language(tag) else ""
        if field == "narrower":
            uri, field, value = value, "broader", uri
        elif field == "type":
            if _local_name(value) == "Concept":
                value = "concept"
            elif _OTHER_TYPE.match(value) and not value.endswith(("#NamedIndividual", "#Thing")):
                value = "other"
            else:
                continue
        if value:
            facts[uri] += f"{field}{_BETWEEN}{code}{_BETWEEN}{value}{_BETWEEN}"
    return facts


@lru_cache(1024)
def _field_of(predicate: str) -> str | None:
    name = _local_name(predicate)
    found = (field for field, names in _PROPERTIES.items() if re.fullmatch(names, name))
    return "type" if predicate == _TYPE else next(found, None)


def _local_name(uri: str) -> str:
    return re.split("[#/:]", uri.rstrip("#/"))[-1]


def _stated(facts: _Facts, uri: str) -> Iterator[tuple[str, str, str]]:
    parts = facts.get(uri, "").split(_BETWEEN)
    return zip(parts[::3], parts[1::3], parts[2::3], strict=False)


def _fields(facts: _Facts, uri: str) -> _Fields:
    """A resource in the place of a text gives its own text, or nothing."""
    fields: _Fields = defaultdict(list)
    for field, code, value in _stated(facts, uri):
        if code == _RESOURCE and field in _TEXTS:
            literals = [fact for fact in _stated(facts, value) if fact[1] != _RESOURCE]
            wanted = "value" if any(fact[0] == "value" for fact in literals) else "label"
            fields[field] += [fact[1:] for fact in literals if fact[0] == wanted]
        elif not (code == _RESOURCE and _is_blank(value)):
            fields[field].append((code, value))
    return fields


def _is_blank(uri: str) -> bool:
    """A blank node has another id at each reading, so it cannot be a label."""
    return uri.startswith("_:")


def _is_concept(uri: str, fields: _Fields) -> bool:
    """Many vocabularies have classes of their own, so a name, notation or scheme is enough."""
    types = {value for _, value in fields["type"]}
    is_listed = any(fields[one] for one in ("name", "notation", "scheme"))
    is_like_one = is_listed and not (types or fields["value"])
    return ("concept" in types or is_like_one) and not _is_blank(uri)


def _concept(fields: _Fields) -> Concept:
    """All its names are synonyms so far. Values are sorted, so the triples' order is immaterial."""
    preferred = sorted(fields["name"] or fields["label"] or fields["synonym"])
    names = dict(reversed(preferred))
    replacements = {value for _, value in fields["replacement"]}
    is_marked = any(value.lower() in ("true", "1") for _, value in fields["deprecated"])
    is_marked |= any(_local_name(value).lower() == "deprecated" for _, value in fields["status"])
    return Concept(
        preferred[0][1] if preferred else None,
        {code: names[code] for code in sorted(names) if code},
        tuple(sorted({name for _, name in (*fields["synonym"], *preferred)})),
        notation=min((value for _, value in fields["notation"]), default=None),
        broader=tuple(sorted({value for _, value in fields["broader"]})),
        deprecated=is_marked or bool(replacements),
        replaced_by=min(replacements) if len(replacements) == 1 else None,
    )


def _by_preference(source: Source, languages: Counter[str], wanted: str | None) -> list[str]:
    """The wanted language and its other forms, and then those that name the most concepts."""
    base = wanted and wanted.partition("-")[0]
    related = {code for code in languages if code.partition("-")[0] == base}
    if wanted and languages and not related:
        had = ", ".join(sorted(languages))
        raise source.error(None, f"has no names in the language {quoted(wanted)}; it has {had}")
    order = sorted(languages, key=lambda code: (-languages[code], code != "en", code))
    if len(order) > 1 and not wanted:
        source.note(f"display names are in {order[0]!r} (see --language)")
    order.sort(key=lambda code: (code != wanted, code != base, code not in related))
    # A name with no language is meant for any.
    order.insert(len(related) or 1, "")
    return order


def _choose_name(concept: Concept, order: list[str]) -> None:
    names = concept.names.values()
    by_code = {"": None if concept.name in names else concept.name, **concept.names}
    concept.name = next(filter(None, map(by_code.get, order)), None)
    concept.synonyms = tuple(n for n in concept.synonyms if n != concept.name and n not in names)


def _triples(source: Source) -> Iterator[Any]:
    from pyoxigraph import RdfFormat, parse

    is_xml = _XML.match(source.head[0])
    # N-Triples is a subset of Turtle. Leniently, as published vocabularies hold a few bad IRIs.
    kind = RdfFormat.RDF_XML if is_xml else RdfFormat.TURTLE
    kind = RdfFormat.JSON_LD if source.head[0].lstrip()[0] in "[{" else kind
    # The RDF parser takes XML that stops between two elements, which would pass for an edition.
    xml = expat.ParserCreate()
    try:
        stream = Peekable(_utf8(source, xml.Parse if is_xml else len))
        yield from parse(io.BufferedReader(stream), kind, lenient=True)
        if is_xml:
            xml.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"is not valid RDF/XML, or is cut short: {expat.ErrorString(error.code)}"
        raise source.error(error.lineno, cause) from None
    except SyntaxError as error:
        if "remote context" in error.msg:
            advice = "put that file's @context in its place, or use the Turtle or RDF/XML edition"
            raise source.error(None, f"gives its @context as an address; {advice}") from None
        cause = re.sub(r"^Parser error (at|between) [^:]*: ", "", error.msg)
        raise source.error(error.lineno, f"is not valid {kind.name}: {cause[:200]!r}") from None


def _utf8(source: Source, on_bytes: Callable[[bytes], object]) -> Iterator[bytes]:
    pieces = source.pieces()
    text = _DECLARATION.sub("", next(pieces, ""), 1)
    while text := text + "".join(islice(pieces, 100)):
        if not is_unicode(text):
            raise source.error(source.undecodable_line, source.decoding_fault)
        data, text = unicodedata.normalize("NFC", text).encode(), ""
        on_bytes(data)
        yield data
