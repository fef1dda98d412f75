import io

import oplt
from oplt import Example, FastXML
from tests.service.replica.rebuild.driving import GOOD, JUNK, WITHOUT_BOT, Model


def exported(model):
    return oplt.load(io.BytesIO(model.call("GET", "/file").content))


def test_a_served_forest_learns_in_its_leaves_and_a_rebuild_makes_new_splits(site):
    replica = site.start()
    model = Model(replica.http)
    model.teach(GOOD, JUNK)
    model.edit("rename", label="l5", to="five")
    model.rebuild(algorithm="fastxml", forest_trees=5, **WITHOUT_BOT)
    grown = exported(model)
    expected = FastXML(trees=5).fit(map(Example.from_dict, GOOD))
    expected.rename_label("l5", "five")
    assert grown.digest() == expected.digest()

    model.teach([{"text": GOOD[7]["text"], "labels": ["new"]}] * 30)
    assert model.best(GOOD[7]["text"]) == "new"
    assert exported(model).shape == grown.shape
    query = {"text": GOOD[5]["text"], "k": 1, "explain": True}
    [best] = model.call("POST", "/predict", json=query).json()["labels"]
    assert best["label"] == "five"
    assert best["features"]
    assert model.call("GET", "/tree").json()["total"] == 2

    model.teach(GOOD[:1])  # It carries the counts of those predictions.
    digest = model.digest()
    replica.stop()
    model = Model(site.start().http)
    assert model.digest() == digest
    model.rebuild()
    assert exported(model).shape != grown.shape
    model.rebuild(algorithm="oplt")
    assert type(exported(model)) is oplt.OPLT


def test_what_a_forest_cannot_do_is_a_conflict(site):
    model = Model(http := site.start().http, "forest")
    model.import_(oplt.SwiftXML(trees=2).fit(map(Example.from_dict, GOOD)))
    for method, path, body, named in [
        ("POST", "/rebuild", {"tree": "parabel"}, "tree"),
        ("POST", "/rebuild", {"epochs": 2}, "epochs"),
        ("POST", "/rebuild", {"trees": 3}, "forest_trees"),
        ("PATCH", "", {"algorithm": "oplt"}, "rebuild"),
        ("PUT", "2", {"algorithm": "craftml", "growth": "root"}, "growth"),
    ]:
        reply = http.request(method, model.path + path, json=body)
        assert (reply.status_code, named in reply.json()["detail"]) == (409, True), reply.text
