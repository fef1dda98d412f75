"""The line above every page."""

from playwright.sync_api import expect

from tests.service.sites import MODEL, Site, example


def test_it_says_why_feedback_is_refused_for_as_long_as_it_is(page, tmp_path):
    with Site(tmp_path, max_lag=1) as site:
        replica, health = site.start(), page.locator("#health")
        with replica.served.paused():
            replica.http.post(f"{MODEL}/feedback", json=example(1))
            page.goto(replica.url)
            expect(health).to_contain_text("Refusing feedback")
            expect(health).to_contain_text("max_lag is 1")
        expect(health).to_contain_text("Up to date")
        expect(health).not_to_contain_text("max_lag")
        page.close()
