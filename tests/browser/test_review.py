"""Labelling the records of the review queue."""

import json

from playwright.sync_api import expect

from tests.browser.driving import (
    Held,
    add_new_label,
    button,
    fail_once,
    options,
    press,
    record,
    sent,
    shown_id,
    stop_clock,
)

TEXT = "my laptop drops off the wifi during video calls"


def result(server, model):
    lines = server.http.get(f"/v1/models/{model.name}/queue/records").text.splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


def queue(model, count=3):
    """Opens the page on some records, of which the model is sure."""
    model.teach([{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}] * 5)
    model.post("/queue", [{"id": f"r{n}", "text": f"rye {n}"} for n in range(count)])
    model.open("review")


def answered(server, model):
    return {id_: row["labels"] for id_, row in result(server, model).items() if row["labels"]}


def test_a_record_is_labelled_and_taken_back_by_keyboard_alone(desk, page, server):
    desk.give_names({"printer": "Printing machines"})
    desk.post("/queue", {"id": "t1", "text": {"subject": "<b>Help</b>", "body": TEXT}})
    desk.open("review")
    expect(record(page)).to_be_focused()
    expect(record(page)).to_contain_text("<b>Help</b>")
    rows = page.locator(".answer li")
    offered = [row.get_attribute("data-label") for row in rows.all()]
    likely = [row.get_attribute("data-label") for row in page.locator(".answer .yes").all()]
    assert likely == offered[: len(likely)]
    assert 0 < len(likely) < 6

    press(page, "1", "Shift+Digit6", "7")
    page.keyboard.type("g mach")
    expect(options(page).first).to_contain_text("Printing machines")
    press(page, "Enter", "Enter")
    expect(page.get_by_text("Every record is done")).to_be_visible()
    (logged,) = (one["example"] for one in desk.get("/history?id=t1")["examples"])
    assert logged["labels"] == [*likely[1:], offered[6], "printer"]
    assert logged["rejected"] == [offered[0], offered[5]]

    page.reload()
    expect(page.get_by_role("button", name="Take back")).to_be_visible()
    press(page, "ArrowLeft")
    expect(rows.filter(has_text="taken back")).to_have_count(len(logged["labels"]))
    press(page, "0", "Enter")
    expect(page.get_by_text("Saved: no label applies.")).to_be_visible()
    assert result(server, desk)["t1"]["labels"] == []
    assert desk.get()["examples"] == 242
    button(page, "Take back").click()
    expect(record(page)).to_be_visible()
    expect(page.locator(".answer .yes")).to_have_count(0)
    assert desk.get()["examples"] == 241


def test_a_double_press_gives_one_answer(blank, page, server):
    page.clock.install()
    queue(blank)
    saves = sent(page, "/queue/answer")
    for count, save in enumerate([lambda: press(page, "Enter"), button(page, "Save").dblclick], 1):
        seen = shown_id(page)
        stop_clock(page)
        save()
        expect(record(page).locator(".origin")).not_to_have_text(seen)
        press(page, "Enter", "ArrowRight")
        page.clock.resume()
        shown_id(page)
        assert len(saves) == len(answered(server, blank)) == count
    assert blank.get("/queue")["skipped"] == 0


def test_a_second_enter_on_another_part_of_the_page_saves_nothing(blank, page, server):
    page.clock.install()
    queue(blank)
    saves = sent(page, "/queue/answer")
    shown_id(page)
    stop_clock(page)
    button(page, "Download CSV").press("Enter")
    expect(record(page)).to_be_focused()
    press(page, "Enter")
    page.clock.resume()
    shown_id(page)
    stop_clock(page)
    page.get_by_role("heading", name="Add records").click()
    press(page, "Enter")
    expect(record(page)).to_be_focused()
    page.clock.resume()
    shown_id(page)
    assert (saves, answered(server, blank)) == ([], {})


def test_a_typo_that_is_taken_back_is_gone_and_only_the_right_label_is_saved(blank, page, server):
    blank.post("/queue", {"id": "a", "text": "my invoice is wrong"})
    blank.open("review")
    shown_id(page)
    press(page, "Enter")
    expect(page.get_by_text("Choose a label, or press 0")).to_be_visible()
    for label in ("Biling", "Billing"):
        add_new_label(page, label)
        press(page, "Enter")
        expect(page.get_by_text("Every record is done")).to_be_visible()
        if label == "Biling":
            press(page, "ArrowLeft")
            expect(page.locator(".answer")).to_contain_text("The model has no labels yet")
    assert answered(server, blank) == {"a": ["Billing"]}
    assert [(y["label"], y["examples"]) for y in blank.get("/labels")["labels"]] == [("Billing", 1)]


def test_a_label_that_is_taken_back_is_not_saved_beside_the_right_one(blank, page, server):
    queue(blank, 1)
    shown_id(page)
    press(page, "Enter")
    button(page, "Take back").click()
    expect(page.locator(".answer")).to_contain_text("taken back")
    page.keyboard.type("cake")
    expect(options(page)).to_have_text(["cake"])
    press(page, "Enter", "Enter")
    expect(page.get_by_text("Saved: cake.")).to_be_visible()
    assert answered(server, blank) == {"r0": ["cake"]}


def test_what_is_typed_during_a_slow_save_is_kept_for_the_next_record(blank, page, server):
    queue(blank)
    first, slow = shown_id(page), Held(page, "**/queue/answer?*")
    press(page, "Enter")
    expect(page.get_by_text("Saving…")).to_be_visible()
    page.keyboard.type("ca")
    expect(options(page).first).to_have_text("cake")
    press(page, "Enter")
    slow.release()
    assert shown_id(page) != first
    page.keyboard.type("ke")
    expect(page.get_by_label("Add a label")).to_have_value("cake")
    assert answered(server, blank) == {first: ["bread"]}


def test_a_save_that_fails_or_loses_its_reply_is_repeated_and_counts_once(blank, page, server):
    queue(blank)
    shown_id(page)
    fail_once(page, "**/queue/answer?*")
    press(page, "Enter")
    expect(page.locator(".progress")).to_contain_text("1 answered")
    shown_id(page)
    lost = Held(page, "**/queue/answer?*")
    press(page, "Enter")
    lost.lose_reply()
    expect(page.locator(".progress")).to_contain_text("2 answered")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (len(answered(server, blank)), blank.get()["examples"]) == (2, 12)


def test_after_a_reload_during_a_save_that_record_is_the_one_taken_back(blank, page, server):
    queue(blank)
    first = shown_id(page)
    press(page, "Enter")
    second, slow = shown_id(page), Held(page, "**/queue/answer?*")
    press(page, "Enter")
    slow.deliver()
    page.reload()
    assert shown_id(page) not in (first, second)
    press(page, "ArrowLeft")
    expect(record(page).locator(".origin")).to_have_text(second)
    assert answered(server, blank) == {first: ["bread"]}


def test_a_copy_of_a_tab_gets_another_record_or_else_cannot_overwrite(blank, page, server):
    queue(blank)
    mine = shown_id(page)
    page.get_by_role("link", name="Labels", exact=True).click()
    with page.context.expect_page() as opened:
        page.evaluate("address => void open(address)", blank.address("review"))
    assert shown_id(opened.value) != mine

    with page.expect_request("**/queue/claim") as claim:
        page.go_back()
    assert shown_id(page) == mine
    twin = {"reviewer": claim.value.post_data_json["reviewer"], "id": mine, "labels": ["cake"]}
    blank.post("/queue/answer", twin)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has been answered already")
    assert answered(server, blank) == {mine: ["cake"]}


def test_a_model_that_has_only_names_offers_them(blank, page, server):
    blank.give_names({"y1": "Bread", "y2": "Cake", "y3": "Tea"})
    blank.post("/queue", {"id": "a", "text": "espresso"})
    blank.open("review")
    expect(page.locator(".answer .name")).to_have_text(["Bread", "Cake", "Tea"])
    expect(page.locator(".answer")).to_contain_text("no suggestion for this record")
    press(page, "/")
    expect(options(page)).to_have_count(3)
    press(page, "ArrowUp", "Enter", "Enter")
    expect(page.get_by_text("Saved: Tea.")).to_be_visible()
    assert answered(server, blank) == {"a": ["y3"]}


def test_answers_are_not_removed_by_accident_and_keys_work_after_a_download(blank, page, server):
    queue(blank)
    shown_id(page)
    press(page, "Enter")
    second = shown_id(page)
    button(page, "Remove…").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("You have not downloaded the result")
    page.get_by_label("1 answered").check()
    press(page, "Enter")
    button(page, "Cancel").click()
    assert len(answered(server, blank)) == 1

    with page.expect_download():
        button(page, "Download CSV").click()
    expect(record(page)).to_be_focused()
    shown_id(page)
    press(page, "Enter")
    expect(page.locator(".progress")).to_contain_text("2 answered")
    button(page, "Remove…").click()
    page.get_by_label("1 answered").check()
    button(page, "Remove").click()
    expect(page.get_by_text("Removed 1 record.")).to_be_visible()
    assert [*answered(server, blank)] == [second]


def test_two_tabs_get_different_records_and_one_that_is_gone_is_not_saved(desk, page, server):
    desk.post("/queue", [{"id": id_, "text": f"{TEXT} {id_}"} for id_ in ("first", "second")])
    desk.open("review")
    mine = shown_id(page)
    other = page.context.new_page()
    other.goto(page.url)
    expect(record(other).locator(".origin")).to_have_text(({"first", "second"} - {mine}).pop())

    server.replica.log.queue.remove(desk.name, [mine])
    press(page, "Enter")
    expect(page.get_by_text("may have been removed or erased")).to_be_visible()
    expect(page.get_by_text("No record is free")).to_be_visible()
    shown_id(other)
    press(other, "ArrowRight")
    expect(other.get_by_text("Skipped.")).to_be_visible()
    assert desk.get()["examples"] == 241


def test_with_one_label_a_choice_replaces_the_last_or_none_applies(blank, page, server):
    blank.configure(one_label=True)
    blank.teach([{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}] * 3)
    blank.post("/queue", {"id": "a", "text": "rye"})
    blank.open("review")
    expect(page.locator(".answer .yes")).to_contain_text("bread")
    page.get_by_role("button", name="Confirm cake").click()
    press(page, "Enter")
    expect(page.get_by_text("Saved: cake.")).to_be_visible()
    assert result(server, blank)["a"]["labels"] == ["cake"]
    blank.post("/queue", {"id": "b", "text": "rye whisky"})
    page.reload()
    page.get_by_role("button", name="None applies").click()
    expect(page.get_by_text("Saved: no label applies.")).to_be_visible()
    assert result(server, blank)["b"]["labels"] == []


def test_a_dropped_file_is_accepted_downloaded_and_removed(blank, page):
    pair = [{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}]
    blank.teach(pair * 149)
    for _ in range(10):  # Without traffic, feedback that only confirms shows no precision.
        blank.post("/predict", {"text": "icing"})
    blank.teach(pair)
    blank.open("review")
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    dropped = page.evaluate_handle(
        "t => { const d = new DataTransfer(); d.items.add(new File([t], 'new.csv')); return d }",
        # Two records are skipped or held below, and they may be drawn at random.
        "id;title\n1;=rye\n2;icing\n3;espresso\n4;rye\n5;Icing\n",
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="Add to the queue").click()
    expect(page.locator(".progress")).to_contain_text("5 to do")
    shown_id(page)
    press(page, "ArrowRight")
    expect(page.locator(".progress")).to_contain_text("1 skipped")

    page.get_by_label("Precision").select_option("0.9")
    page.get_by_role("button", name="Find them").click()
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    expect(page.locator(".progress")).to_contain_text("accepted from the model")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    table = download.value.path().read_text("utf-8-sig")
    assert "\n1,'=rye," in table
    assert table.count(",model,new.csv") == blank.get("/queue")["accepted"] > 0
    assert blank.get()["examples"] == 300

    page.get_by_role("button", name="Remove…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    for box in page.get_by_role("dialog").get_by_role("checkbox").all():
        box.check()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("The queue is empty")).to_be_visible()


def test_a_typed_code_is_a_label(desk, page):
    codes = ["311811", "332911", "334512", "311812"]
    desk.teach([{"text": "valves", "labels": codes}] * 20)
    desk.post("/queue", [{"id": name, "text": f"valves {name}"} for name in ("first", "second")])
    desk.open("review")
    expect(record(page)).to_be_focused()
    marked = page.locator(".answer .yes").count()
    page.keyboard.type("332911")
    expect(options(page).first).to_contain_text("332911")
    expect(page.locator(".answer .yes")).to_have_count(marked)
