"""PDF and Word files, and where in a long text a label was found."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, record
from tests.document_files import pdf, word

TOPICS = {"bread": "rye loaf with a crust from the oven", "tea": "green leaves steep in the pot"}
PAGES = [f"{text.capitalize()}.\n" * 45 for text in TOPICS.values()]


@pytest.fixture
def library(blank):
    blank.teach([{"text": text, "labels": [label]} for label, text in TOPICS.items()] * 20)
    return blank


def test_a_document_is_tried_and_a_label_leads_to_its_page(library, page):
    def open_(name, content):
        file = {"name": name, "mimeType": "application/pdf", "buffer": content}
        page.locator("[type=file]").set_input_files(file)

    library.open("try")
    open_("scan.pdf", pdf(""))
    expect(page.get_by_role("alert")).to_contain_text("scan")
    open_("report.pdf", pdf(*PAGES))
    page.locator('[data-label="tea"]').get_by_role("button", name="Page 2").first.click()
    text = page.get_by_label("Text", exact=True)
    expect(text).to_be_focused()
    assert "Green leaves" in text.evaluate("t => t.value.slice(t.selectionStart, t.selectionEnd)")
    assert text.evaluate("t => t.scrollTop") > 0


def test_a_reviewer_is_shown_where_a_label_was_found(library, page):
    library.post("/queue", {"text": {"title": "A report", "body": "🍞" * 50 + "\f".join(PAGES)}})
    library.open("review")
    place = page.locator('[data-label="tea"] .place')
    place.click()
    expect(record(page).locator("mark")).to_be_in_viewport()
    start = " ".join(record(page).locator("mark").inner_text().split())[:20]
    assert " ".join(place.locator("bdi").inner_text().split()).startswith(start)


def test_a_folder_is_queued_and_a_scan_in_it_is_named_first(blank, page, server, tmp_path):
    (folder := tmp_path / "theses").mkdir()
    files = {"a.pdf": pdf("Rye\n"), "b.docx": word("Tea"), "c.pdf": pdf(""), "d.png": b""}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    blank.open("review")
    page.locator("[webkitdirectory]").set_input_files(folder)
    card = page.get_by_role("region", name="Add records")
    expect(card).to_contain_text("2 records.")
    expect(card.locator(".notes li")).to_contain_text(["theses/c.pdf", "Left out 1 of the files"])
    button(card, "Add to the queue").click()
    expect(card.get_by_role("status")).to_contain_text("Added 2 records.")
    lines = server.http.get(f"/v1/models/{blank.name}/queue/records").text.splitlines()
    queued = {row["id"]: row["text"].strip() for row in map(json.loads, lines)}
    assert queued == {"theses/a.pdf": "Rye", "theses/b.docx": "Tea"}
