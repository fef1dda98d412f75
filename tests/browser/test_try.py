"""Typing a text, and correcting its labels."""

import re

from playwright.sync_api import expect

from tests.browser.driving import PHONE, Held, add_new_label, button, fail_once, press, sent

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

    button(page, f"Reject {first}").focus()
    press(page, "Tab", "Tab", "Tab", "Enter")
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
    add_new_label(page, "bread")
    expect(page.get_by_role("alert")).to_contain_text("First type the text")

    page.get_by_label("Text", exact=True).fill("rye sourdough")
    add_new_label(page, "bread")
    expect(row(page, "bread")).to_be_visible()
    page.get_by_role("button", name="No other label applies").click()
    expect(page.get_by_text("No other label applies.", exact=True)).to_be_visible()
    assert [info["label"] for info in blank.get("/labels")["labels"]] == ["bread"]

    page.get_by_label("Text", exact=True).fill("zzz")
    expect(page.get_by_text("No label for this text")).to_be_visible()


def test_a_rejected_label_stays_in_its_place_and_can_be_confirmed_and_taken_back(desk, page):
    text, before = "paper jam in the printer", desk.get("/labels")["labels"]
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(text)
    order = list(scores(desk, text))[:5]
    for label in order:
        button(page, f"Reject {label}").click()
        expect(button(page, f"Reject {label}")).to_have_attribute("aria-pressed", "true")
    now = scores(desk, text)
    for label in order:
        expect(row(page, label).locator(".score")).to_have_text(f"{now[label]:.0%}")
    rows = page.locator(".ranking > li").all()
    assert [one.get_attribute("data-label") for one in rows[:5]] == order

    button(page, "Confirm printer").click()
    expect(page.locator(".taught li").first).to_have_text("✓ printer")
    button(page, "Take it back").click()
    expect(page.locator(".taught li")).to_have_count(0)
    assert (desk.get()["examples"], desk.get("/labels")["labels"]) == (241, before)


def test_a_text_is_one_example_however_often_it_is_taught(desk, page):
    desk.open("try")
    for _ in range(2):
        page.get_by_label("Text", exact=True).fill(TEXT)
        for label in ("wifi", "laptop") * 2:
            button(page, f"Confirm {label}").dblclick()
            expect(button(page, f"Confirm {label}")).to_be_enabled()
        page.reload()
    assert desk.get()["examples"] == 242


def test_verdicts_outlast_a_reload_and_another_text_but_not_an_undo(desk, page):
    desk.open("try")
    text, taught = page.get_by_label("Text", exact=True), page.locator(".taught li")
    text.fill(TEXT)
    button(page, "Confirm wifi").click()
    expect(taught).to_have_text(["✓ wifi"])
    page.reload()
    button(page, "Reject laptop").click()
    expect(taught).to_have_text(["✓ wifi", "✕ not laptop"])
    text.fill("paper jam")
    expect(taught).to_have_count(0)
    page.reload()
    text.fill(TEXT)
    button(page, "No other label applies").click()
    expect(page.get_by_text("No other label applies.", exact=True)).to_be_visible()
    example = desk.get("/history?source=console")["examples"][0]["example"]
    assert (example["labels"], example["rejected"]) == (["wifi"], ["laptop"])

    desk.open("history")
    button(page, "Undo console").click()
    button(page.get_by_role("dialog"), "Undo").click()
    expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
    desk.open("try")
    text.fill(TEXT)
    expect(button(page, "Confirm wifi")).to_have_attribute("aria-pressed", "false")


def test_a_label_that_was_confirmed_can_be_rejected_under_its_new_name(desk, page):
    before = {one["label"]: one["examples"] for one in desk.get("/labels")["labels"]}
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(TEXT)
    button(page, "Confirm wifi").click()
    expect(page.locator(".taught li")).to_have_text(["✓ wifi"])
    desk.post("/labels/rename", {"label": "wifi", "to": "network"})
    page.reload()
    expect(button(page, "Confirm network")).to_have_attribute("aria-pressed", "true")
    expect(row(page, "wifi")).to_have_count(0)
    button(page, "Reject network").click()
    expect(page.locator(".taught li")).to_have_text(["✕ not network"])
    assert desk.get("/labels?search=network")["labels"][0]["examples"] == before["wifi"]


def test_the_rows_of_an_earlier_text_cannot_teach_while_the_next_is_slow(desk, page):
    desk.open("try")
    text = page.get_by_label("Text", exact=True)
    text.fill("paper jam in the printer")
    box = button(page, "Reject printer").bounding_box()
    slow, taught = Held(page, "**/predict"), sent(page, "/feedback")
    text.fill("my salary is missing from the payslip")
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    slow.release()
    button(page, "Confirm payroll").click()
    expect(page.locator(".taught li")).to_have_text(["✓ payroll"])
    assert [one.post_data_json["text"] for one in taught] == [text.input_value()]


def test_a_model_that_was_made_anew_gets_a_clean_page_and_learns_nothing_old(desk, page, server):
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(TEXT)
    expect(row(page, "wifi")).to_be_visible()
    Held(page, f"**/{desk.name}").wait()  # So the page's own watch learns nothing of it.
    for method in ("DELETE", "PUT"):
        server.http.request(method, f"/v1/models/{desk.name}").raise_for_status()
    button(page, "Confirm wifi").click()
    expect(page.get_by_text("This model has learned nothing yet")).to_be_visible()
    expect(page.get_by_label("Text", exact=True)).to_have_value("")
    assert desk.get()["examples"] == 0


def test_with_one_label_a_second_choice_replaces_the_first(blank, page):
    blank.configure(one_label=True)
    blank.teach([{"text": "rye bun", "labels": [label]} for label in ("bread", "cake")])
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("a rye bun")
    for label in ("bread", "cake"):
        button(page, f"Confirm {label}").click()
        expect(page.locator(".taught li")).to_have_text([f"✓ {label}"])
    expect(page.locator(".taught").get_by_role("button")).to_have_text(["Take it back"])
    used = {info["label"]: info["examples"] for info in blank.get("/labels")["labels"]}
    assert used == {"bread": 1, "cake": 2}


def test_on_a_phone_a_failure_and_a_judged_row_stay_in_view(desk, page):
    page.set_viewport_size(PHONE)
    desk.open("try")
    page.get_by_label("Text", exact=True).fill(TEXT)
    label = list(scores(desk))[2]
    fail_once(page, "**/feedback?*")
    button(page, f"Confirm {label}").click()
    expect(row(page, label).get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(row(page, label).get_by_role("alert")).to_contain_text("cannot be reached")

    slow = Held(page, "**/predict")
    button(page, f"Reject {label}").click()
    slow.wait()
    top = row(page, label).bounding_box()["y"]
    slow.release()
    expect(row(page, label)).to_contain_text("▼")
    assert abs(row(page, label).bounding_box()["y"] - top) <= 1


def test_the_nearest_example_is_shown_by_its_text(blank, page):
    blank.teach([{"id": "r1", "text": "rye <b>sourdough</b>", "labels": ["bread"]}])
    blank.teach([{"id": "r1", "labels": ["bread", "rye"]}])
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("sourdough")
    row(page, "bread").get_by_text("Like “rye <b>sourdough</b>”").click()
    expect(row(page, "bread").get_by_text("alike. Record r1")).to_be_visible()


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
