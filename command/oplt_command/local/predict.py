"""`oplt predict`: ranked labels for each input of a file."""

import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import oplt
from oplt import Example, Label, UnknownLabelError
from oplt.formats import Options
from oplt_command.files import STANDARD_INPUT, Inputs, load_model
from oplt_command.flags import ModelFile, with_reading_flags
from oplt_command.terminal import say, show_json


@with_reading_flags
def predict(
    model_file: ModelFile,
    file: Annotated[
        Path, typer.Argument(help="Examples, or a text on each line; - is standard input.")
    ] = STANDARD_INPUT,
    *,
    k: Annotated[
        int | None,
        typer.Option("-k", min=1, help="The most labels to give: 5, or all of a threshold or set."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="The lowest score to give.")
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option(help="Rank only this label. May be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Never give this label. May be repeated.")
    ] = None,
    known: Annotated[
        list[str] | None, typer.Option(help="A label that every input has. May be repeated.")
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Take each example's own labels as known.")
    ] = False,
    select: Annotated[
        str | None,
        typer.Option(
            help="Give the set that is best by f1, jaccard or hamming; or rare labels first."
        ),
    ] = None,
    reading: Options,
) -> None:
    """Rank labels for each input, as JSON Lines on standard output."""
    inputs = Inputs([file], dataclasses.replace(reading, labelled=complete))
    model = load_model(model_file)
    for label in (*(include or ()), *(exclude or ()), *(known or ())):
        try:
            model.label_info(label)
        except UnknownLabelError:
            say(f"The model has no label {label!r}. Give the flag once for each label.")
    if k is None and threshold is None and select in (None, "rare"):
        k = 5
    if file == STANDARD_INPUT and sys.stdin.isatty():
        batches = _typed_lines()
    else:
        read = inputs.batches("Predicting", bar=not sys.stdout.isatty())
        batches = ((batch.examples, batch.lines) for batch in read)
    for examples, lines in batches:
        had = [[*(known or ()), *(one.labels if complete else ())] for one in examples]
        rankings = model.rank_many(
            examples,
            k,
            threshold=threshold,
            include=include,
            exclude=exclude,
            select=select,
            known=had,
        )
        for example, line, ranking in zip(examples, lines, rankings, strict=True):
            place = {"line": line} if example.id is None else {"line": line, "id": example.id}
            show_json(place | {"labels": [_scored(model, *pair) for pair in ranking]})
        sys.stdout.buffer.flush()


def _typed_lines() -> Iterator[tuple[list[Example], list[int]]]:
    """Not through a `Reader`, which reads ahead: a typed line must be answered at once."""
    say("Type a text on each line. End with Ctrl-D.")
    for number, line in enumerate(sys.stdin, 1):
        yield [Example.from_dict({"text": line.strip()}, labelled=False)], [number]


def _scored(model: "oplt.OPLT", label: Label, score: float) -> dict[str, Any]:
    scored = {"label": str(label), "score": score}
    name = model.label_info(label).name
    return scored if name is None else scored | {"name": name}
