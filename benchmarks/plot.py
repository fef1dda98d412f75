"""Draws accuracy against training time for every system of `fair`, as docs/accuracy.svg.

`fair` records its results in fair.json, beside this file. `python -m benchmarks.plot` draws them
again without measuring anything.
"""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("fair.json")
PICTURE = Path(__file__).parents[1] / "docs/accuracy.svg"
# By the system's name in `fair`: its name in the legend, its colour and its marker.
_STYLES = {
    "accurate": ("oplt", "#d55e00", "*"),
    "fast": ("oplt, fast preset", "#e69f00", "P"),
    "Omikuji Bonsai": ("Omikuji Bonsai", "#0072b2", "o"),
    "Omikuji Parabel": ("Omikuji Parabel", "#56b4e9", "x"),
    "LinearSVC": ("LinearSVC", "#009e73", "^"),
    "fastText": ("fastText", "#666666", "D"),
}
_COLUMNS = 4

# By set, then by system.
Results = dict[str, dict[str, Any]]


def record(measured: Results, path: Path = RESULTS) -> Results:
    """Put these results in the file, and return all that it then holds.

    A system that failed or was not run keeps the entry that it had, if any.
    """
    results = json.loads(path.read_text()) if path.exists() else {}
    for name, runs in measured.items():
        results[name] = results.get(name, {}) | {
            system: {key: round(value, 2) for key, value in run["figures"].items()}
            | {"seconds": round(run["train_seconds"], 3)}
            for system, run in runs.items()
            if run and "figures" in run
        }
    path.write_text(json.dumps(results, indent=1) + "\n")
    return results


def draw(results: Results, path: Path = PICTURE) -> None:
    """One panel for each set. The same results give the same file."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, NullFormatter

    rows = len(results) // _COLUMNS + 1
    figure = Figure(figsize=(9, 2.3 * rows), layout="constrained")
    panels = [*figure.subplots(rows, _COLUMNS).flat]
    points = {}
    for panel, (name, systems) in zip(panels, reversed(results.items()), strict=False):
        for system, (title, colour, marker) in _STYLES.items():
            if run := systems.get(system):
                size = 170 if marker == "*" else 45
                points[title] = panel.scatter(
                    run["seconds"], run["p@1"], size, colour, marker=marker
                )
        panel.set(title=name, xscale="log", axisbelow=True)
        panel.margins(0.15)
        panel.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        panel.grid(color="#e5e5e5")
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[len(results) :]:
        panel.set_axis_off()
    panels[-1].legend(points.values(), points, loc="center", frameon=False)
    figure.supxlabel("Training time, in CPU seconds (left is faster)", size="medium")
    figure.supylabel("P@1, in percent (higher is better)", size="medium")
    with rc_context({"svg.hashsalt": "oplt"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(json.loads(RESULTS.read_text()))
