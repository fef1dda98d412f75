"""The closed loop as it unfolds: curl's commits in time order, with corrections alone.

The stream, the service and the peers' settings are those of `habits`. But each commit counts as it
is predicted, and the batch peers are retrained after every 500. It draws docs/live.svg.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import closed_loop, data, habits
from benchmarks.closed_loop import Learner, Scenario, calibration_error
from benchmarks.feedback_habits import HABITS, Ranking, best_score, is_right
from benchmarks.habit_peers import PEERS, Inputs
from benchmarks.habit_service import Served
from benchmarks.measuring import heading, isolated, row
from oplt_service.client import Client
from tests.service.processes import Service

PICTURE = Path(__file__).parents[1] / "docs/live.svg"
RETRAIN_EVERY, WINDOW = 500, 750
OURS, IDLE = "oplt", "oplt, with no feedback"
# By a peer's name in `habits`: its name here, and how many commits it predicts at a time.
_PEERS = {
    "LinearSVC": (f"LinearSVC, retrained every {RETRAIN_EVERY}", RETRAIN_EVERY),
    "Omikuji": (f"Omikuji, retrained every {RETRAIN_EVERY}", RETRAIN_EVERY),
    "VW PLT": ("Vowpal Wabbit, online", closed_loop.BATCH),
}
_COLOURS = "#d55e00", "#999999", "#cc79a7", "#0072b2", "#009e73"


class Trace(NamedTuple):
    """By commit: whether its best label was right, and that label's score."""

    hits: list[bool]
    scores: list[float]


class _Traced:
    def __init__(self, learner: Learner, scenario: Scenario) -> None:
        self.learn, self._learner, self._rows = learner.learn, learner, scenario.rows
        self.trace = Trace([], [])

    def rank(self, rows: range) -> Sequence[Ranking]:
        rankings = self._learner.rank(rows)
        self.trace.hits.extend(map(is_right, rankings, (self._rows[row].labels for row in rows)))
        self.trace.scores.extend(map(best_score, rankings))
        return rankings


def trace(learner: Learner, scenario: Scenario, habit: str, batch: int) -> Trace:
    closed_loop.run(traced := _Traced(learner, scenario), scenario, HABITS[habit], batch)
    return traced.trace


def trace_peer(scenario: Scenario, name: str, batch: int) -> Trace:
    kept = habits.load(habits.PEER_RESULTS)[data.COMMITS][name]
    form, options = kept["corrections"]["form"], kept["settings"]["options"]
    return trace(
        PEERS[name].learner(Inputs(scenario), form, **options), scenario, "corrections", batch
    )


def run(scenario: Scenario) -> dict[str, Trace]:
    runs = {}
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        for title, habit in (OURS, "corrections"), (IDLE, "none"):
            with Client(service.url, model=habit) as client:
                client.create()
                runs[title] = trace(Served(client, scenario), scenario, habit, closed_loop.BATCH)
    for name, (title, batch) in _PEERS.items():
        runs[title] = isolated(trace_peer, scenario, name, batch)
    return runs


def draw(runs: dict[str, Trace]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    ends = range(WINDOW, len(runs[OURS].hits) + 1, 50)

    def recent(values: Sequence[float]) -> list[float]:
        return [100 * fmean(values[end - WINDOW : end]) for end in ends]

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panel = figure.subplots()
    for (title, one), colour in zip(runs.items(), _COLOURS, strict=True):
        panel.plot(
            ends, recent(one.hits), color=colour, label=title, linewidth=1.5 + (title == OURS)
        )
        if title == OURS:
            panel.plot(ends, recent(one.scores), "--", color=colour, label="oplt's own mean score")
    panel.set(xlabel="Commits so far", ylabel=f"Right, in percent of the last {WINDOW}")
    panel.grid(color="#e5e5e5")
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    with rc_context({"svg.hashsalt": "oplt"}):
        figure.savefig(PICTURE, metadata={"Date": None, "Creator": None})


def main(folder: Path) -> None:
    runs = run(closed_loop.scenario(folder, data.COMMITS))
    heading("curl-commits under corrections", "System", "P@1", "Mean score", "Calibration error")
    for title, one in runs.items():
        scores = f"{100 * fmean(one.scores):.1f}", f"{calibration_error(one.scores, one.hits):.3f}"
        row(title, f"{100 * fmean(one.hits):.1f}", *(scores if any(one.scores) else ("", "")))
    draw(runs)
