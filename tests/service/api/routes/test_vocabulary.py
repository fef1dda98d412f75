"""Concepts, editions and embeddings over HTTP."""

import shutil

import orjson
import pytest

from oplt import Concept
from oplt.features.pretrained import pins
from oplt_service.client import Client, ServiceError
from oplt_service.events import Feedback, Vocabulary, encode
from tests.core.features import tiny
from tests.service.inprocess import serving
from tests.service.replica.rebuild.driving import Model

BREAD = {"label": "x:1", "names": {"en": "Bread", "de": "Brot"}, "notation": "6.1"}
TERMS = [BREAD, {"label": "x:2", "name": "Tea", "synonyms": ["chai"]}]


@pytest.fixture
def client(service, model):
    with Client(service.url, model=model) as blank:
        yield blank


def test_an_edition_is_compared_taught_and_given_back(call):
    assert call("POST", "/vocabulary", json={"labels": TERMS, "dry_run": True})["position"] is None
    assert call("GET", "/vocabulary")["total"] == 0
    assert call("POST", "/vocabulary", json={"labels": TERMS})["added"] == ["x:1", "x:2"]
    assert call("GET", "/vocabulary")["labels"] == [BREAD | {"name": "Bread"}, TERMS[1]]
    best = call("POST", "/predict", json={"text": "bread", "language": "de"})["labels"][0]
    assert (best["label"], best["name"], best["notation"]) == ("x:1", "Brot", "6.1")
    edition = call("POST", "/vocabulary", json={"labels": [BREAD], "retire_dropped": True})
    assert (edition["dropped"], edition["unrelated"]) == (["x:2"], False)
    assert call("GET", "/vocabulary?offset=1")["labels"][0]["deprecated"]
    other = {"labels": [{"label": "y", "name": "Y"}], "retire_dropped": True}
    assert "lists only 0 of 1" in call("POST", "/vocabulary", 409, json=other)


def test_a_part_of_a_vocabulary_drops_nothing(call):
    call("POST", "/vocabulary", json={"labels": TERMS})
    part = {"labels": [{"label": "x:2", "name": "Teas"}], "partial": True}
    edition = call("POST", "/vocabulary", json=part)
    assert (edition["renamed"], edition["dropped"]) == ({"x:2": ["Tea", "Teas"]}, [])
    assert "partial" in call("POST", "/vocabulary", 422, json=part | {"retire_dropped": True})


def test_annif_gets_languages_notations_and_vocabs(call, service, model):
    call("POST", "/vocabulary", json={"labels": TERMS})
    form = {"text": "bread", "language": "de"}
    best = service.http.post(f"/annif/v1/projects/{model}/suggest", data=form).json()["results"][0]
    assert (best["label"], best["notation"]) == ("Brot", "6.1")
    vocab = {"vocab_id": model, "languages": ["de", "en"], "size": 2, "loaded": True}
    assert vocab in service.http.get("/annif/v1/vocabs").json()["vocabs"]


def test_a_name_in_feedback_is_resolved_or_refused_at_the_request(client):
    client.load_vocabulary({"x:1": "Bread", "x:2": "Roll", "x:3": "Roll"})
    assert client.feedback({"text": "rye", "labels": ["bread"]}, wait=True).learned == 1
    assert [info.examples for info in client.list_labels()[1]] == [1, 0, 0]
    with pytest.raises(ServiceError, match="one of 'x:2', 'x:3'") as error:
        client.feedback({"text": "rye", "labels": ["roll"]})
    assert (error.value.status, error.value.code) == (422, "name_for_label")


def test_a_vocabulary_of_plain_names_is_logged_as_the_first_release_did():
    assert (
        encode(Vocabulary.of({"a": Concept("A"), "b": Concept(deprecated=True)}, True))[b"v"]
        == b"1"
    )
    assert encode(Vocabulary.of({"a": Concept("A", notation="1")}, True))[b"v"] == b"2"


def test_a_rebuild_keeps_concepts_replacements_and_resolved_names(client, service, model):
    client.feedback({"text": "spelt", "labels": ["old"]})
    concepts = {"x:1": Concept("Bread", synonyms=["loaf"]), "old": Concept(replaced_by="x:1")}
    client.load_vocabulary(concepts | {"unmet": Concept(replaced_by="x:1")})
    client.feedback([{"text": "rye", "labels": [y]} for y in ("loaf", "old", "unmet")], wait=True)
    before = client.concepts(), client.list_labels()
    Model(service.http, model).rebuild(tree="parabel", names_as_labels="refuse")
    assert (client.concepts(), client.list_labels()) == before
    assert before[1][1][0].examples == 4


def test_a_replay_needs_no_encoder(tmp_path):
    folder = tiny.build(tmp_path / "encoder")
    with serving(tmp_path) as service, Client(service.url, model="m") as client:
        assert client.create(encoder=folder)["settings"]["embedding_size"] == 16
        client.load_vocabulary({"x:1": "Bread"})
        client.feedback({"text": "stolen card", "labels": ["lost"]}, wait=True)
        assert [one.labels[0].label for one in client.predict_batch(["thief", "rye"])] == [
            "lost",
            "x:1",
        ]
        # As another program would append them to the stream.
        entries = [{"text": "oolong", "labels": ["tea"]}, {"embedding": [1, 2], "labels": ["bad"]}]
        served = service.replica.models["m"]
        position = service.replica.writer.append(served, Feedback(orjson.dumps(entries)))
        assert client.predict("oolong", include=["tea"], after=str(position)).labels
        served.traffic.take()  # Or the stop would log them.
        assert "has 2 numbers" in service.http.get("/v1/models/m/skipped").text
        exported = service.http.get("/v1/models/m/history/export").text.splitlines()
        assert orjson.loads(exported[0]) == {"text": "stolen card", "labels": ["lost"]}
        digest = Model(service.http, "m").digest()
    shutil.rmtree(folder)
    for snapshot in list(tmp_path.rglob("*snapshot*")):
        shutil.rmtree(snapshot) if snapshot.is_dir() else snapshot.unlink(missing_ok=True)
    pins._loaded.clear()
    with serving(tmp_path) as service, Client(service.url, model="m") as client:
        assert Model(service.http, "m").digest() == digest
        with pytest.raises(ServiceError, match="cannot be loaded") as error:
            client.feedback({"text": "rye", "labels": ["x:1"]})
        assert error.value.code == "encoder_missing"
        assert client.predict({"embedding": [1] + [0] * 15}).labels[0].label == "lost"


def test_a_rebuild_may_add_an_encoder_but_not_change_it(client, service, model, tmp_path):
    client.load_vocabulary({"x:1": "Bread"})
    client.feedback({"text": "stolen card", "labels": ["lost"]}, wait=True)
    Model(service.http, model).rebuild(encoder=tiny.build(tmp_path / "a"))
    assert [client.predict(text).labels[0].label for text in ("thief", "rye")] == ["lost", "x:1"]
    with pytest.raises(ServiceError, match="the log holds its vectors"):
        client.rebuild(encoder=tiny.build(tmp_path / "b", seed=1))
    for change in ({"encoder_pooling": "cls"}, {"encoder_prompt": "tea "}):
        with pytest.raises(ServiceError, match="the log holds its vectors"):
            client.rebuild(**change)


def test_a_callers_own_vectors_are_checked_remembered_and_rebuilt(client, service, model):
    client.reconfigure(embedding_size=3)
    with pytest.raises(ServiceError, match=r"\[1\].embedding: has 2 numbers"):
        client.feedback([{"embedding": v, "labels": ["a"]} for v in ([1, 0, 0], [1, 0])])
    asked = client.predict({"embedding": [0, 0.5, 0]}, remember=True)
    late = {"prediction_id": asked.prediction_id, "labels": ["b"]}
    client.feedback([{"embedding": [1, 0, 0], "labels": ["a"]}, late], wait=True)
    Model(service.http, model).rebuild()
    found = client.predict_batch([{"embedding": [0, 9, 1]}, {"embedding": [9, 0, 1]}])
    assert [one.labels[0].label for one in found] == ["b", "a"]
