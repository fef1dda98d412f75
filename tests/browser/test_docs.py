"""/docs, with no other host in reach."""

from playwright.sync_api import expect

from tests.service.inprocess import serving

KEY = "w" * 16


def test_a_call_can_be_tried_as_it_is_offered_once_a_key_is_given(tmp_path, page):
    with serving(tmp_path, api_keys=f"write:{KEY}") as locked:
        page.goto(locked.url)
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("link", name="API").click()
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(KEY)
        page.keyboard.press("Enter")
        page.locator(".auth-container").get_by_role("button", name="Close").click()

        page.locator("#operations-learn-feedback").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"accepted": 1')
        page.goto("about:blank")
