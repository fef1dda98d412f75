"""A taxonomy and families on the pages Try and Review."""

from playwright.sync_api import expect

from tests.browser.driving import button, press, record


def test_try_shows_paths_and_backs_off(blank, page, server):
    pairs = ("dark loaf", "rye"), ("white loaf", "wheat"), ("green leaves", "tea")
    blank.teach([{"text": text, "labels": [label]} for text, label in pairs] * 60)
    taxonomy = {"parents": {"rye": "bread", "wheat": "bread"}, "names": {"bread": "<b>Bread</b>"}}
    server.http.put(f"/v1/models/{blank.name}/taxonomy", json=taxonomy).raise_for_status()
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("loaf")
    expect(page.locator('.ranking > li[data-label="rye"] .crumbs')).to_have_text("<b>Bread</b>")

    page.get_by_label("Back off to broader labels").check()
    expect(page.locator(".ranking .name")).to_have_text(["<b>Bread</b> bread"])

    blank.post("/queue", {"id": "r", "text": "dark loaf"})
    blank.open("review")
    button(page.locator('.answer li[data-label="rye"]'), "Choose <b>Bread</b>").click()
    expect(page.locator(".answer .yes")).to_have_attribute("data-label", "bread")


def test_families_are_grouped_and_a_choice_replaces_its_rival(blank, page):
    blank.configure(families="queue=exactly_one,tags=any")
    tickets = [
        {"text": "invoice for my phone", "labels": ["queue:billing", "tags:mobile"]},
        {"text": "it crashes", "labels": ["queue:support", "tags:"]},
    ]
    blank.teach(tickets * 30)
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("it crashes")
    expect(page.locator("h3.family")).to_have_text(["queue exactly one", "tags any number"])
    expect(page.locator(".ranking .name")).to_have_text(["support", "billing", "mobile"])

    blank.post("/queue", {"id": "r", "text": "it crashes"})
    blank.open("review")
    expect(record(page)).to_be_focused()
    expect(page.locator(".answer .yes")).to_have_attribute("data-label", "queue:support")
    press(page, "2", "Enter")
    expect(page.get_by_text("Every record is done")).to_be_visible()
    (logged,) = (one["example"] for one in blank.get("/history?id=r")["examples"])
    assert logged["labels"] == ["queue:billing", "tags:"]
