"""Feedback as people give it, in a closed loop, through a default service and beside peers.

A system learns 1,500 shuffled examples in full. It then predicts up to 7,500 records in batches of
25, and is taught only what the habit sends. It is judged on up to 2,000 test rows. Another 1,000
training rows are held out from every system. curl-commits keeps its order: feedback comes 100
commits late, and the test rows are the 2,000 commits that follow, with no more learning.

| Habit | What is sent |
|---|---|
| none | nothing |
| complete | every record's labels |
| unsure | the labels, if the best score is under 0.8 |
| corrections | the labels, if the best label was wrong |
| some corrections | the same, three times in ten |
| judged | each of the best three, confirmed or rejected |
| judged and added | the same, with one true label added if none was right |
| thumbs | the best label, confirmed or rejected |
| confirmations | the right ones among the best three, or else one true label |
| rejections | the best label rejected, if it was wrong |
| mixed | one of those nine, drawn for each record |
| changing | thumbs, corrections, confirmations, rejections, judged and added: 1,500 records each |

oplt's quality is read before any test row is predicted. The calibration error is that of the best
label, over ten equal bins. On banking77, cooking and NAICS, the quality is also read just after a
first load of 5,000 examples, after a rebuild, and after an undo of 500 wrong examples. A collapse
permutes the true labels after 3,000 records, and alarms are read after each batch.

Each peer has its own loop, on its own rankings. Vowpal Wabbit learns online: as a label tree (PLT),
and with up to 300 labels also as one against all (CSOAA). LinearSVC, with up to 5,000 labels, and
Omikuji are retrained every 2,500 records and at the end. Partial feedback takes one of four forms:

| Form | A partial example is | For |
|---|---|---|
| passed over | dropped | all |
| positives | taken as complete if it confirms a label, else dropped | all |
| positives and rejections | the same, or else a negative for what it rejects | LinearSVC, CSOAA |
| as judged | learned only by the labels that it confirms or rejects | LinearSVC, CSOAA |

The held-out rows choose each habit's form, after 2,500 records. But with one label a record,
"judged and added" and "confirmations" give that label every time, so they count as "complete". The
held-out rows also choose the features, C and Omikuji's tree among those that `fair` tries, and
Vowpal Wabbit's learning rate, once for each set. Three things favour the peers. Those settings are
tried on the whole stream with complete labels. Their tf-idf is fitted on all its texts. And their
scores are not probabilities, so to "unsure" every record is doubtful, and they get all its labels.

`benchmarks/habits.json` keeps the peers' results, and only those that it lacks are run.
"""

import argparse
import fcntl
import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import closed_loop, fair, habit_peers, habit_service, habit_tables, measuring
from benchmarks.closed_loop import SETS
from benchmarks.feedback_habits import HABITS
from benchmarks.habit_peers import PEERS
from benchmarks.habit_service import TRIALS

PEER_RESULTS = Path(__file__).with_suffix(".json")
RESULTS = fair.CACHE / "habits.json"
SYSTEMS = ("oplt", *PEERS)


def load(path: Path) -> habit_tables.Results:
    return json.loads(path.read_text()) if path.exists() else {}


def save(path: Path, name: str, group: str, key: str, figures: dict[str, Any]) -> None:
    """Add one result. Several processes may save at once."""
    rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in figures.items()}
    fair.CACHE.mkdir(parents=True, exist_ok=True)
    with (fair.CACHE / "habits.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = load(path)
        results.setdefault(name, {}).setdefault(group, {})[key] = rounded
        path.with_suffix(".part").write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
        path.with_suffix(".part").replace(path)
    print(f"{name}, {group}, {key}: {rounded}", file=sys.stderr, flush=True)


def run_oplt(
    folder: Path, name: str, habits: Sequence[str], trials: Sequence[str], path: Path, resume: bool
) -> None:
    kept = load(path).get(name, {}) if resume else {}
    runs = [
        (trial, habit)
        for trial, habit in habit_service.planned(name)
        if trial in trials and habit in habits and habit not in kept.get(trial, {})
    ]
    if runs:
        for result in habit_service.results(closed_loop.scenario(folder, name), runs):
            save(path, name, *result)


def run_peer(folder: Path, name: str, title: str, habits: Sequence[str]) -> None:
    kept = load(PEER_RESULTS).get(name, {}).get(title, {})
    missing = [habit for habit in habits if habit not in kept]
    if missing and "left out" not in kept.get("settings", {}):
        for result in habit_peers.results(closed_loop.scenario(folder, name), title, missing, kept):
            save(PEER_RESULTS, name, title, *result)


def main(
    folder: Path,
    sets: Sequence[str] = SETS,
    habits: Sequence[str] = tuple(HABITS),
    systems: Sequence[str] = SYSTEMS,
    trials: Sequence[str] = tuple(TRIALS),
    results: Path = RESULTS,
    resume: bool = False,
    jobs: int = 1,
) -> None:
    def run_set(name: str) -> None:
        for system in systems:
            if system == "oplt":
                run_oplt(folder, name, habits, trials, results, resume)
            else:
                measuring.isolated(run_peer, folder, name, system, habits)

    with ThreadPoolExecutor(jobs) as pool:
        # With one job, the work stays in this thread, where Ctrl-C reaches it.
        list((pool.map if jobs > 1 else map)(run_set, sets))
    habit_tables.print_tables(load(results), load(PEER_RESULTS), sets)


def _command() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.habits",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folder", type=Path, help="the data folder; see docs/benchmarks.md")
    add("--sets", nargs="+", choices=SETS, default=SETS)
    add("--habits", nargs="+", choices=HABITS, default=tuple(HABITS))
    add("--systems", nargs="*", choices=SYSTEMS, default=SYSTEMS, help="none: only print tables")
    add("--trials", nargs="+", choices=TRIALS, default=tuple(TRIALS), help="oplt's")
    add("--results", type=Path, default=RESULTS, help="oplt's; the tables show all that it holds")
    add("--resume", action="store_true", help="skip oplt's runs that are saved")
    add("--jobs", type=int, default=1, help="how many sets to run at a time")
    main(**vars(parser.parse_args()))


if __name__ == "__main__":
    _command()
