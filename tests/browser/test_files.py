"""Teaching from a file, tagging one, and importing a vocabulary."""

import csv
import os
import time

from playwright.sync_api import expect

from tests.browser.driving import button
from tests.browser.driving import choose_file as choose

TABLE = "Nr;Wunsch;Fach\n1;Rye starter;bread\n2;<i>Sponge</i>;cake\n3;Green leaves;\n"


def test_a_table_is_explained_and_then_taught_once(blank, page):
    blank.open("files")
    card = choose(page, "Teach from a file", "desk.csv", TABLE)
    expect(card.get_by_role("alert")).to_contain_text("Choose which column holds the text")
    expect(card.get_by_role("row", name="Fach")).to_contain_text("bread · cake")
    card.get_by_label("Role of Wunsch").select_option("Text")
    expect(card.get_by_role("alert")).to_have_text("Choose which column holds the labels.")
    card.get_by_label("Role of Fach").select_option("Labels")
    expect(card).to_contain_text("2 examples with 2 labels")
    expect(card).to_contain_text("left out 1 row that is not labelled yet")
    expect(card.get_by_role("cell", name="<i>Sponge</i>", exact=True)).to_be_visible()
    assert blank.get()["examples"] == 0

    button(card, "Teach").click()
    expect(card.get_by_role("status")).to_contain_text("2 learned")
    choose(page, "Teach from a file", "desk.csv", TABLE)
    button(card, "Teach").click()
    expect(card.get_by_role("status")).to_contain_text("2 had been sent before")
    assert blank.get("/history/counts?source=desk.csv")["taught"] == blank.get()["examples"] == 2
    card.get_by_role("button", name="Teach it again anyway").click()
    page.get_by_role("button", name="Teach again").click()
    expect(page.locator("#health")).to_contain_text("4 examples")


def test_the_preview_warns_before_anything_is_queued(blank, page):
    blank.open("review")
    card = choose(page, "Add records", "none.csv", "Ticket ID,text\n")
    add = card.get_by_role("button", name="Add to the queue")
    expect(card.get_by_role("alert")).to_contain_text("none.csv")
    expect(add).to_be_hidden()

    choose(page, "Add records", "new.csv", "Ticket ID,text\nT-1,rye\nT-2,\nT-3,icing\n")
    expect(card).to_contain_text("1 of 3 rows have no text.")
    card.get_by_label("Role of Ticket ID").select_option("Not used")
    expect(card).to_contain_text("These records have no ids")
    card.get_by_label("Role of Ticket ID").select_option("Record id")
    expect(card.get_by_role("cell", name="T-3", exact=True)).to_be_visible()
    expect(card).not_to_contain_text("have no ids")
    expect(card).not_to_contain_text("--")
    assert blank.get("/queue")["bytes"] == 0
    add.click()
    expect(page.locator(".origin")).to_contain_text("T-")
    expect(card.get_by_role("status")).to_contain_text("Added 3 records.")
    expect(card.get_by_label("Role of Ticket ID")).to_be_hidden()
    expect(add).to_be_hidden()


def test_choosing_one_tables_columns_does_not_cost_the_next_one_its_ids(blank, page):
    blank.open("files")
    card = choose(page, "Teach from a file", "a.csv", "Wunsch,tags\nRye,bread\n")
    card.get_by_label("Role of Wunsch").select_option("Text")
    expect(card.get_by_label("Role of tags")).to_have_value("label_column")
    button(card, "Teach").click()
    expect(card.get_by_role("status")).to_contain_text("1 learned")
    choose(page, "Teach from a file", "b.csv", "id,Wunsch,tags\nr7,Sponge,cake\n")
    expect(card.get_by_label("Role of id")).to_have_value("id_column")
    card.get_by_label("Role of id").select_option("Not used")
    expect(card.get_by_role("columnheader", name="Id", exact=True)).to_have_count(0)
    button(card, "Teach").click()
    expect(card.get_by_role("status")).to_contain_text("1 learned")
    assert blank.get("/history/counts?id=r7")["taught"] == 0


def test_the_preview_warns_of_rows_that_a_model_with_one_label_refuses(blank, page):
    blank.configure(one_label=True)
    blank.open("files")
    card = choose(page, "Teach from a file", "a.csv", "text,labels\nRye,bread\nBun,bread|cake\n")
    expect(card).to_contain_text("1 of 2 rows have several labels where the model takes one")


def test_a_dropped_file_with_a_bad_line_cannot_be_taught_until_that_is_skipped(blank, page):
    blank.open("files")
    card = page.get_by_role("region", name="Teach from a file")
    dropped = page.evaluate_handle(
        "t => { const d = new DataTransfer(); d.items.add(new File([t], 'a.jsonl')); return d }",
        '{"text": "rye", "labels": ["bread"]}\n{"text": "icing", "lab\n',
    )
    card.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(card.get_by_role("alert")).to_contain_text("a.jsonl, line 2")
    expect(card.get_by_role("button", name="Teach", exact=True)).to_be_hidden()
    card.get_by_label("Skip bad").check()
    card.get_by_role("button", name="Teach", exact=True).click()
    expect(card.get_by_role("status")).to_contain_text("1 learned")


def test_a_file_that_is_too_large_or_was_saved_again_says_so(blank, page, tmp_path):
    blank.open("files")
    card, file = page.get_by_role("region", name="Teach from a file"), tmp_path / "a.txt"
    file.write_bytes(b"__label__bread rye\n" * 2_000_000)
    card.locator("[type=file]").set_input_files(file)
    expect(card.get_by_role("alert")).to_contain_text("max_body_size")
    file.write_text("__label__bread rye\n")
    card.locator("[type=file]").set_input_files(file)
    expect(card).to_contain_text("1 example with 1 label")
    file.write_text("__label__cake sponge with icing\n")
    os.utime(file, (0, time.time() + 60))
    card.get_by_role("button", name="Teach", exact=True).click()
    expect(card.get_by_role("alert")).to_contain_text("The file has changed")


def test_a_sorted_file_is_pointed_out_to_a_model_without_refits(server, blank, page):
    server.http.patch(f"/v1/models/{blank.name}", json={"preset": "fast"}).raise_for_status()
    blank.open("files")
    card = choose(page, "Teach from a file", "a.txt", "__label__a x\n" * 50 + "__label__b y\n" * 50)
    expect(card).to_contain_text("seem sorted by label")


def test_a_tagged_file_is_downloaded(desk, page):
    desk.open("files")
    card = choose(page, "Tag a file", "new.csv", "id,text\n7,=paper jam\n")
    card.get_by_label("Most labels").fill("1")
    with page.expect_download() as saved:
        card.get_by_role("button", name="Tag and download").click()
    assert saved.value.suggested_filename == "new-tagged.csv"
    [row] = csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert (row["id"], row["text"], row["suggested_labels"]) == ("7", "'=paper jam", "printer")


def test_a_vocabulary_shows_its_changes_before_it_is_imported(blank, page):
    blank.give_names({"gnd:1": "Loaves"})
    blank.open("files")
    edition = "uri,label_en,label_de\ngnd:1,Bread,Brot\ngnd:2,Cake,Kuchen\n"
    card = choose(page, "Import a vocabulary", "v.csv", edition)
    expect(card.get_by_role("row", name="Adds").locator(".tag")).to_have_text(["Cake"])
    expect(card).to_contain_text("Loaves → Bread")
    card.get_by_text("Change how it is read").click()
    card.get_by_label("Language").fill("de")
    page.keyboard.press("Tab")
    expect(card).to_contain_text("Loaves → Brot")
    assert blank.get("/vocabulary")["labels"][0]["name"] == "Loaves"
    card.get_by_role("button", name="Import").click()
    expect(card.get_by_role("status")).to_contain_text("Imported 2 labels")
    assert blank.get("/vocabulary")["labels"][0]["name"] == "Brot"
