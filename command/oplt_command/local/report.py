"""An analysis of errors as tables in the terminal, as CSV files, or as one HTML page."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from oplt import InputError
from oplt.extras import install_advice
from oplt_command.local.analysis import Analysis, Rows
from oplt_command.spreadsheets import write_table
from oplt_command.terminal import one_line, show, show_table

_TITLES = {
    "by_label": "Labels, those with the most errors first",
    "confusions": "The most confused pairs",
    "errors": "The most confident errors",
}
_SHARES = ("precision", "recall", "f1")
_NUMBERS = (*_SHARES, "support", "errors", "count", "score", "line")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } img { width: 24rem; max-width: 100% }
th, td { padding: 4px 11px; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
th { position: sticky; top: 0; background: #f3f3f3 } div { max-height: 34rem; overflow: auto }
.number { text-align: right; font-variant-numeric: tabular-nums }
"""


def tables_of(analysis: Analysis) -> dict[str, Rows]:
    return {key: getattr(analysis, key)() for key in _TITLES}


def report_files(path: Path) -> list[Path]:
    """The files that a report of this name is made of."""
    if path.suffix.lower() == ".csv":
        return [path, *(path.with_stem(f"{path.stem}-{key}") for key in [*_TITLES][1:])]
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("--output", "must end in .html or .csv")
    if find_spec("matplotlib") is None:
        raise InputError("--output", f".html {install_advice('plot')}")
    return [path]


def show_report(analysis: Analysis, most: int) -> None:
    for key, rows in tables_of(analysis).items():
        show()
        show(f"{_TITLES[key]}{f' ({most} of {len(rows):,})' * (len(rows) > most)}")
        if not rows:
            show("None.")
            continue
        # A line is too short for a label beside its name, and for the file's name.
        named = (
            {name: row.get(f"{name}_name") or row[name] for name in row} for row in rows[:most]
        )
        shown = [name for name in rows[0] if name not in ("file", "id") and "_name" not in name]
        cells = [[_cut(_formatted(name, row[name]), name) for name in shown] for row in named]
        words = [at for at, name in enumerate(shown) if not _is_number(name, rows[0][name])]
        show_table([shown, *cells], left=words)


def write_report(
    path: Path, analysis: Analysis, summary: list[str], figures: dict[str, list[list[str]]]
) -> None:
    tables = tables_of(analysis)
    if path.suffix.lower() == ".csv":
        for file, rows in zip(report_files(path), tables.values(), strict=True):
            rounded = (
                [round(x, 4) if isinstance(x, float) else x for x in row.values()] for row in rows
            )
            write_table(file, [*map(list, rows[:1]), *rounded])
        return
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>',
        "<h1>Evaluation</h1>",
        *(f"<p>{escape(line)}</p>" for line in summary),
        *_plots(analysis, tables["by_label"]),
    ]
    for key, rows in tables.items():
        cells = [[_formatted(*pair) for pair in row.items()] for row in rows]
        numbers = [_is_number(*pair) for row in rows[:1] for pair in row.items()]
        table = _html_table([*rows[0]], cells, numbers) if rows else "<p>None.</p>"
        parts.append(f"<h2>{_TITLES[key]}</h2>{table}")
    for title, (names, *lines) in figures.items():
        parts.append(f"<h2>{title}</h2>{_html_table(names, lines, [*map(bool, names)])}")
    path.write_text("\n".join(parts), "utf-8", "replace")


def _html_table(names: Sequence[str], rows: Iterable[Sequence[str]], numbers: list[bool]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        kinds = (" class=number" * number for number in numbers)
        pairs = zip(kinds, map(escape, cells), strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>\n"

    header = line("th", (name.replace("_", " ") for name in names))
    return f"<div><table>{header}{''.join(line('td', row) for row in rows)}</table></div>"


def _plots(analysis: Analysis, labels: Rows) -> Iterable[str]:
    from matplotlib.figure import Figure

    curve, bins = analysis.thresholds(), analysis.calibration()
    labels = [row for row in labels if row["support"]]
    titles = "What each threshold gives", "Is a score a probability?", "F1 of each label"
    figures = [Figure(figsize=(4.4, 3.5), dpi=160, layout="constrained") for _ in titles]
    first, second, third = every = [figure.subplots() for figure in figures]
    for key in ("precision", "coverage", "recall"):
        first.plot([row["threshold"] for row in curve], [row[key] for row in curve], label=key)
    first.set(xlabel="Threshold", xlim=(0, 1))
    first.legend(frameon=False)
    second.plot([0, 1], [0, 1], ":", color="grey")
    second.plot([row["score"] for row in bins], [row["right"] for row in bins], marker="o")
    second.set(xlabel="Score of the best label", ylabel="Share that is right", xlim=(0, 1))
    third.scatter([row["support"] for row in labels], [row["f1"] for row in labels], 12, alpha=0.4)
    third.set(xlabel="Examples that have the label", xscale="log" if labels else "linear")
    for title, figure, axes in zip(titles, figures, every, strict=True):
        axes.set(title=title, ylim=(-0.02, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(image := io.BytesIO(), format="png")
        encoded = base64.b64encode(image.getvalue()).decode()
        yield f'<img alt="{title}" src="data:image/png;base64,{encoded}">'


def _is_number(name: str, value: Any) -> bool:
    return name in _NUMBERS or isinstance(value, int)


def _formatted(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if name in _SHARES else f"{value:.3f}"
    if isinstance(value, list):
        return " | ".join(value)
    return "" if value is None else str(value)


def _cut(cell: str, name: str) -> str:
    return one_line(cell, 60 if name == "text" else 40)
