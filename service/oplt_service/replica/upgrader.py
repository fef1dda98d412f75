"""Makes replicas agree again after a release has changed the rules of learning.

Replicas that convert different snapshots, or replay the log, learn the same events by different
rules, and so differ. A replica whose state has an older `recipe_version` therefore stores that
state and logs a switch to it. Every replica of this release takes the first such switch, and every
replica of an earlier one stops there. So no later snapshot has learned by earlier rules. A
replica that cannot read the switch's file keeps its state, and logs a switch of its own.
"""

import secrets
import time
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple

from oplt import OpltError
from oplt.recipe import VERSION
from oplt_service.archive import SNAPSHOT
from oplt_service.config import Config
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Position, Switch
from oplt_service.log import Leases
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.state import write_snapshot
from oplt_service.replica.writer import Writer

# Each try writes a whole model, so the pause between two doubles, up to this.
_RETRY_AT_MOST = 300


class _Try(NamedTuple):
    logged: Position = START.position
    """Its switch. Whether another is needed shows once that is applied."""
    pause: float = 0.5
    next_at: float = 0.0


class Upgrader:
    def __init__(
        self, config: Config, leases: Leases, loaded: LoadedModels, writer: Writer
    ) -> None:
        self._config, self._leases, self._loaded, self._writer = config, leases, loaded, writer
        self._holder = secrets.token_hex(8)
        self._tries: dict[str, _Try] = {}

    def due(self) -> list[Follower]:
        followers = self._loaded.followers.copy()
        self._tries = {name: one for name, one in self._tries.items() if name in followers}
        return [follower for follower in followers.values() if self._is_due(follower)]

    def upgrade(self, follower: Follower) -> None:
        served = follower.served
        # An erasure deletes the copies of a model that it finds, so none is made meanwhile.
        lease = f"{served.name}/erasure", self._holder
        with suppress(UnavailableError):
            if not self._leases.hold(*lease, self._config.lease_seconds):
                return
            last = self._tries.get(served.name, _Try())
            try:
                if self._is_due(follower):
                    last = last._replace(logged=self._log_switch(follower))
            except OpltError as error:
                served.logger.warning("its upgrade waits. %s", error)
            finally:
                pause = min(2 * last.pause, _RETRY_AT_MOST)
                self._tries[served.name] = _Try(last.logged, pause, time.monotonic() + pause)
                self._leases.hold(*lease, 0)

    def _is_due(self, follower: Follower) -> bool:
        served = follower.served
        if not served.state.needs_upgrade or served.fault or served.outage:
            return False
        last = self._tries.get(served.name, _Try())
        has_applied = served.position >= max(last.logged, served.state.snapshot_due)
        is_ready = served.has_caught_up and follower.is_settled
        return is_ready and has_applied and time.monotonic() >= last.next_at

    def _log_switch(self, follower: Follower) -> Position:
        served, history = follower.served, follower.served.history
        with ExitStack() as pause:
            pause.enter_context(served.paused())
            state, cursor = served.state, served.state.cursor

            def write(file: BinaryIO) -> None:
                # Behind a trimmed log, the state may hold what has been erased since.
                if not (follower.is_settled and history.continues(cursor)):
                    raise UnavailableError("This replica is behind the log.")
                write_snapshot(state, file)
                pause.close()  # Learning need not wait for the disk or the upload.

            file, checksum = history.archive.put_file(write, SNAPSHOT)
        reaches = str(cursor.position)
        switch = Switch(file=file, checksum=checksum, reaches=reaches, recipe_version=VERSION)
        try:
            position = self._writer.append(served, switch)
        except OpltError:
            history.archive.delete_file(file)  # If the switch is logged after all, another follows.
            raise
        served.logger.info("it is upgraded to the rules of this release at %s.", position)
        return position
