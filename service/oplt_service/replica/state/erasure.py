"""A request to erase examples, as the fold remembers it."""

import hashlib
from dataclasses import dataclass, field

from oplt_service.events import Without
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
    labels: list[str] = field(default_factory=list)
    """Likewise, those that only its examples used. They are known once its rebuild begins."""
    attempts: int = 0
    """How many rebuilds have begun for it."""
    rebuilt: StoredPosition | None = None
    """Where its rebuild switched or failed. Nothing that was stored before that may stay."""
    ended: StoredPosition | None = None
    problems: list[str] = field(default_factory=list)
    """What it could not do."""
    notes: list[str] = field(default_factory=list)


class ErasedNames:
    """Tells the names that some erasures cover, by their hashes."""

    def __init__(self, erasures: list[Erasure]) -> None:
        self._ids = {name for one in erasures for name in one.ids}
        self._sources = {name for one in erasures for name in one.sources}
        self._labels = {name for one in erasures for name in one.labels}

    def has_label(self, label: str) -> bool:
        return bool(self._labels) and name_hash(label) in self._labels

    def taken_from(self, without: Without) -> Without:
        """What a rebuild left out need not be named once it is erased."""
        ids = [name for name in without.ids if name_hash(name) not in self._ids]
        sources = [name for name in without.sources if name_hash(name) not in self._sources]
        return without.model_copy(update={"ids": ids, "sources": sources})


def name_hash(name: str) -> str:
    """An id or a source may itself be personal data, so a request is logged without them.

    >>> name_hash("r1")
    '82f3e9c695dc6b8d1b11818d5701919e'
    """
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]
