"""`oplt convert`: the examples of any readable file, as JSON Lines."""

import sys
from dataclasses import replace
from typing import Annotated

import typer

from oplt.formats import Options
from oplt_command.files import InputFiles
from oplt_command.flags import Files, with_reading_flags
from oplt_command.terminal import show_json


@with_reading_flags
def convert(
    files: Files,
    *,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Read inputs only, as predict does.")
    ] = False,
    reading: Options,
) -> None:
    """Write the examples of any readable file as JSON Lines on standard output."""
    inputs = InputFiles(files, replace(reading, labelled=not unlabelled), by_id=True)
    for batch in inputs.batches("Converting", bar=not sys.stdout.isatty()):
        for example in batch.examples:
            data = example.to_dict()
            if unlabelled:
                # `labels: []` would claim that no label applies.
                data = {key: data[key] for key in ("id", "text", "features") if key in data}
            show_json(data)
        sys.stdout.buffer.flush()
