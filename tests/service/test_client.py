import pickle
import subprocess
import sys
from array import array

import numpy as np
import pytest

from oplt import Example, InputError
from oplt.data.example import embedding_text
from oplt_service.client import Client, ServiceError
from tests.command.proxy import faulty_proxy
from tests.service.processes import free_port, until

RYE = {"text": "Rye starter", "labels": ["bread"]}


def test_it_loads_neither_numba_nor_fastapi():
    code = "import sys, oplt_service.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"numba", "fastapi", "numpy"}


def test_feedback_is_seen_by_a_prediction_after_its_position(client):
    receipt = client.feedback([RYE, Example("Sponge", labels=("cake",))])
    assert (receipt.accepted, receipt.learned) == (2, None)
    prediction = client.predict("rye", after=receipt.position, k=1)
    assert [scored.label for scored in prediction.labels] == ["bread"]
    assert prediction.position >= receipt.position
    batch = client.predict_batch(["rye", Example("sponge"), {"text": "rye"}], exclude={"bread"})
    assert [[scored.label for scored in one.labels] for one in batch] == [["cake"]] * 3


def test_waiting_tells_what_became_of_each_example(client):
    client.reconfigure(max_labels=1)
    examples = [RYE | {"id": 1}, RYE | {"id": 1}, {"text": "Sponge", "labels": {"cake"}}]
    receipt = client.feedback(examples, wait=True)
    assert (receipt.learned, receipt.duplicates) == (1, 1)
    assert [skipped.index for skipped in receipt.skipped] == [2]


def test_an_embedding_keeps_its_order_in_any_container(client):
    vector = [1.0, -1.0, 0.5]
    strided = np.asfortranarray([vector, vector])[0]  # As a row of `DataFrame.to_numpy()` is.
    client.reconfigure(embedding_size=3)
    forms = vector, strided, array("d", vector)
    client.feedback([RYE | {"embedding": form} for form in forms], wait=True)
    sent = [one["example"]["embedding"] for one in client.history()["examples"]]
    assert sent == [embedding_text(vector)] * 3


def test_a_vocabulary_gives_names(client):
    client.load_vocabulary({"bread": "Loaves"})
    assert client.predict("loaves").labels[0].name == "Loaves"


def test_a_model_is_created_described_and_deleted(service, model):
    with Client(service.url, model=f"{model}-2") as client:
        client.create(growth="root")
        assert client.info()["settings"]["growth"] == "root"
        assert client.model in [one["name"] for one in client.list_models()["models"]]
        client.delete()
        with pytest.raises(ServiceError, match=r"no model .*HTTP 404"):
            client.info()


def test_a_refusal_carries_the_services_words(client):
    with pytest.raises(ServiceError, match="did you mean labels") as refusal:
        client.feedback({"text": "Rye", "lables": []})
    assert refusal.value.status == 422
    with pytest.raises(InputError, match="cannot be sent as JSON"):
        client.predict("\ud800")


def test_every_error_has_a_code(service, model):
    def failure(url, **options):
        with Client(url, patience=0, **options) as client, pytest.raises(ServiceError) as caught:
            client.feedback({"text": 7, "labels": []})
        error = pickle.loads(pickle.dumps(caught.value))
        return error.status, error.code, error.field

    assert failure(service.url, model=model) == (422, "invalid_input", "[0].text")
    assert failure(service.url, model="absent") == (404, "unknown_model", "")
    assert failure(f"http://127.0.0.1:{free_port()}") == (None, "no_answer", "")
    with faulty_proxy(service) as proxy:
        proxy.faults += [502]
        assert failure(proxy.url, model=model) == (502, "http_error", "")


def test_a_retry_after_a_lost_reply_teaches_once(service, model):
    with faulty_proxy(service) as proxy, Client(proxy.url, model=model) as client:
        proxy.faults += [503, "lose", 429]
        assert client.feedback(RYE, wait=True).duplicates == 1
        assert client.feedback(RYE, wait=True).learned == 1
        assert client.info()["examples"] == 2


def test_it_gives_up_when_told_to_wait_past_its_patience(service, model):
    with faulty_proxy(service) as proxy, Client(proxy.url, model=model, patience=100) as client:
        proxy.faults, proxy.retry_after = [429], 1000
        with pytest.raises(ServiceError, match="HTTP 429"):
            client.feedback(RYE)
        assert len(proxy.bodies) == 1


@pytest.mark.parametrize(
    "bad",
    [
        {"url": "localhost"},
        {"model": "a/b"},
        {"key": "é"},
        {"request_timeout": 0},
        {"patience": -1},
    ],
)
def test_a_bad_argument_is_named(service, bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))}: must be"):
        Client(**{"url": service.url} | bad)


def test_a_rebuild_is_started_and_followed(client):
    client.feedback([RYE, {"text": "Spam", "labels": ["spam"], "source": "bot"}], wait=True)
    assert client.rebuild_status()["state"] == "none"
    client.rebuild(without={"source": "bot"})
    until(lambda: client.rebuild_status()["state"] == "done")
    assert [info.label for info in client.list_labels()[1]] == ["bread"]
    with pytest.raises(ServiceError, match="HTTP 409"):
        client.cancel_rebuild()


def test_slips_are_refused_and_teach_nothing(client):
    with pytest.raises(InputError, match="inputs"):
        client.predict_batch("sourdough")
    with pytest.raises(InputError, match="idempotency_key"):
        client.feedback(RYE, idempotency_key="clé")
    with pytest.raises(ServiceError, match="labels"):
        client.feedback(Example("rye", labels="bread"))
