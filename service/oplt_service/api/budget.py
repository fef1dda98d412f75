"""Bounds the bytes and the work of all the requests that a process has in hand.

A body of more than 4 KB counts toward `OPLT_MAX_PENDING_BYTES` from its arrival until its reply is
sent, and so does each label that a batch may return, as 48 bytes. A request that does not fit gets
503, but one that is alone always fits. Requests of up to 64 KB have a further quarter of the limit
and threads of their own, and a short prediction is never refused.

A JSON body is refused before it is parsed if it has more arrays and objects than both
`OPLT_MAX_BODY_SIZE` / 32 and 8 × `OPLT_MAX_BATCH_SIZE`.
"""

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
