"""An undo on a replica that has yet to learn what is to be undone."""

import threading

from oplt_service.monitoring.quality import Quality
from tests.service.replica.rebuild.driving import GOOD, JUNK, WITHOUT_BOT


def test_a_source_that_is_logged_but_not_yet_learned_is_known_and_counted(m, monkeypatch):
    m.teach(GOOD[:20])
    release, teach = threading.Event(), Quality.teach
    monkeypatch.setattr(Quality, "teach", lambda *given: release.wait() and teach(*given))
    monkeypatch.setattr("oplt_service.api.lookup._LAG_SECONDS", 0.01)
    try:
        m.call("POST", "/feedback", json=JUNK)
        preview = m.call("POST", "/rebuild/preview", json=WITHOUT_BOT).json()
    finally:
        release.set()
    assert preview["newly_left_out"] == len(JUNK)
