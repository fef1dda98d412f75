from datetime import datetime

import pytest
import requests
from annif_client import AnnifClient

from oplt import Concept
from oplt_service.client import Client
from tests.service.inprocess import serving

BREAD, CAKE = "http://example.org/bread", "http://example.org/cake"
DOCUMENTS = [
    {"text": "Rye sourdough für zwei", "subjects": [{"uri": BREAD, "label": "bread"}]},
    {"text": "Sponge with icing", "subjects": [{"uri": CAKE}]},
]
SURROGATE = rb'{"documents": [{"text": "a", "document_id": "\ud800"}]}'


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def annif(service):
    return AnnifClient(f"{service.url}/annif/v1/")


@pytest.fixture
def project(annif, model):
    assert annif.learn(model, DOCUMENTS).status_code == 204
    return model


@pytest.fixture
def post(service, project):
    return lambda path, **body: service.http.post(f"/annif/v1/projects/{project}/{path}", **body)


def test_models_are_projects(annif, model):
    assert annif.api_info.keys() == {"title", "version"}
    assert annif.get_project(model)["is_trained"] is False
    annif.learn(model, DOCUMENTS)
    project = annif.get_project(model)
    assert project in annif.projects
    assert (project["project_id"], project["backend"]) == (model, {"backend_id": "oplt"})
    assert project["is_trained"] is True
    assert datetime.fromisoformat(project["modification_time"]).tzinfo is not None


@pytest.mark.parametrize("name", ["absent", "no such name!"])
def test_an_unknown_project_is_the_clients_value_error(annif, name):
    for call in (annif.get_project, lambda name: annif.suggest(name, "rye")):
        with pytest.raises(ValueError, match="There is no"):
            call(name)


def test_suggestions_have_our_scores_and_the_vocabularys_names(annif, service, project):
    with Client(service.url, model=project) as client:
        client.load_vocabulary({BREAD: "Brot"}, teach=False)
        bread, cake = client.predict("für rye").labels
    assert annif.suggest(project, "für rye") == [
        {"uri": BREAD, "label": "Brot", "notation": None, "score": bread.score},
        {"uri": CAKE, "label": CAKE, "notation": None, "score": cake.score},
    ]
    assert len(annif.suggest(project, "für rye", limit=1)) == 1
    assert len(annif.suggest(project, "für rye", threshold=bread.score)) == 1
    assert len(annif.suggest(project, "für rye", threshold=cake.score)) == 2


def test_a_limit_may_be_zero_or_any_size(post):
    for limit, count in (0, 0), (2**31 - 1, 2):
        assert len(post("suggest", data={"text": "rye", "limit": limit}).json()["results"]) == count
        batch = post(f"suggest-batch?limit={limit}", json={"documents": [{"text": "rye"}]})
        assert len(batch.json()[0]["results"]) == count


def test_a_project_has_its_vocabulary_and_only_its_languages(annif, service, project, post):
    unloaded = {"vocab_id": project, "languages": [], "size": None, "loaded": False}
    assert annif.get_project(project)["vocab"] == unloaded
    with Client(service.url, model=project) as client:
        client.load_vocabulary({BREAD: Concept("Leipä", {"de": "Brot", "fi": "Leipä"})})
    described = annif.get_project(project)
    assert described in annif.projects
    assert described["vocab"] == unloaded | {"languages": ["de", "fi"], "size": 1, "loaded": True}
    assert described["vocab_language"] == "fi"
    assert (
        post("suggest", data={"text": "rye", "language": "de"}).json()["results"][0]["label"]
        == "Brot"
    )
    assert post("suggest", data={"text": "rye", "language": "en"}).status_code == 400
    assert post("suggest-batch?language=en", json={"documents": []}).status_code == 400


def test_learn_leaves_out_what_annif_does(annif, service, project, post):
    with Client(service.url, model=project) as client:
        client.load_vocabulary({BREAD: "Bread", "x:tea": "Tea"}, teach=False)
    documents = [
        {"text": "Oolong", "subjects": [{"uri": "x:tea"}, {"uri": "x:typo"}]},
        {"text": "Oolong", "subjects": [{"uri": "x:typo"}]},
        {"text": "Oolong", "subjects": []},
        {"text": "Oolong"},
        {"subjects": [{"uri": BREAD}]},
    ]
    for sent in (documents, documents[1:]):
        reply = post("learn", json=sent)
        assert (reply.status_code, reply.headers["Oplt-Left-Out"]) == (204, "4")
    assert reply.headers["Oplt-Unknown-Subjects"] == "1"
    described = service.http.get(f"/v1/models/{project}").json()
    assert (described["examples"], described["labels"]) == (3, 3)
    assert annif.suggest(project, "oolong")[0]["uri"] == "x:tea"


def test_a_language_is_detected_among_the_candidates(service):
    def detect(*languages):
        body = {"text": "Korttini varastettiin eilen illalla", "languages": languages}
        return service.http.post("/annif/v1/detect-language", json=body)

    results = detect("en", "fi").json()["results"]
    assert [one["language"] for one in results] == ["fi", None, "en"]
    assert sum(one["score"] for one in results) == pytest.approx(1, abs=1e-3)
    assert detect("en", "sv").json()["results"][0]["language"] is None
    assert detect("xx").status_code == detect().status_code == 400


def test_a_text_may_be_empty_or_past_a_megabyte(annif, project):
    assert annif.suggest(project, "") == []
    assert annif.suggest(project, "sourdough " * 150_000)[0]["uri"] == BREAD


def test_metadata_counts_as_text(post):
    results = post("suggest", data={"text": "", "metadata_title": "icing", "language": "en"}).json()
    assert results["results"][0]["uri"] == CAKE


def test_a_batch_equals_its_documents_one_by_one(annif, project):
    documents = [{"text": "rye", "document_id": "d1"}, {"text": "icing"}]
    assert annif.suggest_batch(project, documents, limit=1) == [
        {"results": annif.suggest(project, "rye", limit=1), "document_id": "d1"},
        {"results": annif.suggest(project, "icing", limit=1), "document_id": None},
    ]


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("suggest", {"data": {"limit": "3"}}, 400, "text: is missing"),
        ("suggest", {"data": {"text": "a", "limit": "-1"}}, 400, "limit: "),
        ("suggest", {"data": {"text": "a", "language": "xx"}}, 400, "not supported"),
        ("suggest", {"data": {"text": "a", "threshold": "nan"}}, 400, "threshold: "),
        ("suggest", {"content": b"text=%ff"}, 400, "UTF-8"),
        ("suggest", {"data": {"text": "a" * 2_000_001}}, 413, "max_text_length"),
        ("suggest", {"json": {"text": "a"}}, 415, "must be a form"),
        ("suggest-batch", {"json": {"documents": [{"text": "a"}] * 33}}, 400, "32"),
        ("suggest-batch", {"content": SURROGATE}, 400, "documents[0].id: holds a lone surrogate"),
        ("suggest-batch?limit=many", {"json": {"documents": []}}, 400, "limit"),
        ("learn", {"json": [DOCUMENTS[0], {"subjects": [{}]}]}, 400, "uri: is missing"),
        ("learn", {"json": [{"text": "a", "subjects": [{"uri": " "}]}]}, 400, "blank"),
        ("learn", {"content": b"[{"}, 400, "JSON"),
    ],
)
def test_bad_input_is_a_problem_and_teaches_nothing(
    post, service, project, path, body, status, detail
):
    reply = post(path, **body)
    assert (reply.status_code, reply.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert detail in reply.json()["detail"]
    described = service.http.get(f"/v1/models/{project}").json()
    assert (described["examples"], described["lag"]) == (2, 0)


def test_a_document_that_the_model_refuses_is_not_passed_over_in_silence(post, service, project):
    service.http.patch(f"/v1/models/{project}", json={"closed_vocabulary": True})
    reply = post("learn", json=[DOCUMENTS[0], {"text": "Tea", "subjects": [{"uri": "x:tea"}]}])
    assert reply.status_code == 400
    assert reply.json()["detail"].startswith("[1]: ")
    assert "1 refused, 1 learned" in reply.json()["detail"]


def test_a_client_without_a_key_gets_only_the_anonymous_scope(tmp_path):
    key = "0123456789abcdef"
    with serving(tmp_path, api_keys=f"write:{key}", anonymous_scope="read") as guarded:
        annif = AnnifClient(f"{guarded.url}/annif/v1/")
        with pytest.raises(requests.HTTPError, match="401"):
            annif.learn("default", DOCUMENTS)
        wrong = guarded.http.get("/annif/v1/projects", headers={"Authorization": "Bearer other"})
        assert wrong.status_code == 401
        with Client(guarded.url, key=key) as client:
            client.feedback({"text": "Rye", "labels": [BREAD]}, wait=True)
        assert [result["uri"] for result in annif.suggest("default", "rye")] == [BREAD]
