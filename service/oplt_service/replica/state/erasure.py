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
    """Like `sources`, as `name_hash` gives them, in the request's order, and until it has ended."""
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
    key: str = ""
    """That of its hashes."""
    unmatched: dict[str, list[int]] | None = None
    """The indexes of the `ids` and of the `source`s that matched nothing, once that is known."""


class ErasedNames:
    """Tells the names that some erasures cover, by their hashes."""

    def __init__(self, erasures: list[Erasure]) -> None:
        self._keys = {one.key for one in erasures}
        self._ids = {name for one in erasures for name in one.ids}
        self._sources = {name for one in erasures for name in one.sources}
        self._labels = {name for one in erasures for name in one.labels}

    def hashes(self, name: str) -> list[str]:
        return [name_hash(name, key) for key in self._keys]

    def has_label(self, label: str) -> bool:
        return bool(self._labels) and not self._labels.isdisjoint(self.hashes(label))

    def taken_from(self, without: Without) -> Without:
        """What a rebuild left out need not be named once it is erased."""
        ids = [name for name in without.ids if self._ids.isdisjoint(self.hashes(name))]
        sources = [name for name in without.sources if self._sources.isdisjoint(self.hashes(name))]
        return without.model_copy(update={"ids": ids, "sources": sources})


def name_hash(name: str, key: str) -> str:
    """An id or a source may itself be personal data, so only its keyed hash is stored.

    Event format 2 had no key, and another function.

    >>> name_hash("r1", key="")
    '82f3e9c695dc6b8d1b11818d5701919e'
    """
    data = name.encode(errors="surrogatepass")
    if not key:
        return hashlib.sha256(data).hexdigest()[:32]
    return hashlib.blake2b(data, key=key.encode(), digest_size=16).hexdigest()
