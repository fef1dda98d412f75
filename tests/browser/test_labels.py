"""The label list with its edits, and the tree."""

import re

from playwright.sync_api import expect


def edit(page, button, value=None):
    page.get_by_role("button", name=button, exact=True).press("Enter")
    if value:
        page.keyboard.insert_text(value)
    page.get_by_role("dialog").get_by_role("button", name=button.split()[0]).press("Enter")


def labels(model):
    return {info["label"]: info for info in model.get("/labels")["labels"]}


def test_the_list_is_paged_and_searched(desk, page):
    desk.open("labels")
    names = page.get_by_role("rowheader")
    expect(names).to_have_text(list(labels(desk))[:25])
    page.get_by_role("button", name="Next").press("Enter")
    expect(names).to_have_text(list(labels(desk))[25:])
    expect(page.get_by_role("button", name="Next")).to_be_focused()
    page.get_by_label("Search labels").fill("PRINT")
    expect(names).to_have_text(["printer"])
    page.get_by_label("Search labels").fill("&limit=#")
    expect(page.get_by_text("No label matches")).to_be_visible()


def test_each_edit_reaches_the_model_and_a_refused_one_says_why(desk, page):
    before = labels(desk)
    desk.open("labels")
    edit(page, "Rename wifi", "email")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
        "That name is already a label"
    )
    page.keyboard.press("Escape")

    edit(page, "Rename wifi", "network")
    expect(page.get_by_role("rowheader", name="network")).to_be_visible()
    edit(page, "Merge vpn", "network")
    expect(page.get_by_role("rowheader", name="vpn")).to_have_count(0)
    edit(page, "Retire laptop")
    expect(page.get_by_role("button", name="Restore laptop")).to_be_focused()
    after = labels(desk)
    assert after.keys() == before.keys() - {"wifi", "vpn"} | {"network"}
    assert after["laptop"]["retired"]

    edit(page, "Restore laptop")
    expect(page.get_by_role("button", name="Retire laptop")).to_be_focused()
    assert not labels(desk)["laptop"]["retired"]


def test_a_vocabularys_label_is_renamed_and_keeps_its_id(desk, page):
    desk.give_names({"wifi": "Wireless"})
    desk.open("labels")
    edit(page, "Rename Wireless", " ")
    expect(page.get_by_role("alert")).to_have_text("That name must not be blank.")
    page.get_by_label("New name").fill("Radio network")
    page.keyboard.press("Enter")
    expect(page.get_by_role("rowheader", name="Radio network wifi")).to_be_visible()
    assert labels(desk)["wifi"]["name"] == "Radio network"


def test_a_search_follows_a_rename_finds_the_retired_and_survives_back(desk, page):
    desk.post("/labels/retire", {"label": "vpn"})
    desk.open("labels")
    names, search = page.get_by_role("rowheader"), page.get_by_label("Search labels")
    search.fill("wifi")
    expect(names).to_have_text(["wifi"])
    edit(page, "Rename wifi", "wireless")
    expect(names).to_have_text(["wireless"])
    page.get_by_role("link", name="Tree").click()
    page.go_back()
    expect(search).to_have_value("wifi")
    expect(names).to_have_text(["wireless"])
    search.clear()
    page.get_by_label("Only retired").check()
    expect(names).to_have_text(["vpn retired"])


def test_a_merge_takes_a_display_name_and_refuses_a_typo(desk, page):
    desk.give_names({"wifi": "Wireless"})
    before = labels(desk)
    desk.open("labels")
    edit(page, "Merge vpn", "zzz")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("from the list")
    page.get_by_role("button", name="Cancel").click()
    edit(page, "Merge vpn", "wireless")
    expect(page.get_by_text("Merged “vpn” into “Wireless”.")).to_be_visible()
    assert labels(desk).keys() == before.keys() - {"vpn"}


def test_the_tree_is_walked_with_the_arrow_keys(desk, page):
    root = desk.get("/tree")
    groups = [child for child in root["children"] if child["label"] is None]
    desk.open("tree?node=99999")  # As in a link from before a rebuild.
    items = page.get_by_role("treeitem")
    expect(items).to_have_count(1 + root["total"])
    group = page.locator(f"[aria-labelledby=node-{groups[0]['id']}]")
    items.first.focus()
    for key in ["ArrowDown"] * (1 + root["children"].index(groups[0])) + ["ArrowRight"]:
        page.keyboard.press(key)
    expect(items).to_have_count(1 + root["total"] + groups[0]["children"])
    page.keyboard.press("ArrowRight")
    expect(group.get_by_role("treeitem").first).to_be_focused()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(group).to_be_focused()
    expect(items).to_have_count(1 + root["total"])


def test_a_wide_node_is_fetched_a_page_at_a_time_and_still_shows_a_far_leaf(server, blank, page):
    flat = {"growth": "root", "arity": 200}
    server.http.patch(f"/v1/models/{blank.name}", json=flat).raise_for_status()
    blank.teach([{"text": f"word{n}", "labels": [f"label {n}"]} for n in range(120)])
    last = blank.get("/tree?offset=119")["children"][0]
    blank.open(f"tree?node={last['id']}")
    leaves = page.get_by_role("treeitem", name=re.compile(r"^label \d+$"))
    expect(page.get_by_role("treeitem", name=last["label"], exact=True)).to_be_focused()
    expect(leaves).to_have_count(51)
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    expect(leaves).to_have_count(101)
    page.get_by_text("Show more").click()
    expect(page.get_by_text("Show more")).to_have_count(0)
    expect(leaves).to_have_count(120)
