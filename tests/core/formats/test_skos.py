import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse, serialize

from oplt import Concept
from oplt.formats import FormatError, Reader, read_concepts, read_taxonomy, write_concepts

TURTLE = """# Baking
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dct: <http://purl.org/dc/terms/> .
@prefix x: <x:> .
x:scheme a skos:ConceptScheme ; skos:prefLabel "Baking"@en .
x:1 a skos:Concept ; skos:prefLabel "Desserts"@en ; skos:narrower x:2 ; skos:broader x:2 .
x:2 a skos:Concept ; skos:prefLabel "Custard"@en, "Crème"@fr ; skos:notation "641.8" ;
    skos:altLabel "Flan"@fr ; skos:hiddenLabel "Custerd" ; skos:definition "Set eggs"@en .
x:3 a skos:Concept ; skos:prefLabel "Pudding"@en ; owl:deprecated true ; dct:isReplacedBy x:2 .
x:4 a skos:Concept ; owl:deprecated true ; dct:isReplacedBy x:1, x:2 .
"""
CONCEPTS = {
    "x:1": Concept("Desserts", {"en": "Desserts"}, broader=("x:2",)),
    "x:2": Concept(
        "Custard",
        {"en": "Custard", "fr": "Crème"},
        ("Custerd", "Flan"),
        "Set eggs",
        "641.8",
        ("x:1",),
    ),
    "x:3": Concept("Pudding", {"en": "Pudding"}, deprecated=True, replaced_by="x:2"),
    "x:4": Concept(deprecated=True),
}


def read(data, **options):
    return read_concepts(io.BytesIO(data), on_note=print, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "kind", [None, RdfFormat.N_TRIPLES, RdfFormat.RDF_XML, RdfFormat.JSON_LD], ids=str
)
def test_each_syntax_gives_the_same_concepts(kind, encoding, capsys):
    triples = list(parse(TURTLE, RdfFormat.TURTLE))[::-1]
    text = serialize(triples, format=kind).decode() if kind else TURTLE
    assert read(gzip.compress(text.replace("\n", "\r\n").encode(encoding))) == CONCEPTS
    assert "several replacements" in capsys.readouterr().out


PREFIXES = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix euvoc: <http://publications.europa.eu/ontology/euvoc#> .
@prefix gndo: <https://d-nb.info/standards/elementset/gnd#> .
@prefix mads: <http://www.loc.gov/mads/rdf/v1#> .
@prefix x: <x:> .
"""
RYE = Concept("Rye", {"en": "Rye"}, ("Secale",), "A grain", broader=("x:a", "x:b"))
DIALECTS = {
    "agrovoc": """x:1 a skos:Concept ; xl:prefLabel x:l1 ; xl:altLabel x:l2 ;
        skos:definition x:d ; skos:broader x:a, x:b .
        x:l1 a xl:Label ; xl:literalForm "Rye"@en ; skos:notation "6707" .
        x:l2 xl:literalForm "Secale"@la ; skos:notation "6708" . x:d rdf:value "A grain"@en .""",
    "blank nodes": """x:1 a skos:Concept ; xl:prefLabel [ xl:literalForm "Rye"@en ] ;
        xl:hiddenLabel [ xl:literalForm "Secale" ] ; skos:scopeNote [ rdfs:label "A grain" ] ;
        skos:definition <http://example.org/page> ; skos:broader x:a, x:b, [] .""",
    "eurovoc": """x:1 a skos:Concept ; skos:prefLabel "Rye"@en ; xl:prefLabel x:l1 ;
        skos:altLabel "Secale"@en ; euvoc:xlDefinition x:d ; euvoc:status <x:status/CURRENT> .
        x:l1 xl:literalForm "Rye"@en ; euvoc:status <x:status/DEPRECATED> .
        x:d a euvoc:XlNote ; rdf:value "A grain"@en ; rdfs:label "Definition 7" .
        x:a skos:narrower x:1 . x:b skos:narrower x:1 .""",
    "gnd": """x:1 a gndo:SubjectHeadingSensoStricto ; gndo:definition "A grain"@de ;
        gndo:preferredNameForTheSubjectHeading "Rye"@en ;
        gndo:variantNameForTheSubjectHeading "Secale" ;
        gndo:preferredNameEntityForThePerson [ gndo:surname "Other" ] ;
        gndo:broaderTermGeneral x:a ; gndo:broaderTermPartitive x:b .""",
    "mads": """x:1 a mads:Topic, owl:NamedIndividual ; mads:authoritativeLabel "Rye"@en ;
        mads:hasVariant [ mads:variantLabel "Secale"@en ] ; mads:definitionNote "A grain" ;
        mads:hasBroaderAuthority x:a, x:b .""",
}


@pytest.mark.parametrize("kind", [RdfFormat.TURTLE, RdfFormat.RDF_XML, RdfFormat.JSON_LD], ids=str)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_same_concept(dialect, kind):
    triples = parse(PREFIXES + DIALECTS[dialect], RdfFormat.TURTLE)
    assert read(serialize(triples, format=kind)) == {"x:1": RYE}


def test_json_ld_is_read_by_its_own_context_and_no_other_is_fetched():
    context = {"@vocab": "http://www.w3.org/2004/02/skos/core#", "id": "@id", "type": "@type"}
    context["prefLabel"] = {"@container": "@language"}
    graph = [{"id": "x:1", "type": "Concept", "prefLabel": {"en": "Rye"}}]
    for indent in (None, 2):
        document = json.dumps({"@graph": graph, "@context": context}, indent=indent)
        assert read(document.encode()) == {"x:1": Concept("Rye", {"en": "Rye"})}
    with pytest.raises(FormatError, match="gives its @context as an address"):
        read(json.dumps({"@context": "urn:x:context", "@graph": graph}).encode())


def test_only_the_vocabularys_word_retires_a_concept(capsys):
    turtle = """x:1 a skos:Concept ; skos:notation "641.8" .
        x:2 a skos:Concept ; skos:altLabel "Flan" ; x:status 1 .
        <x:3/rye%20bread> a skos:Concept ; xl:prefLabel x:elsewhere ; x:term "Rye" .
        x:4 a skos:Concept ; skos:prefLabel "Old" ; euvoc:status <x:status/DEPRECATED> ."""
    assert read((PREFIXES + turtle).encode(), language="de") == {
        "x:1": Concept("641.8", notation="641.8"),
        "x:2": Concept("Flan"),
        "x:3/rye%20bread": Concept("rye bread"),
        "x:4": Concept("Old", deprecated=True),
    }
    assert "2 concepts have no name, such as 'x:1'" in capsys.readouterr().out
    with pytest.raises(FormatError, match="line 3: has no name, but 'Brot' under 'deutsch'"):
        read(b"uri,label_en,deutsch\nx:1,Rye,Roggen\nx:2,,Brot\n")
    assert read(b"uri,label_en,changed\nx:1,Rye,\nx:2,,2020-01-01T10:00Z\n")["x:2"].deprecated


def test_annifs_tsv_is_in_the_language_that_is_given():
    assert read(b"<x:1>\tRuis\n", language="FI") == {"x:1": Concept("Ruis", {"fi": "Ruis"})}


def test_the_language_chooses_the_display_names():
    names = [one.name for one in read(TURTLE.encode(), language="FR").values()]
    assert names[:2] == ["Desserts", "Crème"]
    with pytest.raises(FormatError, match="no names in the language 'fi'; it has en, fr"):
        read(TURTLE.encode(), language="fi")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TURTLE.replace("x:3 a", "x:3 a a"), "line 10: is not valid Turtle"),
        ('<?xml version="1.0"?>\n<a><b></a>', "is not valid RDF/XML"),
        ("<x:1> <x:p> <x:2> .\n", "holds no skos:Concept"),
        ('// exported\n{\n"@id": "x:1"\n}\n', "is not a vocabulary"),
        ("A1\tBread\t<x:1>\n", "has its <uri> in a later column"),
        ('<x:1>\t"Rye\nbread"\tA1\n', "quote is not closed"),
    ],
)
def test_a_broken_file_is_named(content, cause):
    with pytest.raises(FormatError, match=cause):
        read(content.encode())


def test_rdf_xml_that_is_cut_short_is_not_taken_for_a_smaller_edition():
    whole = serialize(parse(TURTLE, RdfFormat.TURTLE), format=RdfFormat.RDF_XML)
    with pytest.raises(FormatError, match="cut short"):
        read(whole[: whole.rindex(b"</rdf:RDF>")])


def test_broader_links_are_a_taxonomy_whose_cycles_are_cut(tmp_path):
    write_concepts(CONCEPTS, tmp_path / "subjects.csv")
    for file in (io.BytesIO(TURTLE.encode()), tmp_path / "subjects.csv"):
        assert read_taxonomy(file) == {"x:1": None, "x:2": "x:1"}


def test_a_list_of_labels_names_itself():
    assert read(b"Label\ncard_arrival\n\nTop up\n") == {
        "card_arrival": Concept("card arrival"),
        "Top up": Concept("Top up"),
    }


@pytest.mark.parametrize("others", [[], ["Billing"], ['"Rye" bread', "Billing"]])
def test_a_spreadsheets_quotes_are_no_part_of_a_listed_label(others):
    lines = ['"Shipping, returns"', '"12"" pizza"', *others]
    assert [*read("\n".join(lines).encode())] == ["Shipping, returns", '12" pizza', *others]


_TEXT = st.text("a=+-@'\"|;,[]\n é", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(label=_TEXT, name=_TEXT, other=_TEXT, synonyms=st.lists(_TEXT, unique=True, max_size=3))
def test_an_export_reads_back_whole_and_runs_no_formula(
    tmp_path_factory, label, name, other, synonyms
):
    path = tmp_path_factory.getbasetemp() / "export.csv"
    concepts = {
        label: Concept(name, {"pt-br": other}, tuple(synonyms), other, other),
        "x:old": Concept(deprecated=True, replaced_by=label),
    }
    write_concepts(concepts, path)
    assert read_concepts(path) == concepts
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)


def test_a_folder_of_documents_is_a_corpus(tmp_path, capsys):
    folder = tmp_path / "docs"
    folder.mkdir()
    files = {"a.txt": "Crème\r\nbrûlée", "a.tsv": "<x:2>\tCustard\n\n<x:1>\tDesserts\n"}
    files |= {"b.TXT": "Flan", "b.key": "Egg custard\n", "c.txt": "New", "._a.txt": "\0" * 99}
    for name, text in files.items():
        (folder / name).write_bytes(text.encode("utf-16" if name[0] == "a" else "utf-8"))
    assert [(one.id, one.text, one.labels) for one in Reader(folder, on_note=print)] == [
        ("docs/a.txt", "Crème\nbrûlée", ("x:2", "x:1")),
        ("docs/b.TXT", "Flan", ("Egg custard",)),
    ]
    assert "left out 1 without subjects, such as 'c.txt'" in capsys.readouterr().out
    assert len(list(Reader(folder, labelled=False))) == 3
    (folder / "b.TXT").write_bytes(b"PK\x03\x04")
    with pytest.raises(FormatError, match=r"b\.TXT: is a zip"):
        list(Reader(folder))


def test_a_folder_may_hold_annifs_json_documents(tmp_path, capsys):
    files = {
        "a.json": {"text": "Rye", "subjects": [{"uri": "x:1", "label": "Bread"}]},
        "b.JSON": {"metadata": {"title": "Flan"}, "subjects": [{"label": "Custard"}]},
        "c.json": {"text": "Tea", "document_id": "d3", "subjects": [{"uri": "x:3"}]},
        "d.json": {"text": "Not indexed", "subjects": []},
        "e.json": {"text": "Nor this"},
    }
    files = {name: json.dumps(document, indent=1) for name, document in files.items()}
    files |= {"f.txt": "Spam", "f.key": "[]", "g.txt": "Not indexed", "g.tsv": "\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8-sig")
    assert [(one.id, one.text, one.labels) for one in Reader(tmp_path, on_note=print)] == [
        (f"{tmp_path.name}/a.json", "Rye", ("x:1",)),
        (f"{tmp_path.name}/b.JSON", {"title": "Flan"}, ("Custard",)),
        ("d3", "Tea", ("x:3",)),
        (f"{tmp_path.name}/f.txt", "Spam", ()),
    ]
    assert "left out 3 without subjects, such as 'd.json'" in capsys.readouterr().out
    assert len(list(Reader(tmp_path, labelled=False))) == 7
    for content, cause in ("{", "not valid JSON"), ("[]", "not one"), ('{"subjects": 1}', "array"):
        (tmp_path / "a.json").write_text(content)
        with pytest.raises(FormatError, match=rf"a\.json.*{cause}"):
            list(Reader(tmp_path))


def test_a_member_of_a_scheme_is_kept_though_its_name_is_not_understood():
    skos = "http://www.w3.org/2004/02/skos/core#"
    triples = f'<x:a> <{skos}prefLabel> "A" .\n<x:b> <{skos}inScheme> <x:s> .\n<x:b> <x:nom> "B" .'
    assert [*read_concepts(io.BytesIO(triples.encode()), on_note=print)] == ["x:a", "x:b"]


def test_json_ld_may_end_in_its_context():
    graph = [{"uri": f"x:{number}", "prefLabel": "A"} for number in range(40)]
    context = {"@vocab": "http://www.w3.org/2004/02/skos/core#", "uri": "@id", "graph": "@graph"}
    content = json.dumps({"graph": graph, "@context": context}, indent=1)
    assert len(read_concepts(io.BytesIO(content.encode()))) == 40


def test_a_markdown_fence_makes_no_label():
    with pytest.raises(FormatError, match="is not a vocabulary"):
        read_concepts(io.BytesIO(b'```json\n{"@id": "x:a", "prefLabel": "A"}\n```\n'))
    assert [*read_taxonomy(io.BytesIO(b"```csv\nlabel,parent\na,b\n```\n"))] == ["a", "b"]
