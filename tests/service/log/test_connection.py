"""Passwords, TLS and Sentinel, on real servers."""

import signal

import pytest
import redis
import trustme

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.log.redis import RedisLog
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, Site, digest_after, example


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


class SecureRedis(RedisServer):
    """Speaks only TLS, and asks for a password."""

    def __init__(self, directory, tls, password="p@ss", **options):
        super().__init__(directory, **options)
        secure = {
            "port": 0,
            "tls_port": self.port,
            "tls_cert_file": tls / "server.pem",
            "tls_key_file": tls / "server.pem",
            "tls_ca_cert_file": tls / "ca.pem",
            "tls_auth_clients": "no",
            "tls_replication": "yes",
            "requirepass": password,
        }
        self.options |= secure
        self.trust = f"ssl_ca_certs={tls / 'ca.pem'}"
        self.url = f"rediss://:{password.replace('@', '%40')}@127.0.0.1:{self.port}?{self.trust}"
        self.client = redis.Redis.from_url(self.url, protocol=2)


class Sentinel(SecureRedis):
    def __init__(self, directory, tls, master):
        super().__init__(directory, tls, password="watch")
        for option in ("appendonly", "appendfsync", "save"):
            del self.options[option]
        self.options |= {
            "sentinel monitor": f"main 127.0.0.1 {master.port} 1",
            "sentinel auth-pass": "main p@ss",
            "sentinel down-after-milliseconds": "main 1000",
            "sentinel failover-timeout": "main 5000",
        }

    def command(self):
        return [*super().command(), "--sentinel"]


def test_a_password_and_tls_are_used_and_checked(tmp_path, tls, caplog):
    with SecureRedis(tmp_path / "redis", tls) as server, Site(tmp_path, server) as site:
        with pytest.raises(SetupError, match="user name or password"):
            site.start(redis_url=server.url.replace("p%40ss", "wrong"))
        with pytest.raises(SetupError, match="certificate verify failed"):
            site.start(redis_url=server.url.partition("?")[0], startup_timeout=0.01)
        replica = site.start()
        assert replica.best(1, after=replica.teach([1])) == "l1"
        shown = caplog.text + replica.replica.log.address + repr(replica.replica.config)
        assert "p@ss" not in shown
        assert "p%40ss" not in shown


@pytest.fixture
def watched(tmp_path, tls):
    """A site whose Redis has a standby and a Sentinel."""
    shared = {"masterauth": "p@ss", "repl_diskless_sync_delay": 0}
    with Site(tmp_path) as site:
        master = site.enter_context(SecureRedis(tmp_path / "a", tls, **shared))
        follows = f"127.0.0.1 {master.port}"
        standby = site.enter_context(SecureRedis(tmp_path / "b", tls, replicaof=follows, **shared))
        until(lambda: standby.client.info()["master_link_status"] == "up")
        sentinel = site.enter_context(Sentinel(tmp_path / "s", tls, master))
        replicas = sentinel.client.sentinel_slaves
        until(lambda: [one["master-link-status"] for one in replicas("main")] == ["ok"])
        site.settings["redis_url"] = (
            f"rediss+sentinel://:p%40ss@127.0.0.1:{sentinel.port}/main"
            f"?sentinel_password=watch&{master.trust}"
        )
        yield site, master, standby, sentinel


@pytest.mark.slow
def test_learning_goes_on_across_a_sentinel_failover(watched):
    site, master, standby, _ = watched
    wrong = site.settings["redis_url"].replace("=watch", "=mistyped")
    with pytest.raises(SetupError, match=r"No Sentinel names a master.*password") as refusal:
        site.start(redis_url=wrong, startup_timeout=0.01)
    assert "mistyped" not in str(refusal.value)

    confirming, other = site.start(redis_wait_replicas=1), site.start()
    assert other.best(4, after=confirming.teach(range(5))) == "l4"
    master.kill()
    assert other.best(4) == "l4"
    retried = example(5, id="five")
    until(lambda: other.http.post(f"{MODEL}/feedback", json=retried).status_code == 202)
    assert standby.client.info()["role"] == "master"

    # The new master has no replica, so the one that asks for a copy does not acknowledge.
    until(lambda: "0 of 1" in confirming.http.post(f"{MODEL}/feedback", json=retried).text)
    assert confirming.digest() == other.digest() == digest_after([*range(5), retried])
    assert other.info()["warnings"] == []


def test_a_master_that_was_replaced_but_still_runs_gets_no_more_events(watched):
    site, _, standby, sentinel = watched
    log = RedisLog(site.settings["redis_url"], wait_replicas=0)
    log.check()
    log.events.append("m", {b"json": b"before"}, "create")
    until(lambda: standby.client.exists("oplt:{m}:events"))
    sentinel.client.execute_command("SENTINEL FAILOVER", "main")
    until(lambda: sentinel.client.sentinel_masters()["main"]["port"] == standby.port)
    log.check()
    log.events.append("m", {b"json": b"after"})
    assert standby.client.xlen("oplt:{m}:events") == 2

    sentinel.kill()
    log.check()
    log.events.append("m", {b"json": b"without any Sentinel"})
    assert standby.client.xlen("oplt:{m}:events") == 3


def test_by_default_a_master_waits_for_the_replicas_that_follow_it(watched):
    site, master, standby, _ = watched
    master.client.execute_command("ACL SETUSER hasty on >pw ~* +@all -wait")
    without_wait = RedisLog(master.url.replace(":p%40ss@", "hasty:pw@"))
    for log in without_wait, RedisLog(master.url, wait_replicas=0):
        assert "A failover" in log.risks()[0].detail
    logs = [RedisLog(url, timeout=0.5) for url in (site.settings["redis_url"], master.url)]
    assert [log.risks() for log in logs] == [[], []]

    standby.process.send_signal(signal.SIGSTOP)
    without_wait.events.append("m", {b"json": b"not waited for"}, "create")
    for log in logs:
        with pytest.raises(UnavailableError, match="0 of 1"):
            log.events.append("m", {b"json": b"unconfirmed"})

    standby.kill()
    until(lambda: master.client.info()["connected_slaves"] == 0)
    for log in logs:
        log.probe()
        log.events.append("m", {b"json": b"alone"})
