"""Opens the log and the store, and makes sure that they belong together.

Snapshots of another log would give a wrong model. A second store for one log would let a replica
trim events whose snapshot the others cannot see.
"""

import logging
import secrets
import threading
import time

import orjson

from oplt_service.archive import IDENTITY, Store
from oplt_service.archive.directory import DirectoryStore
from oplt_service.config import Config
from oplt_service.errors import DamagedError, NewerFormatError, SetupError, UnavailableError
from oplt_service.log import Log

logger = logging.getLogger("oplt.replica")
_KEY = "identity"
_ADOPT = "If they are meant to go together, as after a restore, start once with --adopt."
_NOT_YET = "The log has not answered since this replica started."
_RETRY_SECONDS = 0.2


class Pairing:
    """A store that was last paired with a log at this address need not wait for that log: its
    snapshots can be served meanwhile."""

    def __init__(self, config: Config) -> None:
        try:
            config.data_dir.mkdir(parents=True, exist_ok=True)
            self.store, self.log = _open_store(config), _open_log(config)
        except OSError as error:
            raise SetupError(f"Cannot use {config.data_dir}: {error.strerror}.") from None
        self.is_valid = threading.Event()
        """Set while the log is known to be this store's, in a format that this release reads."""
        self._adopt = config.adopt
        self._place = {"log": self.log.kind, "address": self.log.address}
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

    def poll(self) -> set[str] | None:
        """The names in the log, or None if it cannot be used. A flushed one is marked again."""
        try:
            identity = self._identity or self._pair()
            self.log.check()
            if self._propose(_KEY, identity) != identity:
                raise SetupError("The log now belongs to another store. Restart this replica.")
            self._propose("paired", identity)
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
        risks = log.risks()
        log.check()
        # Read in the reverse of the order of writing, so that replicas may start at the same time.
        is_paired = log.notes.get("paired") is not None
        recorded = self._read_record()
        identity = log.notes.get(_KEY)
        ours = _describe(self._place)
        if recorded is None:
            if is_paired and not self._adopt:
                raise SetupError(
                    f"The store {store.address} is new, but {ours} already has one. All replicas "
                    f"must share one --data-dir or --store-url. {_ADOPT}"
                )
            identity = self._propose(_KEY, secrets.token_hex(16))
        else:
            # A blank log at the old address was flushed, which each model then reports.
            same = identity == recorded["id"] if identity else _describe(recorded) == ours
            if not same and not self._adopt:
                raise SetupError(
                    f"The store {store.address} belongs to another log ({_describe(recorded)}), "
                    f"not to {ours}. Give each log its own --data-dir. {_ADOPT}"
                )
            identity = str(log.notes.put(_KEY, recorded["id"], replace=not same))
        record = {"id": identity} | self._place
        if recorded != record:
            store.put(_KEY, IDENTITY, lambda file: file.write(orjson.dumps(record) + b"\n"))
        self._propose("paired", identity)
        for risk in risks:
            logger.warning(risk)
        self._identity = identity
        return identity

    def _read_record(self) -> dict[str, str] | None:
        if _KEY not in self.store.list(""):
            return None
        try:
            with self.store.get(_KEY, IDENTITY) as file:
                return dict(orjson.loads(file.readline()))
        except DamagedError as error:
            if self._adopt:
                return None
            raise SetupError(f"In the store {self.store.address}, {error}. {_ADOPT}") from None


def _describe(place: dict[str, str]) -> str:
    return f"the {place['log']} log at {place['address']}"


def _open_log(config: Config) -> Log:
    if config.redis_url is None:
        from oplt_service.log.sqlite import SqliteLog

        return SqliteLog(config.data_dir)
    from oplt_service.log.redis import RedisLog

    return RedisLog(
        config.redis_url.get_secret_value(),
        prefix=config.redis_prefix,
        timeout=config.redis_timeout,
        wait_replicas=config.redis_wait_replicas,
    )


def _open_store(config: Config) -> Store:
    if config.store_url is None:
        return DirectoryStore(config.data_dir)
    try:
        from oplt_service.archive.s3 import S3Store
    except ImportError:
        raise SetupError('A store on S3 needs the s3 extra: pip install ".[s3]".') from None
    return S3Store(config.store_url, config.data_dir)
