"""What any release has stored opens whole in this one."""

import io
import json
import shutil
from dataclasses import asdict, fields
from pathlib import Path
from unittest import mock

import pytest

from oplt import Settings
from oplt_service.archive import ModelArchive, archived_models
from oplt_service.archive.directory import DirectoryStore
from oplt_service.events import START, Limits
from oplt_service.events.kinds import Change
from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.state import read_snapshot, write_snapshot
from oplt_service.replica.upgrader import Upgrader
from tests.marks import slow
from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import Site
from tests.service.stored_bytes import files_with
from tests.stored.service import keys
from tests.stored.service.life import KEY, KEYED, LATE, RECORDS, REMEMBERED, observe
from tests.stored.service.make import make

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"), key=lambda path: int(path.name[1:]))
# Events after the last snapshot are learned by today's rules, so labels this close may swap places.
CLOSE = 0.15


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def version(request):
    return request.param


@pytest.fixture(params=["sqlite", "redis"])
def stored(request, version, tmp_path):
    """A site with a copy of a fixture, and what was `expected` of it."""
    folder = version / request.param
    server = request.getfixturevalue("redis_server") if request.param == "redis" else None
    with Site(tmp_path, server) as site:
        shutil.unpack_archive(folder / "data.zip", site.data)
        if server:
            keys.restore(site.redis, site.prefix, json.loads((folder / "keys.json").read_bytes()))
        site.expected = json.loads((folder / "expected.json").read_bytes())
        yield site


def is_upgraded(replica):
    models = replica.replica.models.copy().values()
    return all(one.is_settled and not one.state.needs_upgrade for one in models)


def assert_as_expected(replica, site):
    until(lambda: is_upgraded(replica))
    seen = observe(replica)
    assert seen.keys() == site.expected["models"].keys()
    for name, expected in site.expected["models"].items():
        for now, then in zip(seen[name].pop("predictions"), expected["predictions"], strict=True):
            assert bool(now) == bool(then), name
            assert not then or then[next(iter(now))] > max(then.values()) - CLOSE, name
        expected["info"].pop("position", None)  # Clearing what was deleted logs events.
        assert seen[name] | {"predictions": expected["predictions"]} == expected, name


def test_it_opens_predicts_goes_on_learning_and_is_rebuilt(stored):
    replica = stored.start()
    assert_as_expected(replica, stored)
    model, plain = Model(replica.http), Model(replica.http, "Plain")
    assert model.teach([RECORDS[0], RECORDS[2], LATE])["duplicates"] == 3
    assert model.teach(KEYED, key=KEY)["duplicates"] == 1
    assert model.teach({"text": "Lemon curd", "labels": ["curd"]})["learned"] == 1
    assert model.best("lemon") == "curd"
    plain.teach({"prediction_id": stored.expected["prediction_id"], "labels": ["quince"]})
    assert plain.best(REMEMBERED) == "quince"
    assert replica.http.get("/v1/models/deleted").status_code == 404
    assert replica.http.put("/v1/models/deleted").status_code == 201

    labels = model.labels()
    assert model.rebuild()["counts"]["left_out"] == 1
    assert model.labels() == labels
    model.rebuild(reinstate=True)
    assert [model.best(text) for text in ("cheap pills", "mint", "lemon")] == [
        "spam",
        "tea",
        "curd",
    ]
    model.teach({"text": "Lime curd", "labels": ["curd"]})  # With the counts of those predictions.
    digest = model.digest()
    replica.stop()
    assert Model(stored.start().http).digest() == digest


@pytest.mark.parametrize("stored", ["redis"], indirect=True)
@pytest.mark.parametrize("settings", [{}, slow({"memory": "1MB"})], ids=["loaded", "on demand"])
def test_a_replica_that_converts_snapshots_agrees_with_one_that_replays(stored, settings):
    with mock.patch.object(Upgrader, "due", return_value=[]), mock.patch.object(Eraser, "advance"):
        first = stored.start(**settings)
        with mock.patch.object(ModelArchive, "snapshots", return_value=[]):
            second = stored.start()
    for name, expected in stored.expected["models"].items():
        models = [Model(replica.http, name) for replica in (first, second)]
        until(lambda models=models: len({model.digest() for model in models}) == 1)
        assert models[0].call("GET").json()["examples"] == expected["info"]["examples"]


def test_what_it_erased_is_kept_out_and_what_it_deleted_is_cleared(stored):
    replica = stored.start()
    assert_as_expected(replica, stored)
    assert not files_with(b"Forgotten at once", stored.data)
    if "erased" in stored.expected["models"]:
        model = Model(replica.http, "erased")
        assert model.teach([RECORDS[0], LATE])["erased"] == 1
        model.call("POST", "/erase/admit", json={"ids": [RECORDS[0]["id"]]})
        assert model.teach(RECORDS[0])["learned"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS[2:], ids=lambda path: path.name)
def test_a_stored_proposal_goes_when_its_source_is_undone(stored):
    model = Model(stored.start().http, "erased")
    assert model.call("GET", "/queue").json()["proposed"] == 1
    model.rebuild(without={"source": "llm"})
    assert model.call("GET", "/queue").json()["proposed"] == 0


@pytest.mark.parametrize("version", VERSIONS[1:2], ids=lambda path: path.name)
def test_no_feedback_is_taken_until_the_erasures_of_0_2_0_are_known(stored):
    with mock.patch.object(Eraser, "advance"):
        replica = stored.start()
        assert replica.http.post("/v1/models/erased/feedback", json=RECORDS[0]).status_code == 503
    until(lambda: replica.replica.models["erased"].is_settled)
    assert Model(replica.http, "erased").teach(RECORDS[0])["erased"] == 1


@pytest.mark.slow
def test_what_it_stored_can_be_erased(stored):
    model = Model(stored.start().http)
    labels, text = model.examples_by_label(), RECORDS[3]["text"].encode()
    assert files_with(b"Cheap pills", stored.data / "models/default")
    assert model.erase(source=["bot", "desk"])["state"] == "done"
    for marker in b"Cheap pills", text, text.decode().encode("unicode_escape"):
        assert not files_with(marker, stored.data / "models/default")
    assert not files_with(b"Cheap pills", stored.data)  # No other model was sent this one.
    assert model.examples_by_label() == labels | {"tea": labels["tea"] - 1}


@pytest.mark.slow
def test_its_log_and_archive_replay_alike_under_other_defaults(stored, monkeypatch):
    others = {"seed": 5, "trees": 2, "learner": "adagrad", "sample_every": 0, "max_labels": 2}
    for record, changed in ((Settings, others), (Limits, dict.fromkeys(asdict(Limits()), 1))):
        defaults = {field.name: field.default for field in fields(record)} | changed
        if record.__init__.__kwdefaults__:
            monkeypatch.setattr(record.__init__, "__kwdefaults__", defaults)
        else:
            monkeypatch.setattr(record.__init__, "__defaults__", tuple(defaults.values()))
        assert changed.items() <= asdict(record()).items()
    for snapshot in stored.snapshots():
        snapshot.unlink()
    assert_as_expected(stored.start(), stored)


def test_the_newest_fixture_has_every_kind_of_event_and_of_file(tmp_path):
    shutil.unpack_archive(VERSIONS[-1] / "redis/data.zip", tmp_path)
    streams = json.loads((VERSIONS[-1] / "redis/keys.json").read_bytes()).values()
    logged = [f for s in streams if s["type"] == "stream" for _, f in s["value"]["entries"]]
    store = DirectoryStore(tmp_path)
    archives = [ModelArchive(store, name) for name in archived_models(store)]
    archived = [e for one in archives for s in one.segments() for e in one.read_segment(s)]
    kinds = {f.get("type", "") for f in logged} | {
        entry.fields.get(b"type", b"").decode() for entry in archived
    }
    assert kinds == {"", *(kind.__name__.lower() for kind in Change.__subclasses__())}
    assert ModelArchive(store, "default").segments()[0].after == START
    assert any(entry.original_digest for entry in archived)
    heads = {path.read_bytes()[:8] for path in tmp_path.rglob("*") if path.is_file()}
    assert heads == {b"OPLTSTOR", b"OPLTEVTS", b"OPLTSNAP", b"OPLTMODL"}


def test_a_snapshot_is_still_written_as_the_newest_fixture_has_it(tmp_path):
    """If it is not, the format has changed: raise its version, and make a new fixture."""
    shutil.unpack_archive(VERSIONS[-1] / "sqlite/data.zip", tmp_path)
    store, compared = DirectoryStore(tmp_path), 0
    for archive in (ModelArchive(store, name) for name in archived_models(store)):
        for cursor in archive.snapshots():
            with archive.open_snapshot(cursor) as file:
                content = file.read()[:-16]
            write_snapshot(read_snapshot(io.BytesIO(content)), again := io.BytesIO())
            assert again.getvalue() == content
            compared += 1
    assert compared == 5


def test_a_fixture_is_never_made_again():
    with pytest.raises(SystemExit, match="exists"):
        make(VERSIONS[0])
