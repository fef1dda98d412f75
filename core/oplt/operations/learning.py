"""The way of a batch of examples through a model: labels, features, trees, calibration."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from oplt.example import Example
from oplt.features import inputs
from oplt.forest import no_shortlists
from oplt.interrupts import deferred
from oplt.kernels import targets as bookkeeping
from oplt.kernels.jit import Array
from oplt.kernels.layout import NONE, Shortlists, Targets, Vectors
from oplt.kernels.weigh import Inputs
from oplt.model import Model
from oplt.operations.lessons import Lesson
from oplt.operations.rejection import rejecting
from oplt.results import Learned, Trial

_NO_SHORTLISTS = no_shortlists(0)
_FULL, _UNSAMPLED = np.array([False]), np.array([NONE])


def learn(
    model: Model,
    batch: inputs.Batch,
    lesson: Lesson,
    *,
    again: bool = False,
    naming: bool = False,
    report: bool = False,
) -> Learned:
    """Learn a checked batch.

    `again` marks a later epoch, which counts nothing. `naming` marks the names of labels, whose
    words are counted though they are no examples. Only with `report` does the result hold more
    than the refusals.
    """
    learned = Learned({}, [], [])
    refused, trials, introduced = learned.refused, learned.trials, learned.introduced
    for start, stop in inputs.chunks(batch):
        with deferred:
            partial, known = lesson.partial[start:stop], len(model.labels.forms)
            resolved = model.labels.resolve(lesson.labels[start:stop], partial, model.settings)
            places: Sequence[int] = range(start, stop)
            try:
                if resolved.refused:
                    refused |= {start + index: error for index, error in resolved.refused.items()}
                    places = [place for place in places if place not in refused]
                    partial = [lesson.partial[place] for place in places]
                    packed = inputs.pack_list([batch[place] for place in places])
                else:
                    packed = inputs.pack(batch, start, stop)
                part = _Part(resolved.leaves, resolved.bounds, np.array(partial, np.bool_), places)
                wanted = trials if report else None
                _learn_part(model, packed, part, lesson.rejected, again, naming, wanted)
                if report and len(model.labels.forms) > known:
                    introduced += _first_with(part, range(known, len(model.labels.forms)))
            except BaseException:
                model.labels.truncate(max(tree.n_leaves for tree in model.forest.trees))
                raise
    return learned


def learn_routine(model: Model, x: str | Example, labels: Collection[Any]) -> bool:
    """Learn one full example as `learn` would, at a third of its fixed cost.

    False, with nothing changed, if the example needs more: a new label, a sample, a larger table.
    """
    names, settings = model.labels, model.settings
    if names.merged or bookkeeping.is_sampled(model.examples, settings.sample_every):
        return False
    try:
        leaves = sorted(set(map(names.numbers.__getitem__, labels)))
    except KeyError:
        return False
    if settings.one_label and len(leaves) != 1:
        return False
    vectors = model.vectorizer.count_one(inputs.pack_one(x))
    if vectors is None:
        return False
    targets = Targets(np.array(leaves, np.int64), np.array((0, len(leaves))), _FULL, _UNSAMPLED)
    model.forest.learn(vectors, targets, _NO_SHORTLISTS, 0, 1)
    for leaf in leaves:
        names.examples[leaf] += 1
    model.examples += 1
    return True


class _Part(NamedTuple):
    leaves: Array
    bounds: Array
    partial: Array
    places: Sequence[int]
    """Each example's index in the whole batch."""


def _first_with(part: _Part, new: range) -> list[int]:
    """The first example with each new leaf. Leaves are numbered in order of arrival."""
    firsts = np.maximum.accumulate(part.leaves).searchsorted(new)
    return [part.places[row] for row in (part.bounds.searchsorted(firsts, "right") - 1).tolist()]


def _learn_part(
    model: Model,
    packed: Inputs,
    part: _Part,
    rejected: dict[int, Collection[Any]],
    again: bool,
    naming: bool,
    trials: list[Trial] | None,
) -> None:
    settings, vectorizer = model.settings, model.vectorizer
    runs = (
        [(0, *vectorizer.weigh(packed))] if again else vectorizer.count(packed, settings.max_memory)
    )
    for start, vectors, known in runs:
        if model.forest.pool != settings.max_memory - vectorizer.bytes:
            model.share_memory()
        stop = start + len(known)
        partial, places = part.partial[start:stop], part.places[start:stop]
        every = 0 if again or naming else settings.sample_every
        sample, sampled = bookkeeping.choose_samples(model.examples, every, partial)
        targets = Targets(part.leaves, part.bounds[start : stop + 1], partial, sample)
        shortlists = no_shortlists(sampled) if sampled else _NO_SHORTLISTS
        turned_down = (
            [(i, rejected[p]) for i, p in enumerate(places) if p in rejected] if rejected else []
        )
        _learn_run(model, vectors, targets, shortlists, turned_down)
        if not (again or naming):
            model.labels.tally(targets.leaves, targets.bounds)
            model.examples += len(known)
        if sampled:
            _learn_from_samples(model, targets, shortlists, known, places, trials)


def _learn_run(
    model: Model,
    vectors: Vectors,
    targets: Targets,
    shortlists: Shortlists,
    rejected: list[tuple[int, Collection[Any]]],
) -> None:
    forest, done = model.forest, 0
    for index, names in rejected:
        forest.learn(vectors, targets, shortlists, done, index)
        # After a merge, one label may be both given and rejected, under two names.
        given = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]].tolist()
        numbers = {model.labels.numbers.get(str(name), NONE) for name in names} - {NONE, *given}
        lower = rejecting(forest, vectors, index, sorted(numbers))
        forest.learn(vectors, targets, shortlists, index, index + 1)
        lower()
        done = index + 1
    forest.learn(vectors, targets, shortlists, done, len(targets.partial))


def _learn_from_samples(
    model: Model,
    targets: Targets,
    shortlists: Shortlists,
    known: Array,
    places: Sequence[int],
    trials: list[Trial] | None,
) -> None:
    scores, hits = model.calibration.observe(shortlists, targets, known)
    (sampled,) = (targets.sample != NONE).nonzero()
    lengths = (shortlists.labels != NONE).sum(axis=1)
    true = model.labels.counts_per_example(targets.leaves, targets.bounds)[sampled]
    model.selector.learn(scores, hits, lengths, true)
    if trials is not None:
        rows = zip(*(part.tolist() for part in (sampled, lengths, scores, hits, true)), strict=True)
        trials += (Trial(places[i], score[:n], hit[:n], count) for i, n, score, hit, count in rows)
