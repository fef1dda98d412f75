"""The `oplt` command: one module for each subcommand.

Numba, FastAPI and httpx are imported inside the commands that need them, so `--help` is quick.
"""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from oplt import OpltError
from oplt_service.cli import (
    compare,
    convert,
    evaluate,
    export,
    import_,
    inspect,
    operate,
    predict,
    replay,
    send,
    serve,
    train,
    vocabulary,
)
from oplt_service.cli.flags import in_flag_terms
from oplt_service.cli.terminal import say

app = typer.Typer(
    name="oplt",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    train.train,
    evaluate.evaluate,
    predict.predict,
    replay.replay,
    compare.compare,
    inspect.inspect,
    convert.convert,
):
    app.command(rich_help_panel="Work with files")(command)
for command in (send.send, vocabulary.vocabulary, export.export, import_.import_):
    app.command(command.__name__.rstrip("_"), rich_help_panel="Work with a service")(command)
app.command(rich_help_panel="Run a service")(serve.serve)
app.add_typer(operate.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oplt {version('oplt')}")
        raise typer.Exit


@app.callback()
def _oplt(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Tag things from a huge and changing set of labels, and learn from every correction."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. A mistake that the user can mend ends in one message and exit code 1."""
    try:
        app(arguments, prog_name="oplt")
    except OpltError as error:
        say(f"error: {in_flag_terms(error)}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)
