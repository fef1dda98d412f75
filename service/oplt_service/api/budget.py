"""Bounds the bytes and the work of all the requests that a process has in hand."""

import asyncio
from typing import Any

from oplt_service.errors import UnavailableError

# Requests up to this size have a further quarter of the budget, which large ones cannot fill.
_SMALL = 2**16


class Budget:
    """A request is charged as its body arrives, so one that only announces a size holds nothing.

    Charges end with the request's task. A request that is alone is never refused.
    """

    def __init__(self, most: int) -> None:
        self.most, self.used = most, 0
        self._held: dict[asyncio.Task[Any] | None, int] = {}

    def check(self, size: int) -> None:
        """Refuse the running request if this many more bytes would not fit now."""
        held = self._held.get(task := asyncio.current_task(), 0)
        most = self.most + self.most // 4 * (held + size <= _SMALL)
        if self.used + size > most and self.used > held:
            self._release(task)  # At once, or all that arrive together would be refused.
            raise UnavailableError(
                f"The requests in hand fill {self.most} bytes (max_pending_bytes), and nothing "
                "was done for this one. Retry after a pause.",
                code="overloaded",
            )

    def charge(self, size: int) -> None:
        self.check(size)
        if (task := asyncio.current_task()) and task not in self._held:
            task.add_done_callback(self._release)
        self._held[task] = self._held.get(task, 0) + size
        self.used += size

    def _release(self, task: asyncio.Task[Any] | None) -> None:
        self.used -= self._held.pop(task, 0)
