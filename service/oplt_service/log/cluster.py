"""Finds the master of a key in a Redis Cluster.

All of a model's keys lie in the slot of its name, so models spread over the shards and one model
never does. The URL names any of the nodes, by addresses that last. A model's feedback waits while
its slot moves, and gets 503 while its shard fails over. Four small keys describe the whole service,
so all feedback gets 503 while one of their shards fails over. Redis moves a slot without its
replicas' confirmation, so a master that dies just as it takes one over can lose events.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from redis import RedisError, exceptions
from redis.cluster import ClusterNode, RedisCluster

T = TypeVar("T")
_RETRY_SECONDS = 0.02
# Each says that the command was not run, as its slot has moved or is moving.
_REDIRECTED = exceptions.AskError, exceptions.TryAgainError


class Cluster:
    """redis-py's client keeps the map of slots, and a plain client for each node.

    Commands go to those plain clients, because WAIT must follow a write on its very connection.
    """

    def __init__(self, seeds: list[tuple[str, int]], options: dict[str, Any]) -> None:
        self._seeds, self._options = seeds, options
        self._client: Any = None
        self._is_stale = False
        self._lock = threading.Lock()

    def call(self, key: str, work: Callable[[Any], T]) -> T:
        """A call waits for a moving slot to arrive, as a script needs all of its keys."""
        deadline = time.monotonic() + self._options["socket_timeout"]
        while True:
            try:
                cluster = self._connected()
                return work(cluster.get_redis_connection(cluster.get_node_from_key(key)))
            except (RedisError, exceptions.RedisClusterException, OSError) as error:
                self._is_stale = True
                if not isinstance(error, _REDIRECTED) or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)
            self.follow_failover()

    def masters(self) -> list[Any]:
        cluster = self._connected()
        return [cluster.get_redis_connection(node) for node in cluster.get_primaries()]

    def follow_failover(self) -> None:
        """Ask for the map again, if a command has failed since it was last asked for."""
        with self._lock, suppress(RedisError, exceptions.RedisClusterException):
            if self._is_stale and self._client is not None:
                self._is_stale = False
                self._client.nodes_manager.initialize()

    def disconnect(self) -> None:
        if self._client is not None:
            self._client.disconnect_connection_pools()

    def _connected(self) -> Any:
        """The client connects as it is made, and a replica must start while Redis is away."""
        if self._client is None:
            with self._lock:
                self._client = self._client or RedisCluster(
                    startup_nodes=[ClusterNode(*seed) for seed in self._seeds],  # type: ignore[no-untyped-call]
                    require_full_coverage=False,
                    dynamic_startup_nodes=False,
                    **self._options,
                )
        return self._client
