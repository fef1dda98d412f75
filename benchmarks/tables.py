"""Data as it arrives: useless columns, blank labels and HTML; and whether scores are calibrated.

Each figure comes from the command, on CSV files that are written here.

Two useless columns hold random categories, with four and five values, or else a random amount and a
random year. Their cost is the mean of four draws, with its range. HTML is one of three wrappers, in
both the training and test files.
"""

import csv
import html
import io
import json
import random
from collections.abc import Iterable, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import Example
from oplt_command import main as command
from tests.service.inprocess import serving

REGIONS = ("north", "south", "east", "west")
CHANNELS = ("web", "phone", "mail", "branch", "partner")
DRAWS = 4
MARKUP = (
    '<div style="font-family:Arial"><p>{}</p></div>',
    '<html><body><table><tr><td class="message">{}<br></td></tr></table></body></html>',
    '<p class="MsoNormal"><span lang="EN-GB" style="color:#1F497D">{}&nbsp;</span></p>',
)


def oplt(arguments: str) -> dict[str, Any]:
    out, notes = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(notes), suppress(SystemExit):
        command(arguments.split())
    if "error" in notes.getvalue().lower():
        raise RuntimeError(notes.getvalue())
    return json.loads(out.buffer.getvalue() or "{}") if "--json" in arguments else {}


def write(
    name: str, examples: Iterable[Example], *, markup: bool = False, blank: float = 0, draw: int = 0
) -> None:
    """With four random columns, and the share `blank` of its label cells empty."""
    rng, numbers = random.Random(name + "+" * draw), random.Random(f"{name} {draw}")
    with open(name, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("text", "region", "channel", "amount", "year", "labels"))
        for one in examples:
            text = rng.choice(MARKUP).format(html.escape(one.text)) if markup else one.text
            labels = "" if rng.random() < blank else json.dumps(one.labels)
            amount, year = round(numbers.uniform(1, 1000), 2), numbers.randrange(1990, 2020)
            writer.writerow((text, rng.choice(REGIONS), rng.choice(CHANNELS), amount, year, labels))


def measured(settings: str = "", reading: str = "") -> dict[str, Any]:
    oplt(f"train train.csv -o m.oplt {settings} {reading}")
    return oplt(f"evaluate m.oplt test.csv --json {reading}")


def percents(results: Sequence[dict[str, Any]], key: str) -> list[str]:
    return [f"{100 * result[key]:.2f}" for result in results]


def useless_columns(folder: Path) -> None:
    heading("Two useless columns on NAICS", "Model", "P@1", "As categories", "As text", "Numbers")
    train, test = data.examples(folder, "NAICS")
    readings = (
        "--category-column region --category-column channel",
        "--text-column text --text-column region --text-column channel",
        "--number-column amount --number-column year",
    )
    for settings in ("--one-label", ""):
        found = []
        for draw in range(DRAWS):
            write("train.csv", train, draw=draw)
            write("test.csv", test, draw=draw)
            found.append([100 * measured(settings, reading)["p@1"] for reading in readings])
        plain = 100 * measured(settings)["p@1"]
        losses = ([plain - one for one in column] for column in zip(*found, strict=True))
        costs = (f"{mean(one):.2f} ({min(one):.2f} to {max(one):.2f})" for one in losses)
        row(settings or "default", f"{plain:.2f}", *costs)


def blanks_and_markup(folder: Path) -> None:
    train, test = data.examples(folder, "cooking")
    heading("Cooking", "Training file", "P@1", "micro-F1")
    cases = (
        ("as published", {}, ""),
        ("half of the label cells blank", {"blank": 0.5}, ""),
        ("the same, blanks taught as no label", {"blank": 0.5}, "--no-label="),
        ("as HTML", {"markup": True}, ""),
        ("as HTML, with --strip-html", {"markup": True}, "--strip-html"),
    )
    for title, changes, settings in cases:
        write("train.csv", train, **changes)
        write("test.csv", test, markup="markup" in changes)
        result = [measured(settings)]
        row(title, *percents(result, "p@1"), *percents(result, "micro_f1"))


def calibration(folder: Path) -> None:
    heading("Expected calibration error with --one-label", "Set", "From a file", "Served")
    with serving(Path.cwd()) as service:
        for name in ("NAICS", "banking77"):
            train, test = data.examples(folder, name)
            write("train.csv", data.shuffled(train))
            write("test.csv", test)
            served = f"--url {service.url} --model {name.lower()}"
            oplt(f"create --one-label {served}")
            oplt(f"send train.csv {served}")
            results = measured("--one-label"), oplt(f"evaluate test.csv --json {served}")
            row(name, *(f"{result['calibration_error']:.3f}" for result in results))


def main(folder: Path) -> None:
    folder = folder.resolve()
    with TemporaryDirectory() as scratch, chdir(scratch):
        for part in (useless_columns, blanks_and_markup, calibration):
            part(folder)
