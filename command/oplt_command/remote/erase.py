"""`oplt erase`: examples removed for good from a service."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt_command.flags import AsJson, with_client
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client

_POLL_SECONDS = 0.25


@with_client
def erase(
    *,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Erase this record. May be repeated.")
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(help="Erase all that this source sent. May be repeated.")
    ] = None,
    accept_incomplete: Annotated[
        bool,
        typer.Option(
            "--accept-incomplete",
            help="Let the model forget all that is not in its history, an imported model included.",
        ),
    ] = False,
    wait: Annotated[bool, typer.Option(help="Follow it to its end.")] = True,
    status: Annotated[
        bool, typer.Option("--status", help="Erase nothing, and show the latest erasure.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Erase examples from a model and from all that the service stores. It cannot be undone.

    Exits with 1 if something could not be erased.
    """
    if status == bool(ids or source):
        raise typer.BadParameter("give --id or --source, or else --status")
    if status:
        latest = client.erasure_status()
    else:
        latest = client.erase(
            ids=ids or [], source=source or [], accept_incomplete=accept_incomplete
        )
        latest = _follow(client, latest) if wait else latest
    if as_json:
        show_json(latest)
    else:
        for line in _summary(client.model, latest), *latest["problems"], *latest["notes"]:
            show(line)
    if latest["state"] == "incomplete":
        raise typer.Exit(1)


def _follow(client: "Client", status: dict[str, Any]) -> dict[str, Any]:
    said = None
    with progress("Erasing") as move:
        while status["state"] == "running":
            move(None, f"left: {', '.join(status['left'])}")
            if status["waits_for"] not in (None, said):
                say(f"It waits. {(said := status['waits_for'])}")
            time.sleep(_POLL_SECONDS)
            status = client.erasure_status(status["position"])
    return status


def _summary(model: str, status: dict[str, Any]) -> str:
    if status["state"] == "none":
        return f"Nothing has been erased from {model}."
    if status["state"] == "running":
        left, waits = ", ".join(status["left"]), status["waits_for"] or ""
        return f"An erasure is running in {model}. Left to clear: {left}. {waits}".rstrip()
    examples, queued = status["counts"]["examples"], status["counts"]["queued"]
    found = count_of(examples, "example") + (
        f" and {count_of(queued, 'queued record')}" * bool(queued)
    )
    if status["state"] == "incomplete":
        return f"The erasure is incomplete. It found {found} in {model}."
    if not (examples or queued):
        return f"No such example was found in {model}; check the ids or the source."
    return f"Erased {found} from {model}."
