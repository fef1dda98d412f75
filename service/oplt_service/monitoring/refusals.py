"""The feedback that this replica has refused through no fault of the caller's."""

import time
from collections import Counter

# Long enough for a scrape to see it. The log's own faults are known for as long as they last.
_RECENT_SECONDS = 60


class Refusals:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._latest: dict[str, tuple[float, str]] = {}

    def refused(self, name: str, cause: str) -> None:
        self.counts[name] += 1
        self._latest[name] = time.monotonic(), cause

    def accepted(self, name: str) -> None:
        self._latest.pop(name, None)

    def recent(self, name: str) -> str | None:
        """The cause, if a model's latest feedback was refused and that was not long ago."""
        latest = self._latest.get(name)
        return latest[1] if latest and time.monotonic() - latest[0] < _RECENT_SECONDS else None
