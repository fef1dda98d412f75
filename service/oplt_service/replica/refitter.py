"""Refits the loaded models whose feedback has paused.

A refit is due once a tenth of the remembered examples are new, or sooner after corrections by id. A
stream that never pauses takes its steps more rarely, at fixed ages. An unloaded model is refitted
when it is next used. A rebuild leaves the logged steps out, and ends in a refit of its own.

A pause is known only by a clock, so each step is logged as an event. Every replica then takes it at
the same position, and a kill loses none. A step is logged only at the end of the log, once the one
before is applied, so feedback waits for one step at most.
"""

import secrets
import time
from concurrent.futures import wait
from contextlib import suppress

from oplt import OpltError
from oplt_service.config import Config
from oplt_service.events import Refit
from oplt_service.log import Leases
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.writer import Writer

# The lease is never released: so long after its holder's last step, another replica may go on.
_LEASE_SECONDS = 2.0
# A step that takes longer is left to its learner, and the other models have their turn.
_STEP_SECONDS = 1.0


class Refitter:
    def __init__(
        self, config: Config, leases: Leases, loaded: LoadedModels, writer: Writer
    ) -> None:
        self._config, self._leases, self._loaded, self._writer = config, leases, loaded, writer
        self._holder = secrets.token_hex(8)

    def due(self) -> list[Follower]:
        return [one for one in self._loaded.followers.copy().values() if self._is_due(one)]

    def step(self, follower: Follower) -> bool:
        """Log a step if it is still due, and wait for it. True if one was logged."""
        served = follower.served
        with suppress(OpltError):  # The log is away or full, or the model was just deleted.
            if not self._leases.hold(f"{served.name}/refit", self._holder, _LEASE_SECONDS):
                return False
            served.refresh_head()
            follower.wake()
            if self._is_due(follower):
                applied = served.progress.reached(self._writer.append(served, Refit()))
                wait([applied], _STEP_SECONDS)
                applied.cancel()
                return True
        return False

    def _is_due(self, follower: Follower) -> bool:
        served = follower.served
        # The lag is read first: once it is 0, the last step has had its effect.
        if served.lag or served.fault or served.outage or not served.has_caught_up:
            return False
        state = served.state
        # Until the upgrade, an earlier release may be reading, and would stop at the event.
        if (model := state.model) is None or state.needs_upgrade or not model.needs_refit:
            return False
        has_paused = time.monotonic() >= follower.fed_at + self._config.refit_seconds
        is_loaded = self._loaded.followers.get(served.name) is follower
        return has_paused and is_loaded and follower.is_settled
