"""What holds on every page: keys, models, failures, and users' text as text."""

import pytest
from playwright.sync_api import Error, expect

from tests.browser.driving import PHONE, Held, add_new_label, button
from tests.service.inprocess import serving

MARKUP = "<img src=x onerror=alert(1)>" + "w" * 80
READ, ADMIN = "r" * 16, "a" * 16


def test_users_text_stays_text_and_fits_a_narrow_screen(blank, page):
    blank.teach([{"text": "<b>bold</b> " + "x" * 90, "labels": [MARKUP]}] * 8)
    blank.give_names({MARKUP: "<i>name</i>"})
    page.set_viewport_size({"width": 340, "height": 700})
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("<b>bold</b> " + "x" * 90)

    landmarks = {"Try": MARKUP, "Tree": MARKUP, "Quality": "not known", "Rebuild": "not been"}
    landmarks |= {"History": "<b>bold</b>", "Files": "Choose a file", "Settings": "Max memory"}
    for name, landmark in (landmarks | {"Labels": MARKUP}).items():
        page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator("main")).to_contain_text(landmark)
        assert page.locator("main img, main i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    page.get_by_role("button", name="Rename <i>name</i>").click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text("Rename “<i>name</i>”")


def test_the_policy_lets_no_string_become_markup(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


def test_assets_are_revalidated_and_nothing_else_is_served(server):
    tag = server.http.get("/console/main.js").headers["etag"]
    assert server.http.get("/console/main.js", headers={"If-None-Match": tag}).status_code == 304
    assert server.http.get("/console/base.css", headers={"If-None-Match": tag}).status_code == 200
    assert server.http.get("/console/..%2Fconfig.py").status_code == 404


def test_the_picker_changes_the_model_and_keeps_the_page(desk, server, page):
    page.goto(f"{server.url}/#/default/labels")
    expect(page.get_by_text("No labels yet")).to_be_visible()
    page.get_by_label("Model", exact=True).select_option(desk.name)
    expect(page.get_by_role("rowheader", name="laptop")).to_be_visible()
    expect(page.locator("#health")).to_contain_text("241 examples")
    page.goto(f"{server.url}/#/absent/tree")
    expect(page.locator("main")).to_contain_text("There is no model “absent”")


def test_a_long_name_is_shown_whole_on_a_phone(server, page):
    name = "tickets-of-the-help-desk-in-the-northern-region-2026-spring"
    server.http.put(f"/v1/models/{name}").raise_for_status()
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#/{name}/try")
    expect(page.locator("#health").get_by_text(name)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_service_that_hangs_is_not_called_up_to_date(blank, page):
    page.clock.install()
    blank.open("try")
    health, hanging = page.locator("#health"), []
    expect(health).to_contain_text("Up to date")
    with page.expect_request(f"**/{blank.name}"):
        page.route(f"**/{blank.name}", lambda route: hanging.append(route))
    page.clock.fast_forward(11_000)
    expect(health).to_contain_text("The service does not answer.")
    expect(health).not_to_contain_text("Up to date")
    page.unroute_all()
    page.clock.fast_forward(11_000)
    expect(health).to_contain_text("Up to date")


def test_each_page_that_is_opened_during_an_outage_recovers(desk, page):
    page.clock.install()
    desk.open("try")
    expect(page.get_by_text("This model has 30 labels")).to_be_visible()
    landmarks = {"Tree": "All labels", "History": "241 examples taught", "Rebuild": "huffman"}
    landmarks |= {"Labels": "laptop", "Quality": "95% interval", "Settings": "Max memory"}
    for name, landmark in (landmarks | {"Review": "The queue is empty"}).items():
        page.context.set_offline(True)
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_role("alert").first).to_have_text("The service does not answer.")
        page.context.set_offline(False)
        page.clock.fast_forward(8000)
        expect(page.locator("main")).to_contain_text(landmark)
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_dialog_offers_no_cancel_while_it_acts_and_goes_with_its_page(desk, page):
    desk.open("labels")
    dialog, slow = page.get_by_role("dialog"), Held(page, "**/labels/retire")
    button(page, "Retire wifi").click()
    button(dialog, "Retire").click()
    slow.wait()
    expect(dialog.get_by_role("button")).to_have_text(["Retire"])
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(dialog).to_be_visible()
    slow.lose_reply()
    expect(dialog.get_by_role("alert")).to_contain_text("It may or may not have done this.")
    expect(button(dialog, "Cancel")).to_be_visible()
    desk.open("tree")
    expect(dialog).to_have_count(0)


def test_an_outage_is_shown_and_the_page_recovers(desk, page):
    desk.open("try")
    text = page.get_by_label("Text", exact=True)
    text.fill("paper jam")
    expect(page.locator(".ranking .name").first).to_have_text("printer")
    page.context.set_offline(True)
    text.fill("my payslip")
    expect(page.get_by_role("alert").first).to_have_text("The service does not answer.")
    expect(page.locator(".ranking")).to_have_attribute("inert", "")
    page.context.set_offline(False)
    expect(page.locator(".ranking .name").first).to_have_text("payroll")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_refusal_that_no_key_would_change_asks_for_none(server, blank, page):
    # What the service answers a console that was opened under a domain name.
    origin = {"Origin": "https://other.example"}
    refusal = server.http.post(f"/v1/models/{blank.name}/predict", headers=origin)
    answer = {"status": refusal.status_code, "headers": dict(refusal.headers), "body": refusal.text}
    page.route("**/predict", lambda route: route.fulfill(**answer))
    blank.open("try")
    page.get_by_label("Text", exact=True).fill("rye")
    expect(page.get_by_role("alert")).to_contain_text("OPLT_ALLOWED_ORIGINS")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_key_for_one_model_opens_that_model_alone(tmp_path, page):
    with serving(tmp_path, api_keys=f"admin:{ADMIN},admin@books:{READ}") as locked:
        for name in ("books", "secret"):
            locked.http.put(f"/v1/models/{name}", headers={"Authorization": f"Bearer {ADMIN}"})
        page.goto(locked.url)
        page.get_by_label("API key", exact=True).fill(READ)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Model", exact=True).get_by_role("option")).to_have_text(["books"])
        expect(button(page, "New model")).to_be_hidden()
        page.get_by_role("link", name="History").click()
        with page.expect_download() as saved:  # A download must carry the key too.
            page.get_by_role("button", name="Export as JSON Lines").click()
        assert saved.value.suggested_filename == "books-history.jsonl"
        page.goto("about:blank")


def test_a_key_is_asked_for_and_each_page_offers_only_what_it_may_do(tmp_path, page):
    def enter(key):
        page.get_by_label("API key", exact=True).fill(key)
        page.keyboard.press("Enter")

    with serving(tmp_path, api_keys=f"read:{READ},admin:{ADMIN}") as locked:
        page.goto(locked.url)
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Enter a key").click()
        enter("wrong")
        expect(page.get_by_role("alert")).to_have_text("That is not one of this service's keys.")
        enter(READ)

        taught = {"id": "r1", "text": "rye", "labels": ["bread"], "source": "staff"}
        headers = {"Authorization": f"Bearer {ADMIN}"}
        locked.http.post("/v1/models/default/feedback?wait=true", json=taught, headers=headers)
        page.get_by_label("Text", exact=True).fill("rye sourdough")
        expect(page.get_by_role("link", name="Review")).to_be_hidden()
        for name, landmark, offered in [
            ("Try", "bread", ["Open a document…"]),
            ("Labels", "bread", []),
            ("History", "staff", ["Filter"]),
            ("Rebuild", "has not been rebuilt", []),
            ("Settings", "Max memory", []),
            ("Files", "Tag a file", ["Choose a file", "Choose a folder"]),
        ]:
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
            expect(page.locator("main")).to_contain_text(landmark)
            expect(page.locator("main").get_by_role("button")).to_have_text(offered)
            expect(page.get_by_role("alert")).to_have_count(0)

        page.get_by_role("link", name="Try").click()
        button(page, "Key").click()
        enter(ADMIN)
        add_new_label(page, "sour")
        expect(button(page, "Confirm sour")).to_have_attribute("aria-pressed", "true")

        page.reload()
        page.get_by_label("Text", exact=True).clear()
        expect(page.get_by_text("This model has 2 labels.")).to_be_visible()
        assert page.evaluate("localStorage.length") == 0
        page.goto("about:blank")
