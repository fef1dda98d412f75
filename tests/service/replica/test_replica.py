"""Several replicas on one log."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from oplt import OPLT
from tests.service.processes import until
from tests.service.sites import MODEL, digest_after, example

OTHER = "/v1/models/other"


def test_past_the_stated_lag_feedback_gets_429(site):
    for limit, value in (("max_lag", 3), ("max_lag_bytes", 100)):
        replica = site.start(**{limit: value})
        with replica.served.paused():
            replies = [replica.http.post(f"{MODEL}/feedback", json=example(1)) for _ in range(4)]
            assert [reply.status_code for reply in replies] == [202, 202, 202, 429]
            assert (limit in replies[3].text, replies[3].headers["retry-after"]) == (True, "1")
            assert replica.info()["lag"] == 3
            assert replica.http.get("/readyz").status_code == 200
        replica.digest()
        replica.teach([1])


def test_wait_ends_at_its_timeout_with_202(site):
    replica = site.start()
    with replica.served.paused():
        reply = replica.http.post(f"{MODEL}/feedback?wait=true&timeout=0.01", json=example(1))
    assert (reply.status_code, replica.best(1, after=reply.json()["position"])) == (202, "l1")


def test_a_model_deleted_and_made_again_starts_empty_everywhere(site):
    one, other = site.start(), site.start()
    one.http.put(OTHER)
    other.http.post(f"{OTHER}/feedback?wait=true", json=example(1, id="a"))
    assert one.http.delete(OTHER).status_code == 204
    until(lambda: other.http.get(OTHER).status_code == 404)
    until(lambda: "other" not in one.replica.log.events.names())
    assert (len(site.snapshots("other")), site.segments("other")) == (1, [])
    assert site.redis.xlen(f"{site.prefix}:{{other}}:deleted") == 1
    assert not site.redis.exists(f"{site.prefix}:{{other}}:events")

    assert site.start().http.put(OTHER).status_code == 201
    position = other.http.post(f"{OTHER}/feedback", json=example(2, id="a")).json()["position"]
    for replica in (one, other):
        assert replica.best(1, OTHER, after=position) is None
        assert replica.digest(OTHER) == digest_after([example(2, id="a")])


def test_deleting_the_default_model_empties_it(any_site):
    replica = any_site.start()
    replica.http.patch(MODEL, json={"arity": 4})
    replica.teach([1])
    assert replica.http.delete(MODEL).status_code == 204
    assert (replica.info()["examples"], replica.info()["settings"]["arity"]) == (0, 4)


def test_of_two_creations_at_once_one_wins(site):
    replicas = [site.start(), site.start()]
    with ThreadPoolExecutor() as threads:
        replies = threads.map(lambda r, n: r.http.put(OTHER, json={"seed": n}), replicas, [1, 2])
    assert sorted(reply.status_code for reply in replies) == [201, 409]
    assert replicas[0].digest(OTHER) == replicas[1].digest(OTHER)


def test_an_import_switches_every_replica_at_one_position(site):
    one, other = site.start(), site.start()
    one.teach(range(3))
    file = one.http.get(f"{MODEL}/file").content
    one.teach([9])
    assert one.http.put(f"{MODEL}/file", content=file).status_code == 200
    assert one.http.put(f"{OTHER}/file", content=file).status_code == 201
    other.teach([3])
    assert one.digest() == other.digest() == site.start().digest() == digest_after(range(4))
    assert other.digest(OTHER) == digest_after(range(3))
    for number in (4, 5, 6):
        one.teach([number])
        one.snapshot()
    assert len(one.served.history.archive.files()) == 1  # Rebuilds start from it.
    assert one.http.delete(MODEL).status_code == 204
    for number in (4, 5):
        one.teach([number])
        one.snapshot()
    assert one.served.history.archive.files() == {}


def test_a_replica_serves_only_the_models_it_is_told_to(site):
    every = site.start()
    every.http.put(OTHER)
    some = site.start(models="other,third")
    assert [model["name"] for model in some.http.get("/v1/models").json()["models"]] == ["other"]
    assert "not told to serve" in some.http.get(MODEL).json()["detail"]
    assert some.http.put("/v1/models/fourth").status_code == 404
    assert every.best(1, OTHER, after=some.teach([1], OTHER)) == "l1"


def test_a_changed_limit_reaches_existing_models_through_the_log(site):
    old = site.start()
    assert site.start(max_batch_size=2).info()["limits"]["max_batch_size"] == 2
    until(lambda: old.info()["limits"]["max_batch_size"] == 2)


@pytest.mark.slow
def test_replicas_on_s3_share_no_disk(site, s3_url, tmp_path):
    one = site.start(store_url=s3_url, data_dir=tmp_path / "one")
    one.teach([0])
    one.http.put(f"{MODEL}/file", content=one.http.get(f"{MODEL}/file").content)
    for number in (1, 2, 3, 4):
        one.teach([number])
        one.snapshot()
    assert site.redis.xlen(site.stream) <= 3
    other = site.start(store_url=s3_url, data_dir=tmp_path / "other")
    assert other.digest() == digest_after(range(5))
    assert other.served.history.archive.segments()
    assert [*(tmp_path / "one").iterdir(), *(tmp_path / "other").iterdir()] == []


def test_a_producer_finds_out_at_once_that_its_model_was_deleted(site):
    one, behind = site.start(), site.start()
    one.http.put(OTHER)
    behind.teach([1], OTHER)

    def produce():
        entry = {"json": '{"text": "word2 topic2", "labels": ["l2"]}'}
        return site.redis.xadd(f"{site.prefix}:{{other}}:events", entry, nomkstream=True)

    with behind.replica.models["other"].paused():
        assert one.http.delete(OTHER).status_code == 204
        assert produce() is None
        assert behind.http.post(f"{OTHER}/feedback", json=example(3)).status_code == 404
        assert one.http.put(OTHER).status_code == 201
        assert produce()
    assert one.digest(OTHER) == behind.digest(OTHER) == digest_after([2])


@pytest.mark.parametrize("path", ["", "/file"])
def test_creations_at_once_on_all_replicas_stay_within_max_models(any_site, path):
    count = 2 if "redis_url" in any_site.settings else 1
    replicas = [any_site.start(max_models=3) for _ in range(count)]
    OPLT(max_memory="1MB").save(file := io.BytesIO())

    def create(number):
        http = replicas[number % count].http
        return http.put(f"/v1/models/m{number}{path}", content=file.getvalue() if path else b"")

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(create, range(8)))
    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [201] * 2 + [422] * 6
    assert {reply.json().get("code") for reply in replies} == {None, "too_many_models"}
    refused = statuses.index(422)
    assert not list(any_site.data.glob(f"models/m{refused}/files/*"))
    replicas[refused % count].http.delete(f"/v1/models/m{statuses.index(201)}").raise_for_status()
    assert create(refused).status_code == 201
