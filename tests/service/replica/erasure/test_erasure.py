"""What an erasure removes, and what it says when it cannot."""

import errno
import threading
from dataclasses import replace

import pytest

from oplt_service.archive import ModelArchive
from oplt_service.archive.directory import DirectoryStore
from oplt_service.errors import UnavailableError
from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.erasure.survey import Survey
from oplt_service.replica.rebuild import job
from oplt_service.replica.rebuild.training import Training
from tests.service.processes import until
from tests.service.replica.rebuild.driving import GOOD, RECORDS, Model, learned
from tests.service.sites import Site, example
from tests.service.stored_bytes import decompressed, files_with

MARKER = b"qzmarker"
BY_ID = {"id": "qzmarker-id", "text": "qzmarker one", "labels": ["l1", "qzmarker label"]}
BY_SOURCE = {"source": "qzmarker-desk", "text": {"title": "qzmarker two"}, "labels": ["l2"]}
NAMED = {"ids": [BY_ID["id"]], "source": BY_SOURCE["source"]}


def without_names(example):
    return {"text": example["text"]}


@pytest.mark.slow
def test_no_stored_byte_holds_them_and_the_model_never_saw_them(own_site):
    replica = own_site.start()
    m = Model(replica.http)
    m.teach(BY_ID)
    m.call("DELETE")  # The archive still has the model's earlier life.
    m.teach([*RECORDS[:20], BY_ID, *RECORDS[20:30]], BY_SOURCE, key="first")
    m.rebuild(tree="huffman", epochs=2)
    for records in RECORDS[30:40], RECORDS[40:50]:
        replica.snapshot()
        m.teach([BY_SOURCE, *records, BY_ID | {"partial": True, "labels": ["l3"]}])
    remembered = [
        m.call(
            "POST", "/predict", json=without_names(one) | {"remember": True, "reviewed": False}
        ).json()
        for one in (BY_ID, BY_SOURCE, RECORDS[0])
    ]
    m.call("POST", "/queue", json=[without_names(BY_SOURCE) | {"source": NAMED["source"]}])
    replica.replica.log.events.append("default", {b"json": b'{"id": "qzmarker-id", "qzmarker": 1}'})
    m.teach(RECORDS[50:])
    kinds = {name.rpartition(".")[2] for name in files_with(MARKER, own_site.directory)}
    assert {"events", "snapshot"} < kinds

    status = m.erase(**NAMED)
    assert files_with(MARKER, own_site.directory) == set()
    assert (status["state"], status["left"], status["problems"]) == ("done", [], [])
    assert status["counts"] == {"ids": 1, "sources": 1, "queued": 1, "examples": 6, "copies": 0}
    assert "qzmarker" not in m.call("GET", "/skipped").text + m.call("GET", "/quality").text
    clean = Model(replica.http, "clean")
    clean.call("PUT")
    clean.teach(RECORDS)
    clean.rebuild(tree="huffman", epochs=2)
    assert m.digest() == clean.digest()

    replica.stop()
    m = Model(own_site.start().http)
    assert m.rebuild(reinstate=True, tree=None)["counts"]["examples"] == len(RECORDS)
    assert m.digest() == learned(RECORDS).digest()
    assert m.call("GET", "/skipped").json()["skipped"] == []
    late = [{"prediction_id": one["prediction_id"], "labels": []} for one in remembered]
    replies = [m.http.post(f"{m.path}/feedback", json=one).status_code for one in late]
    assert replies == [410, 410, 202]


@pytest.mark.slow
def test_an_archive_on_s3_is_cleared_too(tmp_path, s3_url):
    with Site(tmp_path, store_url=s3_url) as site:
        replica = site.start()
        m, store = Model(replica.http), replica.replica.store

        def holding():
            folders = (f"models/default/{kind}" for kind in ("events", "snapshots", "files"))
            keys = [f"{folder}/{name}" for folder in folders for name in store.list(folder)]
            return [key for key in keys if MARKER in decompressed(store._peek(key, 10**8))]

        for records in [BY_ID], RECORDS[:5]:
            m.teach(records)
            replica.snapshot()
        assert len(holding()) == 3
        assert m.erase(**NAMED)["state"] == "done"
        assert holding() == []


@pytest.mark.parametrize("compare_only", [True, False])
def test_a_comparison_gives_way_to_it_but_a_rebuild_ends_first(m, held, caplog, compare_only):
    m.teach(RECORDS)
    with held(job.HistoryFilter, "read") as reading:
        m.start(seed=1, compare=compare_only)
        reading()
        erasure = m.start_erasure(ids=["r0"])
    assert m.erasure_end(erasure)["state"] == "done"
    assert ("It gave way to an erasure" in caplog.text) == compare_only
    assert m.digest() == learned(RECORDS[1:], seed=0 if compare_only else 1).digest()


def test_requests_during_a_rebuild_share_the_next_and_learning_goes_on(m, held):
    m.teach(RECORDS[:30])
    with held(Training, "first_pass") as training:
        first = m.start_erasure(ids=["r0"])
        training()
        later = [m.start_erasure(ids=[f"r{number}"]) for number in range(1, 6)]
        m.teach(RECORDS[30:], RECORDS[0])
        assert m.best("word35", reviewed=False) == "l35"
        assert (m.erasure(first)["left"][0], m.erasure()["left"][0]) == (
            "model",
            "remembered inputs",
        )
        assert m.http.post(f"{m.path}/rebuild").json()["code"] == "rebuild_running"
        assert m.http.delete(f"{m.path}/rebuild").status_code == 409
    ends = [m.erasure_end(one) for one in [first, *later]]
    assert {one["state"] for one in ends} == {"done"}
    assert len({one["ended"] for one in ends}) == 2
    assert m.digest() == learned(RECORDS[6:]).digest()


def test_a_text_names_its_records_with_or_without_an_id(own_site):
    m, text = Model(own_site.start().http), "qzmarker  Three"
    nameless = {"text": "three qzmarker", "labels": ["qzmarker label"]}
    m.teach([*RECORDS[:20], nameless, nameless | {"id": "n"}, *RECORDS[20:]])
    m.call("POST", "/queue", json=[{"text": text}])
    m.call("POST", "/predict", json={"text": "qzmarker 4", "remember": True, "reviewed": False})
    asked = {"ids": ["nobody"], "texts": [text, "qzmarker 4"]}
    preview = m.call("POST", "/erase/preview", json=asked).json()
    assert preview["unmatched"]["ids"] == ["nobody", "qzmarker 4"]
    status = m.erase(**asked)
    assert (status["state"], status["counts"]["examples"], status["counts"]["queued"]) == (
        "done",
        2,
        1,
    )
    assert files_with(MARKER, own_site.directory) == set()
    assert m.digest() == learned(RECORDS).digest()

    def is_taught():
        return bool(m.call("POST", "/feedback?wait=true", json=nameless).json()["learned"])

    assert not is_taught()
    assert m.call("POST", "/erase/admit", json={"texts": [text]}).json()["admitted"] == 1
    assert is_taught()


def test_a_replica_goes_on_where_another_stopped(site, held):
    first = site.start()
    m = Model(first.http)
    m.teach([*RECORDS, BY_ID])
    with held(Training, "first_pass") as training:
        m.start_erasure(**NAMED)
        training()
        first.crash()
    m = Model(site.start().http)
    assert m.erasure_end()["state"] == "done"
    assert m.digest() == learned(RECORDS).digest()


@pytest.mark.slow
def test_a_stalled_replica_cannot_put_back_what_was_erased(site, monkeypatch):
    stalled, other = site.start(lease_seconds=0.05), site.start()
    m = Model(other.http)
    stalled.teach([0])
    stalled.snapshot()
    m.teach(BY_ID)
    stalled.digest()
    stalled.snapshot()
    stalled.teach([1])
    has_read, resume, put = threading.Event(), threading.Event(), ModelArchive.put_segment

    def put_late(archive, *arguments):
        if threading.current_thread().name == "stalled":
            has_read.set()
            resume.wait()
        return put(archive, *arguments)

    monkeypatch.setattr(ModelArchive, "put_segment", put_late)
    round_ = stalled.replica.snapshotters["default"]
    round_._not_before = 0
    monkeypatch.setattr(stalled.replica.eraser, "advance", lambda: None)
    thread = threading.Thread(target=round_.run_if_due, kwargs={"urgent": True}, name="stalled")
    thread.start()
    try:
        until(has_read.is_set)
        assert m.erase(**NAMED)["state"] == "done"
    finally:
        resume.set()
        thread.join()
    assert files_with(MARKER, site.data) == set()


def test_an_imported_model_is_kept_and_named_unless_its_loss_is_accepted(m):
    m.import_(learned(GOOD[:50]))
    m.teach([BY_ID, *GOOD[50:60]])
    preview = m.call("POST", "/erase/preview", json=NAMED).json()
    assert ("imported" in preview["problems"][0], "61 examples" in preview["would_forget"]) == (
        True,
        True,
    )
    status = m.erase(**NAMED)
    assert (status["state"], "imported" in status["problems"][0]) == ("incomplete", True)
    assert m.digest() == learned(GOOD[:60]).digest()
    status = m.erase(accept_incomplete=True, **NAMED)
    assert (status["state"], "had 60 examples" in status["notes"][0]) == ("done", True)
    assert m.digest() == learned(GOOD[50:60]).digest()
    m.import_(learned([BY_ID]))
    assert m.erase(accept_incomplete=True, **NAMED)["state"] == "done"
    assert m.labels() == {}


def test_an_import_or_a_deletion_cannot_slip_into_an_erasure(m, monkeypatch):
    m.teach([BY_ID, example(1)])
    exported = m.export()
    with monkeypatch.context() as patch:
        patch.setattr(Eraser, "_clear", lambda *_: None)
        m.start_erasure(**NAMED)
        until(lambda: "model" not in m.erasure()["left"])
        assert m.http.delete(m.path).json()["code"] == "erasure_running"
        m.import_(exported)
    assert m.erasure_end()["state"] == "incomplete"


def test_emptying_cannot_take_queued_records_before_an_erasure_knows_them(alone, monkeypatch):
    m = Model(alone.start().http)
    record = {"text": "qzmarker waits", "source": "desk"}
    m.call("POST", "/queue", json=record)
    with monkeypatch.context() as patch:
        patch.setattr(Eraser, "advance", lambda _: None)
        m.start_erasure(source="desk")
        for path in "", "/queue/records?state=waiting":
            assert m.http.delete(m.path + path).json()["code"] == "erasure_running"
    assert m.erasure_end()["counts"]["queued"] == 1
    m.call("DELETE")
    assert m.call("POST", "/queue", json=record).json()["erased"] == 1


def test_names_go_from_edits_undos_and_the_queue_too(alone):
    replica = alone.start()
    m, queue = Model(replica.http), replica.replica.log.queue
    own = [f"qzmarker {name}" for name in ("renamed", "retired", "merged", "plain")]
    m.teach(RECORDS[:3], [BY_ID | {"labels": [*own, "shared"]}], example(3, labels=["shared"]))
    m.teach(BY_SOURCE)
    m.rebuild(without={"source": NAMED["source"], "ids": ["r0"]})
    m.edit("rename", label=own[0], to="qzmarker new name")
    m.edit("retire", label=own[1])
    m.edit("merge", labels=[own[2], "l1"], into="l2")
    m.edit("rename", label="shared", to="common")
    waiting = {"id": "qzmarker-waiting", "text": "qzmarker three"}
    m.call("POST", "/queue", json=[waiting, {"id": "alike", "text": "one"}])
    m.call("POST", "/predict", json=without_names(waiting) | {"remember": True})
    alike = queue.get("default", "alike")
    queue.swap("default", [replace(alike, state="accepted", labels=own[3:], scores={own[3]: 0.9})])
    assert m.erase(ids=[BY_ID["id"], waiting["id"]], source=NAMED["source"])["state"] == "done"
    assert files_with(MARKER, alone.data) == set()
    assert queue.get("default", "alike") == alike
    for _ in range(2):
        assert m.examples_by_label() == {"l2": 2, "common": 1}
        assert [one["ids"] for one in m.rebuild()["without"]] == [1]


@pytest.mark.parametrize("loss", ["expired", "damaged"])
def test_an_incomplete_history_is_never_reported_done_unless_accepted(alone, loss):
    replica = alone.start()
    m = Model(replica.http)
    for records in [BY_ID], RECORDS[:10], [BY_SOURCE, *RECORDS[10:20]]:
        m.teach(records)
        replica.snapshot()
    segment = alone.segments()[1]
    if loss == "expired":
        segment.unlink()
    else:
        segment.write_bytes(segment.read_bytes()[:-1])
    before = m.digest()
    status = m.erase(**NAMED)
    assert (status["state"], len(status["problems"])) == ("incomplete", 1 + (loss == "damaged"))
    assert "still holds what it learned" in status["problems"][0]
    assert m.digest() == before
    assert files_with(b"qzmarker two", alone.data) == set()
    assert m.erase(accept_incomplete=True, **NAMED)["state"] == "done"
    assert m.digest() == learned(RECORDS[:20]).digest()
    assert files_with(MARKER, alone.data) == set()


def test_the_same_text_under_another_name_stays_and_is_counted(m):
    m.teach([BY_ID, BY_ID | {"id": "other"}])
    m.call("POST", "/queue", json=without_names(BY_ID))
    status = m.erase(ids=[BY_ID["id"]])
    assert (status["counts"]["copies"], len(status["notes"])) == (2, 1)


@pytest.mark.parametrize("named", [{"id": "a"}, {}], ids=["by id", "by key"])
def test_retries_under_another_source_go_with_their_original(alone, named):
    m = Model(alone.start().http)
    record = {"text": "qzmarker one", "labels": ["qzmarker label"]} | named
    m.teach(RECORDS[:2])
    for source in "crm", "nightly":
        m.teach(record | {"source": source}, key="file")
    if named:
        m.teach(record | {"labels": ["l1"], "source": "staff"})
        m.call("POST", "/queue", json=without_names(record) | named)
    status = m.erase(source="crm")
    assert files_with(MARKER, alone.data) == set()
    found = [status["counts"][kind] for kind in ("examples", "queued", "copies")]
    assert (found, status["notes"], status["kept_out"]) == ([1 + len(named), len(named), 0], [], 1)
    assert m.teach(record)["erased"] == 1
    assert m.digest() == learned(RECORDS[:2]).digest()
    m.call("POST", "/erase/admit", json={"source": "crm"})
    assert m.teach(record)["learned"] == 1


def test_an_original_does_not_go_with_its_retry(m):
    m.teach(*(BY_ID | {"source": source} for source in ("crm", "nightly", "crm")))
    assert m.erase(source="nightly")["counts"]["copies"] == 1
    assert m.digest() == learned([BY_ID]).digest()
    assert m.teach(BY_ID | {"source": "crm", "labels": ["l2"]})["learned"] == 1


def test_a_retry_that_comes_during_the_survey_goes_too(m, monkeypatch):
    m.teach(RECORDS[0], BY_ID | {"source": "crm"})
    rows = Survey.rows

    def rows_after_a_retry(*arguments):
        m.teach(BY_ID | {"source": "nightly"})
        return rows(*arguments)

    monkeypatch.setattr(Survey, "rows", rows_after_a_retry)
    m.erase(source="crm")
    assert m.digest() == learned(RECORDS[:1]).digest()


def test_an_example_and_its_retries_count_as_one(m):
    copy = BY_SOURCE | {"source": "other"}
    for _ in range(2):
        m.teach([BY_ID, BY_ID | {"id": "other"}])
        m.teach([BY_SOURCE, BY_SOURCE, copy], key="retried")
    m.teach(BY_ID | {"labels": ["l2"]})
    counts = m.erase(**NAMED)["counts"]
    assert (counts["examples"], counts["copies"]) == (4, 2)


def test_a_closed_vocabulary_keeps_a_label_that_an_erased_example_brought_and_others_used(m):
    m.teach(BY_ID)
    m.configure(closed_vocabulary=True)
    m.teach(example(1))
    m.erase(**NAMED)
    assert m.examples_by_label() == {"l1": 1}
    assert m.call("POST", "/rebuild/preview").json()["counts"] == m.rebuild()["counts"]
    assert m.examples_by_label() == {"l1": 1}


def test_a_request_must_name_something(m):
    assert m.erasure()["state"] == "none"
    for body in {}, {"ids": []}, {"ids": [""]}, {"id": "r1"}:
        assert m.http.post(f"{m.path}/erase", json=body).status_code == 422
    assert m.http.get(f"{m.path}/erase?position=1-0").status_code == 422


def test_names_that_match_nothing_are_told_before_and_after(m):
    m.teach(RECORDS[:3], BY_SOURCE)
    m.call("POST", "/queue", json={"id": "queued", "text": "waiting"})
    named = {"ids": ["typo", "r1", "queued", 7, "r1"], "source": [NAMED["source"], "nobody"]}
    preview = m.call("POST", "/erase/preview", json=named).json()
    assert preview["unmatched"] == {"ids": ["typo", "7"], "source": ["nobody"]}
    status = m.erase(**named)
    assert status["unmatched"] == {"ids": [0, 3], "source": [1]}
    assert status["counts"] == preview["counts"]
    again = m.call("POST", "/erase/preview", json={"ids": ["r1", "r2"]}).json()
    assert again["unmatched"] == again["erased_before"] == {"ids": ["r1"], "source": []}


def test_the_tree_and_the_epochs_outlast_every_erasure(create):
    m, clean = create(), create()
    m.teach(RECORDS[:20])
    clean.teach(RECORDS[2:20])
    for model in m, clean:
        model.rebuild(tree="parabel", epochs=2)
    for id_ in "r0", "r1":
        m.erase(ids=[id_])
        assert (m.status()["tree"], m.status()["epochs"]) == ("parabel", 2)
    assert m.digest() == clean.digest()
    assert m.erase(ids=[one["id"] for one in RECORDS])["state"] == "done"
    assert m.labels() == {}


@pytest.mark.parametrize("step", ["spool", "model file", "log"])
def test_it_says_what_it_waits_for_and_then_goes_on(running, m, monkeypatch, step):
    def no_room(*_):
        if step == "spool":
            raise OSError(errno.ENOSPC, "No space left on device")
        raise UnavailableError("No space left on device.")

    m.teach([BY_ID, *RECORDS[:5]])
    monkeypatch.setattr(job, "_AGAIN_SECONDS", 0.05)
    places = {"spool": (job, "Spool"), "model file": (DirectoryStore, "_create")}
    with monkeypatch.context() as patch:
        patch.setattr(*places.get(step, (running.replica.log, "compact")), no_room)
        m.start_erasure(**NAMED)
        until(lambda: "No space" in (m.erasure()["waits_for"] or ""))
    status = m.erasure_end()
    assert (status["state"], status["counts"]["examples"]) == ("done", 1)
    assert m.digest() == learned(RECORDS[:5]).digest()


def test_it_is_not_done_while_the_log_of_an_earlier_set_up_is_left(site):
    m = Model(site.start().http)
    m.teach(BY_ID)
    (site.data / "log.sqlite").write_bytes(MARKER)
    status = m.erase(accept_incomplete=True, **NAMED)
    assert (status["state"], "log.sqlite" in status["problems"][0]) == ("incomplete", True)
    (site.data / "log.sqlite").unlink()
    assert m.erase(**NAMED)["state"] == "done"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default", "other"])
def test_a_deleted_or_emptied_model_leaves_no_text(own_site, name):
    replica = own_site.start()
    m = Model(replica.http, name)
    m.call("PUT")
    for _ in range(3):
        m.teach([BY_ID, BY_SOURCE])
        replica.replica.snapshotters[name].run_if_due(urgent=True)
    m.rebuild(without={"source": NAMED["source"]})
    m.edit("rename", label="qzmarker label", to="qzmarker name")
    m.call("POST", "/queue", json={"text": "qzmarker waits"})
    m.call("POST", "/predict", json={"text": "qzmarker asked", "remember": True})
    served = replica.replica.models[name]
    m.call("DELETE")
    until(lambda: not served.has_erasing_to_do)
    assert files_with(MARKER, own_site.directory) == set()
    m.call("PUT")
    m.teach(RECORDS[:3])
    m.rebuild()
    assert m.digest() == learned(RECORDS[:3]).digest()
