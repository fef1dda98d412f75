"""Labels' names and synonyms, indexed so that a text finds those that it mentions.

Names are looked for in the first 3,000 characters of each field. The index may take a sixteenth of
`max_memory`, and names that do not fit are only taught. Allow 4 GB for a million names.
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from oplt.candidates.evidence import Evidence
from oplt.candidates.names import mentions
from oplt.candidates.names.describe import COLUMNS, PROPOSALS, describe, propose
from oplt.candidates.names.mentions import ENTRY, ENTRY_BITS, Mentions, NameIndex
from oplt.candidates.source import Request, Run, Source
from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_BYTES, BUCKET_CELLS
from oplt.data.edits import LabelChanges
from oplt.features import characters
from oplt.features.weigh import Packed
from oplt.labels.registry import Labels
from oplt.memory.entries import StoreArrays
from oplt.settings import Settings
from oplt.storage.checks import count, require, within

# A label that is a code or a URL says nothing of its meaning.
_CODE = re.compile(r"\d\d|://|^\d$")
_LONGEST = 200
_MEMORY_SHARE = 1 / 16
# Bytes per feature: key 4, weight 1, counts 1. Per name: an entry and a bucket of postings.
_KEY_BYTES, _NAME_BYTES = 6, ENTRY.itemsize + BUCKET_BYTES


class Names(Source):
    """A label's names are those in the vocabulary, or else the label itself.

    Ranking takes no lock: names are only appended, and the arrays are replaced all at once.
    """

    name, columns, proposals = "names", COLUMNS, PROPOSALS

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self._labels, self._budget = labels, int(settings.max_memory * _MEMORY_SHARE)
        self.index, self._count = _allocate(0, 0), 0
        self._indexed = 0
        """The labels below this number have been indexed, or skipped."""

    @property
    def bytes(self) -> int:
        return int(_bytes(len(self.index.entries) - 1, len(self.index.keys)))

    def holdings(self) -> dict[str, int]:
        return {"indexed names": int((self.index.entries["label"][: self._count] != NONE).sum())}

    def propose(self, request: Request, evidence: Evidence) -> None:
        rows = np.arange(len(evidence.lengths))
        self._propose(request.inputs.packed, evidence, rows, rows[:0], request.neighbours.store)

    def propose_held_out(self, request: Request, numbers: Array, evidence: Evidence) -> None:
        entries = request.neighbours.store.entries[numbers]
        parts = entries["mention_bits"].view(np.float16).transpose(1, 0, 2).astype(np.float32, "C")
        found = Mentions(entries["mentioned"].astype(np.int64) - 1, *parts)
        describe(evidence, self.first_column, found, np.arange(len(numbers)))

    def learn(self, run: Run, evidence: Evidence) -> None:
        if remembered := run.remembered:
            drawn, store = remembered.schedule.drawn, remembered.neighbours.store
            self._propose(run.inputs.packed, evidence, run.rows, drawn, store)

    def _propose(
        self, inputs: Packed, evidence: Evidence, rows: Array, drawn: Array, store: StoreArrays
    ) -> None:
        first = self.first_column
        propose(self.index, characters.TABLE, inputs, evidence, first, rows, drawn, store.entries)

    def follow(self, changes: LabelChanges) -> None:
        self._index(len(self._labels.names), changes.edited)

    def maintain(self, n_labels: int) -> None:
        self._index(n_labels, ())

    def _index(self, leaves: int, changed: Collection[int]) -> None:
        """Index the new labels below number `leaves`, and index the `changed` ones again."""
        labels, names, owners = self._labels, [], []
        if changed:
            held = self.index.entries["label"]
            held[np.isin(held, [leaf for n in changed for leaf in labels.leaves_of(n)])] = NONE
        for number in sorted({*changed, *range(self._indexed, leaves)}):
            if labels.numbers[labels.names[number]] == number and not labels.is_retired(number):
                own = [name for leaf in labels.leaves_of(number) for name in self._names_of(leaf)]
                names += own
                owners += [number] * len(own)
        self._indexed = leaves
        if names:
            self._add(
                *mentions.name_keys(characters.TABLE, *characters.encode(names)), np.array(owners)
            )

    def _names_of(self, leaf: int) -> list[str]:
        label = str(self._labels.names[leaf])
        names = self._labels.concepts.all_names(label) or ([] if _CODE.search(label) else [label])
        return [name[:_LONGEST] for name in names]

    def _add(self, keys: Array, bounds: Array, owners: Array) -> None:
        arrays, first = self.index, self._count
        used = int(arrays.entries["start"][first])
        if first + len(owners) < len(arrays.entries) and used + len(keys) <= len(arrays.keys):
            self._count = self._append(arrays, first, keys, bounds, owners)
        elif self.bytes < self._budget * 0.99 or (arrays.entries["label"][:first] == NONE).any():
            self._rebuild(keys, bounds, owners)

    def _rebuild(self, keys: Array, bounds: Array, owners: Array) -> None:
        """Rebuild the index with room to grow. Past the budget, the oldest names are kept."""
        held = self.index.entries[: self._count + 1]
        lengths, is_kept = np.diff(held["start"]), held["label"][:-1] != NONE
        old_keys = self.index.keys[: held["start"][-1]][np.repeat(is_kept, lengths)]
        keys, owners = np.append(old_keys, keys), np.append(held["label"][:-1][is_kept], owners)
        bounds = np.cumsum(np.concatenate([[0], lengths[is_kept], np.diff(bounds)]))
        needs = _bytes(np.arange(len(bounds)), bounds)[: 2 ** (ENTRY_BITS - 1)]
        kept = int(needs.searchsorted(min(self._budget, 2**32), "right")) - 1
        room = _next_size(kept), _next_size(int(bounds[kept]))
        if _bytes(*room) > self._budget:
            growth = self._budget / max(1, needs[kept])
            room = int(kept * growth), int(bounds[kept] * growth)
        arrays = _allocate(*room)
        self._count = self._append(
            arrays, 0, keys[: bounds[kept]], bounds[: kept + 1], owners[:kept]
        )
        self.index = arrays

    def _append(
        self, arrays: NameIndex, first: int, keys: Array, bounds: Array, owners: Array
    ) -> int:
        used, stop = arrays.entries["start"][first], first + len(owners)
        arrays.keys[used : used + len(keys)] = keys
        arrays.entries["start"][first : stop + 1] = used + bounds
        arrays.entries["label"][first:stop] = owners
        mentions.index_names(arrays, first, stop)
        return stop

    def resize(self, settings: Settings) -> None:
        self._budget = int(settings.max_memory * _MEMORY_SHARE)
        if self.bytes > self._budget:
            self._rebuild(np.zeros(0, np.uint32), np.zeros(1, np.int64), np.zeros(0, np.int64))

    def header(self) -> Any:
        return [self._indexed, self._count, len(self.index.entries) - 1, len(self.index.keys)]

    def restore(self, header: Any) -> None:
        self._indexed, self._count, names, keys = map(count, header)
        require(self._count <= names and _bytes(names, keys) <= self._budget, "too many names")
        self.index = _allocate(names, keys)

    def arrays(self) -> dict[str, Array]:
        return self.index._asdict()

    def check(self) -> None:
        leaves, (entries, keys, _, _, index) = len(self._labels.names), self.index
        held = entries[: self._count + 1]
        starts = held["start"]
        ordered = within(np.diff(starts), 0, len(keys)) and within(starts, 0, len(keys))
        sound = self._indexed <= leaves and within(held["label"][:-1], NONE, leaves - 1)
        posted = within(index[index > 0] % 2**ENTRY_BITS, 1, self._count)
        require(ordered and sound and posted, "bad names")


def _bytes(names: Any, keys: Any) -> Any:
    return names * _NAME_BYTES + keys * _KEY_BYTES


def _next_size(needed: int) -> int:
    """Sizes come from a fixed series, so the index is the same in whatever parts names come."""
    size = 0
    while size < needed:
        size += size // 2 + 8
    return size


def _allocate(names: int, keys: int) -> NameIndex:
    return NameIndex(
        zeros(names + 1, ENTRY),
        zeros(keys, np.uint32),
        zeros(keys, np.uint8),
        zeros(keys // 2 + 1, np.uint16),
        zeros(max(1, names) * BUCKET_CELLS, np.uint32),
    )
