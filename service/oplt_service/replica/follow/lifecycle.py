"""Logs a model's creation, deletion, rebuilds and drift alarms as this replica reaches them."""

import logging

from oplt_service.events import START
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.state import Attempt, State


class LifecycleLogger:
    """It compares states, because the fold also runs for replays, which must log nothing."""

    def __init__(self, logger: ModelLogger) -> None:
        self._logger = logger
        self._beginning, self._existed, self._alarms = START, False, 0
        self._rebuild: Attempt | None = None

    def log_changes(self, state: State, *, quietly: bool) -> None:
        exists, alarms = state.model is not None, state.quality.n_alarms
        if not quietly:
            if (state.lineage.after, exists) != (self._beginning, self._existed):
                self._logger.info("it is %s.", self._what_happened(state))
            if state.rebuild:
                self._log_rebuild(state.rebuild)
            if alarms > self._alarms:
                self._logger.warning("its P@1 has fallen; see its quality.")
        self._beginning, self._existed, self._alarms = state.lineage.after, exists, alarms
        self._rebuild = state.rebuild

    def _what_happened(self, state: State) -> str:
        if state.model is None:
            return "deleted"
        if state.lineage.lacks == "import":
            return "imported"
        return "emptied" if self._existed else "created"

    def _log_rebuild(self, rebuild: Attempt) -> None:
        known, at = self._rebuild, rebuild.position
        if known is None or known.token != rebuild.token:
            known, details = None, {"tree": rebuild.tree, "epochs": rebuild.epochs}
            self._logger.info("a rebuild begins at %s.", at, extra=details)
        if rebuild.ended and not (known and known.ended == rebuild.ended):
            seconds = (rebuild.ended.milliseconds - at.milliseconds) / 1000
            self._logger.log(
                logging.WARNING if rebuild.status in ("failed", "waiting") else logging.INFO,
                f"the rebuild ends at {rebuild.ended}, {rebuild.status}.",
                extra={"seconds": seconds, "counts": rebuild.counts, "detail": rebuild.detail},
            )
