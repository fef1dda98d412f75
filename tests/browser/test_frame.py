"""What holds on every page: keys, models, failures, and users' text as text."""

import pytest
from playwright.sync_api import Error, expect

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
    landmarks |= {"History": "<b>bold</b>", "Files": "Choose a file", "Settings": "max_memory"}
    for name, landmark in (landmarks | {"Labels": MARKUP}).items():
        page.get_by_role("link", name=name, exact=True).click()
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
    expect(page.get_by_role("alert")).to_have_text(
        server.http.get("/v1/models/absent").json()["detail"]
    )


def test_an_outage_is_shown_and_the_page_recovers(desk, page):
    desk.open("try")
    text = page.get_by_label("Text", exact=True)
    text.fill("paper jam")
    expect(page.locator(".ranking .name").first).to_have_text("printer")
    page.context.set_offline(True)
    text.fill("my payslip")
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")
    expect(page.locator(".ranking .name")).to_have_count(0)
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
        page.get_by_role("link", name="History").click()
        with page.expect_download() as saved:  # A download must carry the key too.
            page.get_by_role("button", name="Export as JSON Lines").click()
        assert saved.value.suggested_filename == "books-history.jsonl"
        page.goto("about:blank")


def test_a_key_is_asked_for_when_one_is_needed(tmp_path, page):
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

        page.get_by_label("Text", exact=True).fill("rye sourdough")
        page.get_by_label("Add a label").fill("bread")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("needs a key with the write scope")
        enter(ADMIN)
        expect(page.get_by_role("button", name="Confirm bread")).to_be_visible()

        page.reload()
        expect(page.get_by_text("This model has 1 label.")).to_be_visible()
        assert page.evaluate("localStorage.length") == 0
        page.goto("about:blank")
