"""Typing a text, and correcting its labels."""

import re

from playwright.sync_api import expect

TEXT = "my laptop drops off the wifi during video calls"


def row(page, label):
    return page.locator(f'.ranking > li[data-label="{label}"]')


def scores(model, text=TEXT):
    ranked = model.post("/predict", {"text": text, "k": 100})["labels"]
    return {item["label"]: item["score"] for item in ranked}


def test_a_text_gets_the_services_labels_and_scores_with_the_words_behind_them(desk, page):
    desk.open("try")
    expect(page.get_by_text("This model has 30 labels")).to_be_visible()
    page.get_by_label("Text", exact=True).fill(TEXT)

    best = dict(list(scores(desk).items())[:5])
    expect(page.locator(".ranking .name")).to_have_text(list(best))
    expect(page.locator(".ranking .score")).to_have_text([f"{s:.0%}" for s in best.values()])
    expect(row(page, "video calls").locator(".words")).to_contain_text("calls")
    assert desk.get()["examples"] == 241


def test_rejecting_and_confirming_move_the_ranking_by_keyboard_alone(desk, page):
    text = "my laptop"  # Its second label is unlikely, and so has room to rise.
    before = scores(desk, text)
    first, second, *_ = before
    desk.open("try")
    expect(page.get_by_label("Text", exact=True)).to_be_focused()
    page.keyboard.insert_text(text)
    expect(row(page, first)).to_be_visible()

    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(row(page, second)).to_contain_text(f"▲ from {before[second]:.0%}")
    expect(page.get_by_role("button", name=f"Confirm {second}", pressed=True)).to_be_focused()

    confirmed = scores(desk, text)[second]
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator(".taught li")).to_have_text([f"✕ not {second}"])
    assert scores(desk, text)[second] < confirmed


def test_an_empty_model_learns_its_first_label(blank, page):
    blank.open("try")
    expect(page.get_by_text("This model has learned nothing yet")).to_be_visible()
    added = page.get_by_label("Add a label")
    added.fill("bread")
    added.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("First type the text")

    page.get_by_label("Text", exact=True).fill("rye sourdough")
    added.press("Enter")
    expect(row(page, "bread")).to_be_visible()
    page.get_by_role("button", name="No other label applies").click()
    expect(page.get_by_text("No other label applies.", exact=True)).to_be_visible()
    assert [info["label"] for info in blank.get("/labels")["labels"]] == ["bread"]

    page.get_by_label("Text", exact=True).fill("zzz")
    expect(page.get_by_text("No label for this text")).to_be_visible()


def test_a_typed_display_name_means_its_label_and_a_new_label_is_called_new(blank, page):
    blank.teach([{"text": "rye", "labels": ["s1", "s2", "s3"]}])
    blank.give_names({"s1": "Bread", "s2": "Bank", "s3": "Bank"})
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("sourdough")
    for typed, answer in [
        ("bread", "Learned that “Bread” applies."),
        ("Bank", "Several labels are named “Bank”."),
        ("cake", "Learned that the new label “cake” applies."),
    ]:
        page.get_by_label("Add a label").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    expect(page.locator(".taught li")).to_have_text(["✓ Bread", "✓ cake"])
    used = {info["label"]: info["examples"] for info in blank.get("/labels")["labels"]}
    assert used == {"s1": 2, "s2": 1, "s3": 1, "cake": 1}


def test_a_slow_reply_does_not_replace_a_newer_one(desk, page):
    desk.open("try")
    text, held = page.get_by_label("Text", exact=True), []
    page.route("**/predict", lambda route: held.append(route), times=1)
    with page.expect_request("**/predict") as slow:
        text.fill("paper jam in the printer")
    with page.expect_event("requestfailed", lambda request: request == slow.value):
        text.fill("my salary is missing from the payslip")
    expect(page.locator(".ranking .name").first).to_have_text("payroll")


def test_a_label_leads_to_its_leaf_and_the_text_survives_the_visit(desk, page):
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(TEXT)
    page.get_by_role("link", name="wifi").click()
    expect(page.get_by_role("treeitem", name="wifi", exact=True)).to_be_focused()
    expect(page).to_have_url(re.compile(r"/tree\?node=\d+$"))
    page.go_back()
    expect(page.get_by_label("Text", exact=True)).to_have_value(TEXT)
    expect(row(page, "wifi")).to_be_visible()


def test_confirmed_labels_are_known_when_further_ones_are_offered(desk, page):
    first = next(iter(scores(desk)))
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(TEXT)
    page.get_by_role("button", name=f"Confirm {first}").click()
    expect(page.locator(".further button")).to_have_count(3)

    asked = {"text": TEXT, "k": 3, "known": [first]}
    offered = [item["label"] for item in desk.post("/predict", asked)["labels"]]
    expect(page.locator(".further button")).to_have_text(offered)
    page.get_by_role("button", name=f"Also {offered[0]}").click()
    expect(page.locator(".taught li")).to_have_text([f"✓ {first}", f"✓ {offered[0]}"])
