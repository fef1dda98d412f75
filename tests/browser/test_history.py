"""Seeing what was taught, exporting it, and taking it back."""

import json

from playwright.sync_api import expect

from oplt_service.demo import examples
from tests.browser.driving import PHONE, button, options


def orders(count):
    return [
        {"id": f"o{n}", "text": f"order {n}", "labels": ["order"], "source": "a&b"}
        for n in range(count)
    ]


def test_the_history_is_narrowed_paged_and_exported(blank, page):
    blank.teach([{"text": "rye", "labels": ["bread"]}, *orders(25)])
    blank.open("history")
    expect(page.get_by_text("26 examples taught.")).to_be_visible()
    page.get_by_role("link", name="no source", exact=True).click()
    expect(page.get_by_text("1 example taught.")).to_be_visible()
    page.get_by_role("link", name="Show all").click()
    page.get_by_role("link", name="a&b").click()
    inputs = page.locator(".excerpt")
    expect(inputs).to_have_count(20)
    page.get_by_role("button", name="Show older ones").click()
    expect(inputs).to_have_text([f"order {n}" for n in reversed(range(25))])
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export as JSON Lines").click()
    assert [*map(json.loads, saved.value.path().read_text().splitlines())] == orders(25)


def test_a_source_that_disagrees_is_flagged_on_any_page_and_undone_from_there(blank, page):
    good = [{"text": one.text, "labels": one.labels} for one in examples()]
    blank.teach(good * 2)
    wrong = zip(good[:60], good[100:], strict=False)
    blank.teach([one | {"labels": other["labels"], "source": "crawler"} for one, other in wrong])
    blank.open("quality")
    expect(page.get_by_role("row").filter(has_text="flagged")).to_contain_text("crawler")
    page.get_by_role("link", name="Labels", exact=True).click()
    flag = page.locator("#health .flag")
    expect(flag).to_contain_text("The source “crawler” disagrees with the model.")
    flag.get_by_role("button", name="Undo crawler").click()
    expect(page.get_by_role("dialog")).to_contain_text("60 examples will be left out")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
    expect(flag).to_have_count(0)
    assert blank.get()["examples"] == 2 * len(good)


def test_labels_go_by_their_names_and_an_undo_takes_just_what_the_filters_show(blank, page):
    blank.teach(orders(6))
    blank.teach([{"text": "rye", "labels": ["y1"], "source": s} for s in ("a&b", "a&b", "staff")])
    blank.give_names({"y1": "Bread"})
    blank.open("history")
    expect(page.get_by_role("region", name="By label").get_by_role("link")).to_have_text(
        ["order", "Bread"]
    )
    expect(page.get_by_role("region", name="Examples").locator(".tag").first).to_have_text("Bread")
    page.get_by_label("Label", exact=True).fill("brea")
    options(page).first.click()
    page.get_by_label("From (UTC)").fill("2020-01-01")
    button(page, "Filter").click()
    expect(page.get_by_text("3 examples taught.")).to_be_visible()
    expect(page.get_by_label("Label", exact=True)).to_have_value("Bread")

    blank.teach([{"text": "unseen", "labels": ["y1"], "source": "a&b"}])
    button(page, "Undo a&b").click()
    dialog = page.get_by_role("dialog", name="Undo 2 examples")
    expect(dialog).to_contain_text("from “a&b”, with the label “Bread”, since 2020-01-01 UTC")
    button(dialog, "Undo").click()
    expect(page.get_by_text("also leaves out 2 chosen examples")).to_be_visible(timeout=120_000)
    assert {y["label"]: y["examples"] for y in blank.get("/labels")["labels"]} == {
        "order": 6,
        "y1": 2,
    }


def test_a_source_and_a_period_are_undone_only_where_both_fit(blank, page):
    blank.teach([*orders(3), {"text": "rye", "labels": ["bread"]}])
    blank.open("history?source=a%26b&from=2020-01-01&to=2020-01-31T12:00:59.999")
    expect(page.get_by_text("0 examples taught.")).to_be_visible()
    expect(button(page, "Undo these…")).to_have_count(0)
    page.get_by_label("To (UTC)").fill("2019-01-01")
    button(page, "Filter").click()
    expect(page.get_by_role("alert").first).to_have_text("“To” must not be before “From”.")
    page.get_by_label("To (UTC)").fill("")
    button(page, "Filter").click()
    button(page, "Undo these…").click()
    expect(page.get_by_role("dialog")).to_contain_text("3 examples will be left out")


def test_a_phone_shows_an_examples_labels_without_scrolling_sideways(blank, page):
    blank.teach([{"id": "r" * 40, "text": "an order " * 30, "labels": ["order" * 20]}])
    page.set_viewport_size(PHONE)
    blank.open("history")
    examples = page.get_by_role("region", name="Examples")
    expect(examples.locator(".tag")).to_have_text("order" * 20)
    assert examples.locator(".scroll").evaluate("one => one.scrollWidth <= one.clientWidth")


def test_a_record_without_an_id_is_erased_by_its_text(blank, page):
    blank.teach([{"text": f"order {number}", "labels": ["orders"]} for number in range(3)])
    blank.open("history")
    page.get_by_role("button", name="Erase…").click()
    page.get_by_label("Text to erase").fill("order 1")
    page.get_by_role("button", name="Erase", exact=True).click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("is done: 1 example erased.")).to_be_visible(timeout=120_000)
    expect(page.locator(".excerpt")).to_have_text(["order 2", "order 0"])


def test_a_record_is_erased(blank, page):
    blank.teach(orders(3))
    blank.open("history")
    page.get_by_role("button", name="Erase…").click()
    page.keyboard.type("o1\ntypo")
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Erase 2 records")
    expect(page.get_by_role("dialog")).to_contain_text("Nothing matches “typo”.")
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("is done: 1 example erased.")).to_be_visible(timeout=120_000)
    expect(page.locator(".excerpt")).to_have_text(["order 2", "order 0"])
    expect(page.get_by_text("Nothing matches “typo”.")).to_be_visible()
    page.get_by_label("Records to erase").fill("o1")
    page.get_by_role("button", name="Admit again").click()
    page.get_by_role("button", name="Admit", exact=True).click()
    expect(page.get_by_text("Admitted 1 record.")).to_be_visible()
    blank.teach(orders(3))
    assert blank.get()["examples"] == 3
