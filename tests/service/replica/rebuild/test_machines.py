"""A machine's examples beside people's, through the service."""

from tests.core.model.test_machines import a_tenth_by_people
from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model, counts

PERSON = {"id": "r", "text": "rye loaf", "labels": ["bread"], "source": "staff"}
MACHINE = PERSON | {"labels": ["cake"], "source": "llm", "labelled_by": "machine"}


def history(m):
    return [one["example"] for one in m.call("GET", "/history").json()["examples"]]


def test_a_persons_answer_stands_through_a_rebuild_and_falls_only_to_its_own_undo(m):
    reply = m.teach([PERSON, MACHINE])
    assert (reply["learned"], reply["duplicates"], reply["skipped"]) == (1, 1, [])
    assert m.teach({"id": "r", "withdrawn": True, "labelled_by": "machine"})["learned"] == 0
    assert (m.best("rye loaf"), history(m)) == ("bread", [PERSON])
    assert m.rebuild()["counts"] == counts(1, replaced=2)
    assert m.teach(MACHINE)["learned"] == 0
    assert m.best("rye loaf") == "bread"
    m.rebuild(without={"source": "staff"})
    assert m.best("rye loaf") == "cake"


def test_a_person_who_agrees_with_the_machine_is_no_duplicate(m):
    assert m.teach(MACHINE, MACHINE | {"labelled_by": "person"})["learned"] == 1
    assert m.teach(MACHINE | {"labels": ["tea"]})["learned"] == 0
    assert [one.get("labelled_by") for one in history(m)].count("machine") == 1


def test_an_idle_service_overrules_the_machine_and_says_where(alone):
    m = Model(alone.start(refit_seconds=0.01).http)
    examples = [one.to_dict() for one in a_tenth_by_people()]
    of_machine = [one | {"source": "llm"} for one in examples if "labelled_by" in one]
    m.teach(of_machine)
    quality = m.call("GET", "/quality").json()
    assert (quality["basis"]["labelled_by"], quality["disagreements"]) == ("machine", [])
    assert "only agreement" in quality["explanation"]

    m.teach([one | {"source": "staff"} for one in examples if "labelled_by" not in one])
    until(lambda: not m.call("GET").json().get("refit"))
    for _ in "as served", "as rebuilt":
        quality = m.call("GET", "/quality").json()
        pairs = {(x["people"]["label"], x["machine"]["label"]) for x in quality["disagreements"]}
        assert pairs == {("0", "1"), ("2", "3")}
        assert quality["basis"]["labelled_by"] == "person"
        assert "agreement" not in quality["explanation"]
        assert (quality["flagged_sources"], quality["total_alarms"]) == (0, 0)
        assert m.best("t0w1 t0w2") == "0"
        m.rebuild()


def test_a_persons_answer_is_learned_though_its_batch_repeats_the_machines(m):
    m.teach(MACHINE)
    assert m.teach([PERSON, MACHINE])["learned"] == 1
    assert m.teach([PERSON | {"labels": ["tea"]}, PERSON, MACHINE])["learned"] == 0
    assert m.best("rye loaf") == "bread"
    m.rebuild()
    assert m.best("rye loaf") == "bread"
    assert m.teach([{"id": "r", "withdrawn": True}, MACHINE])["learned"] == 2
    assert m.teach([{"id": "r", "withdrawn": True}, MACHINE])["learned"] == 0
