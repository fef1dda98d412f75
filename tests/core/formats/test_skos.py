import csv
import gzip
import io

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
@pytest.mark.parametrize("kind", [None, RdfFormat.N_TRIPLES, RdfFormat.RDF_XML], ids=str)
def test_each_syntax_gives_the_same_concepts(kind, encoding, capsys):
    triples = list(parse(TURTLE, RdfFormat.TURTLE))[::-1]
    text = serialize(triples, format=kind).decode() if kind else TURTLE
    assert read(gzip.compress(text.replace("\n", "\r\n").encode(encoding))) == CONCEPTS
    assert "several replacements" in capsys.readouterr().out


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
    assert "left out 1 without a .tsv or .key file, such as 'c.txt'" in capsys.readouterr().out
    assert len(list(Reader(folder, labelled=False))) == 3
    (folder / "b.TXT").write_bytes(b"PK\x03\x04")
    with pytest.raises(FormatError, match=r"b\.TXT: is a zip"):
        list(Reader(folder))
