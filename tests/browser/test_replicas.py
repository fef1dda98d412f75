"""The console of a service as it is run in earnest: on Redis, with two replicas or with S3."""

import json

from playwright.sync_api import expect

from tests.browser.driving import button, press, record, shown_id
from tests.service.conftest import s3_server, s3_url  # noqa: F401
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import Site


def test_two_reviewers_on_two_replicas_answer_each_record_once(tmp_path, redis_server, page):
    with Site(tmp_path, redis_server) as site:
        replicas, tabs = (site.start(), site.start()), (page, page.context.new_page())
        model, given = Model(replicas[0].http), {}
        model.teach([{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}])
        model.call("POST", "/queue", json=[{"id": f"r{n}", "text": f"order {n}"} for n in range(6)])
        for tab, replica in zip(tabs, replicas, strict=True):
            tab.goto(f"{replica.url}/#/default/review")

        def answer(tab, label):
            given[shown_id(tab)] = [label]
            press(tab, "0")
            tab.keyboard.type(label)
            press(tab, "Enter")
            expect(tab.locator(".answer .yes")).to_have_attribute("data-label", label)

        for _ in range(3):
            answer(tabs[0], "bread")
            answer(tabs[1], "cake")
            for tab in tabs:
                press(tab, "Enter")
            for tab in tabs:
                expect(button(tab, "Take back")).to_be_enabled()
        press(tabs[1], "ArrowLeft")
        expect(record(tabs[1])).to_be_visible()
        answer(tabs[1], "bread")
        press(tabs[1], "Enter")
        expect(tabs[1].get_by_text("Every record is done")).to_be_visible()

        rows = map(json.loads, model.call("GET", "/queue/records").text.splitlines())
        assert {row["id"]: row["labels"] for row in rows} == given
        assert len(given) == 6
        assert replicas[0].digest() == replicas[1].digest()
        assert model.examples_by_label() == {"bread": 5, "cake": 3}
        for tab in tabs:
            tab.close()


def test_an_undo_and_an_erasure_on_redis_with_s3(tmp_path, redis_server, s3_url, page):  # noqa: F811
    with Site(tmp_path, redis_server, store_url=s3_url) as site:
        replica = site.start()
        model = Model(replica.http)
        for source in ("staff", "crawler"):
            records = [{"id": f"{source}{n}", "text": f"{source} note {n}"} for n in range(3)]
            model.teach([one | {"labels": [source], "source": source} for one in records])
        replica.snapshot()
        archived = set(replica.replica.store.list("models/default/snapshots"))

        page.goto(f"{replica.url}/#/default/history")
        button(page, "Undo crawler").click()
        button(page.get_by_role("dialog", name="Undo 3 examples"), "Undo").click()
        expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
        assert model.examples_by_label() == {"staff": 3}

        page.get_by_role("link", name="History").first.click()
        page.get_by_label("Records to erase").fill("staff1")
        button(page, "Erase").click()
        button(page, "Erase for good").click()
        expect(page.get_by_text("is done: 1 example erased.")).to_be_visible(timeout=120_000)
        expect(page.locator(".excerpt")).to_have_count(5)
        assert model.examples_by_label() == {"staff": 2}
        assert "staff note 1" not in model.call("GET", "/history").text + str(
            site.redis.xrange(site.stream)
        )
        assert archived.isdisjoint(replica.replica.store.list("models/default/snapshots"))
        page.close()
