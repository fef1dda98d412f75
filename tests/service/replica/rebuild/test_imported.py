"""A history that begins with an import of release 0.2.0, which kept the duplicate window."""

from oplt_service.events import Switch
from oplt_service.replica.writer import Writer
from tests.service.replica.rebuild.driving import RECORDS, Model
from tests.service.sites import example

UNNAMED = [example(number) for number in range(5)]


def test_the_retries_that_it_dropped_stay_dropped(alone, monkeypatch):
    replica, append = alone.start(), Writer.append
    m = Model(replica.http)

    def append_as_then(writer, served, event, *others, **options):
        if isinstance(event, Switch):
            event = event.model_copy(update={"old_rules": True})
        return append(writer, served, event, *others, **options)

    m.teach(UNNAMED, key="file")
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "append", append_as_then)
        m.import_(m.export())
    assert m.teach(UNNAMED, key="file")["duplicates"] == 5
    m.teach(RECORDS[:2])
    replica.snapshot()
    replica.stop()

    m = Model(alone.start().http)
    m.rebuild()
    assert m.call("GET").json()["examples"] == 7
    m.erase(ids=["r0"])
    assert m.call("GET").json()["examples"] == 6
    assert m.teach(UNNAMED, key="file")["duplicates"] == 5
    m.import_(m.export())
    assert m.teach(UNNAMED, key="file")["learned"] == 5
    m.rebuild()
    assert m.call("GET").json()["examples"] == 11
