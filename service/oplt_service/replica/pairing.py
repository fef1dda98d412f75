"""Opens the log and the store, and makes sure that they belong together.

Snapshots of another log would give a wrong model. A second store for one log would let a replica
trim events whose snapshot the others cannot see.
"""

import logging
import secrets
import time

import orjson

from oplt_service.archive import DamagedError, Store
from oplt_service.archive.directory import DirectoryStore
from oplt_service.config import Config
from oplt_service.errors import SetupError, UnavailableError
from oplt_service.log import Log

logger = logging.getLogger("oplt.replica")
_KEY = "identity"
_VERSION = 1
_ADOPT = "If they are meant to go together, as after a restore, start once with --adopt."


def open_log_and_store(config: Config) -> tuple[Log, Store, str]:
    """Also returns the identity that the two share."""
    try:
        config.data_dir.mkdir(parents=True, exist_ok=True)
        store, log = _open_store(config), _open_log(config)
    except OSError as error:
        raise SetupError(f"Cannot use {config.data_dir}: {error.strerror}.") from None
    deadline, announced = time.monotonic() + config.startup_timeout, False
    try:
        while True:
            try:
                risks, identity = log.risks(), _pair(log, store, adopt=config.adopt)
                break
            except UnavailableError as error:
                if time.monotonic() > deadline:
                    raise SetupError(str(error)) from None
                if not announced:
                    logger.warning("Trying for %g s. %s", config.startup_timeout, error)
                announced = True
                time.sleep(0.2)
    except BaseException:
        log.close()
        raise
    for risk in risks:
        logger.warning(risk)
    return log, store, identity


def keep_paired(log: Log, identity: str) -> None:
    """Put the identity back into a log that was flushed."""
    if log.note(_KEY, identity) != identity:
        raise UnavailableError("The log now belongs to another store. Restart this replica.")
    log.note("paired", identity)


def _pair(log: Log, store: Store, *, adopt: bool) -> str:
    # Read in the reverse of the order of writing, so that replicas may start at the same time.
    is_paired = log.note("paired") is not None
    recorded = _read_record(store, adopt)
    identity = log.note(_KEY)
    ours = f"the {log.kind} log at {log.address}"
    if recorded is None:
        if is_paired and not adopt:
            raise SetupError(
                f"The store {store.address} is new, but {ours} already has one. All replicas "
                f"must share one --data-dir or --store-url. {_ADOPT}"
            )
        identity = log.note(_KEY, secrets.token_hex(16))
    else:
        # A blank log at the old address was flushed, which each model then reports.
        same = identity == recorded["id"] if identity else recorded["log"] == ours
        if not same and not adopt:
            raise SetupError(
                f"The store {store.address} belongs to another log ({recorded['log']}), not to "
                f"{ours}. Give each log its own --data-dir. {_ADOPT}"
            )
        identity = log.note(_KEY, recorded["id"], force=not same)
    record = {"version": _VERSION, "id": identity, "log": ours}
    if recorded != record:
        store.put(_KEY, lambda file: file.write(orjson.dumps(record) + b"\n"))
    log.note("paired", identity)
    return str(identity)


def _read_record(store: Store, adopt: bool) -> dict[str, str] | None:
    if _KEY not in store.list(""):
        return None
    try:
        with store.get(_KEY) as file:
            record = orjson.loads(file.readline())
    except DamagedError as error:
        if adopt:
            return None
        raise SetupError(f"In the store {store.address}, {error}. {_ADOPT}") from None
    if record["version"] > _VERSION:
        raise SetupError(f"A newer release of oplt wrote {store.address}; upgrade this one.")
    return dict(record)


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
