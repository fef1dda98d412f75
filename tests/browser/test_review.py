"""Labelling the records of the review queue."""

import json

from playwright.sync_api import expect

TEXT = "my laptop drops off the wifi during video calls"


def result(server, model):
    lines = server.http.get(f"/v1/models/{model.name}/queue/records").text.splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


def record(page):
    return page.get_by_role("article", name="Record")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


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
    expect(page.locator(".finder").get_by_role("option", selected=True)).to_contain_text(
        "Printing machines"
    )
    press(page, "Enter", "Enter")
    expect(page.get_by_text("Every record is done")).to_be_visible()
    (logged,) = (one["example"] for one in desk.get("/history?id=t1")["examples"])
    assert logged["labels"] == [*likely[1:], offered[6], "printer"]
    assert logged["rejected"] == [offered[0], offered[5]]

    page.reload()
    expect(page.get_by_role("button", name="Take back")).to_be_visible()
    press(page, "ArrowLeft")
    expect(page.locator(".answer .yes")).to_have_count(len(logged["labels"]))
    press(page, "0", "Enter")
    expect(page.get_by_text("Saved: no label applies.")).to_be_visible()
    assert result(server, desk)["t1"]["labels"] == []


def test_a_new_label_is_never_saved_unseen_and_is_suggested_for_the_next_record(blank, page):
    blank.post("/queue", [{"text": f"espresso beans {n}"} for n in range(3)])
    blank.open("review")
    expect(record(page)).to_contain_text("espresso")
    press(page, "Enter")
    expect(page.get_by_text("Choose a label, or press 0")).to_be_visible()
    page.keyboard.type("coffee")
    expect(page.get_by_role("option", name="coffee new label")).to_be_visible()
    press(page, "Enter", "Enter")
    expect(page.locator(".progress")).to_contain_text("1 answered")
    expect(page.locator(".answer li")).to_have_attribute("data-label", "coffee")

    # The list waits for a pause in the typing, so with the clock stopped Enter comes before it.
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.keyboard.type("cofee")
    press(page, "Enter", "Enter")
    expect(page.get_by_label("Add a label")).to_have_value("cofee")
    press(page, "Escape")
    page.keyboard.type("coff")
    press(page, "Enter", "Enter")
    expect(page.locator(".progress")).to_contain_text("2 answered")
    assert blank.get()["labels"] == 1


def test_two_tabs_get_different_records_and_one_that_is_gone_is_not_saved(desk, page, server):
    desk.post("/queue", [{"id": id_, "text": f"{TEXT} {id_}"} for id_ in ("first", "second")])
    desk.open("review")
    mine = record(page).locator(".origin bdi").inner_text()
    other = page.context.new_page()
    other.goto(page.url)
    expect(record(other).locator(".origin")).to_have_text(({"first", "second"} - {mine}).pop())

    server.replica.log.queue.remove(desk.name, [mine])
    press(page, "Enter")
    expect(page.get_by_text("may have been removed or erased")).to_be_visible()
    expect(page.get_by_text("No record is free")).to_be_visible()
    press(other, "ArrowRight")
    expect(other.get_by_text("Skipped.")).to_be_visible()
    assert desk.get()["examples"] == 241


def test_with_one_label_a_choice_replaces_the_last_or_none_applies(blank, page, server):
    server.http.patch(f"/v1/models/{blank.name}", json={"one_label": True}).raise_for_status()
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
    blank.teach(pair * 49)
    for _ in range(10):  # Without traffic, feedback that only confirms shows no precision.
        blank.post("/predict", {"text": "icing"})
    blank.teach(pair)
    blank.open("review")
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    dropped = page.evaluate_handle(
        "t => { const d = new DataTransfer(); d.items.add(new File([t], 'new.csv')); return d }",
        "id;title\n1;=rye\n2;icing\n3;espresso\n",
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="Add to the queue").click()
    expect(page.locator(".progress")).to_contain_text("3 to do")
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
    assert blank.get()["examples"] == 100

    page.get_by_role("button", name="Remove…").click()
    page.get_by_label("still to do").check()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("The queue is empty")).to_be_visible()


def test_a_typed_code_is_a_label_and_a_second_tab_is_another_reviewer(desk, page, server):
    codes = ["311811", "332911", "334512", "311812"]
    desk.post("/feedback?wait=true", [{"text": "valves", "labels": codes}] * 20)
    desk.post("/queue", [{"id": name, "text": f"valves {name}"} for name in ("first", "second")])
    desk.open("review")
    expect(record(page)).to_be_focused()
    with page.context.expect_page() as opened:
        page.evaluate("void window.open(location.href)")
    expect(record(opened.value)).to_be_visible()
    assert record(opened.value).inner_text() != record(page).inner_text()
    page.bring_to_front()
    marked = page.locator(".answer .yes").count()
    page.keyboard.type("332911")
    expect(page.locator(".finder").get_by_role("option", selected=True)).to_contain_text("332911")
    expect(page.locator(".answer .yes")).to_have_count(marked)
