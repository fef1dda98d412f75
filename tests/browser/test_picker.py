"""The label picker, on the Try page."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Held, fail_once, options, press


@pytest.fixture
def picker(blank, page):
    labels = ["card_arrival", "printer", "wifi", "urgent", "Billing", "old", "s1", "s2", "gone"]
    blank.teach([{"text": "rye", "labels": labels}])
    loaf = {"label": "s1", "name": "Bread", "names": {"de": "Brötchen"}, "synonyms": ["loaf"]}
    blank.post("/vocabulary", {"labels": [loaf, {"label": "s2", "name": "Rye, dark"}]})
    blank.post("/labels/rename", {"label": "old", "to": "modern"})
    blank.post("/labels/retire", {"label": "gone"})
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("sourdough")
    return page.get_by_label("Add a label")


def test_a_known_label_is_offered_first_however_it_is_typed(picker, page):
    for typed, offered in [
        ("card arrival", "card_arrival"),
        ("Printer", "printer"),
        ("wi fi", "wifi"),
        ("Biling", "Billing"),
        ("Braed", "Bread s1"),
        ("brotchen", "Bread s1 also “Brötchen”"),
        ("old", "modern also “old”"),
        ("LOAF", "Bread s1 also “loaf”"),
        ("rye, d", "Rye, dark s2"),
    ]:
        picker.fill(typed)
        expect(options(page).first).to_have_text(offered)
        expect(options(page).first).to_have_attribute("aria-selected", "true")
    picker.fill("gone")
    expect(options(page)).to_have_text(["gone retired"])
    expect(options(page)).to_be_disabled()


def test_labels_with_a_comma_between_are_taken_one_by_one(picker, page):
    picker.fill("wifi, urgent")
    expect(options(page).first).to_have_text("wifi")
    press(page, "Enter")
    expect(options(page)).to_have_text(["urgent"])
    press(page, "Enter")
    expect(page.locator(".taught li")).to_have_text(["✓ wifi", "✓ urgent"])


def test_a_new_label_is_made_only_by_choosing_that_option(picker, blank, page):
    picker.fill("espresso")
    expect(page.get_by_role("option", name="espresso new label")).to_be_visible()
    press(page, "Enter", "Enter")
    expect(picker).to_have_value("espresso")
    press(page, "ArrowDown", "Enter")
    expect(page.get_by_text("Learned that the new label “espresso” applies.")).to_be_visible()
    assert blank.get("/labels?search=espresso")["total"] == 1


def test_enter_before_a_slow_list_takes_only_a_label_that_was_typed_in_full(picker, page):
    for typed in ("print", "WIFI"):
        slow = Held(page, "**/queue/labels?search=*")
        picker.fill(typed)
        press(page, "Enter")
        slow.release()
        if typed == "print":
            expect(options(page).first).to_have_text("printer")
    expect(page.locator(".taught li")).to_have_text(["✓ wifi"])


def test_all_labels_can_be_browsed_also_after_a_failure(blank, page):
    blank.give_names({f"y{n}": f"Name {n:02}" for n in range(45)})
    blank.open("try")
    expect(page.get_by_text("This model has 45 labels")).to_be_visible()
    fail_once(page, "**/queue/labels?search=*")
    page.get_by_label("Add a label").click()
    page.get_by_role("option", name="Show more (15 left)").click()
    expect(options(page)).to_have_text([f"Name {n:02} y{n}" for n in range(45)])
    expect(page.get_by_role("alert")).to_have_count(0)
