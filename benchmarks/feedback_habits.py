"""How people give feedback.

A habit takes the ranking that was shown, the record's true labels and the record's number, and
returns the feedback, or None if it sends nothing. Chance depends on the number alone, so every
system meets the same draws.

>>> judged([("tea", 0.7), ("rye", 0.2)], ("rye", "bread"), 0)
Feedback(labels=('rye',), rejected=('tea',), partial=True)
"""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

SURE = 0.8
SUGGESTIONS = 3
CHANGE_EVERY = 1500


class Feedback(NamedTuple):
    """The fields of an `Example` that a habit fills."""

    labels: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    partial: bool = False


Ranking = Sequence[tuple[str, float]]
Labels = tuple[str, ...]
Habit = Callable[[Ranking, Labels, int], Feedback | None]
_Option = TypeVar("_Option")


def is_right(shown: Ranking, true: Labels) -> bool:
    return bool(shown) and shown[0][0] in true


def best_score(shown: Ranking) -> float:
    return shown[0][1] if shown else 0.0


def _draw(options: Sequence[_Option], purpose: str, number: int) -> _Option:
    return random.Random(f"{purpose} {number}").choice(options)


def none(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return None


def complete(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return Feedback(true)


def unsure(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return Feedback(true) if best_score(shown) < SURE else None


def corrections(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return None if is_right(shown, true) else Feedback(true)


def some_corrections(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return corrections(shown, true, number) if _draw(range(10), "bother", number) < 3 else None


def judged(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    seen = [label for label, _ in shown[:SUGGESTIONS]]
    right = tuple(label for label in seen if label in true)
    wrong = tuple(label for label in seen if label not in true)
    return Feedback(right, wrong, partial=True) if seen else None


def judged_and_added(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    verdict = judged(shown, true, number)
    if not true or (verdict and verdict.labels):
        return verdict
    added = _draw(true, "label", number)
    return Feedback((added,), verdict.rejected if verdict else (), partial=True)


def thumbs(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return judged(shown[:1], true, number)


def confirmations(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    verdict = judged_and_added(shown, true, number)
    return Feedback(verdict.labels, partial=True) if verdict and verdict.labels else None


def rejections(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return None if is_right(shown, true) else thumbs(shown, true, number)


_NINE = (
    *(complete, unsure, corrections, some_corrections),
    *(judged, judged_and_added, thumbs, confirmations, rejections),
)
# Each change moves the share of errors in the feedback far, which tempts a drift alarm.
_IN_TURN = (thumbs, corrections, confirmations, rejections, judged_and_added)


def mixed(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return _draw(_NINE, "habit", number)(shown, true, number)


def changing(shown: Ranking, true: Labels, number: int) -> Feedback | None:
    return _IN_TURN[number // CHANGE_EVERY % len(_IN_TURN)](shown, true, number)


HABITS: dict[str, Habit] = {
    habit.__name__.replace("_", " "): habit for habit in (none, *_NINE, mixed, changing)
}
# Those that, at all times, say so when the best label was wrong.
REPORT_ERRORS = tuple(name for name in HABITS if name not in ("none", "confirmations", "changing"))
