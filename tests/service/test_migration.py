"""`oplt migrate`: from SQLite to Redis."""

import json
import secrets
import shutil
from contextlib import closing
from itertools import count

import pytest

from oplt_service import migration
from oplt_service.config import Config
from oplt_service.errors import SetupError
from oplt_service.events import START
from oplt_service.log import sqlite, transfer
from oplt_service.log.queue import STATES, Record
from oplt_service.log.redis import RedisLog
from oplt_service.log.server import Server
from oplt_service.replica import pairing
from tests.service.cluster import RedisCluster
from tests.service.processes import RedisServer
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import MODEL, Site, digest_after, run
from tests.service.stored_bytes import files_with
from tests.stored.service.life import REMEMBERED
from tests.stored.service.test_service import VERSIONS, assert_as_expected


class Killed(BaseException):
    """No handler for errors sees it."""


def migrate(site, **settings):
    config = Config.load(**{"data_dir": site.data} | site.settings | settings)
    return migration.migrate(config, lambda _: None)


def contents(log):
    return {
        name: (
            log.events.read(name, START.position),
            [log.queue.read(name, state) for state in (None, *STATES)],
            log.queue.totals(name),
            log.inputs.recall(name, ["kept"], 100),
            log.notes.get(f"{{{name}}}:summary"),
        )
        for name in log.events.names()
    }


def fill(site, text="qzmarker"):
    """A stopped service with some of everything. Returns its log's contents."""
    paired = pairing.Pairing(Config.load(data_dir=site.data))
    with closing(log := paired.log):
        for name in "open", "closed":
            log.events.list_name(name)
            for _ in range(3):
                log.events.append(name, {b"json": text.encode()}, "create")
            records = [Record(state, {"text": text}, state=state, rank=2**53) for state in STATES]
            log.queue.add(name, records, 2**40)
            log.inputs.remember(name, {"kept": text.encode()}, 2**33, 2**40)
            log.notes.put(f"{{{name}}}:summary", name)
        log.events.append("closed", {b"json": b"{}"}, "close")
        log.leases.hold("open", "me", 60)
        second = log.events.read("open", START.position).entries[1]
        assert log.events.trim("open", START.past(second), "me")
        return contents(log)


def moved(site):
    with closing(pairing.Pairing(Config.load(data_dir=site.data, **site.settings)).log) as log:
        return contents(log)


def test_everything_moves_and_no_text_stays(site):
    before = fill(site)
    assert migrate(site) == {"events": 6, "records": 2 * len(STATES), "inputs": 2}
    assert moved(site) == before
    with pytest.raises(SetupError, match="has moved to the Redis log at"):
        site.start(redis_url=None)
    assert not [*site.data.glob("log.sqlite*")]
    assert not files_with(b"qzmarker", site.data)
    assert site.redis.exists(f"{site.prefix}:{{closed}}:deleted")
    log = RedisLog(site.settings["redis_url"], prefix=site.prefix)
    assert not log.inputs.remember("open", {"more": b"x"}, 2**33, 400)  # The sum has moved too.
    log.queue.add("open", [Record("last", {})], 2**40)
    assert log.queue.read("open", None)[-1][1].id == "last"
    assert migrate(site) is None
    assert log.queue.get("open", "last")


@pytest.mark.slow
def test_it_moves_to_a_cluster_with_its_store_on_s3(tmp_path, s3_url, monkeypatch):
    monkeypatch.setenv("OPLT_STORE_URL", s3_url)
    with RedisCluster(tmp_path / "cluster") as cluster:
        site = Site(tmp_path, redis_url=cluster.url)
        before = fill(site)
        migrate(site)
        assert moved(site) == before
    monkeypatch.delenv("OPLT_STORE_URL")
    with pytest.raises(SetupError, match="has moved to"):
        Site(tmp_path).start()


@pytest.mark.slow
def test_it_can_be_killed_at_any_step_and_never_leaves_two_services(site, monkeypatch):
    before = fill(site)
    shutil.copytree(site.data, backup := site.directory / "backup")
    left = float("inf")

    def counted(call):
        def step(*arguments, **options):
            nonlocal left
            if (left := left - 1) < 0:
                raise Killed
            return call(*arguments, **options)

        return step

    monkeypatch.setattr(transfer, "rewrite", lambda log: None)  # It changes no key, and is slow.
    for owner, name in (Server, "write_all"), (pairing, "write_identity"), (type(backup), "unlink"):
        monkeypatch.setattr(owner, name, counted(getattr(owner, name)))
    for steps in count():
        shutil.rmtree(site.data)
        shutil.copytree(backup, site.data)
        site.settings["redis_prefix"], left = secrets.token_hex(6), steps
        try:
            migrate(site)
            break
        except Killed:
            left = float("inf")
        with pytest.raises(SetupError, match=r"oplt migrate|has moved to"):
            site.start(redis_url=None)
        with pytest.raises(SetupError, match="oplt migrate"):
            site.start()
        migrate(site)
        assert moved(site) == before
        assert not files_with(b"qzmarker", site.data)
    assert steps > 10


def test_after_an_interruption_the_service_can_stay_and_move_later(site, monkeypatch):
    site.start(redis_url=None).crash()

    def kill(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(pairing, "write_identity", kill)
        migrate(site)
    replica = site.start(redis_url=None, adopt=True)
    position = replica.teach(range(3))
    with pytest.raises(SetupError, match="is running"):
        migrate(site)
    replica.crash()
    migrate(site)
    replica = site.start()
    assert replica.best(2, after=position) == "l2"
    assert replica.teach([3]) > position
    assert replica.digest() == digest_after(range(4))


@pytest.mark.parametrize("adopt", [False, True])
def test_a_start_on_redis_points_to_the_move(site, adopt):
    fill(site)
    with pytest.raises(SetupError, match="oplt migrate"):
        site.start(adopt=adopt)
    assert migrate(site)


def test_a_redis_with_a_service_is_left_alone_even_if_that_is_a_copy_of_this_one(site, tmp_path):
    before = fill(site)
    shutil.copytree(site.data, tmp_path / "twin")
    fill(other := Site(tmp_path / "other"))
    migrate(site)
    for folder in tmp_path / "twin", other.data:
        with pytest.raises(SetupError, match="already holds a service"):
            migrate(site, data_dir=folder)
        pairing.Pairing(Config.load(data_dir=folder)).log.close()
    with pytest.raises(SetupError, match="already on another Redis"):
        migrate(site, redis_prefix="elsewhere")
    assert moved(site) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"maxmemory": "2mb"}, "too little room.*still on SQLite"),
        ({"appendonly": "no"}, "ACCEPT_RISKS=restart"),
    ],
)
def test_a_redis_that_will_not_do_keeps_nothing_and_the_service_stays(tmp_path, options, cause):
    with RedisServer(tmp_path / "redis", rdbcompression="no", **options) as redis:
        before = fill(site := Site(tmp_path, redis), "qzmarker" * 37_000)
        with pytest.raises(SetupError, match=cause):
            migrate(site)
        assert (redis.client.keys(), files_with(b"qzmarker", redis.directory)) == ([], set())
    site.settings = {}
    assert moved(site) == before


@pytest.mark.parametrize("key", ["{open}:events", "{open}:queue:waiting", "moving"])
def test_the_log_is_not_deleted_if_redis_loses_a_part_of_the_copy(site, monkeypatch, key):
    before = fill(site)
    monkeypatch.setattr(transfer, "rewrite", lambda log: site.redis.delete(f"{site.prefix}:{key}"))
    with pytest.raises(SetupError, match="still on SQLite"):
        migrate(site)
    site.settings = {}
    assert moved(site) == before


@pytest.mark.slow
def test_a_move_must_leave_room_for_feedback(tmp_path):
    fill(site := Site(tmp_path))
    with closing(sqlite.SqliteLog(site.data)) as log:
        log.queue.add("open", [Record(str(n), {"text": "x" * 3000}) for n in range(7000)], 2**40)
    with RedisServer(tmp_path / "redis") as redis:
        shutil.copytree(site.data, tmp_path / "trial")
        migrate(site, redis_url=redis.url, data_dir=tmp_path / "trial")
        needed = redis.client.info()["used_memory"]
        redis.client.flushall()
        redis.client.config_set("maxmemory", int(needed * 1.2))
        with pytest.raises(SetupError, match="too little room"):
            migrate(site, redis_url=redis.url)
        assert "errorstat_OOM" not in redis.client.info("errorstats")


def test_a_log_that_an_earlier_release_left_behind_is_named_and_kept(site, caplog):
    fill(site)
    shutil.copy(site.data / sqlite.FILE, site.directory)
    migrate(site)
    shutil.copy(site.directory / sqlite.FILE, site.data)
    with pytest.raises(SetupError, match="went to Redis without"):
        migrate(site)
    moved(site)
    assert f"{site.data / sqlite.FILE} is no longer in use" in caplog.text


def test_the_command_makes_nothing_in_a_wrong_folder(site, capsys):
    url = site.settings["redis_url"]
    assert run("migrate", "--data-dir", str(site.data), "--redis-url", url) == 1
    assert "There is no service in" in capsys.readouterr().err
    assert not site.data.exists()


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_what_a_release_stored_moves_and_can_be_rebuilt_and_erased(site, version):
    shutil.unpack_archive(version / "sqlite/data.zip", site.data)
    site.expected = json.loads((version / "sqlite/expected.json").read_bytes())
    migrate(site)
    assert_as_expected(replica := site.start(), site)
    plain = Model(replica.http, "Plain")
    plain.teach({"prediction_id": site.expected["prediction_id"], "labels": ["quince"]})
    assert plain.best(REMEMBERED) == "quince"
    model = Model(replica.http)
    assert model.rebuild()["counts"]["left_out"] == 1
    assert model.erase(source=["bot"])["state"] == "done"
    assert not files_with(b"Cheap pills", site.data)
    assert replica.info(MODEL)["stopped"] is None
