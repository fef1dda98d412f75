"""A long text's scores, from those of its sections and of the whole.

A label applies to a text if it applies to any section, so its score starts from its best one. A
logistic regression then calibrates that, from these columns:

    1, z, z - w, (z - w) · min(1, 3 / n), (z - w) · a, ln(length / 600), ln(1 + others), ln n

`z` is the log odds of the best score, `w` those of the whole text, `n` the number of sections,
`length` that of the best one, and `others` the sum of the label's scores in the rest. `a` is the
mean cosine between a section's scores and the whole's. The whole has more say where sections are
few or agree with it, as the text is then likely on one topic.

It starts from weights that suit texts which have every label of their parts. From complete examples
it learns otherwise, as where a thesis gets only its main subjects. It does so only while long texts
are *common*, with 1,000 characters or more for each example. The longest few of many abstracts have
one topic each, and would teach it to doubt every section of a real document.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64Matrix
from oplt.compiled.jit import kernel
from oplt.data.results import Label, Ranking
from oplt.stage import Stage
from oplt.storage.checks import count, require, within

# Rounded from a fit to joined and single texts, held out of the training sets of Reuters and
# TIB-SID.
_PRIOR = -0.2, 1.05, 0.12, -0.2, -0.25, 0.4, 0.8, 0.0
# Their variances. More leaves the prior sooner, and lets one kind of text mislead it about another.
_VARIANCES = 0.1, 0.01, 0.005, 0.02, 0.02, 0.01, 0.1, 0.01
# With each example, the covariance returns this share of the way to the prior's, to follow change.
_FADING = 0.003
_USUAL_LENGTH, _LEAST_OF_WHOLE = 600, 0.005
# Most candidates are below this score, and say too little to be worth a step.
_LEAST_LEARNED = 0.01
# More examples than this between two long texts count as this many, so a change is soon noticed.
_LONGEST_GAP = 500


class Found(NamedTuple):
    """The labels that any section or the whole has among its best, with their columns."""

    labels: list[Label]
    columns: Array

    @classmethod
    def of(cls, whole: Ranking, sections: Sequence[Ranking], lengths: Sequence[int]) -> "Found":
        # By label: its best score, the length of that section, and the sum of its scores.
        found = {label: [0.0, _USUAL_LENGTH, 0.0] for label, _ in whole}
        for ranking, length in zip(sections, lengths, strict=True):
            for label, score in ranking:
                own = found.setdefault(label, [0.0, length, 0.0])
                own[2] += score
                if score > own[0]:
                    own[:2] = score, length
        best, sizes, sums = np.reshape([*found.values()], (-1, 3)).T
        of_whole, n = np.zeros(len(found)), len(sections)
        of_whole[: len(whole)] = [score for _, score in whole]
        z, one = _logit(np.maximum(best, of_whole)), np.ones(len(found))
        lead = np.maximum(0, z - _logit(np.maximum(of_whole, _LEAST_OF_WHOLE)))
        size = np.log(sizes / _USUAL_LENGTH).clip(-2, 1)
        leads = lead, lead * min(1, 3 / n), lead * agreement(whole, sections, lengths)
        columns = one, z, *leads, size, np.log1p(sums - best), one * np.log(n)
        return cls([*found], np.stack(columns, axis=1))


class Pooling(Stage):
    def __init__(self) -> None:
        self._state = np.vstack([_PRIOR, np.diag(_VARIANCES)])
        """The weights above their covariance. It is replaced whole, for other threads to read."""
        self.sections = 0
        """How many sections the model has learned, which are in its age and are no examples."""
        self._last, self._surplus = 0, 0
        """The examples up to the last long text; a fading sum of `length / 1000 - examples`."""

    def scores(self, found: Found) -> Ranking:
        margins = (found.columns * self._state[0]).sum(axis=1).clip(-30, 30)
        return [*zip(found.labels, (1 / (1 + np.exp(-margins))).tolist(), strict=True)]

    def count(self, length: int, age: int) -> bool:
        """Count a long text. Returns whether such texts are now common."""
        examples = age - self.sections
        between, self._last = min(examples - self._last, _LONGEST_GAP), examples
        self._surplus = int(0.9 * self._surplus) + length // 1000 - between
        return self._surplus > 0

    def learn(self, found: Found, labels: set[Label]) -> None:
        """From what was found in a text before it was learned, and all the labels that it has."""
        state, hits = self._state.copy(), np.array([y in labels for y in found.labels], np.bool_)
        is_used = found.columns[:, 1] > _logit(_LEAST_LEARNED)
        state[1:] += _FADING * (np.diag(_VARIANCES) - state[1:])
        _learn(state, found.columns[is_used], hits[is_used])
        self._state = state

    def header(self) -> Any:
        """A model that has met no long text stores nothing of this stage."""
        counts = {"sections": self.sections, "last": self._last, "surplus": self._surplus}
        return counts if any(counts.values()) else None

    def restore(self, header: Any) -> None:
        self.sections, self._last = count(header["sections"]), count(header["last"])
        self._surplus = int(header["surplus"])

    def arrays(self) -> dict[str, Array]:
        return {"state": self._state} if self.header() else {}

    def check(self) -> None:
        require(within(self._state, -1e6, 1e6), "bad weights for sections")


def best_set(cost: str, ranking: Ranking) -> Ranking:
    """The set of least expected cost, if the scores are probabilities. It may have any size.

    For F1 and Jaccard, that is the best k labels with the highest `Σ their scores / (k + Σ all)`.

    >>> best_set("f1", [("a", 0.4), ("b", 0.35), ("c", 0.05)]), best_set("hamming", [("a", 0.4)])
    ([('a', 0.4), ('b', 0.35)], [])
    """
    if cost == "hamming" or not ranking:
        return [one for one in ranking if one[1] > 0.5]
    sums = np.cumsum([score for _, score in ranking])
    return ranking[: 1 + (sums / (np.arange(len(sums)) + 1 + sums[-1])).argmax()]


def agreement(whole: Ranking, sections: Sequence[Ranking], lengths: Sequence[int]) -> float:
    """The mean cosine between a section's scores and the whole's, weighted by length."""
    return float(np.average([_cosine(whole, own) for own in sections], weights=lengths))


def _cosine(first: Ranking, second: Ranking) -> float:
    scores = dict(first)
    norms = math.hypot(*scores.values()) * math.hypot(*(score for _, score in second))
    return sum(score * scores.get(label, 0.0) for label, score in second) / (norms + 1e-9)


def _logit(scores: Array | float) -> Array:
    clipped = np.clip(scores, 1e-9, 0.999)
    return np.log(clipped / (1 - clipped))  # type: ignore[no-any-return]


@kernel
def _learn(state: Float64Matrix, columns: Float64Matrix, hits: Bools) -> None:
    """An extended Kalman filter: a Newton step for each label, scaled by the covariance."""
    size = columns.shape[1]
    spread = np.empty(size)
    for row in range(len(hits)):
        margin, variance = 0.0, 0.0
        for i in range(size):
            margin, spread[i] = margin + state[0, i] * columns[row, i], 0.0
            for j in range(size):
                spread[i] += state[1 + i, j] * columns[row, j]
            variance += spread[i] * columns[row, i]
        score = 1 / (1 + np.exp(-margin))
        # The floor bounds the step of a label that was given at a score of nearly 0 or 1.
        curvature = max(score * (1 - score), abs(hits[row] - score) / 8)
        for i in range(size):
            state[0, i] += spread[i] * (hits[row] - score) / (1 + curvature * variance)
            for j in range(size):
                state[1 + i, j] -= spread[i] * spread[j] * curvature / (1 + curvature * variance)
