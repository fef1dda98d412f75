"""Predictions, and the options that choose and explain their labels."""

import json

import pytest

from oplt import OPLT, Example
from tests.service.api.baking import BAKING, labels, library_copy, refusal, scores
from tests.service.sites import example

NDJSON = {"Content-Type": "application/x-ndjson"}


def test_waits_end_at_their_timeout(call, service, model):
    query = {"text": "rye", "after": "99999999999999-0", "timeout": 0.01}
    reply = service.http.post(f"/v1/models/{model}/predict", json=query)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert "after" in call("POST", "/predict", 422, json=query | {"after": "soon"})


def test_the_service_predicts_as_the_library_does_singly_and_in_a_batch(call):
    examples = [example(number) for number in range(300)]
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, examples[:100]))
    call("POST", "/feedback", 202, content=lines, headers=NDJSON)
    assert call("POST", "/feedback?wait=true", json=examples[100:])["learned"] == 200
    library = OPLT()
    library.learn_examples(list(map(Example.from_dict, examples)))
    texts = ["topic3 word8", "word1 " * 2000, ""]
    wanted = [[{"label": a, "score": b} for a, b in library.rank_one(text)] for text in texts]
    assert [call("POST", "/predict", json={"text": text})["labels"] for text in texts] == wanted
    batch = call("POST", "/predict-batch", json={"inputs": [{"text": texts[0]}, *texts[1:]]})
    assert [result["labels"] for result in batch["results"]] == wanted


def test_options_choose_the_labels(call):
    more = {"text": "many", "labels": [*range(9)]}, {"text": "sourdough", "labels": ["bread"]}
    call("POST", "/feedback?wait=true", json=[*BAKING, *more])

    def predict(text="sourdough", **options):
        return call("POST", "/predict", json={"text": text} | options)

    assert labels(predict(k=1)) == ["bread"]
    assert "bread" not in labels(predict(exclude=["bread"]))
    assert labels(predict(include=["rye", "unknown"])) == ["rye"]
    assert labels(predict("many", include=[7])) == ["7"]
    assert labels(predict(threshold=predict()["labels"][0]["score"])) == ["bread"]
    assert len(labels(predict("many"))) == 5 < len(labels(predict("many", threshold=0)))


def test_explain_gives_the_librarys_reasons(client, service, model):
    alone = client.predict("Rye and icing", k=2, explain=True)
    names = [scored.label for scored in alone.labels]
    assert alone.explanations == library_copy(service, model).explain_one("Rye and icing", names)
    assert {why.features[0][0] for why in alone.explanations} <= {"rye", "icing"}
    assert client.predict_batch(["Rye and icing", "unheard"], k=2, explain=True)[0] == alone
    assert client.predict("rye").explanations == ()
    assert refusal(client.predict, "rye", k=1001, explain=True)[0] == 413
    assert client.predict("rye", threshold=0, explain=True).explanations


@pytest.mark.parametrize("select", ["f1", "jaccard", "hamming", "rare"])
def test_select_is_the_librarys_and_k_is_its_limit(client, service, model, select):
    client.reconfigure(costs="f1,jaccard,hamming", sample_every=1)
    many = [f"m{number}" for number in range(7)]
    client.feedback([{"text": "many", "labels": many}, *BAKING] * 60, wait=True)
    copy = library_copy(service, model)
    expected = copy.rank_one("many", 5 if select == "rare" else None, select=select)
    assert len(expected) == (5 if select == "rare" else 7)
    assert list(scores(client, "many", select=select).items()) == expected
    [limited] = client.predict_batch(["many"], select=select, k=2)
    assert [(one.label, one.score) for one in limited.labels] == expected[:2]


def test_a_cost_that_the_model_does_not_learn_is_refused(client):
    assert "`costs`" in refusal(client.predict, "rye", select="hamming")[1]
    assert refusal(client.predict, "rye", select="best")[0] == 422


def test_known_labels_are_not_given_again(call):
    call("POST", "/feedback?wait=true", json=BAKING)
    text = "rye sponge"
    first, second, *_ = labels(call("POST", "/predict", json={"text": text}))
    assert first not in labels(call("POST", "/predict", json={"text": text, "known": [first]}))
    batch = {"inputs": [text, {"text": text, "known": [second]}], "known": [first]}
    shared, own = map(labels, call("POST", "/predict-batch", json=batch)["results"])
    assert {first, second} & set(shared) == {second}
    assert not {first, second} & set(own)
    for wrong in (first, [None]):
        batch = {"inputs": [{"text": text, "known": wrong}]}
        assert "inputs[0].known" in call("POST", "/predict-batch", 422, json=batch)


def test_an_explanation_names_the_nearest_examples(call):
    example = {"id": "loaf-1", "text": "pumpernickel crumb", "labels": ["pumpernickel"]}
    call("POST", "/feedback?wait=true", 200, json=example)
    query = {"text": "pumpernickel crumb", "include": ["pumpernickel"], "explain": True}
    (best,) = call("POST", "/predict", 200, json=query)["labels"]
    assert best["neighbours"] == [{"id": "loaf-1", "similarity": pytest.approx(1, abs=0.1)}]
