"""The Redis client and the key prefix, which all parts of the Redis log share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from redis import exceptions
from redis.commands.core import Script
from redis.sentinel import MasterNotFoundError

from oplt_service.errors import UnavailableError
from oplt_service.log import RefusedError
from oplt_service.log.cluster import Cluster
from oplt_service.log.connection import OneMaster
from oplt_service.log.durability import count_replicas, is_refusal
from oplt_service.log.room import NO_ROOM

T = TypeVar("T")
# A stream's key, and its key while it is closed.
STREAMS = "events", "deleted"


class Server:
    """With `wait_replicas` None, a master waits for the replicas that are following it."""

    def __init__(
        self, client: OneMaster | Cluster, prefix: str, timeout: float, wait_replicas: int | None
    ) -> None:
        self.client, self._prefix, self.wait_replicas = client, prefix, wait_replicas
        # A blocking command must answer well inside the socket's timeout.
        self.block_milliseconds = max(1, int(timeout * 500))
        self.was_full = False
        self._scripts: dict[str, Script] = {}
        self._replicas: dict[object, int] = {}

    def key(self, name: str) -> str:
        return f"{self._prefix}:{name}"

    def model_key(self, model: str, part: str) -> str:
        return f"{self._prefix}:{{{model}}}:{part}"

    def keys(self, model: str, *parts: str) -> list[str]:
        return [self.model_key(model, part) for part in parts]

    def names(self) -> set[str]:
        key = self.key("models")
        names = self.call(key, lambda redis: redis.smembers(key))
        return {name.decode(errors="replace") for name in names}

    def run(self, script: str, keys: list[str], *arguments: object) -> Any:
        def run_on(redis: Any) -> Any:
            if script not in self._scripts:
                self._scripts[script] = redis.register_script(script)
            return self._scripts[script](keys, arguments, redis)  # type: ignore[arg-type]

        return self.call(keys[0], run_on)

    def call(self, key: str, work: Callable[[Any], T]) -> T:
        """Run `work` on the client of the master that has the key."""
        with self.errors():
            return self.client.call(key, work)

    def count_replicas(self, redis: Any) -> None:
        if self.wait_replicas is None:
            self._replicas[_address(redis)] = count_replicas(redis)

    def replicated(self, key: str, write: Callable[[Any], object]) -> tuple[Any, str | None]:
        """The reply to the last write, and if too few replicas confirm, the start of a message."""

        def run_on(redis: Any) -> tuple[Any, str | None]:
            write(commands := redis.pipeline(transaction=False))
            if wanted := self.wait_replicas or self._replicas.get(_address(redis), 0):
                commands.wait(wanted, self.block_milliseconds)
            # Left to raise, a pipeline would quote the command, and so a user's text.
            replies = commands.execute(raise_on_error=False)
            confirmed = replies.pop() if wanted else 0
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            # WAIT fails if the master is demoted meanwhile. The write must not be sent again.
            copies = confirmed if isinstance(confirmed, int) else 0
            shortfall = f"Only {copies} of {wanted} Redis replicas confirmed"
            return replies[-1], shortfall if copies < wanted else None

        return self.call(key, run_on)

    def write_all(self, key: str, commands: Iterable[tuple[Any, ...]]) -> None:
        """Run commands in the key's slot, and raise unless the replicas confirm them."""
        _, shortfall = self.replicated(key, lambda to: [to.execute_command(*c) for c in commands])
        if shortfall:
            raise UnavailableError(f"{shortfall} the write.")

    def with_room(self, model: str, run: Callable[[int], Any]) -> Any:
        """Run a script that has `has_room`. The streams are measured only if it matters."""
        if (reply := run(0)) != NO_ROOM:
            return reply
        streams = [key for name in self.names() for key in self.keys(name, *STREAMS)]

        def measure(redis: Any) -> int:
            commands = redis.pipeline(transaction=False)
            for key in streams:
                commands.memory_usage(key, samples=0)
            # In a cluster, the streams of other masters give errors.
            return sum(n for n in commands.execute(raise_on_error=False) if isinstance(n, int))

        return run(self.call(self.model_key(model, "events"), measure))

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns the client's errors into `UnavailableError`."""
        try:
            yield
        except exceptions.OutOfMemoryError:
            self.was_full = True
            raise UnavailableError(
                "Redis is full, and nothing was logged. Retry once a snapshot has trimmed the "
                "log. If it stays full, raise its maxmemory."
            ) from None
        except exceptions.ReadOnlyError:
            # After a failover behind one name, only a new connection reaches the new master.
            self.client.disconnect()
            raise UnavailableError("Redis is a read-only replica, not a master.") from None
        except MasterNotFoundError:  # Its message holds all the options of each connection.
            advice = "Check the Sentinels' addresses and password, and the master's name."
            raise UnavailableError(f"No Sentinel names a master. {advice}") from None
        except (exceptions.AskError, exceptions.TryAgainError) as error:
            advice = "Retry; if it goes on, finish the resharding."
            if not isinstance(self.client, Cluster):
                advice = "This Redis is a node of a cluster: start its URL with redis+cluster://."
            raise UnavailableError(f"The key is on another node ({error}). {advice}") from None
        except exceptions.ResponseError as error:
            kind = RefusedError if is_refusal(error) else UnavailableError
            raise kind(f"Redis refused a command: {str(error)[:200].rstrip('. ')}") from None
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise UnavailableError(f"Redis cannot be reached: {str(error)[:200]}") from None


def _address(redis: Any) -> object:
    options = redis.connection_pool.connection_kwargs
    return options.get("host"), options.get("port")
