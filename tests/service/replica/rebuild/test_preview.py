"""A rebuild says truly what it would lose, and loses it only with consent."""

import pytest

from oplt_service.replica.rebuild import spool
from oplt_service.replica.state.state import SKIPPED_KEPT
from tests.service.replica.rebuild.driving import JUNK, RECORDS, WITHOUT_BOT
from tests.service.sites import example


def preview(m, **order):
    return m.call("POST", "/rebuild/preview", json=order).json()


def refusal(m, **order):
    reply = m.http.post(f"{m.path}/rebuild", json=order)
    return reply.status_code, reply.json().get("code")


@pytest.mark.parametrize("is_renamed", [False, True])
def test_one_label_drops_examples_and_labels(m, is_renamed):
    m.teach(RECORDS[:5], [example(number, labels=["l1", "second"]) for number in range(3)])
    if is_renamed:
        m.edit("rename", label="l2", to="two")
    foreseen, digest = preview(m, one_label=True), m.digest()
    assert (foreseen["counts"]["examples"], foreseen["counts"]["refused"]) == (5, 3)
    assert (foreseen["first_lost_labels"], len(foreseen["losses"])) == (["second"], 2)
    assert refusal(m, one_label=True) == (409, "loss_not_accepted")
    assert m.digest() == digest
    assert m.rebuild(one_label=True, accept_loss=True)["counts"] == foreseen["counts"]
    assert "second" not in m.labels()
    # They are lost already, so a later rebuild needs no consent.
    assert preview(m, seed=1)["counts"] == m.rebuild(seed=1)["counts"]


def test_all_that_a_rebuild_refuses_is_counted_as_skipped_once(m):
    refused = [example(number, labels=["l1", "l2"]) for number in range(SKIPPED_KEPT + 10)]
    m.teach(RECORDS[:2], refused[:500], refused[500:])
    for order in {"one_label": True, "accept_loss": True}, {}:
        m.rebuild(**order, accept_worse=True)
        assert m.call("GET").json()["skipped"] == len(refused)


def test_a_ceiling_below_the_models_size_drops_weights(m):
    m.teach([example(n, text=" ".join(f"w{n}x{i}" for i in range(200))) for n in range(100)])
    size = m.call("GET").json()["memory_bytes"]
    assert preview(m, max_memory=20 * size)["losses"] == []
    (loss,) = preview(m, max_memory=size // 2)["losses"]
    assert ("would drop" in loss, "accept_loss" in loss) == (True, False)
    assert refusal(m, max_memory=size // 2) == (409, "loss_not_accepted")


def test_what_an_undo_names_is_told_but_needs_no_consent(m):
    m.teach(RECORDS[:3], JUNK)
    foreseen = preview(m, one_label=True, **WITHOUT_BOT)
    assert (foreseen["first_lost_labels"], foreseen["losses"]) == (["spam"], [])
    m.rebuild(one_label=True, **WITHOUT_BOT)


def test_a_full_disk_is_named_and_invites_a_retry(m, monkeypatch):
    m.teach(RECORDS[:5])
    monkeypatch.setattr(spool, "_SCHEMA", "PRAGMA max_page_count = 1;" + spool._SCHEMA)
    for method, path in ("POST", "/rebuild/preview"), ("GET", "/history/export"):
        reply = m.http.request(method, m.path + path)
        assert (reply.status_code, "disk is full" in reply.json()["detail"]) == (503, True)
