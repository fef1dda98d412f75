"""A real Redis Cluster of three masters, which a test can reshard and fail over."""

from contextlib import ExitStack

import redis
from redis.crc import key_slot

from tests.service.processes import RedisServer, free_port, until

SLOTS = 16384


class RedisCluster(ExitStack):
    def __init__(self, directory, replicas=0, program="redis-server"):
        super().__init__()
        options = {"cluster_enabled": "yes", "cluster_node_timeout": 1000}
        options |= {"repl_diskless_sync_delay": 0, "cluster_replica_validity_factor": 0}
        self.nodes = [
            RedisServer(directory / f"node{n}", program, cluster_port=free_port(), **options)
            for n in range(3 + 3 * replicas)
        ]
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{n.port}" for n in self.nodes[:3])

    def __enter__(self):
        with ExitStack() as on_error:
            on_error.push(self)
            for node in self.nodes:
                self.enter_context(node)
                node.id = ask(node, "MYID").decode()
            self._form()
            on_error.pop_all()
        return self

    def _form(self):
        for n, node in enumerate(self.nodes):
            ask(node, "SET-CONFIG-EPOCH", n + 1)
            if n < 3:
                ask(node, "ADDSLOTSRANGE", SLOTS * n // 3, SLOTS * (n + 1) // 3 - 1)
        for n, node in enumerate(self.nodes):
            for other in self.nodes[:n]:
                ask(node, "MEET", "127.0.0.1", other.port, other.options["cluster_port"])
        until(lambda: all(m.id.encode() in ask(n, "NODES") for n in self.nodes for m in self.nodes))
        for n, node in enumerate(self.nodes[3:]):
            ask(node, "REPLICATE", self.nodes[n % 3].id)
        self.wait_until_whole()

    def wait_until_whole(self):
        """Every node is up and agrees on the slots, and every replica has its master's data."""

        def is_whole():
            try:
                states = [node.client.info("replication") for node in self.nodes]
                maps = {tuple(self._ranges(node)) for node in self.nodes}
                fine = all(b"cluster_state:ok" in ask(node, "INFO") for node in self.nodes)
                known = all(ask(n, "NODES").count(b"slave") == len(states) - 3 for n in self.nodes)
            except redis.RedisError:
                return False
            linked = all(state.get("master_link_status", "up") == "up" for state in states)
            return fine and known and linked and len(maps) == 1

        until(is_whole)

    def _ranges(self, node):
        return sorted((low, high, master[1]) for low, high, master, *_ in ask(node, "SLOTS"))

    def masters(self):
        return [node for node in self.nodes if node.client.role()[0] == b"master"]

    def master_of(self, key):
        slot = key_slot(key.encode())
        port = next(port for low, high, port in self._ranges(self.nodes[0]) if low <= slot <= high)
        return next(node for node in self.nodes if node.port == port)

    def move(self, key, midway=lambda: None):
        """Move the key's slot to another master, a key at a time, as `redis-cli --cluster` does."""
        slot, source = key_slot(key.encode()), self.master_of(key)
        target, third = (node for node in self.masters() if node is not source)
        ask(target, "SETSLOT", slot, "IMPORTING", source.id)
        ask(source, "SETSLOT", slot, "MIGRATING", target.id)
        while keys := ask(source, "GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 10_000, replace=True)
            midway()
        for node in target, source, third:
            ask(node, "SETSLOT", slot, "NODE", target.id)
        self.wait_until_whole()

    def fail_over(self, key):
        """Kill the key's master, and bring it back once a replica has taken its place."""
        old = self.master_of(key)
        others = [node for node in self.nodes if node is not old]
        old.kill()
        until(lambda: sum(node.client.role()[0] == b"master" for node in others) == 3)
        old.start()
        self.wait_until_whole()


def ask(node, *arguments):
    return node.client.execute_command("CLUSTER", *arguments)
