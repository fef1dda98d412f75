"""Opens the log and the store, and makes sure that they belong together.

Snapshots of another log would give a wrong model. A second store for one log would let a replica
trim events whose snapshot the others cannot see.
"""

import logging
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from oplt.extras import install_advice
from oplt_service.archive import IDENTITY, Store
from oplt_service.archive.directory import DirectoryStore
from oplt_service.config import Config
from oplt_service.errors import DamagedError, NewerFormatError, SetupError, UnavailableError
from oplt_service.log import Log, sqlite
from oplt_service.monitoring.refusals import Refusals

if TYPE_CHECKING:
    from oplt_service.log.redis import RedisLog

logger = logging.getLogger("oplt.replica")
KEY = "identity"
MOVED = "log.moved"
"""A file in the data folder, with the address of the Redis that `oplt migrate` was given."""
MOVING = "moving"
"""A note that a Redis log has until `oplt migrate` has finished."""
_ADOPT = "If they are meant to go together, as after a restore, start once with --adopt."
_NOT_YET = "The log has not answered since this replica started."
_MIGRATE = "To move it to Redis, stop it and run `oplt migrate --data-dir D --redis-url URL`."
_RETRY_SECONDS = 0.2
_PROBE_SECONDS = 1.0


class Pairing:
    """A store that was last paired with a log at this address need not wait for that log: its
    snapshots can be served meanwhile."""

    def __init__(self, config: Config) -> None:
        try:
            config.data_dir.mkdir(0o700, parents=True, exist_ok=True)  # It holds users' texts.
            self.store = open_store(config)
            self.log = _open_log(config, self.store)
        except OSError as error:
            raise SetupError(f"Cannot use {config.data_dir}: {error.strerror}.") from None
        self.is_valid = threading.Event()
        """Set while the log is known to be this store's, in a format that this release reads."""
        self.refusals = Refusals()
        self.write_fault: str | None = None
        """Why the log takes no writes, although it can be read."""
        self._config, self._adopt, self._next_probe = config, config.adopt, 0.0
        self._warned: set[str] = set()
        self._place = place_of(self.log)
        self._identity: str | None = None
        try:
            self._start(config.startup_timeout)
        except BaseException:
            self.log.close()
            raise
        self.outage = None if self.is_valid.is_set() else _NOT_YET
        """Why the log cannot be used. While it is set, writes fail without trying."""

    def require_log(self) -> None:
        """Comes before any write: a log that answers may be another store's, or a newer one."""
        if outage := self.outage:
            raise UnavailableError(outage)

    def _stray_log(self) -> str | None:
        """Says so if the data folder has texts in a SQLite log that is no longer in use."""
        folder = self._config.data_dir.absolute()
        if self._config.redis_url is None or not sqlite.holds_events(folder):
            return None
        return (
            f"{folder / sqlite.FILE} is no longer in use, but holds texts that no erasure reaches. "
            "Delete it, with its -wal file."
        )

    def poll(self) -> set[str] | None:
        """The names in the log, or None if it cannot be used. A flushed one is marked again."""
        try:
            identity = self._identity or self._pair()
            self.log.check()
            if self._propose(KEY, identity) != identity:
                raise SetupError("The log now belongs to another store. Restart this replica.")
            self._propose("paired", identity)
            if self.outage or time.monotonic() >= self._next_probe:
                self._probe()
            self.is_valid.set()
            names = self.log.events.names()
        except (UnavailableError, NewerFormatError, SetupError) as error:
            outage = str(error)
            if is_refused := not isinstance(error, UnavailableError):
                self.is_valid.clear()
                outage = f"The log cannot be used: {error}"
            # An outage is logged once, however its cause is worded. A refusal is in any case.
            if self.outage in (None, _NOT_YET) or (is_refused and outage != self.outage):
                logger.warning("Feedback is refused, and predictions go on. %s", outage)
            self.outage = outage
            return None
        if self.outage:
            logger.info("The log is back.")
        self.outage = None
        return names

    def _probe(self) -> None:
        """Redis's settings can change, and a restart or a failover can bring other ones."""
        began = time.monotonic()
        try:
            self._check_risks()
            self.log.probe()
            self.write_fault = None
        except UnavailableError as error:
            self.write_fault = str(error)
        # A shard of a cluster that hangs must not take all of this thread's time.
        self._next_probe = time.monotonic() + _PROBE_SECONDS + 4 * (time.monotonic() - began)

    def _check_risks(self) -> None:
        for warning in check_risks(self.log, self._config):
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("%s", warning)

    def _propose(self, key: str, value: str) -> str:
        return str(self.log.notes.put(key, value, replace=False))

    def _start(self, timeout: float) -> None:
        deadline, announced = time.monotonic() + timeout, False
        while True:
            recorded = None
            try:
                recorded = self._read_record()
                self._pair()
                self.is_valid.set()
                return
            except NewerFormatError as error:
                raise SetupError(f"Cannot serve {self.store.address}: {error}.") from None
            except UnavailableError as error:
                if recorded and self._place.items() <= recorded.items() and not self._adopt:
                    return
                if time.monotonic() > deadline:
                    raise SetupError(str(error)) from None
                if not announced:
                    logger.warning("Trying for %g s. %s", timeout, error)
                announced = True
                time.sleep(_RETRY_SECONDS)

    def _pair(self) -> str:
        log, store = self.log, self.store
        self._check_risks()
        if log.notes.get(MOVING) is not None:
            raise SetupError("A move to this Redis is unfinished. Run `oplt migrate` again.")
        log.check()
        # Read in the reverse of the order of writing, so that replicas may start at the same time.
        is_paired = log.notes.get("paired") is not None
        recorded = self._read_record()
        identity = log.notes.get(KEY)
        ours = _describe(self._place)
        if recorded is None:
            if is_paired and not self._adopt:
                raise SetupError(
                    f"The store {store.address} is new, but {ours} already has one. All replicas "
                    f"must share one --data-dir or --store-url. {_ADOPT}"
                )
            identity = self._propose(KEY, secrets.token_hex(16))
            if not is_paired:
                logger.warning("%s", _describe_new(store, self._config))
        else:
            # A blank log at the old address was flushed, which each model then reports.
            same = identity == recorded["id"] if identity else _describe(recorded) == ours
            is_unmoved = recorded["log"] == "SQLite" and log.kind == "Redis"
            if is_unmoved and (self._stray_log() or not self._adopt):
                raise SetupError(f"The service in {store.address} is on SQLite. {_MIGRATE}")
            if not same and not self._adopt:
                raise SetupError(
                    f"The store {store.address} belongs to another log ({_describe(recorded)}), "
                    f"not to {ours}. Give each log its own --data-dir. {_ADOPT}"
                )
            if identity and not same and _is_taught(log):
                raise SetupError(
                    f"The store {store.address} cannot adopt {ours}, which holds another "
                    "service's events. Give it a new log."
                )
            identity = str(log.notes.put(KEY, recorded["id"], replace=not same))
        record = {"id": identity} | self._place
        if recorded != record:
            write_identity(store, record)
        self._propose("paired", identity)
        if stray := self._stray_log():
            logger.warning("%s", stray)
        self._identity = identity
        return identity

    def _read_record(self) -> dict[str, str] | None:
        try:
            return read_identity(self.store)
        except DamagedError as error:
            if self._adopt:
                return None
            raise SetupError(f"In the store {self.store.address}, {error}. {_ADOPT}") from None


def check_risks(log: Log, config: Config) -> list[str]:
    """Raises `SetupError` if the log will lose events, unless that is accepted. Else, warnings."""
    risks = log.risks()
    if grave := [risk for risk in risks if risk.name not in (None, *config.redis_accept_risks)]:
        names = ",".join(dict.fromkeys(risk.name for risk in risks if risk.name))
        details = " ".join(risk.detail for risk in grave)
        raise SetupError(f"{details} Or accept the loss with OPLT_REDIS_ACCEPT_RISKS={names}.")
    return [risk.detail for risk in risks]


def place_of(log: Log) -> dict[str, str]:
    return {"log": log.kind, "address": log.address}


def read_identity(store: Store) -> dict[str, str] | None:
    """The `id` that a store shares with its log, and that log's place."""
    if KEY not in store.list(""):
        return None
    with store.get(KEY, IDENTITY) as file:
        return dict(orjson.loads(file.readline()))


def write_identity(store: Store, record: dict[str, str]) -> None:
    store.put(KEY, IDENTITY, lambda file: file.write(orjson.dumps(record) + b"\n"))


def _is_taught(log: Log) -> bool:
    """A service that has only been started has logged one event, which creates `default`."""
    return sum(log.events.head(name).added for name in log.events.names()) > 1


def _describe(place: dict[str, str]) -> str:
    return f"the {place['log']} log at {place['address']}"


def _describe_new(store: Store, config: Config) -> str:
    what, flag = ("store", "--store-url") if config.store_url else ("data folder", "--data-dir")
    return (
        f"Made a new {what}, {store.address}, so this service starts empty. "
        f"To serve an existing one, name it with {flag}."
    )


def _open_log(config: Config, store: Store) -> Log:
    if config.redis_url is not None:
        return open_redis(config)
    if config.adopt:
        (config.data_dir / MOVED).unlink(missing_ok=True)
    else:
        _refuse_moved(config.data_dir.absolute())
        with suppress(UnavailableError, DamagedError, NewerFormatError):  # Pairing reports these.
            if (recorded := read_identity(store)) and recorded["log"] == "Redis":
                raise SetupError(
                    f"The store {store.address} belongs to another log, {_describe(recorded)}. "
                    "Give its --redis-url. If that log is lost, start once with --adopt."
                )
    return sqlite.SqliteLog(config.data_dir)


def _refuse_moved(folder: Path) -> None:
    with suppress(FileNotFoundError):
        where = f"the Redis log at {(folder / MOVED).read_text().strip()}"
        if sqlite.holds_events(folder):
            raise SetupError(
                f"The move of {folder} to {where} is unfinished. Run `oplt migrate` again. To stay "
                "on SQLite, start once with --adopt, and delete that prefix's keys from Redis."
            )
        raise SetupError(f"The service in {folder} has moved to {where}. Give its --redis-url.")


def open_redis(config: Config) -> "RedisLog":
    from oplt_service.log.redis import RedisLog

    assert config.redis_url is not None
    return RedisLog(
        config.redis_url.get_secret_value(),
        prefix=config.redis_prefix,
        timeout=config.redis_timeout,
        wait_replicas=config.redis_wait_replicas,
    )


def open_store(config: Config) -> Store:
    if config.store_url is None:
        return DirectoryStore(config.data_dir)
    try:
        from oplt_service.archive.s3 import S3Store
    except ImportError:
        raise SetupError(f"A store on S3 {install_advice('s3')}.") from None
    return S3Store(config.store_url, config.data_dir)
