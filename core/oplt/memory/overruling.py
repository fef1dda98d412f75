"""Finding the labels on which a machine differs from people, and following the people.

For each label that people give, a review asks three things.

1. Does the machine give it too seldom? If the two agreed, people's share of the entries that have
   the label would be their share of all entries nearby. That is tested among the neighbours of
   people's entries, and in the whole store, which has more power for a rare label.
2. What does it give instead? The suspects are the labels that those neighbours have in excess.
3. To which entries? A suspect's entries are scored by how much more like people's they are than
   like each other. Those above the threshold that mends most, less what it breaks, get the label.

Each review starts from what the machine said, so an entry is put back when the evidence goes.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers
from oplt.data.edits import LabelChanges
from oplt.labels.registry import Labels
from oplt.memory.entries import BY_MACHINE
from oplt.memory.store import ExampleStore
from oplt.stage import Stage
from oplt.storage.checks import count, require, within

# A review reads so many of people's latest entries, which bounds its time.
_MOST_OF_PEOPLE = 8192
# It unpacks so many of the machine's at a time, which bounds the memory. Only the likeliest
# suspect has more than one such sample scored.
_SAMPLE = 4096
# It is due after so many of people's examples at least.
_LEAST_UNREVIEWED = 3
# The log-likelihood ratio for a lack of a label. Less follows people sooner, and more by chance.
_SURE = 4.0
# People's share of the entries near a label is drawn toward that of the store, as by so many.
_PRIOR_ENTRIES = 50
_SUSPECTS = 3
# Against a label's entries, all of a suspect's by the machine weigh as so many of people's.
_BACKGROUND = 2.0
# A cluster is taken whole if its mean score is so many standard deviations above the rest's, and
# it is at most so many times as large as the counts suggest. Halves of one Gaussian are 2.7 apart.
_APART, _SLACK = 3.0, 3.0

# A label of an entry that has been put in the place of the machine's.
OVERRULED = np.dtype([("serial", "<i8"), *((name, "<i4") for name in ("slot", "said", "meant"))])


class Pair(NamedTuple):
    said: int
    meant: int
    entries: int


class Given(NamedTuple):
    """Each label of each entry that a review reads, sorted by label."""

    labels: Array
    entries: Array
    by_machine: Array

    def of(self, label: int) -> slice:
        return slice(*self.labels.searchsorted([label, label + 1]))


class Overruling(Stage):
    def __init__(self, store: ExampleStore, labels: Labels) -> None:
        self._store, self._labels = store, labels
        self._unreviewed = self._reviewed = 0
        """People's examples since the last review, and the entries of theirs that it found."""
        self._hold(np.zeros(0, OVERRULED))

    def _hold(self, rows: Array) -> None:
        self._rows = rows
        self.finish_loading()

    def finish_loading(self) -> None:
        rows = self._rows
        codes = rows["said"].astype(np.int64) << 32 | rows["meant"]
        codes, sizes = np.unique(codes, return_counts=True)
        pairs = map(Pair, (codes >> 32).tolist(), (codes % 2**32).tolist(), sizes.tolist())
        self.pairs = sorted(pairs, key=lambda pair: -pair.entries)
        """Any thread may read it."""

    @property
    def bytes(self) -> int:
        return self._rows.nbytes

    def doubts(self, answers: Answers) -> Array:
        """The indexes of a machine's answers that have a label on which it has been overruled."""
        (places,) = np.isin(answers.labels, [pair.said for pair in self.pairs]).nonzero()
        return answers.bounds.searchsorted(places, "right") - 1

    def count(self, examples: int) -> None:
        """Count people's examples that may change a review's result."""
        self._unreviewed += examples

    def is_due(self, share: float) -> bool:
        return self._unreviewed >= max(_LEAST_UNREVIEWED, share * self._reviewed)

    def review(self) -> tuple[Array, Array, Array]:
        """The entries that are to change, the cells of their labels, and the new labels."""
        store, held = self._store, self._store.entries
        is_live, by_machine = held["removed"] == 0, held["labeller"] == BY_MACHINE
        (people,) = (
            is_live & ~by_machine & ((held["labels"] > 0) | (held["partial"] == 0))
        ).nonzero()
        self._unreviewed, self._reviewed = 0, len(people)
        is_read = is_live & by_machine
        if not is_read.any():
            self._hold(self._rows[:0])
            return people[:0], people[:0], people[:0]
        is_read[people[-_MOST_OF_PEOPLE:]] = True

        entries, slots, cells = store.label_cells_of(is_read.nonzero()[0])
        now = store.held.cells[cells].astype(np.int64)
        said = self._as_said(held["serial"][entries], slots, now)
        order, meant = said.argsort(kind="stable"), said.copy()
        given = Given(said[order], entries[order], by_machine[entries[order]])
        meant[order] = _Review(store, given, is_read, by_machine).meant()
        differs, changes = meant != said, meant != now
        rows = np.empty(differs.sum(), OVERRULED)
        rows["serial"], rows["slot"] = held["serial"][entries[differs]], slots[differs]
        rows["said"], rows["meant"] = said[differs], meant[differs]
        self._hold(rows)
        return np.unique(entries[changes]), cells[changes], meant[changes]

    def _as_said(self, serials: Array, slots: Array, now: Array) -> Array:
        """A row no longer holds if its entry has gone, or has moved to another label."""
        rows, said = self._rows, now.copy()
        places = serials.searchsorted(rows["serial"]) + rows["slot"]
        rows, places = rows[places < len(now)], places[places < len(now)]
        holds = (serials[places] == rows["serial"]) & (now[places] == rows["meant"])
        said[places[holds]] = rows["said"][holds]
        return said

    def follow(self, changes: LabelChanges) -> None:
        if len(self._rows) and any(number in self._labels.merged for number in changes.edited):
            rows, owners = self._rows.copy(), self._labels.owners()
            rows["said"], rows["meant"] = owners[rows["said"]], owners[rows["meant"]]
            self._hold(rows[rows["said"] != rows["meant"]])

    # The model file

    def header(self) -> Any:
        counts = [self._unreviewed, self._reviewed, len(self._rows)]
        return counts if any(counts) else None

    def restore(self, header: Any) -> None:
        self._unreviewed, self._reviewed, size = map(count, header)
        require(size <= 2**30, "too many labels are overruled")
        self._rows = np.zeros(size, OVERRULED)

    def arrays(self) -> dict[str, Array]:
        return {"rows": self._rows} if len(self._rows) else {}

    def check(self) -> None:
        rows, last = self._rows, len(self._labels.names) - 1
        known = within(rows["said"], 0, last) and within(rows["meant"], 0, last)
        require(known and within(rows["slot"], 0, 2**28), "an overruled label is unknown")


class _Cut(NamedTuple):
    gain: float
    """For all of the suspect's entries, as one sample estimates it."""
    places: Array
    likeness: Array


class _Review:
    def __init__(
        self, store: ExampleStore, given: Given, is_read: Array, by_machine: Array
    ) -> None:
        self._store, self._given = store, given
        self._is_read, self._by_machine = is_read, by_machine
        (self._people,) = (is_read & ~by_machine).nonzero()
        self._near = store.nearest_others(self._people)[0]
        self._total = int(is_read.sum())
        self._by_entry = given.entries.argsort(kind="stable")
        self._bounds = given.entries[self._by_entry].searchsorted(np.arange(len(is_read) + 1))

    def meant(self) -> Array:
        """For each of `given`, the label that belongs there. The most alike wins a disputed one."""
        given = self._given
        meant, most = given.labels.copy(), np.full(len(given.labels), -np.inf)
        labels, sizes = np.unique(given.labels[~given.by_machine], return_counts=True)
        for label in labels[sizes > 1].tolist():
            if found := self._places_for(label):
                places, likeness = (part[found[1] > most[found[0]]] for part in found)
                meant[places], most[places] = label, likeness
        return meant

    def _places_for(self, label: int) -> tuple[Array, Array] | None:
        """The places of `given` where it belongs, and how like its own entries theirs are."""
        given, by_machine = self._given, self._by_machine
        having = np.unique(given.entries[given.of(label)])
        own = having[~by_machine[having]]
        near = np.unique(self._near[self._people.searchsorted(own)])
        near = near[(near != NONE) & self._is_read[near]]
        agrees, best = np.isin(near, having), None
        prior = _PRIOR_ENTRIES * len(self._people) / self._total
        share = ((~by_machine[near]).sum() + prior) / (len(near) + _PRIOR_ENTRIES)
        ratio = min(_rate_ratio(by_machine[part], share) for part in (having, near[agrees]))
        others = near[by_machine[near] & ~agrees]
        if ratio == 1 or not len(others):
            return None
        lacking, most = len(own) * (1 - share) / share * (1 - ratio), 0.0
        positives = np.append(own, _samples(near[agrees & by_machine[near]])[0])
        for suspect, also in self._suspects(own, others):
            part = given.of(suspect)
            places = np.arange(part.start, part.stop)[~np.isin(given.entries[part], having)]
            cuts = self._cuts(places, positives, len(own), lacking, also)
            if (first := next(cuts, None)) and first.gain > most:
                most, best = first.gain, chain([first], cuts)
        if best is None:
            return None
        _, chosen, likeness = zip(*best, strict=True)
        return np.concatenate(chosen), np.concatenate(likeness)

    def _cuts(
        self, places: Array, positives: Array, of_people: int, lacking: float, also: float
    ) -> Iterator[_Cut]:
        """One for each sample of the machine's entries among a suspect's `places`."""
        entries, by_machine = self._given.entries, self._given.by_machine[places]
        negatives, samples = entries[places[~by_machine]], _samples(places[by_machine])
        lacking /= len(samples)
        for members in filter(len, samples):
            split = _Split(self._store, positives, negatives, entries[members])
            gain, is_chosen = split.best_cut(of_people, lacking, also)
            is_chosen = split.widened(is_chosen, _SLACK * lacking) if gain > 0 else is_chosen[:0]
            (chosen,), likeness = is_chosen.nonzero(), split.likeness[-len(members) :]
            yield _Cut(gain * len(samples), members[chosen], likeness[chosen])

    def _suspects(self, own: Array, others: Array) -> list[tuple[int, float]]:
        """Labels that `others` have in excess, each with the share of `own` that has it too."""
        given, of_people = self._given, np.sort(self._labels_of(own))
        labels, sizes = np.unique(self._labels_of(others), return_counts=True)
        also, usual = (
            part.searchsorted(labels, "right") - part.searchsorted(labels)
            for part in (of_people, given.labels)
        )
        excess = sizes / len(others) - also / len(own) - usual / self._total
        best = np.argsort(-excess, kind="stable")[:_SUSPECTS]
        return [*zip(labels[best].tolist(), (also[best] / len(own)).tolist(), strict=True)]

    def _labels_of(self, entries: Array) -> Array:
        parts = [self._by_entry[self._bounds[one] : self._bounds[one + 1]] for one in entries]
        return self._given.labels[np.concatenate(parts)]


def _samples(numbers: Array) -> list[Array]:
    """Even samples that together have them all; at least one."""
    count = max(1, -(-len(numbers) // _SAMPLE))
    return [numbers[start::count] for start in range(count)]


def _rate_ratio(by_machine: Array, share: float) -> float:
    """How often the machine gives a label, over how often people do; or 1 if not surely less.

    `by_machine` is for entries that have the label, and `share` is people's of all such inputs.

    >>> _rate_ratio(np.arange(100) >= 10, 0.1), round(_rate_ratio(np.arange(28) >= 10, 0.1), 2)
    (1.0, 0.2)
    """
    total, machine = len(by_machine), int(by_machine.sum())
    if total - machine <= share * total:
        return 1.0
    counts, expected = np.array([total - machine, machine]), total * np.array([share, 1 - share])
    ratio = (counts * np.log(np.maximum(counts, 1) / expected)).sum()
    return float(machine / (total - machine) * share / (1 - share)) if ratio >= _SURE else 1.0


class _Split:
    """Divides the machine's entries of one label between it and another."""

    def __init__(
        self, store: ExampleStore, positives: Array, negatives: Array, members: Array
    ) -> None:
        """The first two are known to have the other label, and this one."""
        self._sizes = len(positives), len(negatives), len(members)
        self._rows, keys, self._values = store.unit_vectors(
            np.concatenate([positives, negatives, members])
        )
        self._columns = np.unique(keys, return_inverse=True)[1]
        self._background = np.repeat([0, 1, min(1, _BACKGROUND / len(members))], self._sizes)
        self.likeness = self._cosines(np.repeat([1.0, 0, 0], self._sizes))

    def best_cut(self, of_people: int, lacking: float, also: float) -> tuple[float, Array]:
        """The greatest gain of a threshold on the members' scores, and those above it.

        About `lacking` members score as the first `of_people` positives do, but no more than twice
        those above their median. Each of them gains 1, less the chance that it `also` has the old
        label. Any other member loses 1.
        """
        total = self._sizes[2]
        scores = self.likeness - self._cosines(self._background)
        true, mixed = np.sort(scores[:of_people]), scores[-total:]
        cuts, taken = np.sort(mixed)[::-1], np.arange(1, total + 1)
        lacking = min(lacking, 2.0 * (mixed >= np.median(true)).sum())
        below = np.interp(cuts, true, np.arange(1, of_people + 1) / (of_people + 1))
        gains = 2 * np.minimum(taken, lacking * (1 - below)) - taken * (1 + also)
        return float(gains.max()), mixed >= cuts[gains.argmax()]

    def widened(self, is_chosen: Array, most: float) -> Array:
        """The cluster that 2-means grows from the chosen members, if it stands clearly apart.

        A few examples put a threshold only roughly, even where there is a wide gap to put it in.
        """
        total = self._sizes[2]
        sides = np.repeat([1.0, 0, 0], self._sizes)
        sides[-total:] = is_chosen
        for weights in self._background, 1:  # At first, all the rest may belong with the chosen.
            scores = self._cosines(sides) - self._cosines((1 - sides) * weights)
            sides[-total:] = scores[-total:] > 0
        inside, outside = scores[sides == 1], scores[sides == 0]
        if not len(outside) or sides[-total:].sum() > most:
            return is_chosen
        spread = np.sqrt((inside.var() + outside.var()) / 2)
        is_apart = inside.mean() - outside.mean() > _APART * spread
        return sides[-total:] == 1 if is_apart else is_chosen

    def _cosines(self, weights: Array) -> Array:
        """Of each vector x to `Σ weight x` over the others."""
        centre = np.bincount(self._columns, weights[self._rows] * self._values)
        dots = np.bincount(self._rows, centre[self._columns] * self._values)
        squares = (centre**2).sum() - 2 * weights * dots + weights**2
        return (dots - weights) / np.sqrt(np.maximum(squares, 1e-3))  # type: ignore[no-any-return]
