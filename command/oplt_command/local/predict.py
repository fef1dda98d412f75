"""`oplt predict`: ranked labels for each input of a file."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import Example, InputError
from oplt.data.families import family_names
from oplt.formats import FormatError, Options, Reader, review
from oplt.formats.batches import Batch, holds_nothing
from oplt.formats.suggestions import Explained, Tagger, tagging_options
from oplt_command.files import STANDARD_INPUT, InputFiles, check_output
from oplt_command.flags import Language, ModelOrFile, with_reading_flags, with_served
from oplt_command.rankers import Explainer, Served
from oplt_command.spreadsheets import SUFFIXES, write_table
from oplt_command.terminal import count_of, say, show


@with_reading_flags
@with_served
def predict(
    model_file: ModelOrFile = None,
    file: Annotated[
        Path,
        typer.Argument(
            help="Examples, a text on each line, a PDF or Word document, or a folder of "
            "documents; - is standard input."
        ),
    ] = STANDARD_INPUT,
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write the rows with suggestions to correct: .xlsx, .csv or .tsv.",
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", min=1, help="The most labels to give: 5, or all of a threshold or set."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="The lowest score to give.")
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option(help="Rank only this and all beneath. May be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Never give this or any beneath. May be repeated.")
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
    back_off: Annotated[
        bool,
        typer.Option("--back-off", help="Give the most specific labels that reach --threshold."),
    ] = False,
    alternatives: Annotated[
        bool, typer.Option("--alternatives", help="Rank every family, even where one may apply.")
    ] = False,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Say why, and where in a long text, each label was found."),
    ] = False,
    language: Language = None,
    served: Served,
    reading: Options,
) -> None:
    """Rank labels for each input, as JSON Lines on standard output or as a table to correct.

    Each line has the input's line number, its id if it has one, and labels, each
    with label, score and perhaps name, notation, family and paths. --explain adds
    features, path, neighbours and sections, as over HTTP. Typed lines are answered
    at once, and a pipe is read in batches. In a table, the suggestions are the best
    set for F1, or the best label of a one-label model, unless flags say otherwise.
    """
    model_file, (first, *_) = served.split(model_file, [file])
    if file not in (first, STANDARD_INPUT):
        raise InputError("--url", "takes the place of the model file; give only the file of inputs")
    if complete and reading.no_label is None:
        reading = dataclasses.replace(reading, no_label="")  # Such a row has all yet to come.
    inputs = InputFiles([first], dataclasses.replace(reading, labelled=complete))
    if output and explain:
        raise InputError("--explain", "has no place in a table; leave out --output")
    if output:
        check_output(output, [model_file, first])
        if output.suffix.lower() not in SUFFIXES:
            raise InputError("--output", f"must end in {', '.join(SUFFIXES)}; for JSON, use >")
        _check_no_corrections(output)
    with served.open(model_file, language) as model:
        inputs.read_for(model.settings)
        _note_unknown(model, [*(include or ()), *(exclude or ()), *(known or ())])
        options = tagging_options(
            model.settings, table=bool(output), k=k, threshold=threshold, select=select
        ) | {"back_off": back_off, "alternatives": alternatives}

        def asked(examples: list[Example]) -> dict[str, Any]:
            had = [[*(known or ()), *(one.labels if complete else ())] for one in examples]
            return options | {"include": include, "exclude": exclude, "known": had}

        def explained(example: Example) -> Explained:
            return model.explain(example, **asked([example]))

        tagger = Tagger(lambda examples: model.rank(examples, **asked(examples)), model.names)
        if output:
            named = any(info.name for info in model.labels())
            rows = tagger.table(inputs.batches("Predicting"), named=named)
            if (header := next(rows, None)) is None:
                raise holds_nothing(inputs.readers[0])
            write_table(output, chain([header], rows), inputs.readers[0].delimiter)
            show(
                f"Wrote {output}: {count_of(inputs.examples, 'row')}. Under {review.CORRECTED}, "
                f"write the right labels, or {review.ACCEPT} to agree. Then `oplt send` the file."
            )
            return
        typed = first == STANDARD_INPUT and sys.stdin.isatty()
        bar = not sys.stdout.isatty()
        batches = _typed_lines() if typed else inputs.batches("Predicting", bar=bar)
        tagger.write_lines(batches, sys.stdout.buffer, explained if explain else None)


def _note_unknown(model: Explainer, labels: list[str]) -> None:
    if unknown := [label for label in labels if not model.has(label)]:
        marks = {f"{name}:" for name in family_names(model.settings)}
        groups = marks.union(*model.taxonomy().values())
        for label in (label for label in unknown if label not in groups):
            say(f"The model has no label {label!r}. Give the flag once for each label.")


def _typed_lines() -> Iterator[Batch]:
    """Not through a `Reader`, which reads ahead: a typed line must be answered at once."""
    say("Type a text on each line. End with Ctrl-D.")
    for number, line in enumerate(sys.stdin, 1):
        yield Batch([Example.from_dict({"text": line.strip()}, labelled=False)], [], [number], [])


def _check_no_corrections(path: Path) -> None:
    """Refuse to replace a table in which someone has written corrections."""
    if not path.is_file():
        return
    # Any column will do for the text, and a bad row must not hide the corrections after it.
    options: dict[str, Any] = {"text_column": review.CORRECTED, "labelled": False, "skip_bad": True}
    with suppress(FormatError):  # Then it is no table of suggestions.
        if count := sum(bool(row.text) for row in Reader(path, on_note=lambda _: None, **options)):
            held = f"holds {count_of(count, 'correction')}, which would be lost"
            raise InputError(str(path), f"{held}; choose another name, or delete the file")
