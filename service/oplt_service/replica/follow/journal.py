"""Tells the process's log of the turns in a model's life, as this replica passes them."""

import logging

from oplt_service.events import START
from oplt_service.replica.state import Attempt, State

logger = logging.getLogger("oplt.replica")


class Journal:
    """It compares states, because the fold also runs for replays, which are no news."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._beginning, self._existed, self._alarms = START, False, 0
        self._rebuild: Attempt | None = None

    def note(self, state: State, *, quietly: bool) -> None:
        exists, alarms = state.model is not None, state.quality.n_alarms
        if not quietly:
            if (state.lineage.after, exists) != (self._beginning, self._existed):
                logger.info("Model %s is %s.", self._name, self._turn(state))
            if state.rebuild:
                self._note_rebuild(state.rebuild)
            if alarms > self._alarms:
                logger.warning("Model %s: its P@1 has fallen; see its quality.", self._name)
        self._beginning, self._existed, self._alarms = state.lineage.after, exists, alarms
        self._rebuild = state.rebuild

    def _turn(self, state: State) -> str:
        if state.model is None:
            return "deleted"
        if state.lineage.lacks == "import":
            return "imported"
        return "emptied" if self._existed else "created"

    def _note_rebuild(self, rebuild: Attempt) -> None:
        known, name, at = self._rebuild, self._name, rebuild.position
        if known is None or known.token != rebuild.token:
            known, details = None, {"tree": rebuild.tree, "epochs": rebuild.epochs}
            logger.info("Model %s: a rebuild begins at %s.", name, at, extra=details)
        if rebuild.ended and not (known and known.ended):
            seconds = (rebuild.ended.milliseconds - at.milliseconds) / 1000
            logger.log(
                logging.WARNING if rebuild.status == "failed" else logging.INFO,
                "Model %s: the rebuild ends at %s, %s.",
                *(name, rebuild.ended, rebuild.status),
                extra={"seconds": seconds, "counts": rebuild.counts, "detail": rebuild.detail},
            )
