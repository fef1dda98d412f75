"""Judging each sampled prediction by its answer, and teaching the ranker and the calibration.

A partial answer leaves most candidates unjudged. Each of those counts by its posterior probability,
given the labels that were confirmed or rejected, and given what the *silence* of answers has meant
at that place in the ranking.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.candidates.evidence import EXAMPLES, Evidence
from oplt.compiled.arrays import Array, BoolMatrix, Bools, Float64Matrix, Float64s, Int64s
from oplt.compiled.jit import allocating, f32, inline, kernel, step
from oplt.compiled.records import NONE, Answers, holds
from oplt.compiled.sorting import sort_places
from oplt.ranking import (
    bursts,
    calibration,
    checks,
    collapse,
    habits,
    isotonic,
    network,
    ranker,
    reported,
)
from oplt.ranking.calibration import (
    CONFIRMED,
    FALSE,
    PLACES,
    REJECTED,
    SHORTLIST,
    TRUE,
    CalibrationState,
)
from oplt.ranking.habits import Habit, Outcome
from oplt.ranking.label_sets import SIZES, marginals
from oplt.ranking.network import Network
from oplt.ranking.ranker import SetScratch

# How often answers mention a label is counted over this many partial ones.
_MENTION_MEMORY = 200
# If answers confirm less than the first share of the right best labels, and reject less than the
# second share of the wrong ones, they do not say how often the best label is right.
_FEW_CONFIRMED, _FEW_REJECTED = 0.7, 0.15
_UNJUDGED = 0.5
# An answer lacks a label with at most so many times the usual chance. Confirmations alone could
# otherwise raise the odds of all labels without end.
_MOST_MORE = 4
# Even a clear best label may not be another model's. Without the upper bound, fair feedback on
# inputs with many close labels would look like foreign corrections.
_LEAST_RIVALRY, _MOST_RIVALRY = 0.02, 0.3
# A label's closeness is its score over the best one's. Past `_CLOSE` it is a rival: a lower bound
# leaves the ranker too little to learn from. Any other was shown with the chance
# `_SHOWN_INSTEAD * closeness`, of which less lets the scores sink.
_CLOSE, _SHOWN_INSTEAD = 0.8, 0.7
# A partial answer checks every score if it lacks a label with at most this chance.
_FEW_MORE = 0.1
# The belief in corrections at which ranker and map are rolled back to the last right answer.
_SURELY = 0.9


class Unjudged(NamedTuple):
    """How the labels that an answer does not mention are taken."""

    factor: float
    """Of their odds."""
    most: float
    """If under 1, it bounds how many of them are expected to apply."""


class Judged(NamedTuple):
    """Predictions as a user would have seen them: a row for each, best first."""

    scores: Float64Matrix
    hits: BoolMatrix
    lengths: Int64s
    true_labels: Int64s
    """How many labels were given, listed or not."""
    weights: Float64s
    """From 0 to 1. Weighted so, the rows are a fair sample of the traffic."""
    collapses: Bools
    places: Int64s
    """Of the first label that applied, among all candidates, or `NONE`."""


@allocating
def new_judged(rows: int) -> Judged:
    shape = rows, SHORTLIST
    return Judged(
        np.zeros(shape),
        np.zeros(shape, np.bool_),
        np.zeros(rows, np.int64),
        np.zeros(rows, np.int64),
        np.zeros(rows),
        np.zeros(rows, np.bool_),
        np.full(rows, NONE),
    )


class JudgingScratch(NamedTuple):
    """Most have a place for each candidate, and then one for all other labels together."""

    sets: SetScratch
    costs: Array
    places: Array
    verdicts: Array
    """1, 0 or `_UNJUDGED`."""
    given_answer: Array
    posterior: Array
    errors: Array
    ordered: Array
    size_errors: Array
    gradient: Array
    pools: Array


@allocating
def _new_scratch(net: Network, most: int) -> JudgingScratch:
    return JudgingScratch(
        ranker.new_scratch(most),
        np.empty(most),
        np.empty(most + 1, np.int64),
        np.empty(most + 1),
        np.empty(most + 1),
        np.empty(most + 1),
        np.empty(most + 1),
        np.empty((2, most + 1)),
        np.empty(SIZES),
        np.empty(net.layers[0].size, f32),
        np.empty((3, 32)),
    )


@kernel
def judge(
    net: Network,
    state: CalibrationState,
    evidence: Evidence,
    answers: Answers,
    rows: Int64s,
    teaches: Bools,
    familiar: Bools,
    age: int,
    one_label: bool,
    calibrates: bool,
    judged: Judged,
) -> None:
    """A model without a ranker has a network with no inputs, and is judged by its main costs."""
    scratch, has_ranker = _new_scratch(net, evidence.labels.shape[1]), len(net.prior) > 0
    mean = network.averaged(net)
    for index, row in enumerate(rows):
        if row == NONE:
            continue
        # A user would have got no labels for an input that the model knew nothing of.
        length, now = evidence.lengths[row] * familiar[index], age + index
        costs, places = evidence.costs[row, :length], scratch.places[:length]
        if has_ranker:
            costs = scratch.costs[:length]
            ranker.score(mean, evidence, row, now, one_label, scratch.sets, costs)
        else:
            _as_independent(state, costs, one_label, scratch.sets)
        for at in range(length):
            places[at] = at
        sort_places(places, costs)
        _note_verdicts(evidence.labels[row, :length], answers, index, one_label, scratch.verdicts)
        _report(state, costs, places, scratch.verdicts, one_label, judged, row)
        judged.true_labels[row] = answers.bounds[index + 1] - answers.bounds[index]
        # All labels share the ranker and the calibration, so one heavy mistake would lower every
        # score. And a heavy example is still only one test of the sources.
        weight, partial = min(1.0, answers.weights[index]), answers.partial[index]
        in_burst = False
        if calibrates:
            checks.fade(state.checks, teaches[index])
            in_burst = length > 0 and _is_in_burst(state, evidence, row, places[0], now)
            given = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
            bursts.count(state.latest, given, now)
        if not teaches[index]:
            continue
        if calibrates:
            calibration.count_traffic(state, one_label)
            best, has_labels = judged.scores[row, 0], judged.true_labels[row] > 0
            judged.collapses[row] = _watch(state, places, scratch.verdicts, best, has_labels)
        if partial and _ignores_the_best(state.mentions):
            _count_mentions(state.mentions, places, scratch)
            if calibrates and not judged.hits[row, : collapse.NEAR].any():
                calibration.count_unchecked(state)
            continue

        # Without a ranker's potentials, only this says how a given label speaks against others.
        more = 1 - answers.completeness[index]
        unjudged = Unjudged(1.0 if has_ranker else more, _MOST_MORE * more)
        if calibrates:
            _observe(state, costs, unjudged, not partial, in_burst, one_label, has_ranker, scratch)
        _find_errors(state, costs, unjudged, in_burst, scratch)
        is_right = scratch.posterior[places[0]] if length else 0.0
        ordered, hits = scratch.ordered[0, :length], scratch.ordered[1]
        for place, at in enumerate(places):
            ordered[place], hits[place] = costs[at], scratch.posterior[at]
        # A change to corrections shows only after a run of errors, which passed for fair ones.
        is_correction = habits.of_errors(state.habit) > _SURELY
        if is_correction:
            network.roll_back(net)
            isotonic.copy(state.checkpoint, state.table)
        if has_ranker and length:
            # The gradient is that of the latest weights, given what their average has shown.
            ranker.score(net, evidence, row, now, one_label, scratch.sets, scratch.errors[:length])
            _find_errors(state, costs, unjudged, in_burst, scratch)
            counted = weight * calibration.rarity(state, costs[places[0]])
            # After a collapse, an average would keep the scores high.
            keep = 0.0 if state.watch[0].quiet else network.persistence(now)
            _teach_ranker(net, evidence, row, counted, keep, not (one_label or partial), scratch)
            network.update_average(net, mean)
        if partial:
            _count_mentions(state.mentions, places, scratch)
        judged.weights[row] = fair_weight = habits.fair_weight(state.habit, is_right, has_ranker)
        is_settled = is_correction or is_right > 0.5 or not calibrates
        if is_settled:
            network.checkpoint(net)
        if not calibrates:
            continue
        state.tally[0].complete += not partial
        state.tally[0].labels += judged.true_labels[row] * (not partial)
        fair_weight *= weight
        calibration.learn(state, ordered, hits, fair_weight, has_ranker, scratch.pools)
        if is_settled:
            isotonic.copy(state.table, state.checkpoint)
        for place in range(min(length, calibration.TOP)):
            share = _scrutiny(state.mentions, place) if partial and more > _FEW_MORE else 1.0
            checks.count(state.checks, judged.scores[row, place], hits[place], fair_weight * share)


@inline
def _is_in_burst(state: CalibrationState, evidence: Evidence, row: int, at: int, age: int) -> bool:
    label, examples = evidence.labels[row, at], evidence.columns[row, at, EXAMPLES]
    return bursts.is_in_burst(state.latest, label, examples, age)


@step
def _report(
    state: CalibrationState,
    costs: Array,
    places: Array,
    verdicts: Array,
    one_label: bool,
    judged: Judged,
    row: int,
) -> None:
    judged.lengths[row] = min(len(places), SHORTLIST)
    for place, at in enumerate(places[:SHORTLIST]):
        judged.scores[row, place] = calibration.score_of(state, math.exp(-costs[at]), one_label)
        judged.hits[row, place] = verdicts[at] == 1
    for place, at in enumerate(places):
        if verdicts[at] == 1:
            judged.places[row] = place
            break


@step
def _watch(
    state: CalibrationState, places: Array, verdicts: Array, best: float, has_labels: bool
) -> bool:
    """True at a collapse. `best` is the best label's score."""
    watch, place, near = state.watch[0], 0, min(len(places), collapse.NEAR)
    all_rejected = near > 1
    while place < near and verdicts[places[place]] != 1:
        all_rejected, place = all_rejected and verdicts[places[place]] == 0, place + 1
    if place and (has_labels or all_rejected):
        collapse.count_miss(watch, place < near)
    verdict = verdicts[places[0]] if len(places) else _UNJUDGED
    if verdict == 0:
        collapse.count_error(watch, best)
        # Other feedback checks the scores itself. Nor do errors count that outnumber predictions.
        weight = habits.of_errors(state.habit) * (watch.answers < watch.latest)
        reported.count_error(state.reported[0], calibration.before_bound(state, best), weight)
    has_collapsed = collapse.count_example(watch, verdict == 1, state.reported[0].uncounted < 0.5)
    if has_collapsed:
        habits.start_collapse(state.habit)
    return has_collapsed


@step
def _observe(
    state: CalibrationState,
    costs: Array,
    unjudged: Unjudged,
    is_complete: bool,
    in_burst: bool,
    one_label: bool,
    has_ranker: bool,
    scratch: JudgingScratch,
) -> None:
    """Tell the calibration what the answer says of the best label, as `posterior / prior`."""
    if not len(costs):
        missed = Outcome(0.0, 1.0, 0.0, is_complete, False)
        calibration.observe(state, np.inf, missed, one_label, has_ranker, scratch.pools)
        return
    best = scratch.places[0]
    prior, posterior = _clipped(_probability(scratch.sets.marginal[best])), scratch.verdicts[best]
    if _shown(scratch.places[: len(costs)], scratch.verdicts) != best:
        # That another label was shown and wrong must not pass for feedback on a right answer.
        posterior = prior
    elif posterior == _UNJUDGED:
        _infer(state.mentions, len(costs), unjudged, scratch)
        posterior = scratch.posterior[best]
    if_right, if_wrong = posterior / prior, (1 - posterior) / (1 - prior)
    outcome = Outcome(if_right, if_wrong, _rivalry(costs, costs[best]), is_complete, in_burst)
    calibration.observe(state, costs[best], outcome, one_label, has_ranker, scratch.pools)


@inline
def _rivalry(costs: Array, least: float) -> float:
    """The chance that a like model shows another label, if it picks each by its squared score."""
    total = 0.0
    for cost in costs:
        total += math.exp(2 * (least - cost)) if cost > least else 1.0
    return min(max(1 - 1 / total, _LEAST_RIVALRY), _MOST_RIVALRY)


@step
def _find_errors(
    state: CalibrationState,
    costs: Array,
    unjudged: Unjudged,
    in_burst: bool,
    scratch: JudgingScratch,
) -> None:
    """The log likelihood's gradient in each log odds is `posterior - prior`, and so for sizes.

    Both are given that feedback came.
    """
    sets, length = scratch.sets, len(costs)
    odds = sets.odds[: length + 1]
    if length:
        _allow_for_selection(state.habit, costs, in_burst, scratch)
    _infer(state.mentions, length, unjudged, scratch)
    marginals(odds, sets.potential, sets.after, sets.marginal, sets.sizes)
    for at in range(length + 1):
        scratch.errors[at] = scratch.posterior[at] - _probability(sets.marginal[at])
    for size in range(SIZES):
        scratch.size_errors[size] -= sets.sizes[size]


@step
def _allow_for_selection(
    habit: Habit, costs: Array, in_burst: bool, scratch: JudgingScratch
) -> None:
    """Turn the odds into those given that feedback came, which depends on the label that was shown.

    Under foreign corrections it is not known which that was. Taking the best for it would teach
    the ranker that the other model's choice is always wrong, which drives the two ever further
    apart. So the verdicts on the closest rivals are taken as given, and teach nothing. In a
    burst, all corrections are foreign.
    """
    sets, places = scratch.sets, scratch.places[: len(costs)]
    foreign = habits.of_errors(habit) if in_burst else habits.of_foreign(habit)
    shown = _shown(places, scratch.verdicts)
    for at, verdict in enumerate(scratch.verdicts[: len(costs)]):
        prior = _clipped(_probability(sets.marginal[at]))
        least = costs[places[0]]
        closeness = math.exp(least - costs[at]) if costs[at] > least else 1.0
        if at == shown:
            selected = habits.selected(habit, prior, verdict == 1)
        elif closeness > _CLOSE and verdict != _UNJUDGED:
            selected = prior + foreign * (verdict - prior)
        else:
            sets.odds[at] *= 1 - foreign * _SHOWN_INSTEAD * closeness
            continue
        selected = min(max(selected, 1e-15), 1 - 1e-9)
        sets.odds[at] *= selected / (1 - selected) * (1 - prior) / prior


@inline
def _shown(places: Array, verdicts: Array) -> int:
    """The candidate that was served as the best. An answer that passes over this model's best
    label, and rejects another, was about that one."""
    if verdicts[places[0]] == _UNJUDGED:
        for at in places:
            if verdicts[at] == 0:
                return int(at)
    return int(places[0])


@inline
def _clipped(chance: float) -> float:
    return min(max(chance, 1e-6), 1 - 1e-6)


@inline
def _probability(odds: float) -> float:
    return 1 / (1 + 1 / odds)


@step
def _as_independent(
    state: CalibrationState, costs: Array, one_label: bool, sets: SetScratch
) -> None:
    for at, cost in enumerate(costs):
        score = min(calibration.before_offset(state, math.exp(-cost), one_label), 1 - 1e-9)
        sets.odds[at] = sets.marginal[at] = max(score, 1e-30) / (1 - score)
    sets.odds[len(costs)], sets.marginal[len(costs)], sets.potential[:] = 1, 1, 1


@step
def _note_verdicts(
    labels: Array, answers: Answers, index: int, one_label: bool, verdicts: Array
) -> None:
    true = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
    rejected = answers.rejected[answers.rejected_bounds[index] : answers.rejected_bounds[index + 1]]
    unsaid, listed = _UNJUDGED * answers.partial[index], 0
    for at, label in enumerate(labels):
        verdicts[at] = 1 if holds(true, label) else 0 if holds(rejected, label) else unsaid
        listed += verdicts[at] == 1
    # With `one_label`, the last place also stands for no label at all.
    is_none = one_label and not (len(true) or answers.partial[index])
    verdicts[len(labels)] = 1 if listed < len(true) or is_none else unsaid


@step
def _infer(mentions: Array, length: int, unjudged: Unjudged, scratch: JudgingScratch) -> None:
    """Fill in `posterior`, and the posterior of the set's size in `size_errors`."""
    sets, given, posterior = scratch.sets, scratch.given_answer[: length + 1], scratch.posterior
    # An answer that confirms nothing may come from somebody who never does.
    confirms = False
    for verdict in scratch.verdicts[: length + 1]:
        confirms |= verdict == 1
    for place in range(length + 1):
        at = scratch.places[place] if place < length else length
        if scratch.verdicts[at] == _UNJUDGED:
            silence = _silence(mentions, place) if confirms else 1
            given[at] = sets.odds[at] * unjudged.factor * silence
        else:
            given[at] = np.inf if scratch.verdicts[at] else 0
    marginals(given, sets.potential, sets.after, posterior, scratch.size_errors)
    expected = 1e-12
    for at in range(length + 1):
        posterior[at] = _probability(posterior[at])
        expected += posterior[at] * (scratch.verdicts[at] == _UNJUDGED)
    for at in range(length + 1 if unjudged.most < min(1.0, expected) else 0):
        posterior[at] *= unjudged.most / expected if scratch.verdicts[at] == _UNJUDGED else 1


@inline
def _silence(mentions: Array, place: int) -> float:
    """P(no mention | true) / P(no mention | false), with one imagined silence of each kind.

    It is at most 1. If silence could count as agreement, scores would feed on themselves.
    """
    own = mentions[min(place, PLACES - 1)]
    if_true = (max(0, own[TRUE] - own[CONFIRMED]) + 1) / (own[TRUE] + 1)
    # Whoever rejects labels at all rejects a wrong best one.
    if_false = (max(0, own[FALSE] - own[REJECTED]) + 1) / (own[FALSE] + 1) if place else 1
    return float(min(1.0, if_true / if_false))


@inline
def _scrutiny(mentions: Array, place: int) -> float:
    """P(rejected | false). Where nobody rejects, a posterior only repeats the score."""
    return float(min(1.0, mentions[place, REJECTED] / (mentions[place, FALSE] + 1)))


@inline
def _ignores_the_best(mentions: Array) -> bool:
    own = mentions[0]
    few_confirmed = own[CONFIRMED] < _FEW_CONFIRMED * own[TRUE]
    return bool(few_confirmed and own[REJECTED] < _FEW_REJECTED * own[FALSE])


@step
def _count_mentions(mentions: Array, places: Array, scratch: JudgingScratch) -> None:
    for place in range(PLACES):
        for column in range(mentions.shape[1]):
            mentions[place, column] *= 1 - 1 / _MENTION_MEMORY
    for place in range(len(places) + 1):
        at, own = places[place] if place < len(places) else place, mentions[min(place, PLACES - 1)]
        expected = _probability(scratch.sets.marginal[at])
        own[TRUE], own[FALSE] = own[TRUE] + expected, own[FALSE] + 1 - expected
        own[CONFIRMED] += scratch.verdicts[at] == 1
        own[REJECTED] += scratch.verdicts[at] == 0


@step
def _teach_ranker(
    net: Network,
    evidence: Evidence,
    row: int,
    weight: float,
    keep: float,
    shows_size: bool,
    scratch: JudgingScratch,
) -> None:
    length, errors = evidence.lengths[row], scratch.errors
    for at in range(length + 1):
        errors[at] *= weight
    network.learn(
        net, evidence.labels[row, :length], evidence.columns[row], errors, keep, scratch.gradient
    )
    if shows_size:
        for size in range(SIZES):
            network.learn_set_term(net, size, weight * scratch.size_errors[size], keep)
        network.learn_set_term(net, SIZES, errors[length], keep)
