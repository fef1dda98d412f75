"""Scores that mean what they say, whatever feedback people give.

    score = σ(logit(isotonic(raw score)) + offset)

Both parts are learned from predictions that are made before learning, and neither changes a
ranking. The isotonic map is fitted to each example's five best labels, weighted so that the
examples are a fair sample. Where that cannot be done, as under corrections alone, it learns
nothing, and the offset of `habits` follows the model. A `one_label` model's scores sum to at
most 1, and stay as they are.
"""

import math
from collections.abc import Sequence
from threading import Lock
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64Matrix, Float64s, Record
from oplt.compiled.jit import inline, step
from oplt.compiled.records import NONE
from oplt.data.served import SHAPE
from oplt.errors import InputError
from oplt.ranking import collapse, habits, isotonic, reported
from oplt.ranking.bursts import LATEST, new_latest
from oplt.ranking.checks import new_checks
from oplt.ranking.collapse import WATCH
from oplt.ranking.habits import BIN_SCORES, BINS, Habit, Outcome, new_habit, shifted
from oplt.ranking.isotonic import KNOTS, MAP
from oplt.ranking.reported import REPORTED
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import require, within

# How many labels are kept of a sampled prediction. Longer lists cost learning speed.
SHORTLIST = 8
# A young model is sampled at every example, so that it is soon calibrated.
_YOUNG = 256
# How many of an input's best labels are counted.
TOP = 5
# The map's counts fade over `min(_START + samples / _AGE, _MEMORY)` samples. A longer memory is
# less noisy, but lags behind a model that is still improving.
_START, _AGE, _MEMORY = 50, 3.0, 4000

# A knot of the map starts with this many imagined labels, for which the raw score was right. A
# ranker's scores are nearly calibrated already.
_PRIOR, _PRIOR_WITH_RANKER = 2.0, 40.0
# The scores of a model's first examples say too little to judge a habit by.
WARM_UP = 50

# For `habits`, traffic fades over this many examples, as a model's scores move when it learns. For
# its assessment it fades over `_RECENT_MEMORY`, or a tenth of all examples if that is less.
_TRAFFIC_MEMORY, _RECENT_MEMORY = 100, 300
# The predictions between two examples count as at most so many, so a burst that nobody reviews
# cannot outweigh the rest.
LONGEST_GAP = 50
# An example stands for this much traffic, which matters only while no served scores are known.
_EXAMPLE_TRAFFIC = 0.02
# Under selective feedback a small offset cannot be told from a wrong slope, and a ranker, which
# still learns from the labels below the best, is the better guide.
_LEAST_OFFSET_WITH_RANKER = 2.0
# Sound answers that give only one of a record's labels also miss the top, but less often than this.
_MOST_UNCHECKED = 0.7
# A live example whose label is soon taken back was no check, and counts as so many of them. An
# application may have sent the model's own labels, and then the errors come only as corrections.
_RETRACTION = 1.5
# For so many examples after it has been told of served scores, a model samples every example.
_LIVE = 1000

# An example that is rare among the examples counts as at most so many.
_MOST_RARITY = 8.0

# The rows of counts by bin: of each input's best label, and of all its `TOP` best.
BEST, LISTED = range(2)
# Places in a ranking from the last of these on count as one.
PLACES = 6
# The columns of `mentions`.
TRUE, FALSE, CONFIRMED, REJECTED = range(4)

TALLY = np.dtype(
    [
        # The examples that it has learned from, and the age up to which it samples all.
        *((name, "<i8") for name in ("samples", "live_until")),
        # The sum of those examples' fair weights, and the mean of the offset; and the part of
        # that which is the bound of `reported`.
        *((name, "<f8") for name in ("fair", "offset", "bound")),
        # The rest fade as `recent` does. What that has of served inputs, and of examples:
        *((name, "<f8") for name in ("recent_served", "recent_examples")),
        # All the predictions that were served, and all the examples that came meanwhile:
        *((name, "<f8") for name in ("served", "answered")),
        # Complete examples, and their labels:
        *((name, "<f8") for name in ("complete", "labels")),
        # The share of the latest examples that checked no score and had no label near the top, or
        # that were retracted.
        ("unchecked", "<f8"),
    ]
)


class CalibrationState(NamedTuple):
    tally: Annotated[Array, TALLY]
    watch: Annotated[Array, WATCH]
    reported: Annotated[Array, REPORTED]
    latest: Annotated[Array, LATEST]
    table: Float64Matrix
    checkpoint: Float64Matrix
    """The table as it was after the last right answer."""
    traffic: Float64s
    """By bin: the best scores of the latest inputs."""
    recent: Float64Matrix
    """By row and bin, over a longer time."""
    waiting: Float64Matrix
    """Likewise, what was served since the last example."""
    mentions: Float64Matrix
    """By place, over partial answers: how many labels were expected true and false, and said so."""
    checks: Float64Matrix
    habit: Habit


class Scale(NamedTuple):
    """What turns a raw score into a score."""

    values: Float64s
    factor: float


class Summary(NamedTuple):
    """A copy of what an assessment reads."""

    tally: Array
    values: Array
    recent: Array
    waiting: Array
    checks: Array
    selection: Array
    offset: Array


class Calibration(Stage):
    version = 2

    def __init__(self, settings: Settings) -> None:
        self._one_label, self.lock = settings.one_label, Lock()
        """Held by whatever changes the state, so that another thread's `summary` is whole."""
        counts = (
            np.zeros(BINS),
            np.zeros(SHAPE),
            np.zeros(SHAPE),
            np.zeros((PLACES, 4)),
            new_checks(),
        )
        records = (np.zeros(1, layout) for layout in (TALLY, WATCH, REPORTED))
        tables = new_latest(), isotonic.new_table(), isotonic.new_table()
        self.state = CalibrationState._make((*records, *tables, *counts, new_habit()))
        self.publish()

    def finish_loading(self) -> None:
        self.publish()

    def publish(self) -> None:
        """Make a copy of what predictions read, which stays whole while learning goes on."""
        _, live_until, _, offset, *_ = self.state.tally.item()
        self.always_sampled = max(_YOUNG, live_until)
        """The age up to which every example is sampled. Live feedback is scarce, and says most."""
        values = self.state.table[MAP].copy()
        self.scale = Scale(KNOTS, 1.0) if self._one_label else Scale(values, math.exp(offset))

    @property
    def summary(self) -> Summary:
        state, habit = self.state, self.state.habit
        counts = state.recent, state.waiting, state.checks
        parts = state.tally, state.table[MAP], *counts, habit.selection, habit.offset
        with self.lock:
            return Summary(*map(np.ndarray.copy, parts))

    def count_served(self, counts: Sequence[Sequence[int]], age: int) -> None:
        given = np.array(counts, np.float64) if np.shape(counts) == SHAPE else None
        if given is None or not within(given, 0, 1e12):
            raise InputError("counts", f"must be {SHAPE[0]} rows of {SHAPE[1]} counts")
        # A load says nothing of the live feedback after it. Each error that passes for a fair one,
        # until the filter has noticed a change, lowers the ranker's scores by a point or two.
        with self.lock:
            if age >= self.state.tally["live_until"][0]:
                habits.start_anew(self.state.habit)
            self.state.waiting[:] += given
            self.state.tally["live_until"] = age + _LIVE
        self.publish()

    def count_retraction(self, since: int, age: int) -> None:
        """A label has been taken back from the example that came at the age `since`."""
        tally = self.state.tally
        if age - since < _LIVE and age < tally["live_until"][0]:
            with self.lock:
                tally["unchecked"] = min(1, tally["unchecked"][0] + _RETRACTION / _TRAFFIC_MEMORY)

    def doubt_scores(self) -> None:
        habits.doubt_scores(self.state.habit)

    def arrays(self) -> dict[str, Array]:
        own = zip(self.state._fields[:-1], self.state[:-1], strict=True)
        return dict(own) | self.state.habit._asdict()

    def check(self) -> None:
        tally, watch, sums, _, table, checkpoint, *counts, habit = self.state
        sound = isotonic.is_sound(table) and isotonic.is_sound(checkpoint)
        sound &= all(within(one, 0, 1e18) for one in (*counts, *habit))
        numbers = *tally[0].tolist(), *watch[0].tolist(), *sums.view(np.float64)
        sound &= within(np.array(numbers), -10, 1e18) and abs(tally[0]["offset"]) < 10
        sound &= bool(habit.belief.sum() > 0 and habit.normalisers.all() and habit.attention.all())
        require(sound, "bad calibration")


def cost_bound(scale: Scale, threshold: float) -> float:
    """A cost above which no label reaches the threshold, with a little slack for rounding."""
    raw = threshold and float(np.interp(shifted(threshold, 1 / scale.factor), scale.values, KNOTS))
    return 1e-4 - math.log(raw) if raw > 0 else math.inf


@inline
def calibrate(scale: Scale, cost: float) -> float:
    return shifted(isotonic.mapped(scale.values, math.exp(-cost)), scale.factor)


@step
def count_scores(costs: Array, counts: Array) -> None:
    """Count an input's best raw scores, by row and bin."""
    last, last_at = -np.inf, NONE
    for place in range(TOP):
        least, least_at = np.inf, NONE
        for at, cost in enumerate(costs):
            if cost < least and (cost, at) > (last, last_at):
                least, least_at = cost, at
        counts[BEST, habits.bin_of(least)] += place == 0
        counts[LISTED, habits.bin_of(least)] += least < np.inf
        last, last_at = least, least_at


@inline
def before_offset(state: CalibrationState, raw: float, one_label: bool) -> float:
    return raw if one_label else isotonic.mapped(state.table[MAP], raw)


@inline
def score_of(state: CalibrationState, raw: float, one_label: bool) -> float:
    factor = 1.0 if one_label else math.exp(state.tally[0].offset)
    return shifted(before_offset(state, raw, one_label), factor)


@inline
def before_bound(state: CalibrationState, score: float) -> float:
    return shifted(score, math.exp(-state.tally[0].bound))


@inline
def recent_memory(samples: int) -> float:
    return min(_RECENT_MEMORY, WARM_UP + samples / 10)


@inline
def knows_traffic(tally: Record, waiting: float) -> bool:
    """Whether served scores, with so many more, outweigh the examples in the recent traffic."""
    of_examples = _EXAMPLE_TRAFFIC * tally["recent_examples"]
    return bool(tally["recent_served"] + waiting > max(0.5, of_examples))


@step
def count_traffic(state: CalibrationState, one_label: bool) -> None:
    """Let one sampled example pass, and take in what was served before it."""
    tally, waiting, served, errors = state.tally[0], state.waiting, 0.0, 0.0
    for count in waiting[BEST]:
        served += count
    if served:
        reported.fade(state.reported[0], served)
        for bin, count in enumerate(waiting[BEST]):
            if count:
                score = score_of(state, BIN_SCORES[bin], one_label)
                errors += count * (1 - score)
                reported.count_served(state.reported[0], before_bound(state, score), count)
        collapse.count_served(state.watch[0], served, errors)
    share = min(1.0, LONGEST_GAP / max(served, 1.0))
    keep = 1 - 1 / recent_memory(tally.samples)
    for bin in range(BINS):
        state.traffic[bin] = (
            state.traffic[bin] * (1 - 1 / _TRAFFIC_MEMORY) + share * waiting[BEST, bin]
        )
        for row in range(len(waiting)):
            state.recent[row, bin] = keep * state.recent[row, bin] + share * waiting[row, bin]
            waiting[row, bin] = 0
    tally.recent_served = keep * tally.recent_served + share * served
    tally.served = keep * tally.served + served
    tally.answered = keep * tally.answered + (tally.served > 0)
    tally.recent_examples *= keep
    tally.unchecked *= 1 - 1 / _TRAFFIC_MEMORY
    tally.complete, tally.labels = keep * tally.complete, keep * tally.labels


def is_unchecked(tally: Record) -> bool:
    """Whether the model may have changed in a way that its scores do not show."""
    return bool(tally["unchecked"] > _MOST_UNCHECKED)


@inline
def count_unchecked(state: CalibrationState) -> None:
    """The example that has just passed may be spoiling the model, and no score will show it."""
    state.tally[0].unchecked += 1 / _TRAFFIC_MEMORY


@step
def rarity(state: CalibrationState, cost: float) -> float:
    """How many times as common best scores this high are in the traffic as among the examples.

    A review queue asks about doubtful records, and about a few others at random. Unless those count
    for more, the scores that it seldom checks stay as high as a young ranker makes them.
    """
    if not knows_traffic(state.tally[0], 0.0):
        return 1.0
    own, served, asked, served_above, asked_above = habits.bin_of(cost), 1e-9, 1e-9, 0.0, 1e-9
    for bin in range(BINS):
        served, asked = served + state.traffic[bin], asked + state.habit.asked[bin]
        served_above += state.traffic[bin] * (bin >= own)
        asked_above += state.habit.asked[bin] * (bin >= own)
    return min(max(served_above / served * asked / asked_above, 1.0), _MOST_RARITY)


@step
def observe(
    state: CalibrationState,
    cost: float,
    outcome: Outcome,
    one_label: bool,
    has_ranker: bool,
    scratch: Array,
) -> None:
    """Take in an example's best label, as for `habits.observe`."""
    tally, total = state.tally[0], 1e-9
    is_served = knows_traffic(tally, 0.0)
    if habits.is_due(tally.samples):
        for count in state.traffic:
            total += count
        for bin in range(BINS):
            # A little traffic is imagined in every bin.
            scratch[0, bin] = state.traffic[bin] / total + 0.01 / BINS
            scratch[1, bin] = before_offset(state, BIN_SCORES[bin], one_label)
        offset = tally.offset - tally.bound
        habits.advance(state.habit, scratch[0], scratch[1], offset, has_ranker, is_served)
    tally.samples += 1
    if tally.samples <= WARM_UP:
        return
    score = before_offset(state, math.exp(-cost), one_label)
    habits.observe(state.habit, habits.bin_of(cost), score, outcome, is_served)
    tally.bound = reported.most_offset(state.reported[0]) * (is_served and not one_label)
    tally.offset = tally.bound + habits.mean_offset(
        state.habit, _LEAST_OFFSET_WITH_RANKER * has_ranker
    )


@step
def learn(
    state: CalibrationState,
    costs: Array,
    hits: Array,
    weight: float,
    has_ranker: bool,
    pools: Array,
) -> None:
    """Fit the map to an example's best labels, each with the chance that it applied.

    A ranker goes on learning where the map cannot, so then the map fades toward the identity.
    """
    tally = state.tally[0]
    tally.fair, tally.recent_examples = tally.fair + weight, tally.recent_examples + weight
    memory = min(_MEMORY, _START + tally.samples / _AGE)
    isotonic.fade(state.table, 1 - (1.0 if has_ranker else weight) / memory)
    best, traffic = habits.bin_of(costs[0] if len(costs) else np.inf), weight * _EXAMPLE_TRAFFIC
    state.traffic[best] += traffic
    state.recent[BEST, best] += traffic
    counted = weight * rarity(state, costs[0] if len(costs) else np.inf)
    for place in range(min(TOP, len(costs))):
        isotonic.count(state.table, math.exp(-costs[place]), hits[place], counted)
        state.recent[LISTED, habits.bin_of(costs[place])] += traffic
    isotonic.refit(state.table, _PRIOR_WITH_RANKER if has_ranker else _PRIOR, pools)
