"""`oplt create`, `configure`, `delete`, `export` and `import`: a service's model as a whole."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer
from rich import filesize

from oplt import InputError, OpltError, Settings
from oplt_command.files import check_output
from oplt_command.flags import AcceptLoss, AsJson, ModelFile, with_client, with_setting_flags
from oplt_command.remote.queue import State
from oplt_command.terminal import count_of, progress, show, show_json, show_table

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_setting_flags
@with_client
def create(*, settings: dict[str, Any], client: "Client") -> None:
    """Create a model in a running service, unless it is there with these settings."""
    client.create(**settings)
    show(f"The model {client.model} is there.")


@with_setting_flags
@with_client
def configure(
    *,
    unset: Annotated[
        list[str] | None,
        typer.Option(metavar="SETTING", help="Give a setting its default. May be repeated."),
    ] = None,
    accept_loss: AcceptLoss = False,
    as_json: AsJson = False,
    settings: dict[str, Any],
    client: "Client",
) -> None:
    """Change settings of a running service's model. With none given, show them all."""
    defaults = Settings().to_dict()
    for name in (one.replace("-", "_") for one in unset or ()):
        Settings.check_names({name: None}, "a setting")
        if name in settings:
            raise InputError(name, "is both given and unset; choose one")
        settings = settings | {name: defaults[name]}
    info = client.reconfigure(accept_loss=accept_loss, **settings) if settings else client.info()
    if as_json:
        show_json(info)
    elif "settings" not in info:
        show(f"The model {client.model} will change once it has caught up.")
    else:
        shown = {name: info["settings"][name] for name in settings or info["settings"]}
        show_table([(name, orjson.dumps(value).decode()) for name, value in shown.items()], left=2)


@with_client
def delete(
    *,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    client: "Client",
) -> None:
    """Delete a running service's model, with all that it has learned. `default` is emptied."""
    verb = "Empty" if client.model == "default" else "Delete"
    if not yes:
        totals = client.queue_status()
        queued = sum(totals[state] for state in State)
        held = [*_holdings(client), *[count_of(queued, "queued record")] * bool(queued)]
        what = f"the model {client.model}, with {', '.join(held) or 'nothing in it'}"
        if not sys.stdin.isatty():
            raise OpltError(f"to {verb.lower()} {what}, give --yes", code="not_confirmed")
        typer.confirm(f"{verb} {what}? This cannot be undone", abort=True, err=True)
    client.delete()
    show(f"The model {client.model} is {'empty' if verb == 'Empty' else 'deleted'}.")


@with_client
def export(
    file: Annotated[Path, typer.Argument(metavar="MODEL", help="The model file to write.")],
    *,
    client: "Client",
) -> None:
    """Save a running service's model as a model file."""
    check_output(file)
    with progress(f"Exporting {client.model}") as move:
        client.export_model(file, on_progress=partial(_show_bytes, move))
    show(f"Wrote {file}: {filesize.decimal(file.stat().st_size)}.")


@with_client
def import_(
    file: ModelFile,
    *,
    replace: Annotated[
        bool, typer.Option("--replace", help="Go ahead even if the model there has learned.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Put a model file into a running service, where it goes on learning on every replica.

    The model is created if it is absent. Whatever is sent afterwards is learned,
    even if it was sent before.
    """
    file.stat()
    if not replace:
        _check_empty(client)
    with progress(f"Importing {file.name}") as move:
        reply = client.import_model(file, on_progress=partial(_show_bytes, move))
    if as_json:
        show_json(reply)
    else:
        goes = "now goes" if "examples" in reply else "will, once it has caught up, go"
        show(f"The model {client.model} {goes} on from {file}.")


def _show_bytes(move: Callable[[float | None, str], None], done: int, size: int | None) -> None:
    move(size and done / size, filesize.decimal(done))


def _check_empty(client: "Client") -> None:
    try:
        held = _holdings(client)
    except OpltError as error:
        if getattr(error, "status", None) != 404:
            raise
        return
    if held:
        rule = f"has {', '.join(held)}; give --replace to replace it"
        raise OpltError(f"the model {client.model} {rule}", code="model_not_empty")


def _holdings(client: "Client") -> list[str]:
    """What replacing the model would lose, in words."""
    info = client.info()
    counts = {
        "example": info["examples"],
        "label": info["labels"] or len(client.concepts()),
        "pending event": info["lag"],
    }
    return [count_of(count, noun) for noun, count in counts.items() if count]
