"""Connects to Redis by a URL, directly, through Sentinel or as a cluster.

The forms of a URL are:

    redis://[user:password@]host:6379/0
    rediss://:password@host:6380/0?ssl_ca_certs=/etc/ca.pem
    redis+sentinel://:password@s1:26379,s2:26379,s3:26379/mymaster/0?sentinel_password=...
    redis+cluster://:password@node1:6379,node2:6379,node3:6379

`rediss`, `rediss+sentinel` and `rediss+cluster` use TLS, which also takes `ssl_certfile` and
`ssl_keyfile`. Percent-encode passwords. Valkey takes the same URLs. While no Sentinel answers, open
connections go on but no new one is made, so feedback may get 503.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from redis import BlockingConnectionPool, Redis, RedisError, Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from oplt_service.errors import SetupError
from oplt_service.log.cluster import Cluster

T = TypeVar("T")
# Each busy model's learner keeps one connection waiting, besides those that requests use.
_MAX_CONNECTIONS = 10_000
_FORMS = (
    "redis://[user:password@]host[:port][/db], rediss://... for TLS, unix://path, "
    "redis[s]+sentinel://[user:password@]host:port,host:port/master[/db], or "
    "redis[s]+cluster://[user:password@]host:port,host:port"
)


class OneMaster:
    """A Redis that has every key. `Cluster` has the same methods."""

    def __init__(self, client: Redis) -> None:
        self._client = client

    def call(self, key: str, work: Callable[[Any], T]) -> T:
        """Run `work` on the client of the master that has the key."""
        return work(self._client)

    def masters(self) -> list[Any]:
        return [self._client]

    def follow_failover(self) -> None:
        """Leave a master that Sentinel has replaced.

        One that still runs goes on acknowledging writes, all of them lost, until Sentinel demotes
        it some seconds later. redis-py asks Sentinel only when it opens a connection.
        """
        if isinstance(pool := self._client.connection_pool, SentinelConnectionPool):
            with suppress(RedisError):  # A master can be used without its Sentinels.
                pool.get_master_address()  # type: ignore[no-untyped-call]

    def disconnect(self) -> None:
        self._client.connection_pool.disconnect()


def connect(url: str, timeout: float) -> tuple[OneMaster | Cluster, str]:
    """The client, which connects when first used, and its address without any secret.

    >>> connect("redis+sentinel://:secret@a:26379,b:26379/main/2", 1)[1]
    'sentinel main/2'
    >>> connect("rediss+cluster://:secret@b:7000,[::1]", 1)[1]
    'cluster ::1:6379,b:7000'
    """
    # Replies are parsed in one shape, a command that may have been run is never sent again, and
    # blocking commands are timed to end within the timeout. A URL can change none of that.
    fixed = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
    fixed |= {"socket_timeout": timeout, "socket_connect_timeout": timeout}
    try:
        scheme = url.partition("://")[0].lower()
        if scheme in ("redis+sentinel", "rediss+sentinel"):
            return _through_sentinel(url, fixed)
        if scheme in ("redis+cluster", "rediss+cluster"):
            return _as_cluster(url, fixed)
        options = _parse(url) | fixed
        pool = BlockingConnectionPool(max_connections=_MAX_CONNECTIONS, **options)  # type: ignore[no-untyped-call]
        pool.connection_class(**pool.connection_kwargs)  # Refuses an unknown option now.
    except (ValueError, TypeError):
        raise SetupError(f"The Redis URL is not understood. Its forms are {_FORMS}.") from None
    place = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return OneMaster(Redis.from_pool(pool)), f"{place}/{options.get('db', 0)}"


def _split(url: str, port: int) -> tuple[list[tuple[str, int]], list[str], dict[str, Any]]:
    """A URL with several hosts: those, the steps of its path, and its options."""
    rest = url.split("://", 1)[1]
    parts = urlsplit(f"//{rest.replace('[', '%5B').replace(']', '%5D')}")
    credentials, _, hosts = parts.netloc.rpartition("@")
    if parts.fragment or "@" in parts.path:
        raise ValueError
    places = [
        urlsplit(f"//{host.replace('%5B', '[').replace('%5D', ']')}") for host in hosts.split(",")
    ]
    options = _parse(f"redis://{credentials}@?{parts.query}")
    options["ssl"] = url.lower().startswith("rediss")
    found = [(place.hostname or "localhost", place.port or port) for place in places]
    return found, parts.path.strip("/").split("/"), options


def _as_cluster(url: str, fixed: dict[str, Any]) -> tuple[Cluster, str]:
    seeds, path, options = _split(url, 6379)
    if options.pop("db", 0) or path not in ([""], ["0"]):
        raise ValueError  # A cluster has only one database.
    options |= fixed | {"max_connections": _MAX_CONNECTIONS}
    Redis(**options)  # Refuses an unknown option now.
    places = ",".join(f"{host}:{port}" for host, port in sorted(seeds))
    return Cluster(seeds, options), f"cluster {places}"


def _through_sentinel(url: str, fixed: dict[str, Any]) -> tuple[OneMaster, str]:
    sentinels, (master, *db), options = _split(url, 26379)
    if not master:
        raise ValueError
    options = _parse(f"redis:///{'/'.join(db)}") | options | fixed
    for_sentinels = {name: value for name, value in options.items() if name != "db"}
    for name in ("username", "password"):
        for_sentinels.pop(f"sentinel_{name}", None)
        for_sentinels[name] = options.pop(f"sentinel_{name}", None)
    sentinel = Sentinel(sentinels, sentinel_kwargs=for_sentinels)
    client = sentinel.master_for(master, max_connections=_MAX_CONNECTIONS, **options)
    return OneMaster(client), f"sentinel {master}/{options.get('db', 0)}"


def _parse(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    # redis-py would take database 0 for a misspelt one, and a part of a password for the host.
    if parts.fragment or not (parts.scheme == "unix" or re.fullmatch("/?[0-9]*/?", parts.path)):
        raise ValueError
    options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    for name in ("legacy_responses", "max_connections", "retry_on_timeout", "retry_on_error"):
        options.pop(name, None)
    return options
