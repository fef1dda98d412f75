"""PDFs and Word documents, singly and in folders."""

import gzip
import io
import sys

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from oplt.formats import FormatError, Reader
from tests.document_files import pdf, word


def read(content, **options):
    notes = []
    (example,) = Reader(io.BytesIO(content), labelled=False, on_note=notes.append, **options)
    return example.text, notes


@pytest.mark.parametrize("password", [None, ""])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pdf_is_one_input_with_form_feeds_between_its_pages(password, pack):
    content = pack(pdf("Crème brûlée\nand flan", "Rye", password=password))
    assert read(content) == ("Crème brûlée\nand flan\n\fRye", [])


def test_pages_without_text_keep_their_numbers_and_are_named():
    text, (note,) = read(pdf("", "Rye", "3"))
    assert text.split("\f")[1].strip() == "Rye"
    assert "no text on 2 of its 3 pages, first on page 1" in note


def test_a_word_document_is_read_as_it_is_shown():
    changes = f"""<w:p {nsdecls("w")} xmlns:mc="urn:mc">
        <w:hyperlink><w:r><w:t>Sour</w:t></w:r></w:hyperlink>
        <w:del><w:r><w:delText>cream</w:delText></w:r></w:del>
        <w:moveFrom><w:r><w:t>milk</w:t></w:r></w:moveFrom>
        <w:ins><w:r><w:t>dough</w:t></w:r></w:ins>
        <mc:Choice><w:p><w:r><w:t>Box</w:t></w:r></w:p></mc:Choice>
        <mc:Fallback><w:p><w:r><w:t>Box</w:t></w:r></w:p></mc:Fallback></w:p>"""

    def edit(document):
        document.add_table(1, 2).cell(0, 1).text = "Spelt"
        document.element.body.append(parse_xml(changes))

    assert read(word("Rye\tloaf", "", edit=edit))[0] == "Rye\tloaf\n\nSpelt\n\nSourdough\n\nBox"


def test_a_file_of_text_is_one_input_if_it_is_called_a_document():
    assert read(b"Rye\r\n\r\nSpelt\r\n", format="document")[0] == "Rye\n\nSpelt"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf("", "2"), "is a PDF with no text, such as a scan"),
        (word(" "), "is a Word document with no text"),
        (pdf("Rye", password="secret"), "needs a password"),
        (pdf("Rye")[:200], "is a damaged PDF"),
        (word("Rye")[:-200], "is a damaged Word document"),
    ],
    ids=["scan", "empty", "locked", "cut pdf", "cut docx"],
)
def test_a_document_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(FormatError, match=cause):
        read(content)


def test_a_missing_extra_is_named(monkeypatch):
    content = pdf("Rye")
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(FormatError, match="is a PDF, which needs the extra `documents`"):
        read(content)


def test_a_document_is_the_same_example_alone_and_in_its_folder(tmp_path):
    (folder := tmp_path / "theses").mkdir()
    files = {"a.pdf": pdf("Rye"), "a.key": b"bread", "b.DOCX": word("Flan"), "b.tsv": b"<x:1>\tEgg"}
    files |= {"c.pdf": pdf(""), "c.txt": b"Tea", "c.key": b"drink", "~$b.docx": b"\0"}
    files |= {"d.pdf": pdf(""), "d.key": b"scan", "e.pdf": pdf("New")}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / "older").mkdir()
    with pytest.raises(FormatError, match=r"d\.pdf: is a PDF with no text"):
        list(Reader(folder))
    notes = []
    examples = list(Reader(folder, skip_bad=True, on_note=notes.append))
    assert [(one.id, one.text, one.labels) for one in examples] == [
        ("theses/a.pdf", "Rye", ("bread",)),
        ("theses/b.DOCX", "Flan", ("x:1",)),
        ("theses/c.txt", "Tea", ("drink",)),
    ]
    for name, note in zip(["d.pdf", "e.pdf", "c.pdf", "older"], notes, strict=True):
        assert name in note
    assert [*Reader(folder / "a.pdf"), *Reader(folder / "b.DOCX")] == examples[:2]
    with pytest.raises(FormatError, match="has no labels to learn"):
        list(Reader(folder / "e.pdf"))
