"""The tables of `habits`, and its targets."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.data import COMMITS
from benchmarks.feedback_habits import HABITS
from benchmarks.habit_peers import PEERS
from benchmarks.habit_service import EVENT_SETS, TRIALS, Figures, planned
from benchmarks.measuring import heading, row

Results = dict[str, dict[str, dict[str, Figures]]]
"""By set, then by oplt's trial or by peer, then by habit."""
ONE_LABEL = ("banking77", "NAICS")
_JUDGED_TRIALS = ("loop", "first load", "rebuild", "undo")


class Check(NamedTuple):
    target: str
    case: str
    met: bool
    figure: str


def best_peer(peers: dict[str, Any], habit: str) -> tuple[float, str] | None:
    """The best P@1 of one set's peers, and whose it is."""
    found = [(runs[habit]["p@1"], title) for title, runs in peers.items() if habit in runs]
    return max(found, default=None)


def _lacking(peers: dict[str, Any], habit: str) -> bool:
    """Whether a peer that can take this set has not been run."""
    runs = (peers.get(title, {}) for title in PEERS)
    return any(habit not in one and "left out" not in one.get("settings", {}) for one in runs)


def _at_most(target: str, case: str, value: float, limit: float, digits: int = 1) -> Check:
    # Rounding keeps a float's last bit from turning a tie into a miss.
    return Check(target, case, round(value, 6) <= limit, f"{value:.{digits}f}")


def _calibration_checks(loops: dict[str, Figures]) -> Iterator[Check]:
    if loops.keys() >= HABITS.keys():
        average = fmean(run["ece"] for run in loops.values())
        yield _at_most("Calibration error at most 0.05 on average", "all habits", average, 0.05, 3)
    for habit, run in loops.items():
        limit, which = (0.03, " for complete") if habit == "complete" else (0.08, "")
        yield _at_most(f"Calibration error at most {limit}{which}", habit, run["ece"], limit, 3)


def _accuracy_checks(name: str, loops: dict[str, Figures], peers: Any) -> Iterator[Check]:
    p1 = {habit: run["p@1"] for habit, run in loops.items()}
    for habit, ours in p1.items():
        if habit != "none" and "none" in p1:
            yield _at_most("P@1 at most 0.5 below none", habit, p1["none"] - ours, 0.5)
        if best := best_peer(peers, habit):
            yield _at_most("P@1 not below the best peer", habit, best[0] - ours, 0)
    limits = {"judged and added": 0.5 if name in ONE_LABEL else 1.5, "corrections": 2.5}
    for habit, limit in limits.items():
        if {habit, "complete"} <= p1.keys():
            target = f'P@1 of "{habit}" at most {limit} below complete'
            yield _at_most(target, habit, p1["complete"] - p1[habit], limit)


def _quality_checks(trials: dict[str, dict[str, Figures]]) -> Iterator[Check]:
    for trial in _JUDGED_TRIALS:
        for habit, run in trials.get(trial, {}).items():
            limit, which = (3, " for complete") if habit == "complete" else (8, "")
            target = f"P@1 shown within {limit}{which}"
            case = habit if trial == "loop" else f"{habit}, {trial}"
            if run["shown"] is None:
                yield Check(target, case, False, "not shown")
            else:
                yield _at_most(target, case, abs(run["shown"] - run["p@1"]), limit)


def _alarm_checks(name: str, trials: dict[str, dict[str, Figures]]) -> Iterator[Check]:
    for habit, run in trials.get("collapse", {}).items():
        met = run["alarmed"] and run["sent"] <= 300
        yield Check("An alarm within 300 examples of a collapse", habit, met, _until_alarm(run))
    # A stream in time order drifts, so there an alarm may be right.
    for habit, run in trials.get("loop", {}).items() if name != COMMITS else ():
        yield _at_most("No alarm from a habit or a change of habit", habit, run["alarms"], 0, 0)


def checks(name: str, trials: dict[str, dict[str, Figures]], peers: Any) -> Iterator[Check]:
    """Each target, on each run of one set that it applies to."""
    loops = trials.get("loop", {})
    yield from _calibration_checks(loops)
    yield from _accuracy_checks(name, loops, peers)
    yield from _quality_checks(trials)
    yield from _alarm_checks(name, trials)


def _until_alarm(run: Figures) -> str:
    return str(run["sent"]) if run["alarmed"] else f"none in {run['sent']:,}"


def _shown(run: Figures) -> str:
    shown = "none" if run["shown"] is None else f"{run['shown']:.0f}"
    return f"{shown} / {run['p@1']:.0f}"


def _cells(ours: Results, trial: str, habit: str, cell: Callable[[Figures], str]) -> list[str]:
    runs = (trials.get(trial, {}).get(habit) for trials in ours.values())
    return [cell(run) if run else "–" for run in runs]


def _print_accuracy(ours: Results, peers: Results) -> None:
    def peer_cell(name: str, habit: str) -> str:
        best = best_peer(peers[name], habit)
        return f"{best[0]:.1f}{'†' * _lacking(peers[name], habit)}" if best else "–"

    heading("P@1 of oplt / of the best peer († some peers were not run)", "Habit", *ours)
    for habit in HABITS:
        own = _cells(ours, "loop", habit, lambda run: f"{run['p@1']:.1f}")
        row(habit, *(f"{a} / {peer_cell(name, habit)}" for name, a in zip(ours, own, strict=True)))


def _print_events(ours: Results) -> None:
    ours = {name: trials for name, trials in ours.items() if name in EVENT_SETS}
    heading("P@1 shown / measured, just after a change", "After", "Habit", *ours)
    for trial in _JUDGED_TRIALS[1:]:
        for habit in TRIALS[trial][1]:
            row(trial, habit, *_cells(ours, trial, habit, _shown))
    heading("Examples of feedback from a collapse to its alarm", "Habit", *ours)
    for habit in TRIALS["collapse"][1]:
        row(habit, *_cells(ours, "collapse", habit, _until_alarm))


def _print_targets(ours: Results, peers: Results) -> None:
    by_target: dict[str, list[tuple[str, Check]]] = {}
    for name, trials in ours.items():
        for check in checks(name, trials, peers[name]):
            by_target.setdefault(check.target, []).append((name, check))
    heading("Targets", "Target", "Met", "Misses, each with its error or gap")
    for target, found in sorted(by_target.items()):
        misses = [f"{name}, {one.case}: {one.figure}" for name, one in found if not one.met]
        row(target, f"{len(found) - len(misses)} of {len(found)}", "; ".join(misses))
    made = [habit in ours[name].get(trial, {}) for name in ours for trial, habit in planned(name)]
    print(f"\nThis covers {sum(made)} of oplt's {len(made)} runs on these sets.")


def _print_peers(peers: Results) -> None:
    heading("The peers' P@1", "Set", "Peer", *HABITS)
    for name, by_peer in peers.items():
        for title, runs in by_peer.items():
            if runs.keys() & HABITS.keys():
                row(name, title, *(f"{runs[h]['p@1']:.1f}" if h in runs else "–" for h in HABITS))


def print_tables(ours: Results, peers: Results, sets: Sequence[str]) -> None:
    """A dash is a run that was not made."""
    ours, peers = ({name: results.get(name, {}) for name in sets} for results in (ours, peers))
    _print_accuracy(ours, peers)
    tables: dict[str, Callable[[Figures], str]] = {
        "The best label's calibration error": lambda run: f"{run['ece']:.3f}",
        "The best label's mean score / its share at 0.8 or more": (
            lambda run: f"{run['score']:.0f} / {run['sure']:.0f}"
        ),
        "P@1 shown / measured": _shown,
    }
    for title, cell in tables.items():
        heading(title, "Habit", *ours)
        for habit in HABITS:
            row(habit, *_cells(ours, "loop", habit, cell))
    _print_events(ours)
    _print_peers(peers)
    _print_targets(ours, peers)
