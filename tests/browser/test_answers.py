"""A taxonomy and families, on the Try and Review pages."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose_file, press, shown_id

TAXONOMY = "label,parent\nrye,bread\nwheat,bread\nbread,food\ncake,food\ntea,drink\n"


def latest(model):
    return model.get("/history?limit=1")["examples"][0]["example"]


def test_a_taxonomy_is_imported_backed_off_in_and_answered_from(blank, page):
    loaves = [{"text": "crusty loaf", "labels": [label]} for label in ("rye", "wheat")]
    others = [{"text": "icing", "labels": ["cake"]}, {"text": "green leaves", "labels": ["tea"]}]
    blank.teach((loaves + others) * 30)
    blank.open("files")
    card = choose_file(page, "Import a taxonomy", "food.csv", TAXONOMY)
    button(card, "Import").click()
    expect(card.get_by_role("status")).to_contain_text("Imported 7 labels")

    blank.open("try")
    page.get_by_label("Text", exact=True).fill("crusty loaf")
    expect(page.locator('[data-label="rye"] .crumbs')).to_have_text("food › bread")
    page.get_by_label("How sure").select_option("0.8")
    page.get_by_label("Back off").check()
    expect(page.locator(".ranking > li")).to_have_count(1)
    button(page, "Confirm bread").click()
    expect(page.locator(".taught li")).to_have_text(["✓ bread"])
    assert latest(blank)["labels"] == ["bread"]

    blank.post("/queue", {"id": "a", "text": "icing"})
    blank.open("review")
    expect(page.locator(".answer .yes")).to_have_attribute("data-label", "cake")
    button(page.locator('[data-label="cake"]'), "Choose food").click()
    press(page, "Enter")
    expect(page.get_by_text("Saved: food.")).to_be_visible()
    assert (latest(blank)["labels"], latest(blank).get("rejected")) == (["food"], None)


@pytest.fixture
def tickets(blank):
    blank.configure(families="queue=exactly_one,tags=any")
    invoice = {"text": "wrong invoice", "labels": ["queue:billing", "tags:refund"]}
    blank.teach([invoice, {"text": "no wifi", "labels": ["queue:network", "tags:urgent"]}] * 20)
    return blank


def test_a_choice_on_the_try_page_replaces_only_that_of_its_family(tickets, page):
    tickets.open("try")
    page.get_by_label("Text", exact=True).fill("wrong invoice")
    expect(page.locator(".family")).to_have_text(["queue exactly one", "tags any number"])
    for label in ("queue:billing", "tags:refund", "queue:network"):
        button(page, f"Confirm {label}").click()
    expect(page.locator(".taught li")).to_have_text(["✓ tags:refund", "✓ queue:network"])
    button(page, "Reject tags:refund").click()
    expect(page.locator(".taught li").first).to_contain_text("not")
    button(page, "No other label applies").click()
    expect(page.get_by_text("No other label applies.", exact=True)).to_be_visible()
    assert latest(tickets)["labels"] == ["queue:network", "tags:"]


def test_a_reviewer_cannot_break_a_familys_rule(tickets, page):
    tickets.post("/queue", {"id": "a", "text": "wrong invoice"})
    tickets.open("review")
    shown_id(page)
    expect(page.locator(".answer .yes .name")).to_have_text(["billing", "refund"])
    press(page, "1", "Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a label for “queue”.")
    press(page, "1", "2", "Enter")
    expect(page.get_by_text("Saved: queue:network · tags:refund.")).to_be_visible()
