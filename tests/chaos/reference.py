"""What a model is that learns a log undisturbed, by the library alone and without the fold."""

import itertools
import json
from typing import NamedTuple

from oplt import OPLT, Example
from oplt.data.edits import RefitStep, Served
from oplt_service.events import read_served
from oplt_service.replica.traffic import UNKNOWN_SCORES, learned_alike
from tests.chaos.predictor import TEXTS


class End(NamedTuple):
    """A replica at rest. Another one's last served counts may still be logged after it."""

    position: str
    digest: str
    examples: int
    rankings: list
    """Its answers to `TEXTS`. With workers, they are a worker's."""


def learn_undisturbed(entries, report, ends, digests=frozenset(), without=None):
    """The sources that the last model has learned, and the number of repeats.

    On their way, the models must meet the `ends`, and these pairs of position and digest.
    """
    switches, met = {0: 0} | _switches(entries, report), {}
    stops = {position for position, *_ in (*digests, *ends)}
    for start, stop in itertools.pairwise([*switches, len(entries)]):
        own = stops.intersection(str(entry.position) for entry in entries[start:stop])
        if not own and stop < len(entries):
            continue
        reference, asked = _Reference(without if start else None), switches[start]
        with (model := reference.model).loading():
            for index, entry in enumerate(entries[:asked]):
                if index in switches:
                    reference.lacking = 0
                if b"type" not in entry.fields:
                    reference.apply(entry, is_history=True)
        for entry in entries[asked:stop]:
            reference.apply(entry)
            if (at := str(entry.position)) in own:
                met[at] = End(at, model.digest(), len(reference.learned), model.rank_many(TEXTS, 1))
    for position, digest in digests:
        assert digest == met[position].digest, position
    for end in ends:
        assert end == met[end.position], (end, met[end.position])
        assert end.examples == len(reference.learned)
    return reference.learned, reference.repeats


def _switches(entries, report):
    """By the index of each switch that took effect, its request's."""
    switches, running, asked = {}, None, None
    for index, entry in enumerate(entries):
        kind, body = entry.fields.get(b"type"), json.loads(entry.fields[b"json"])
        if kind == b"rebuild" and running is None:
            running, asked = body["token"], index
        elif kind in (b"switch", b"abandon") and body["rebuild"] == running:
            running = None
            switches |= {index: asked} if kind == b"switch" else {}
            report["rebuilds " + ("switched to" if kind == b"switch" else "cut short")] += 1
        report["refit steps logged"] += kind == b"refit"
        report["events with served counts"] += bool(read_served(entry.fields))
    return switches


class _Reference:
    """It has its own way to tell a repeat."""

    def __init__(self, without):
        self.model, self.without, self.learned, self.repeats = OPLT(), without, set(), 0
        self.lacking = 0
        """Of the examples that the model of the day had, how many are undone or erased."""

    def apply(self, entry, is_history=False):
        if (kind := entry.fields.get(b"type")) == b"refit":
            self.model._model.edit(RefitStep())
        elif kind is None:
            if counts := read_served(entry.fields):
                holds = not is_history or learned_alike(len(self.learned), self.lacking)
                self.model._model.edit(Served(counts) if holds else UNKNOWN_SCORES)
            logged = json.loads(entry.fields[b"json"])
            # An erased example has become null.
            wanted = [one for one in logged if one and one["source"] != self.without]
            new = [example for example in wanted if example["source"] not in self.learned]
            self.model.learn_examples([Example.from_dict(example) for example in new])
            self.learned.update(example["source"] for example in new)
            self.repeats += len(wanted) - len(new)
            if b"erased" not in entry.fields:  # Otherwise no model ever had them.
                self.lacking += len(logged) - len(wanted)
