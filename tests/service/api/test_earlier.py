"""Correcting and withdrawing an example by its id alone, through a running service."""

import json

import pytest

from oplt import OPLT, Example
from oplt_service.client import Client
from tests.core.streams import examples
from tests.service.replica.rebuild.driving import RECORDS, Model, counts
from tests.service.sites import run

RYE = {"id": "r1", "text": "Rye starter", "labels": ["braed"], "source": "bot"}
TEA = {"id": "r2", "text": "Green leaves", "labels": ["tea", "drinks"]}
CAKE = {"id": "r3", "text": "Plum sponge", "labels": ["cake"]}
FIX = {"id": "r1", "labels": ["bread"], "source": "staff"}
NOT_DRINKS = {"id": "r2", "rejected": ["drinks"], "partial": True}
NO_CAKE = {"id": "r3", "withdrawn": True, "source": "bot"}


@pytest.fixture(params=["accurate", "fast"])
def preset(request):
    return request.param


@pytest.fixture
def m(service, model, preset):
    (driven := Model(service.http, model)).configure(preset=preset)
    return driven


def exported(m, **query):
    return [*map(json.loads, m.call("GET", "/history/export", params=query).text.splitlines())]


def totals(m):
    info = m.call("GET").json()
    return info["examples"], info["labels"], m.examples_by_label()


def test_the_live_model_and_a_rebuild_count_alike(m, preset):
    m.call("POST", "/feedback", json=[RYE, TEA, CAKE])
    reply = m.teach([FIX, NOT_DRINKS, NO_CAKE])
    assert (reply["learned"], "note" in reply) == (3, preset == "fast")
    assert totals(m) == (2, 2, {"bread": 1, "tea": 1})
    assert m.best("rye") == "bread"
    assert m.teach([FIX, NOT_DRINKS, NO_CAKE])["duplicates"] == 3
    assert m.rebuild()["counts"] == counts(2, replaced=3)
    assert (totals(m), m.best("rye")) == ((2, 2, {"bread": 1, "tea": 1}), "bread")
    assert exported(m, source="staff") == [RYE | FIX]
    assert m.call("GET", "/history").json()["examples"][0]["example"] == NO_CAKE


def test_a_label_that_was_edited_or_named_outlasts_its_examples_and_rebuilds(m):
    m.teach([RYE, TEA])
    m.edit("retire", label="braed")
    m.edit("restore", label="braed")
    m.vocabulary({"drinks": "Drinks"})
    m.teach([FIX, NOT_DRINKS])
    expected = 2, 4, {"bread": 1, "tea": 1, "braed": 0, "drinks": 0}
    for _ in range(2):
        assert totals(m) == expected
        m.rebuild()
    assert totals(m) == expected


def test_an_unknown_id_fails_the_request(m):
    for unknown in (FIX, NO_CAKE):
        reply = m.http.post(f"{m.path}/feedback", json=[TEA, unknown])
        problem = reply.json()
        assert (reply.status_code, problem["code"], problem["field"]) == (
            422,
            "unknown_id",
            "[1].id",
        )
    assert m.http.post(f"{m.path}/feedback", json=RYE | {"recalled": True}).status_code == 422
    assert m.teach([RYE, FIX])["learned"] == 2
    assert totals(m) == (1, 1, {"bread": 1})


def test_a_late_retry_of_a_correction_does_not_bring_back_what_was_withdrawn(m):
    m.teach(RYE)
    m.teach(FIX, key="fix")
    m.teach({"id": "r1", "withdrawn": True})
    assert m.teach(FIX, key="fix")["duplicates"] == 1
    assert totals(m) == (0, 0, {})
    assert m.teach(FIX, key="anew")["learned"] == 1
    assert m.best("rye") == "bread"


def test_an_undo_ends_a_withdrawal_and_keeps_the_corrections_of_others(m):
    m.teach([RYE, CAKE], [FIX, NO_CAKE])
    m.rebuild(without={"source": "bot"})
    assert (m.examples_by_label(), m.best("rye")) == ({"bread": 1, "cake": 1}, "bread")
    assert exported(m) == [CAKE, RYE | FIX]


def test_a_correction_takes_no_input_from_a_retry_or_from_what_was_undone(m):
    m.teach(TEA, key="first")
    m.teach(TEA | {"text": "Black leaves"})
    m.teach(TEA, key="first")
    m.teach(TEA | {"text": "Buy now", "source": "bot"})
    m.rebuild(without={"source": "bot"})
    m.teach([{"id": "r2", "labels": ["black"]}, *RECORDS[10:40]])
    assert exported(m, id="r2")[-1] == {"id": "r2", "text": "Black leaves", "labels": ["black"]}


@pytest.mark.parametrize("named", [{"source": "bot"}, {"ids": ["r1"]}], ids=str)
def test_an_erasure_takes_the_corrections_of_a_record_with_it(m, named):
    m.teach([RYE, TEA], FIX)
    assert m.erase(**named)["state"] == "done"
    assert exported(m, status="all") == [TEA]
    assert m.teach(FIX)["erased"] == 1
    assert m.examples_by_label() == {"tea": 1, "drinks": 1}


def test_the_examples_of_an_imported_model_can_be_corrected_and_withdrawn(m, preset):
    (model := OPLT(preset=preset)).learn_examples(map(Example.from_dict, [RYE, CAKE]))
    m.import_(model)
    reply = m.http.post(f"{m.path}/feedback", json=FIX)
    assert reply.json().get("code") == ("input_needed" if preset == "fast" else None)
    m.teach(NO_CAKE)
    expected = 1, 1, {"braed" if preset == "fast" else "bread": 1}
    assert totals(m) == expected
    m.rebuild()
    assert totals(m) == expected


def test_a_full_model_takes_every_correction(service, model):
    (m := Model(service.http, model)).configure(max_memory="2MB")
    m.teach([one.to_dict() | {"id": n} for n, one in enumerate(examples(900, 20))])
    assert m.call("GET").json()["at_ceiling"]
    assert m.teach([{"id": n, "labels": ["new"]} for n in range(900)])["learned"] == 900
    assert totals(m) == (900, 1, {"new": 900})


def test_a_file_names_the_line_of_an_unknown_id(m):
    m.teach([RYE, CAKE])
    table = "id,label,withdrawn\nr1,bread,\nr9,tea,\nr3,,yes\n"
    reply = m.call("POST", "/feedback-file?filename=fixes.csv", content=table).json()
    assert (reply["learned"], reply["skipped"]) == (2, 1)
    assert any("fixes.csv, line 3: id: belongs to no example" in one for one in reply["notes"])
    assert m.examples_by_label() == {"bread": 1}


def test_the_client_withdraws_and_the_command_lists_it(service, m, preset, capsys):
    with Client(service.url, model=m.name) as client:
        client.feedback([RYE, TEA, CAKE])
        receipt = client.withdraw(["r1", "r2"], wait=True)
    assert (receipt.learned, receipt.note is None) == (2, preset == "accurate")
    assert m.examples_by_label() == {"cake": 1}
    assert run("history", "--list", "--url", service.url, "--model", m.name) == 0
    assert capsys.readouterr().out.count("(withdrawn)") == 2
