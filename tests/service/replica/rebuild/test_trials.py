"""A rebuild is compared before it takes over, and one that is clearly worse waits."""

import json
import shlex

import pytest

from oplt_command import main
from tests.core.ranking.test_habits import records
from tests.marks import slow
from tests.service.replica.rebuild.driving import RECORDS, Model, learned, rebuilt


def about(numbers, shift=0, **fields):
    """Examples of 20 topics. Each has a word for its topic, and one of its own."""
    return [
        {"text": f"topic{n % 20} word{n}", "labels": [f"l{(n + shift) % 20}"]} | fields
        for n in numbers
    ]


STAFF = about(range(400), source="staff")
WORSE = {"field_weights": "title=0.01,body=100"}


@pytest.fixture
def fielded():
    """The title tells the label, and the body misleads."""
    return [
        {
            "text": {"title": f"topic{n % 20}", "body": f"filler{n * 7 % 23}"},
            "labels": [f"l{n % 20}"],
        }
        for n in range(460)
    ]


@pytest.fixture
def waiting(m, fielded):
    m.teach(fielded)
    m.start(**WORSE)
    assert m.end()["state"] == "waiting"
    return m


def test_a_worse_rebuild_waits_and_once_accepted_learns_what_came_since(m, fielded):
    m.teach(fielded, about([1], source="bot"))
    before = m.digest()
    m.start(**WORSE, without={"source": "bot"})
    status = m.end()
    comparison = status["comparison"]
    assert (status["state"], comparison["verdict"], status["without"]) == ("waiting", "worse", [])
    assert comparison["present"]["p_at_1"] > 0.9 > 0.5 > comparison["rebuilt"]["p_at_1"]
    assert m.digest() == before
    m.teach(mended := about([2], source="bot"))
    m.call("POST", "/rebuild/accept")
    status = m.end()
    assert (status["state"], status["comparison"]) == ("done", comparison)
    assert m.digest() == rebuilt(fielded + mended, **WORSE).digest()
    assert m.http.post(f"{m.path}/rebuild/accept").status_code == 409


def test_a_history_with_a_withdrawal_is_compared(m):
    m.teach(STAFF, about([1], id="r1"), [{"id": "r1", "withdrawn": True}])
    m.start(compare=True)
    assert m.end()["comparison"]["verdict"] == "similar"


def test_a_waiting_rebuild_is_cancelled_and_no_comparison_drops_it(waiting):
    assert waiting.http.post(f"{waiting.path}/rebuild", json={"compare": True}).status_code == 409
    assert waiting.call("DELETE", "/rebuild").json()["state"] == "cancelled"
    assert waiting.http.post(f"{waiting.path}/rebuild/accept").status_code == 409


def test_consent_beforehand_takes_a_waiting_rebuilds_place_and_says_so(waiting, fielded):
    status = waiting.rebuild(**WORSE, accept_worse=True)
    assert (status["comparison"], "waiting for consent" in status["detail"]) == (None, True)
    assert waiting.digest() == rebuilt(fielded, **WORSE).digest()


def test_an_import_cancels_a_waiting_rebuild(waiting):
    waiting.import_(learned(RECORDS))
    assert waiting.status()["state"] == "cancelled"


def test_an_erasure_is_neither_held_up_nor_compared(waiting):
    waiting.teach(about([1], source="bot"))
    erasure = waiting.erase(source=["bot"])
    assert (erasure["state"], "waiting for consent" in str(erasure["notes"])) == ("done", True)
    assert waiting.status()["comparison"] is None


def test_it_waits_through_a_restart_and_another_replica_may_accept_it(site, fielded):
    first = site.start()
    Model(first.http).teach(fielded)
    Model(first.http).start(**WORSE)
    status = Model(first.http).end()
    first.stop()
    m = Model(site.start().http)
    assert (status["state"], m.status()) == ("waiting", status)
    m.call("POST", "/rebuild/accept")
    assert m.end()["state"] == "done"
    assert m.digest() == rebuilt(fielded, **WORSE).digest()


def test_an_undo_of_bad_examples_is_tested_on_the_others_and_so_is_taking_them_back(m):
    m.teach(STAFF, about(range(400, 1000), shift=1, source="bot"))
    m.edit("rename", label="l1", to="one")
    comparison = m.rebuild(without={"source": "bot"})["comparison"]
    assert (comparison["verdict"], comparison["rebuilt"]["p_at_1"]) == ("better", 1)
    assert comparison["examples"] < 120
    m.start(reinstate=True)
    status = m.end()
    assert (status["state"], status["comparison"]["examples"]) == (
        "waiting",
        comparison["examples"],
    )


def test_dropping_an_imported_model_that_knew_more_waits(m):
    known = [{"text": f"word{n} word{n}", "labels": [f"l{n % 20}"]} for n in range(400)]
    m.import_(learned(known))
    m.teach([one | {"text": f"word{n}"} for n, one in enumerate(known)])
    m.start(tree="flat", accept_incomplete=True)
    assert m.end()["state"] == "waiting"


@pytest.mark.parametrize(
    ("examples", "order", "cause"),
    [(RECORDS, {"seed": 1}, "could be held out"), (STAFF, {}, "in the same way")],
)
def test_it_says_why_it_did_not_compare_and_goes_on(m, examples, order, cause):
    m.teach(examples)
    comparison = m.rebuild(**order)["comparison"]
    assert (comparison["verdict"], cause in comparison["detail"]) == ("unknown", True)


@pytest.mark.parametrize(
    "order",
    [
        {},
        {"tree": "huffman", "epochs": 2},
        slow({"algorithm": "craftml"}),
    ],
)
def test_a_comparison_alone_changes_nothing(m, order):
    m.teach(STAFF)
    before = m.digest()
    m.start(compare=True, **order)
    status = m.end()
    assert (status["state"], status["comparison"]["verdict"]) == ("compared", "similar")
    assert m.digest() == before


def test_the_command_gives_the_figures_and_the_command_that_consents(m, running, capsys, fielded):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(list(arguments))
        return exit.value.code, *capsys.readouterr()

    m.teach(fielded)
    asked = (
        "rebuild",
        "--model",
        m.name,
        "--url",
        running.url,
        "--field-weights",
        "title=0.01,body=100",
    )
    code, out, _ = run(*asked, "--compare", "--json")
    assert (code, json.loads(out)["comparison"]["verdict"]) == (0, "worse")
    code, out, err = run(*asked)
    assert (code, "clearly worse: P@1 goes from" in out) == (1, True)
    assert "a rebuild waits" in run("status", "--url", running.url)[1]
    [consent] = [line for line in err.splitlines() if line.endswith("--accept")]
    code, out, _ = run(*shlex.split(consent.partition(": oplt ")[2]))
    assert (code, "was rebuilt from 460" in out) == (0, True)


def test_dropping_what_no_correction_tests_waits(m):
    """Either model gets about as many of the corrections right. Only the load shows the loss."""
    m.teach([{"text": x, "labels": [y], "source": "staff"} for x, y in records(800, seed=0)])
    for seed in range(1, 33):
        batch = dict(records(50, seed))
        results = m.call("POST", "/predict-batch", json={"inputs": [*batch]}).json()["results"]
        shown = (one["labels"][0]["label"] for one in results)
        pairs = zip(batch.items(), shown, strict=True)
        m.teach([{"text": x, "labels": [y]} for (x, y), best in pairs if best != y])
    m.start(without={"source": "staff"})
    status = m.end()
    assert (status["state"], status["comparison"]["verdict"]) == ("waiting", "worse")
    assert "examples that it leaves out" in status["comparison"]["detail"]
