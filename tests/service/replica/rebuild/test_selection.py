"""An undo of what the history's filters list."""

from oplt_service.replica.rebuild import selection
from tests.service.replica.rebuild.driving import GOOD, SPAM, rebuilt


def test_only_what_fits_all_filters_goes_and_no_later_merge_widens_that(m):
    m.teach(GOOD[:40])
    first = m.teach(GOOD[40:120] + SPAM[:5])["position"]
    m.teach(GOOD[43])  # A retry, which must not take its original's place.
    filters = {"source": "staff", "label": "l3", "from": first}
    shown = m.call("GET", "/history/counts", params=filters).json()
    m.teach(GOOD[120:])

    status = m.rebuild(without={"matching": filters | {"through": shown["position"]}})
    assert status["counts"]["left_out"] == status["without"][0]["examples"] == shown["taught"] == 2
    kept = [one for one in GOOD[:120] if one["id"] not in ("r43", "r83")]
    assert m.digest() == rebuilt(kept + SPAM[:5] + GOOD[120:]).digest()
    m.edit("merge", labels=["l4"], into="l3")
    assert m.rebuild(accept_worse=True)["counts"]["left_out"] == 2


def test_filters_that_fit_nothing_or_too_much_are_refused(m, monkeypatch):
    def preview(**without):
        return m.http.post(f"{m.path}/rebuild/preview", json={"without": without}).json()

    m.teach(GOOD[:5])
    monkeypatch.setattr(selection, "_MOST_NAMED", 4)
    assert "fits no example" in preview(matching={"source": ""})["detail"]
    assert "fits over 4" in preview(matching={"source": "staff"})["detail"]
    assert "names nothing" in preview(matching={})["detail"]
    for bound in "from", "to":  # A form's empty field must not undo the whole history.
        assert preview(matching={bound: ""})["field"] == f"without.matching.{bound}"
    assert "cannot go with" in preview(matching={"id": "r1"}, ids=["r2"])["detail"]
    assert preview(matching={"from": "2020-01-01"})["newly_left_out"] == 5
