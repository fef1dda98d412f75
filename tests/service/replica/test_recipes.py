"""Which recipe a model has after each event. tests/stored also runs these under a later release."""

from dataclasses import asdict, replace

import orjson
import pytest

from oplt import Recipe, Settings
from oplt_service.events import START, Clear, Create, encode
from tests.service.replica.folding import fold
from tests.service.replica.rebuild.driving import RECORDS, Model
from tests.service.sites import Site

OLD = Recipe.from_dict({"settings": {"arity": 4}, "features": {"kept_features": 7}})
CREATE_OLD = Create(recipe=OLD.to_dict())


@pytest.fixture
def replica(tmp_path):
    with Site(tmp_path) as site:
        yield site.start()


def log(replica, name, event):
    served = replica.replica.follow(name)
    served.ready.wait()
    served.progress.reached(replica.replica.writer.append(served, event)).result(60)
    return Model(replica.http, name)


def test_what_an_event_of_version_1_leaves_out_is_as_in_recipe_1():
    body = b'{"settings": {"arity": 4}, "limits": {"max_batch_size": 5}}'
    state = fold([{b"type": b"create", b"json": body}])
    settings, features = state.model.recipe.settings, state.model.recipe.features
    assert (settings.arity, settings.preset, settings.names_as_labels) == (4, "fast", "new")
    assert (features.gram_characters, features.joins_broken_words) == (0, 0)
    assert [*asdict(state.limits).values()] == [32 * 10**6, 5, 2 * 10**6, 10**5, 10**4, 1000, 10**6]


def test_a_clear_of_version_1_keeps_the_recipe():
    assert fold([encode(CREATE_OLD), {b"type": b"clear", b"json": b"{}"}]).model.recipe == OLD


def test_a_clear_keeps_the_settings_that_the_model_has_at_its_position():
    state = fold([encode(CREATE_OLD), encode(Clear(recipe=Recipe().to_dict()))])
    assert state.model.recipe == Recipe(settings=OLD.settings)


def test_each_event_that_makes_a_model_holds_the_whole_newest_recipe(replica):
    default, books = Model(replica.http), Model(replica.http, "books")
    replica.replica.eraser.advance = lambda: None  # It would add marks, and trim the log.
    default.call("DELETE", params={"timeout": 1})
    books.call("PUT", json={"seed": 7})
    books.rebuild(trees=2)
    logged = [
        (entry.fields[b"type"], orjson.loads(entry.fields[b"json"]).get("recipe"))
        for name in ("default", "books")
        for entry in history_of(replica.replica.models[name])
    ]
    assert logged == [
        (b"create", Recipe().to_dict()),
        (b"clear", Recipe().to_dict()),
        (b"create", Recipe(settings=Settings(seed=7)).to_dict()),
        (b"rebuild", Recipe(settings=Settings(seed=7, trees=2)).to_dict()),
        (b"switch", None),
    ]


def history_of(served):
    return [entry for page in served.history.read(START, served.position) for entry in page]


def test_a_rebuild_moves_a_model_to_the_newest_recipe_and_keeps_its_settings(replica):
    books = log(replica, "books", CREATE_OLD)
    books.teach(RECORDS)
    assert books.export().recipe == OLD
    books.rebuild(seed=3)
    newest = Recipe(settings=replace(OLD.settings, seed=3))
    assert (books.call("GET").json()["recipe"], books.export().recipe) == (newest.version, newest)
    assert books.export().n_examples == len(RECORDS)


def test_a_newer_recipe_stops_the_model_and_nothing_is_skipped(replica):
    model, newer = Model(replica.http), Recipe().to_dict() | {"version": Recipe().version + 1}
    model.configure(closed_vocabulary=False)
    before = model.teach(RECORDS)["position"]
    position = replica.replica.writer.append(replica.served, Clear(recipe=newer))
    stop = replica.stopped()
    assert (stop["kind"], stop["position"]) == ("newer", str(position))
    assert model.call("POST", "/feedback", json=RECORDS[0]).status_code == 202
    info = replica.info()
    assert (info["position"], info["examples"], info["skipped"]) == (before, len(RECORDS), 0)
    assert replica.http.patch(model.path, json={}).json()["code"] == "newer_format"
