"""A request to erase examples, as the fold remembers it."""

import hashlib
from dataclasses import dataclass, field

from oplt_service.replica.state.lineage import StoredPosition


@dataclass(frozen=True)
class Erasure:
    """It covers what was logged before it. It is replaced and never changed, like an `Attempt`."""

    position: StoredPosition
    ids: list[str]
    """Like `sources`, as `name_hash` gives them, and only until the erasure has ended."""
    sources: list[str]
    accept_incomplete: bool
    counts: dict[str, int]
    attempts: int = 0
    """How many rebuilds have begun for it."""
    rebuilt: StoredPosition | None = None
    """Where its rebuild switched or failed. Nothing that was stored before that may stay."""
    ended: StoredPosition | None = None
    problems: list[str] = field(default_factory=list)
    """What it could not do."""
    notes: list[str] = field(default_factory=list)


def name_hash(name: str) -> str:
    """An id or a source may itself be personal data, so a request is logged without them.

    >>> name_hash("r1")
    '82f3e9c695dc6b8d1b11818d5701919e'
    """
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]
