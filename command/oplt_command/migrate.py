"""`oplt migrate`: move a stopped service from SQLite to Redis."""

from pathlib import Path
from typing import Annotated

from oplt_command.serve import setting_flag
from oplt_command.terminal import count_of, say, show


def migrate(
    data_dir: Annotated[
        Path | None, setting_flag("--data-dir", "The service's folder. Default: oplt-data.")
    ] = None,
    redis_url: Annotated[str | None, setting_flag("--redis-url", "The Redis to move to.")] = None,
    store_url: Annotated[
        str | None, setting_flag("--store-url", "The service's store, if that is on S3.")
    ] = None,
) -> None:
    """Move a stopped service from SQLite to Redis, with its history, queues and predictions.

    The log is copied, compared and then deleted from the data folder. Positions stay valid, and
    the store stays where it is. If Redis is too small, or already holds a service under the same
    prefix, nothing is moved. It reads the same OPLT_REDIS_* variables as `oplt serve`.

    If it is interrupted, run it again. Until then the service starts on neither log.
    """
    flags = dict(locals())
    from oplt_service import migration
    from oplt_service.config import Config

    if (counts := migration.migrate(Config.load(**flags), say)) is None:
        show("The service has been moved.")
    else:
        events = count_of(counts["events"], "logged event")
        records = count_of(counts["records"], "queued record")
        show(
            f"Moved {events}, {records} and {count_of(counts['inputs'], 'remembered prediction')}."
        )
    show(
        "Start `oplt serve` with the same flags. Its snapshots and older events stay in the store."
    )
