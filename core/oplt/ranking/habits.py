"""Telling which predictions get feedback from how good the predictions are.

People report a wrong best label more often than a right one, or the other way round, and may look
only at some scores. A Bayesian filter follows three things, each on a grid and each free to jump:

- The *selection* θ = ln(P(feedback | right) / P(feedback | wrong)). Corrections alone have -∞.
- The *offset* α. The best label is right with `p = σ(logit(score) + α)`.
- The *attention* g(score), by which the chance of feedback also depends on the score itself. It
  stands as well for traffic that nobody reviews.

With n for the distribution of the best score over all traffic, an example has the likelihood

    n(score) g(score) (e^θ p if right, else 1 - p) / Z,    Z = Σ n g (e^θ p + 1 - p)

Outcomes alone give only θ + α. The scores of the examples tell the two apart: corrections come at
low scores, while a model that has got worse is wrong at all of them.

One more selection stands for *foreign corrections*: the errors of a like model, as when a history
is replayed, or feedback comes late. Their scores are those of corrections. But the best label may
be right, if the other model showed a close rival in its place. With r for the chance of that, the
outcome has the odds `r p / (1 - p)`.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64Matrix, Float64s
from oplt.compiled.jit import inline, step
from oplt.data.served import SHAPE


def _prior(*weights: float) -> Array:
    return np.divide(weights, sum(weights))


FOREIGN = 0
SELECTIONS = np.array([-6, -6, -3, -2, -1.4, -0.9, -0.45, 0, 0.7, 1.5, 2.5, 6])
_SELECTION_PRIOR = _prior(4, 12, 3, 3, 3, 3, 4, 60, 3, 5, 2, 5)
# P(feedback | right) and P(feedback | wrong), up to a common factor.
IF_RIGHT, IF_WRONG = np.minimum(1, np.exp(SELECTIONS)), np.minimum(1, np.exp(-SELECTIONS))
# The first so many do not check the best label's score. So few right answers may as well be
# corrections that came late, and the ranker would sink until they were as many as θ says.
_UNCHECKING = 3
# The last stands for ∞. Only the likelihood allows it exceptions.
_SELECTION_FACTORS = np.exp([*SELECTIONS[:-1], 15])

OFFSETS = np.array([-4.5, -3, -2, -1.4, -1, -0.6, 0, 0.6, 1, 1.4, 2, 3])
# Scores are mostly right already, and an offset that followed every chance run would add noise. The
# lowest are reached only by `start_collapse`, as under selection too flat a slope looks the same.
# The highest are reached only by `doubt_scores`, as attention to the lowest scores looks the same.
_OFFSET_PRIOR = _prior(0, 0, 0, 0.5, 0.5, 0.5, 93, 0.5, 0.5, 0.5, 0, 0)
# Without a ranker, the scores of a model that is still improving lag behind it.
_OFFSET_PRIOR_WITHOUT_RANKER = _prior(0, 0, 0, 1, 2, 4, 55, 25, 8, 3, 0, 0)
_ODDS_FACTORS = np.exp(OFFSETS)

# Each attention is `g = e^(tilt * score)`, times `above` where the score passes a limit. Traffic
# that nobody reviews mostly scores low, so tilts are positive. A fall with the score is taken for
# selection.
_TILTS = (0.0, 0.7, 1.5, 3.0)
_STEPS = [(limit, above) for limit in (0.5, 0.6, 0.7, 0.8, 0.9) for above in (0.01, 0.6)]
_STEPS += [(0.5, 30.0), (0.8, 30.0)]
# A review queue asks about the most doubtful records.
_STEPS += [(0.08, 0.02), (0.15, 0.03), (0.3, 0.05)]
_ATTENTIONS = np.array([(tilt, 0.5, 1.0) for tilt in _TILTS] + [(0.0, *step) for step in _STEPS])
# The last attention is free in form. It takes the examples' scores as they lately came,
# over `_ASKED_MEMORY` of them, so they say nothing of θ or α. As it fits whatever comes, its
# likelihood has a penalty.
_FREE, _ASKED_MEMORY, _FREE_PENALTY = len(_ATTENTIONS), 50, 0.88
_ATTENTION_PRIOR = _prior(70, 4, 4, 2, *[1.5] * 10, 0.5, 0.5, 2, 2, 2, 10)
# If no served scores are known, or hardly any but doubtful records get feedback, a mild preference
# for errors cannot be told from scores that are too high. Believing in it would raise them further,
# so there its likelihood has this penalty.
_IF_UNTESTABLE = np.array([0.5 if -6 < one < 0 else 1.0 for one in SELECTIONS])
# Nor can a preference for right answers be told from scores that are too low. Complete examples are
# seldom selected so, and if no served scores are known they count against it by this factor.
_IF_PRESUMED_FAIR = np.where(SELECTIONS > 0, 0.1, 1.0)

# Every `_PERIOD` examples, each of the three is drawn anew from its prior, with these chances for
# each example.
_PERIOD = 8
_SELECTION_JUMP, _ATTENTION_JUMP, _OFFSET_JUMP = 3e-4, 3e-4, 2e-3
# Any outcome has at least this chance, so that no one example decides.
_SURPRISE = 0.003

# Raw scores are counted in bins that are even in their log odds.
BINS, _LEAST_LOG_ODDS, _BIN_WIDTH = SHAPE[1], -5.0, 0.375
BIN_SCORES = 1 / (1 + np.exp(-_LEAST_LOG_ODDS - _BIN_WIDTH * (np.arange(BINS) + 0.5)))


class Outcome(NamedTuple):
    """What an example says of its best label."""

    if_right: float
    if_wrong: float
    """How likely its answer is if that label is right, or wrong."""
    rivalry: float
    """r: the chance that a like model would have shown another label."""
    is_complete: bool
    in_burst: bool
    """Then it says nothing of the habit, as the label that was shown may have been any other."""


class Habit(NamedTuple):
    belief: Annotated[Array, np.float64, 3]
    """By attention, selection and offset."""
    normalisers: Annotated[Array, np.float64, 3]
    """1 / Z, likewise."""
    attention: Float64Matrix
    """g, by attention and bin."""
    asked: Float64s
    """By bin: the latest examples."""
    selection: Float64s
    offset: Float64s
    """Those two are the belief's marginals."""


def new_habit() -> Habit:
    belief = np.multiply.outer(np.outer(_ATTENTION_PRIOR, _SELECTION_PRIOR), _OFFSET_PRIOR)
    by_bin = np.ones((len(belief), BINS)), np.zeros(BINS)
    marginals = _SELECTION_PRIOR.copy(), _OFFSET_PRIOR.copy()
    return Habit(belief, np.ones(belief.shape), *by_bin, *marginals)


def start_anew(habit: Habit) -> None:
    """Forget which predictions get feedback, but not how good the scores are."""
    by_offset = habit.belief.sum((0, 1))
    habit.belief[:] = np.multiply.outer(np.outer(_ATTENTION_PRIOR, _SELECTION_PRIOR), by_offset)
    habit.selection[:] = _SELECTION_PRIOR


def doubt_scores(habit: Habit) -> None:
    """Allow for a model whose scores are far too low, as release 0.2.0 made them by corrections."""
    habit.belief[:, :, OFFSETS >= 2] = 0.05 * habit.belief[:, :, OFFSETS == 0]


@inline
def bin_of(cost: float) -> int:
    log_odds = -cost - math.log(max(1e-12, -math.expm1(-cost)))
    return int(min(BINS - 1.0, max(0.0, (log_odds - _LEAST_LOG_ODDS) / _BIN_WIDTH)))


@inline
def shifted(score: float, factor: float) -> float:
    """The score whose odds are `factor` times as high."""
    return score * factor / (score * factor + 1 - score)


@inline
def mean_offset(habit: Habit, least: float) -> float:
    """Offsets smaller than `least` count as 0."""
    total = 0.0
    for at, offset in enumerate(OFFSETS):
        total += habit.offset[at] * offset * (abs(offset) >= least)
    return total


@inline
def of_errors(habit: Habit) -> float:
    """The chance that errors get feedback at least seven times as often as right answers."""
    chance = 0.0
    for at, selection in enumerate(SELECTIONS):
        chance += habit.selection[at] * (selection <= -2)
    return chance


@inline
def of_foreign(habit: Habit) -> float:
    """How far corrections are foreign. Those with a few right answers count as half."""
    return float(habit.selection[FOREIGN] + habit.selection[_UNCHECKING - 1] / 2)


@step
def start_collapse(habit: Habit) -> None:
    """Believe in the lowest offsets, and start the rest anew."""
    for kind in range(len(habit.belief)):
        for selection in range(len(SELECTIONS)):
            for at in range(len(OFFSETS)):
                prior = _ATTENTION_PRIOR[kind] * _SELECTION_PRIOR[selection]
                habit.belief[kind, selection, at] = prior * (OFFSETS[at] <= -2)


@step
def observe(habit: Habit, bin: int, score: float, outcome: Outcome, is_served: bool) -> None:
    """Take in an example whose best label has this bin and score."""
    belief, total = habit.belief, 0.0
    if_right, if_wrong, rivalry, is_complete, in_burst = outcome
    for other in range(BINS):
        habit.asked[other] = (1 - 1 / _ASKED_MEMORY) * habit.asked[other] + (other == bin)
    if in_burst:
        return
    for at, factor in enumerate(_ODDS_FACTORS):
        habit.offset[at] = _SURPRISE + (1 - 2 * _SURPRISE) * shifted(score, factor)
    for selection in range(belief.shape[1]):
        for at, right in enumerate(habit.offset):
            z = IF_RIGHT[selection] * right + IF_WRONG[selection] * (1 - right)
            habit.normalisers[_FREE, selection, at] = _IF_UNTESTABLE[selection] / z
    for at, right in enumerate(habit.offset):
        of_answer = if_wrong + (if_right - if_wrong) * shifted(right, rivalry)
        likelihood = (IF_RIGHT[FOREIGN] * right + 1 - right) * of_answer
        for kind in range(belief.shape[0]):
            normaliser = habit.attention[kind, bin] * habit.normalisers[kind, FOREIGN, at]
            belief[kind, FOREIGN, at] *= likelihood * normaliser
    for kind in range(belief.shape[0]):
        for selection in range(FOREIGN + 1, belief.shape[1]):
            factor = _IF_PRESUMED_FAIR[selection] if is_complete and not is_served else 1.0
            right = factor * habit.attention[kind, bin] * IF_RIGHT[selection] * if_right
            wrong = factor * habit.attention[kind, bin] * IF_WRONG[selection] * if_wrong
            for at in range(belief.shape[2]):
                likelihood = wrong + (right - wrong) * habit.offset[at]
                belief[kind, selection, at] *= likelihood * habit.normalisers[kind, selection, at]
    habit.selection[:], habit.offset[:] = 0, 0
    for kind in range(belief.shape[0]):
        for selection in range(belief.shape[1]):
            mass = 0.0
            for at in range(belief.shape[2]):
                mass += belief[kind, selection, at]
                habit.offset[at] += belief[kind, selection, at]
            habit.selection[selection] += mass
            total += mass
    for marginal in (habit.selection, habit.offset):
        for at in range(len(marginal)):
            marginal[at] /= total


@inline
def is_due(examples: int) -> bool:
    return examples % _PERIOD == 0


@step
def advance(
    habit: Habit, traffic: Array, scores: Array, offset: float, has_ranker: bool, is_served: bool
) -> None:
    """Let a period pass. `traffic` and `scores` are by bin: n, and the score before `offset`."""
    _normalise(habit, traffic, scores, offset, is_served)
    belief, total = habit.belief, 0.0
    kinds, selections, offsets = belief.shape
    offset_prior = _OFFSET_PRIOR if has_ranker else _OFFSET_PRIOR_WITHOUT_RANKER
    for kind in range(kinds):
        for selection in range(selections):
            for at in range(offsets):
                total += belief[kind, selection, at]
    for kind in range(kinds):
        for selection in range(selections):
            line = belief[kind, selection]
            for at in range(offsets):
                line[at] /= total
            _jump(line, offset_prior, _PERIOD * _OFFSET_JUMP)
    for at in range(offsets):
        for kind in range(kinds):
            _jump(belief[kind, :, at], _SELECTION_PRIOR, _PERIOD * _SELECTION_JUMP)
        for selection in range(selections):
            _jump(belief[:, selection, at], _ATTENTION_PRIOR, _PERIOD * _ATTENTION_JUMP)


@inline
def _jump(line: Array, prior: Array, chance: float) -> None:
    mass = 0.0
    for value in line:
        mass += value
    for at in range(len(line)):
        line[at] += chance * (mass * prior[at] - line[at])


@step
def _normalise(habit: Habit, traffic: Array, scores: Array, offset: float, is_served: bool) -> None:
    factor, attention, asked = math.exp(offset), habit.attention, 1e-9
    for count in habit.asked:
        asked += count
    for bin in range(BINS):
        # Scores move, so each bin shares with the two beside it, and a little with all traffic.
        beside = habit.asked[max(bin - 1, 0)] + habit.asked[min(bin + 1, BINS - 1)]
        share = (habit.asked[bin] + beside) / (3 * asked)
        attention[_FREE, bin] = _FREE_PENALTY * (0.9 * share / traffic[bin] + 0.1)
        served = shifted(scores[bin], factor)
        for kind in range(_FREE):
            tilt, limit, above = _ATTENTIONS[kind]
            # The step is soft, as scores have moved a little since they were served.
            passed = 1 / (1 + (limit * (1 - served) / ((1 - limit) * served + 1e-12)) ** 4)
            attention[kind, bin] = (math.exp(tilt * served) if tilt else 1) * (
                1 + (above - 1) * passed
            )
    for kind in range(_FREE):
        right, total = habit.normalisers[kind, 0], 0.0
        right[:], is_testable = 0, is_served and _ATTENTIONS[kind, 2] >= 0.1
        for bin in range(BINS):
            weight = traffic[bin] * attention[kind, bin]
            total += weight
            for at, factor in enumerate(_ODDS_FACTORS):
                right[at] += weight * (
                    _SURPRISE + (1 - 2 * _SURPRISE) * shifted(scores[bin], factor)
                )
        for selection in range(len(SELECTIONS) - 1, -1, -1):
            for at in range(len(OFFSETS)):
                z = IF_RIGHT[selection] * right[at] + IF_WRONG[selection] * (total - right[at])
                factor = 1.0 if is_testable else _IF_UNTESTABLE[selection]
                habit.normalisers[kind, selection, at] = factor / z


@inline
def selected(habit: Habit, score: float, is_right: bool) -> float:
    """The chance that a shown label of this score is right, given that it got feedback. Where
    feedback does not check the score, its outcome is taken as given."""
    total = 0.0
    for at, chance in enumerate(habit.selection):
        total += chance * (
            shifted(score, _SELECTION_FACTORS[at]) if at >= _UNCHECKING else is_right
        )
    return total


@inline
def fair_weight(habit: Habit, is_right: float, has_ranker: bool) -> float:
    """An example's inverse propensity, scaled to at most 1. It makes feedback a fair sample.

    Without a ranker, even a few right answers are better than nothing."""
    total = 0.0
    for at in range(_UNCHECKING if has_ranker else FOREIGN + 1, len(SELECTIONS)):
        total += habit.selection[at] * (is_right * IF_WRONG[at] + (1 - is_right) * IF_RIGHT[at])
    return total
