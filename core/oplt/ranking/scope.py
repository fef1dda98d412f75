"""Doubt about an input that is unlike the examples, as it may be about none of the labels.

    score = P(in scope | input) · calibrated score

Every other stage learns from examples, which are in scope, and so cannot learn this. It is a prior:

    odds(out of scope) = min(_DOUBT / labels^¼ · max(0, 1/p - 1/_USUAL), (_DOUBTFUL / likeness)⁴)

`p` is a smoothed conformal p-value: the share of the recent examples that, just before they were
learned, were less like the earlier ones than this input is. Inputs like the examples have an even
spread of p, so most lose nothing, whatever the data. The second term is for examples that follow a
template, where an input can be less alike than all of them and still be close. The factor is the
same for all of an input's labels, and changes no ranking.

An input has two kinds of *likeness*, from 0 to 1, and the one that gives less doubt counts:

- of its words, `√(known share · cosine of the nearest example)`, or with no store the known share;
- of its embedding, the nearness of the nearest label's mean.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oplt.candidates.evidence import EXAMPLES, MENTION, Evidence
from oplt.candidates.source import Inputs, Run
from oplt.compiled.arrays import Array, Float32s, Float64Matrix, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import NONE, Answers
from oplt.stage import Stage
from oplt.storage.checks import require, within

# More lowers the scores of inputs out of scope, and of the least usual ones in scope. The fewer
# labels a model has, the less their rivalry says, and the more inputs are about none of them.
_DOUBT = 0.06
# From this p up there is no doubt. More lowers the scores of more inputs that are in scope.
_USUAL = 0.2
# An example of likeness e counts toward p by `1 / (1 + (e / likeness) ** _SHARPNESS)`.
_SHARPNESS = 20
# An example that is this alike is nearly a repeat, and says nothing of how alike new inputs are.
_REPEAT = 0.8
# Above this likeness an input is more likely in scope than not. One imagined example has it too,
# which steadies a model's first few.
_DOUBTFUL = 0.35
# Counts fade over `min(1 + samples / _AGE, _MEMORY)` samples, as likeness rises with a model's age.
_AGE, _MEMORY = 3.0, 1000

_WORDS, _EMBEDDING = range(2)
# A kind's row has a histogram of likeness; then its samples, and the labels that have come so far.
_BINS = 40
_SAMPLES, _LABELS = _BINS, _BINS + 1
_POWERS = ((np.arange(_BINS) + 0.5) * _REPEAT / _BINS) ** _SHARPNESS
_ABSENT = -1.0


class Signals(NamedTuple):
    """What likeness is read from, beside the evidence."""

    known: Float32s
    text_bounds: Int64s
    field_bounds: Int64s
    nearest: int
    mean_nearness: int
    """Those two are columns of the evidence, or NONE."""


class Scope(Stage):
    def __init__(self, columns: Sequence[str], first: int) -> None:
        """`columns` names those of the evidence, from `first` on."""
        names = "neighbours.nearest_of_all", "embeddings.mean_nearness"
        self._columns = [first + columns.index(one) if one in columns else NONE for one in names]
        self.counts = np.zeros((2, _LABELS + 1))
        """It is replaced whole, so that another thread's `chances` sees whole counts."""

    def _signals(self, inputs: Inputs) -> Signals:
        packed = inputs.packed
        return Signals(inputs.known, packed.text_bounds, packed.field_bounds, *self._columns)

    def chances(self, inputs: Inputs, evidence: Evidence) -> Array:
        """Each input's P(in scope). Without a ranker, no evidence is read."""
        return chances(self.counts, self._signals(inputs), evidence)

    def learn(self, run: Run, evidence: Evidence, scores: Array) -> None:
        """Multiply each row of `scores` by P(in scope), as it was just before that example."""
        counts = self.counts.copy()
        learn_run(counts, self._signals(run.inputs), evidence, run.answers, run.rows, scores)
        self.counts = counts

    def arrays(self) -> dict[str, Array]:
        return {"counts": self.counts}

    def check(self) -> None:
        require(within(self.counts, 0, 2**53), "bad counts of likeness")


@step
def _measure(signals: Signals, index: int, evidence: Evidence, row: int, likeness: Array) -> float:
    """Write each kind of `likeness`. Returns the least p that the labels' names allow.

    A text that holds a label's name is in scope. Part of a name counts while examples are few.
    """
    known, fields = signals.known[index], signals.field_bounds
    nearest, nearness, named = known, _ABSENT, 0.0
    if signals.nearest != NONE:
        nearest = evidence.columns[row, -1, signals.nearest]
        for at in range(evidence.lengths[row]):
            own = evidence.columns[row, at]
            if own[MENTION]:
                named = max(named, own[MENTION] ** (1 + own[EXAMPLES]))
            if signals.mean_nearness != NONE and own[signals.mean_nearness]:
                nearness = max(nearness, own[signals.mean_nearness] / 2, 0.0)
    has_text = signals.text_bounds[fields[index + 1]] > signals.text_bounds[fields[index]]
    likeness[_WORDS] = math.sqrt(known * nearest) if has_text else _ABSENT
    likeness[_EMBEDDING] = nearness
    return named


@inline
def _p_value(counts: Array, likeness: float) -> float:
    power = likeness**_SHARPNESS
    below, total = power / (power + _DOUBTFUL**_SHARPNESS), 1.0
    for bin in range(_BINS):
        below, total = below + counts[bin] * power / (power + _POWERS[bin]), total + counts[bin]
    return below / total


@step
def _chance(counts: Array, likeness: Array, named: float) -> float:
    odds = np.inf
    for kind, own in enumerate(likeness):
        if own != _ABSENT:
            labels, p = counts[kind, _LABELS], max(_p_value(counts[kind], own), named, 1e-6)
            by_rank = _DOUBT / labels**0.25 * max(0.0, 1 / p - 1 / _USUAL) if labels else 0.0
            odds = min(odds, by_rank, (_DOUBTFUL / own) ** 4)
    return 1 / (1 + odds) if odds < np.inf else 1.0


@kernel
def chances(counts: Float64Matrix, signals: Signals, evidence: Evidence) -> Array:
    result, likeness = np.empty(len(signals.known)), np.empty(2)
    for row in range(len(result)):
        result[row] = _chance(counts, likeness, _measure(signals, row, evidence, row, likeness))
    return result


@kernel
def learn_run(
    counts: Float64Matrix,
    signals: Signals,
    evidence: Evidence,
    answers: Answers,
    rows: Int64s,
    scores: Float64Matrix,
) -> None:
    likeness = np.empty(2)
    for index, row in enumerate(rows):
        if row == NONE:
            continue
        chance = _chance(counts, likeness, _measure(signals, index, evidence, row, likeness))
        for place in range(scores.shape[1]):
            scores[row, place] *= chance
        labels = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
        for kind, own in enumerate(likeness):
            if len(labels) and own != _ABSENT:
                # Labels are numbered as they come, so this is the same however the stream is cut.
                counts[kind, _LABELS] = max(counts[kind, _LABELS], labels[-1] + 1)
                if 0 < own < _REPEAT:
                    _count(counts[kind], own)


@inline
def _count(counts: Array, likeness: float) -> None:
    keep = 1 - 1 / min(1 + counts[_SAMPLES] / _AGE, _MEMORY)
    for bin in range(_BINS):
        # The cut keeps a fading count from becoming subnormal, which is slow.
        counts[bin] *= keep * (counts[bin] > 1e-9)
    counts[min(int(likeness / _REPEAT * _BINS), _BINS - 1)] += 1
    counts[_SAMPLES] += 1
