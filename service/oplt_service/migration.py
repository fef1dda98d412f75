"""Moves a stopped service from SQLite to Redis. The store stays where it is.

At every moment at most one log can be served, and a second run finishes what the first began:

1. The note `moving` claims the Redis, and the file `log.moved` closes the SQLite log.
2. The log is copied and compared. What an earlier run copied is removed first.
3. The store's identity names Redis. From here on, the move only goes forward.
4. The SQLite files are deleted, and then the note.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from oplt import OpltError
from oplt_service.archive import Store
from oplt_service.config import Config
from oplt_service.errors import SetupError
from oplt_service.log import sqlite, transfer
from oplt_service.log.redis import RedisLog
from oplt_service.replica import pairing
from oplt_service.replica.pairing import KEY, MOVED, MOVING

Say = Callable[[str], None]
# Nobody waits for these calls, and a batch of them may be large.
_TIMEOUT_SECONDS = 60


def migrate(config: Config, say: Say) -> Counter[str] | None:
    """Returns what was copied, or None if an earlier run has copied it."""
    folder = config.data_dir.absolute()
    if config.redis_url is None:
        raise SetupError("Name the Redis to move to, with --redis-url or OPLT_REDIS_URL.")
    store = pairing.open_store(config)
    if (recorded := pairing.read_identity(store)) is None:
        raise SetupError(
            f"There is no service in {store.address}. Give the --data-dir, and any --store-url, "
            "that `oplt serve` had."
        )
    timeout = max(config.redis_timeout, _TIMEOUT_SECONDS)
    patient = config.model_copy(update={"redis_timeout": timeout})
    with closing(target := pairing.open_redis(patient)):
        for warning in pairing.check_risks(target, config):
            say(f"warning: {warning}")
        counts = None
        if recorded["log"] == sqlite.SqliteLog.kind:
            counts = _move(folder, store, recorded["id"], target, say)
        elif target.notes.get(KEY) != recorded["id"]:
            raise SetupError(f"The service is already on another Redis, at {recorded['address']}.")
        if target.notes.get(MOVING) is not None:
            if not (folder / MOVED).exists():
                raise SetupError(f"The move began in another folder than {folder}. Name that one.")
            for suffix in "", "-wal", "-shm":
                (folder / f"{sqlite.FILE}{suffix}").unlink(missing_ok=True)
            transfer.remove(target, [target.server.key(MOVING)])
        elif sqlite.holds_events(folder):
            raise SetupError(
                f"The service went to Redis without {folder / sqlite.FILE}, whose events can no "
                "longer be put before the newer ones. It holds texts, so delete it."
            )
        return counts


def _move(folder: Path, store: Store, identity: str, target: RedisLog, say: Say) -> Counter[str]:
    if not (folder / sqlite.FILE).exists():
        raise SetupError(f"There is no {sqlite.FILE} in {folder}.")
    try:
        source = sqlite.SqliteLog(folder)
    except sqlite.InUseError:
        raise SetupError(f"A service or another move is running in {folder}. Stop it.") from None
    with closing(source):
        # Another move may have ended before this one had the lock.
        paired = {"id": source.notes.get(KEY)} | pairing.place_of(source)
        if pairing.read_identity(store) != paired:
            raise SetupError(f"The store {store.address} belongs to another log than {folder}'s.")
        _claim(target, identity)
        try:
            _mark(folder, target, say)
            _empty(target)
            counts = transfer.copy(source, target, lambda name: say(f"Copying {name}."))
            if target.notes.get(MOVING) != identity:
                raise SetupError("Redis has lost the copy meanwhile.")
        except (OpltError, OSError) as error:
            cause = transfer.TOO_SMALL if target.server.was_full else error
            raise SetupError(f"{cause} {_give_up(folder, target)}") from None
        pairing.write_identity(store, {"id": identity} | pairing.place_of(target))
        return counts


def _claim(target: RedisLog, identity: str) -> None:
    is_used = target.notes.get(KEY) is not None or any(transfer.keys_of(target))
    holder = (
        target.notes.get(MOVING) if is_used else target.notes.put(MOVING, identity, replace=False)
    )
    if holder != identity:
        raise SetupError(
            f"The Redis at {target.address} already holds a service. Give this one another "
            "database, or its own OPLT_REDIS_PREFIX."
        )


def _mark(folder: Path, target: RedisLog, say: Say) -> None:
    with suppress(FileNotFoundError):
        if (earlier := (folder / MOVED).read_text().strip()) not in ("", target.address):
            say(f"warning: An unfinished copy may be left in the Redis at {earlier}. Delete it.")
    (folder / MOVED).write_text(f"{target.address}\n")


def _empty(target: RedisLog) -> None:
    notes = map(target.server.key, (KEY, "paired", "format"))
    transfer.remove(target, [*notes, *transfer.keys_of(target)])


def _give_up(folder: Path, target: RedisLog) -> str:
    """Leave no text in Redis, and the service as it was. Returns what the operator should know."""
    try:
        _empty(target)
        transfer.rewrite(target)
        transfer.remove(target, [target.server.key(MOVING)])
    except OpltError:
        return "Nothing is lost: run `oplt migrate` again."
    (folder / MOVED).unlink(missing_ok=True)
    return "Nothing was moved, and the service is still on SQLite."
