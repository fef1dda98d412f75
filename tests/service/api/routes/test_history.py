"""Listing, counting and exporting what a model was taught."""

from datetime import UTC, datetime, timedelta

import pytest

from oplt_service.api.routes import history
from tests.service.processes import until
from tests.service.replica.rebuild.driving import GOOD, JUNK, RECORDS, WITHOUT_BOT, Model, learned
from tests.service.sites import Site, example, run


@pytest.fixture
def m(service, model):
    return Model(service.http, model)


def listed(m, **query):
    return [one["example"] for one in m.call("GET", "/history", params=query).json()["examples"]]


def counted(m, **query):
    return m.call("GET", "/history/counts", params=query).json()


def test_retries_and_refusals_do_not_count_and_corrections_do(m):
    m.configure(max_labels=12)
    corrected = GOOD[0] | {"labels": ["l1"]}
    m.teach(GOOD[:10], GOOD[5:10], corrected)
    m.teach(JUNK, JUNK, key="k")
    assert m.teach(example(30, labels=["one", "too many"]), example(3))["learned"] == 1
    assert listed(m) == [example(3), *JUNK[::-1], corrected, *GOOD[9::-1]]
    counts = counted(m, limit=3)
    assert counts["taught"] == m.call("GET").json()["examples"] + 1 == 17
    assert [(row["source"], row["taught"]) for row in counts["sources"]] == [
        ("staff", 11),
        ("bot", 5),
        (None, 1),
    ]
    assert counts["labels"][0] == {"label": "spam", "taught": 5, "left_out": 0}
    assert sum(row["taught"] for row in counts["days"]) == 17
    assert (counts["cut"], counts["incomplete"]) == (["labels"], None)


def test_filters_and_pages(m):
    first, second = (m.teach(event)["position"] for event in (GOOD[:7], [*JUNK, example(1)]))
    assert listed(m, source="staff", label="l2") == listed(m, id="r2") == [GOOD[2]]
    assert listed(m, source="") == listed(m, label="l1", **{"from": second}) == [example(1)]
    assert listed(m, to=first) == GOOD[6::-1]
    day = datetime.fromtimestamp(int(first[:14]) / 1000, UTC).date()
    assert GOOD[0] in listed(m, to=str(day), **{"from": str(day)})
    assert listed(m, to=str(day - timedelta(1))) == []
    pages, query = [], {}
    while query.get("before", "") is not None:
        page = m.call("GET", "/history", params={"limit": 4} | query).json()
        pages.append([one["example"] for one in page["examples"]])
        query = {"before": page["next"]}
    assert [len(page) for page in pages] == [4, 4, 4, 1]
    assert [one for page in pages for one in page] == listed(m)


@pytest.mark.parametrize(
    "query", ["from=yesterday", "to=2026-12", "before=5-5", "to=2026-01-01&from=2026-01-02"]
)
def test_a_bad_filter_is_named(call, query):
    assert call("GET", f"/history?{query}", 422).startswith(query.partition("=")[0])


def test_what_a_rebuild_left_out_is_marked_once_and_not_exported(m):
    mixed = [GOOD[0], JUNK[0], GOOD[1]]
    m.teach(mixed, mixed, key="k")
    m.rebuild(**WITHOUT_BOT)
    m.teach(JUNK[1])
    page = m.call("GET", "/history").json()["examples"]
    assert [one["example"] for one in page] == [JUNK[1], *mixed[::-1]]
    assert [one["left_out"] for one in page] == [False, False, True, False]
    assert listed(m, status="left_out") == [JUNK[0]]
    assert {"source": "bot", "taught": 1, "left_out": 1} in counted(m)["sources"]
    assert m.call("GET", "/history/export").headers["Oplt-Examples"] == "3"


def test_an_export_teaches_the_same_again_under_the_present_names(m, service, tmp_path, capsys):
    odd = {"text": {"title": "=ä\u2028\n"}, "features": {"n": 0.5}, "labels": ["l1", "l2"]}
    taught = [*GOOD[:5], odd, example(7, partial=True, rejected=["l0"])]
    m.teach(taught)
    flags, file = ["--url", service.url, "--model", m.name], tmp_path / "history.jsonl"
    assert run("history", *flags, "--export", str(file)) == 0
    assert run("train", str(file), "-o", str(tmp_path / "model")) == 0
    assert type(same := learned(taught)).load(tmp_path / "model").digest() == same.digest()
    m.edit("merge", labels=["l1", "l2"], into="both")
    assert listed(m, label="l1") == listed(m, label="both")
    assert listed(m, label="both")[0] == odd | {"labels": ["both"]}
    capsys.readouterr()
    assert run("history", *flags, "--label", "both") == run("history", *flags, "--list") == 0
    shown = capsys.readouterr().out
    assert "3 examples taught." in shown
    assert "l7, not l0" in shown


def test_it_reads_the_archive_and_says_what_is_missing(tmp_path, monkeypatch):
    with Site(tmp_path) as site:
        replica = site.start()
        m = Model(replica.http)
        for start in range(0, 40, 10):
            m.teach(RECORDS[start : start + 10])
            replica.snapshot()
        assert (listed(m), counted(m)["incomplete"]) == (RECORDS[39::-1], None)
        site.segments()[-2].write_bytes(b"damaged")
        counts = counted(m)
        assert 0 < counts["taught"] < 40
        assert "lacks the events" in counts["incomplete"]
        assert m.call("GET", "/history/export").headers["Oplt-Incomplete"] == counts["incomplete"]
        monkeypatch.setattr(history, "_PAGE_BYTES", 1)
        assert listed(m) == [RECORDS[39]]
        m.import_(learned(GOOD[:3]))
        m.teach(JUNK)
        assert (counted(m)["taught"], "imported" in counted(m)["incomplete"]) == (5, True)


def test_a_bad_source_is_flagged_until_it_is_erased_and_is_then_named_nowhere(m, service, capsys):
    m.configure(sample_every=1)
    honest = [example(number % 10, source="staff") for number in range(200)]
    m.teach(honest, [example(n, labels=[f"l{(n + 3) % 10}"], source="bot") for n in range(10)] * 2)
    run("status", "--url", service.url)
    assert f"{m.name}: The source 'bot' has disagreed" in capsys.readouterr().out
    assert f'oplt_flagged_sources{{model="{m.name}"}} 1.0' in service.http.get("/metrics").text
    assert [row["flagged"] for row in m.call("GET", "/quality").json()["sources"]] == [True, False]
    m.call("POST", "/erase", json={"source": "bot"})
    until(lambda: m.call("GET", "/erase").json()["state"] == "done")
    for path in ("", "/quality", "/history", "/history/counts"):
        assert "bot" not in m.call("GET", path).text
    assert counted(m)["taught"] == 200
