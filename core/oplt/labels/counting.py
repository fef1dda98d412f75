"""Bookkeeping on the labels of a run of examples."""

import math

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64s, Int64s
from oplt.compiled.jit import inline, kernel
from oplt.compiled.records import NONE, Answers


@kernel
def sort(labels: Int64s, bounds: Int64s) -> int:
    """Sort each example's labels in place and drop repeats. Returns how many are left."""
    kept, start = 0, 0
    for example in range(1, len(bounds)):
        first = kept
        for label in labels[start : bounds[example]]:
            place = kept
            while place > first and labels[place - 1] > label:
                place -= 1
            if place == first or labels[place - 1] != label:
                for moved in range(kept, place, -1):
                    labels[moved] = labels[moved - 1]
                labels[place], kept = label, kept + 1
        start, bounds[example] = bounds[example], kept
    return kept


@kernel
def tally(examples: Int64s, labels: Int64s, bounds: Int64s) -> None:
    for label in labels[bounds[0] : bounds[-1]]:
        examples[label] += 1


@inline
def _is_chosen(number: int, every: int, always: int, partial: bool) -> bool:
    """The first `always` examples, one in `every`, and all partial ones; none if `every` is 0.

    The choice steps by the golden ratio: it is even, and in step with no period of a stream.
    """
    turn = number * 0x9E3779B9 & 0xFFFFFFFF
    return every > 0 and (partial or number < always or turn * every < 1 << 32)


@kernel
def choose_samples(
    age: int,
    answers: Answers,
    of_calibration: tuple[int, int],
    of_ranker: tuple[int, int],
    in_run: Bools,
    replaced: Int64s,
) -> tuple[Array, Array, Array, Array, Array]:
    """Which examples to predict first. Each learner gives its `every` and `always`.

    Returns by example whether the calibration samples it, whether its ranking teaches, and its row
    in the evidence or NONE; and then the evidence's `uncounted` and `uncounted_ends`. `in_run` and
    `replaced` are the store's, or empty.
    """
    total, first, count = len(answers.partial), answers.bounds[0], 0
    sampled, teaches = np.empty(total, np.bool_), np.empty(total, np.bool_)
    rows, ends = np.full(total, NONE), np.empty(total, np.int64)
    for index, partial in enumerate(answers.partial):
        sampled[index] = _is_chosen(age + index, of_calibration[0], of_calibration[1], partial)
        is_wanted = sampled[index] or _is_chosen(age + index, of_ranker[0], of_ranker[1], partial)
        # In a run of one label the sources expect that label, and are right for a wrong reason.
        # Nor is it a test to rank a record that they have learned, and that is now corrected.
        is_test = not len(in_run) or (not in_run[index] and replaced[index] == NONE)
        teaches[index] = is_wanted and is_test
        if sampled[index] or teaches[index]:
            rows[index], ends[count], count = count, answers.bounds[index] - first, count + 1
    return sampled, teaches, rows, answers.labels[first:], ends[:count]


@kernel
def fair_rows(weights: Float64s, rows: Int64s, sampled: Bools, partial: Bools, age: int) -> Array:
    """The rows of a fair sample of the complete examples: each by the chance of its weight."""
    drawn, count = np.empty(len(rows), np.int64), 0
    for index, row in enumerate(rows):
        if sampled[index] and not partial[index]:
            drawn[count], count = row, count + ((age + index) * math.sqrt(2) % 1 < weights[row])
    return drawn[:count]
