"""Erasures of release 0.2.0, which logged hashes without a key and kept nothing out."""

from oplt_service.events import Erase, Position
from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.erasure.survey import Survey
from oplt_service.replica.state.erasure import Erasure, name_hash
from tests.service.processes import until
from tests.service.replica.rebuild.driving import RECORDS
from tests.service.sites import example


def test_their_names_are_kept_out_unless_they_were_sent_again(running, m, monkeypatch):
    served, sent = running.replica.models[m.name], [example(1, source=s) for s in ("gone", "back")]
    m.teach(RECORDS[:2], sent)
    ids, sources = ([name_hash(n, "") for n in names] for names in (["r0", "r1"], ["gone", "back"]))
    monkeypatch.setattr(Survey, "rows", lambda *_: [])  # As if that release had finished it.
    with monkeypatch.context() as patch:
        patch.setattr(Eraser, "advance", lambda _: None)
        patch.setattr(running.replica.writer, "check_lag", lambda _: None)
        running.replica.writer.append(served, Erase(ids=ids, sources=sources))
        assert "erased" not in m.teach([RECORDS[1], sent[1]])
    until(lambda: served.is_settled)
    assert "2 have been sent again" in m.call("GET").json()["warnings"][0]
    later = [example(9, id="r0"), example(9, source="gone")]
    assert m.teach(later)["erased"] == 2
    assert m.teach([example(9, id="r1"), example(8, source="back")])["learned"] == 2
    m.call("POST", "/erase/admit", json={"ids": ["r0"], "source": "gone"})
    assert m.teach(later)["learned"] == 2


def test_a_warning_says_when_their_names_are_no_longer_stored(running, m):
    served = running.replica.models[m.name]
    m.teach(RECORDS[:2])
    with served.paused():  # All that a snapshot has of an erasure from before an emptying.
        at = Position(1, 0)
        served.state.erasures = [Erasure(at, [], [], False, {"ids": 1}, rebuilt=at, ended=at)]
    until(lambda: served.is_settled)
    assert "Erase those ids again" in m.call("GET").json()["warnings"][0]
    m.erase(ids=["gone"])
    assert m.teach(example(9, id="gone"))["erased"] == 1
