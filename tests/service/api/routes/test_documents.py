"""Whole documents over HTTP."""

import io

from openpyxl import Workbook

from tests.document_files import pdf, word
from tests.service.api.baking import BAKING


def test_a_document_is_read_to_its_text(call):
    def read(content, status=200):
        return call("POST", "/read-document", status, content=content, params={"filename": "a"})

    assert read(word("Rye", "Spelt")) == {"text": "Rye\n\nSpelt", "notes": []}
    assert read("Crème\nbrûlée".encode("utf-16"))["text"] == "Crème\nbrûlée"
    assert "a: found no text on 1 of its 2 pages" in read(pdf("Rye", ""))["notes"][0]
    assert "a: is a PDF with no text, such as a scan" in read(pdf(""), 422)
    Workbook().save(workbook := io.BytesIO())
    assert "not a document" in read(workbook.getvalue(), 422)


def test_a_document_is_one_record_of_the_queue_under_its_name(call):
    call("POST", "/queue/file", content=pdf("Rye", "Spelt"), params={"filename": "theses/a.pdf"})
    record = call("POST", "/queue/claim", json={"reviewer": "r"})["record"]
    assert (record["id"], record["text"]) == ("theses/a.pdf", "Rye\n\fSpelt")


def test_an_explanation_says_where_a_label_was_found(client):
    pages = [BAKING[0]["text"], BAKING[-1]["text"]]
    text = "\n\f".join(f"{page}. " * (1200 // len(page)) for page in (pages[0], *pages))
    prediction = client.predict(text, include=BAKING[-1]["labels"], explain=True)
    section = prediction.explanations[0].sections[0]
    assert (section.page, section.field) == (3, None)
    assert text[section.start :].startswith(section.excerpt)
    assert not client.predict(pages[0], explain=True).explanations[0].sections
