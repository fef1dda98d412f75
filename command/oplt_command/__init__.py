"""The `oplt` command: `local` works on files, `remote` reaches a service, and `serve` is one.

Numba, FastAPI and httpx are imported inside the commands that need them, so `--help` is quick.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from oplt import OpltError
from oplt_command.errors import describe
from oplt_command.labelling.command import label
from oplt_command.local.compare import compare
from oplt_command.local.convert import convert
from oplt_command.local.evaluate import evaluate
from oplt_command.local.inspect import inspect
from oplt_command.local.predict import predict
from oplt_command.local.replay import replay
from oplt_command.local.train import train
from oplt_command.migrate import migrate
from oplt_command.remote.erase import erase
from oplt_command.remote.history import history
from oplt_command.remote.labels import labels
from oplt_command.remote.models import configure, create, delete, export, import_
from oplt_command.remote.queue import queue
from oplt_command.remote.rebuild import rebuild
from oplt_command.remote.send import send
from oplt_command.remote.status import recover, skip, status
from oplt_command.remote.taxonomy import taxonomy
from oplt_command.remote.vocabulary import vocabulary
from oplt_command.serve import serve
from oplt_command.terminal import say, show_json

_PANELS: dict[str, list[Callable[..., object]]] = {
    "Work with files": [train, evaluate, predict, replay, compare, inspect, convert],
    "Teach a service": [send, queue, label, vocabulary, taxonomy, labels, history, rebuild, erase],
    "Keep a service's models": [create, configure, delete, export, import_],
    "Run a service": [serve, status, recover, skip, migrate],
}
_COMMANDS = {
    command.__name__.rstrip("_"): (command, panel)
    for panel, commands in _PANELS.items()
    for command in commands
}


class _BareSwitches:
    """Typer's help would show `<bool>` after a switch, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if isinstance(parameter, TyperOption) and parameter.is_flag:
                parameter.metavar = ""
        return parameters


class _Group(_BareSwitches, TyperGroup):
    pass


class _Command(_BareSwitches, TyperCommand):
    def invoke(self, ctx: Any) -> None:
        """A mistake that the user can correct ends in one message and exit code 1."""
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly, as is right under `| head`.
        except (OpltError, OSError) as error:
            described = describe(error)
            say(f"error: {described['detail']}")
            if ctx.params.get("as_json"):
                show_json({"error": described})
            raise typer.Exit(1) from None


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oplt {version('oplt')}")
        raise typer.Exit


def _oplt(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Tag things from a huge and changing set of labels, and learn from every correction."""


def _app_of(names: Collection[str]) -> typer.Typer:
    made = typer.Typer(
        name="oplt",
        cls=_Group,
        callback=_oplt,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command, panel = _COMMANDS[name]
        made.command(name, cls=_Command, rich_help_panel=panel)(command)
    return made


app = _app_of(_COMMANDS)


def main(arguments: Sequence[str] | None = None) -> None:
    # Typer builds the flags of all its commands before it runs one.
    named = _COMMANDS.keys() & (sys.argv[1:2] if arguments is None else arguments[:1])
    try:
        (_app_of(named) if named else app)(arguments, prog_name="oplt")
    except OSError as error:  # Outside a command, as in --install-completion.
        sys.exit(f"error: {describe(error)['detail']}")
