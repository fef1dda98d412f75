"""Noticing that a model has become far worse, by CUSUM tests that no habit of feedback trips.

The share of errors in the feedback cannot serve, since people may report only errors.

- *Excess errors.* People cannot report more errors than were served. So it is a collapse if the
  reported ones outnumber those that the served scores lead one to expect. Predictions that were
  not counted look the same, so the errors must also have *surprising* scores: spread like those of
  all traffic, and not like those of its errors.
- *Lost labels.* When the best label is wrong, a right one is usually among the next few. It
  is a collapse if that becomes far rarer than it used to be.
"""

import math

import numpy as np

from oplt.compiled.arrays import Record
from oplt.compiled.jit import inline

# A label is a near miss if it is not the best, but among so many, which people usually see.
NEAR = 3

WATCH = np.dtype(
    [
        # The statistics.
        *((name, "<f8") for name in ("excess", "surprise", "lost")),
        # The errors that a large batch of predictions may still bring.
        ("backlog", "<f8"),
        # The last predictions; and since then the examples, and their errors.
        *((name, "<f8") for name in ("latest", "answers", "errors")),
        # Fading sums over about `_SERVED_MEMORY` predictions, and of the examples among them.
        *((name, "<f8") for name in ("served", "answered")),
        # The error rate that served scores have led one to expect, over `_MEMORY` examples.
        ("usual_errors", "<f8"),
        # Over `_MEMORY` of them: the misses, and the near ones.
        *((name, "<f8") for name in ("misses", "near_misses")),
        # Over `_MEMORY` examples: the share whose best label was confirmed.
        ("right", "<f8"),
        # The examples that are still to pass before another collapse is reported.
        ("quiet", "<f8"),
    ]
)
_MEMORY, _SERVED_MEMORY, _BACKLOG_MEMORY, _QUIET = 300, 100, 1000, 500

# Errors are in excess past `_ERROR_FACTOR * expected + _ERROR_MARGIN` of the predictions, and so
# many of those are a collapse. They count only while examples do not outnumber predictions.
_ERROR_FACTOR, _ERROR_MARGIN, _EXCESS, _MOST_ANSWERED = 1.1, 0.12, 20.0, 1.2
# In nats, the surprise that confirms an excess, and the most that is kept. A score counts up to
# `_SUREST`, so that no one error decides.
_SURPRISE, _MOST_SURPRISE, _SUREST = 7.0, 14.0, 0.9
# Where scores hardly vary, none surprises. So many errors in excess need no confirming.
_UNCONFIRMED = 90.0
# The test is of `_LOST` times the usual share of near misses against `_KEPT` times, which allows
# for answers that give only one of several labels. `_EVIDENCE` is in nats.
_LOST, _KEPT, _EVIDENCE = 0.2, 0.6, 9.0
# A very good model has too few misses to say what is usual. So many more are imagined, which are
# near as often as the best label is right. Each right one also lets this much of the evidence go.
_IMAGINED_MISSES, _FORGIVEN = 30, 0.01


@inline
def count_served(watch: Record, served: float, expected_errors: float) -> None:
    """Set the errors that came since the last predictions against those predictions."""
    keep = math.exp(-served / _SERVED_MEMORY)
    if not watch.served:
        watch.usual_errors, watch.answers, watch.errors = expected_errors / served, 0, 0
    watch.served, watch.answered = (
        keep * watch.served + served,
        keep * watch.answered + watch.answers,
    )
    allowed = (_ERROR_FACTOR * watch.usual_errors + _ERROR_MARGIN) * served
    is_matched = watch.answered <= _MOST_ANSWERED * watch.served
    surplus = min(watch.errors, served) - allowed
    late = min(max(surplus, 0.0), watch.backlog)
    watch.excess = max(0.0, watch.excess + surplus - late) * is_matched
    watch.backlog = max((watch.backlog - late) * math.exp(-served / _BACKLOG_MEMORY), -surplus)
    share = -math.expm1(-min(served, max(watch.answers, 1.0)) / _MEMORY)
    watch.usual_errors += share * (expected_errors / served - watch.usual_errors)
    watch.latest, watch.answers, watch.errors = served, 0, 0


@inline
def count_miss(watch: Record, is_near: bool) -> None:
    """Count an example that did not confirm the best label. It `is_near` if a next one applied."""
    usual = (watch.near_misses + _IMAGINED_MISSES * watch.right) / (watch.misses + _IMAGINED_MISSES)
    odds = _LOST / _KEPT if is_near else (1 - _LOST * usual) / (1 - _KEPT * usual)
    watch.lost = max(0.0, watch.lost + math.log(odds))
    # What is usual must not follow a collapse that is under way.
    if watch.lost > _EVIDENCE / 3:
        return
    watch.misses = (1 - 1 / _MEMORY) * watch.misses + 1
    watch.near_misses = (1 - 1 / _MEMORY) * watch.near_misses + is_near


@inline
def count_error(watch: Record, score: float) -> None:
    """Count an example that rejected the best label, which had this score."""
    watch.errors += 1
    odds = max(watch.usual_errors, 1 - _SUREST) / (1 - min(score, _SUREST))
    watch.surprise = min(max(0.0, watch.surprise + math.log(odds)), _MOST_SURPRISE)


@inline
def count_example(watch: Record, is_right: bool, all_counted: bool) -> bool:
    """True if a collapse is to be reported now. `all_counted` is said of the predictions."""
    watch.answers += 1
    watch.lost *= 1 - _FORGIVEN * is_right
    if watch.lost <= _EVIDENCE / 3:
        watch.right += (is_right - watch.right) / _MEMORY
    is_in_excess = watch.excess > (_EXCESS if watch.surprise > _SURPRISE else _UNCONFIRMED)
    has_collapsed = (is_in_excess and all_counted) or watch.lost > _EVIDENCE
    is_new = has_collapsed and not watch.quiet
    watch.quiet = _QUIET if has_collapsed else max(0.0, watch.quiet - 1)
    if has_collapsed:
        watch.excess = watch.surprise = watch.lost = 0
    return is_new
