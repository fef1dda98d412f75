"""`oplt recover` and `oplt skip`: the two ways on for a model that has stopped learning."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt_command.flags import with_client
from oplt_command.terminal import count_of, show

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_client
def recover(*, client: "Client") -> None:
    """Accept a gap in a model's log. Every replica goes on from what this one has learned."""
    _report(client.recover())


@with_client
def skip(
    position: Annotated[str, typer.Argument(help="The position that `oplt status` names.")],
    *,
    client: "Client",
) -> None:
    """Give up the event at which a model has stopped, on every replica."""
    _report(client.skip(position))


def _report(model: dict[str, Any]) -> None:
    if model["stopped"]:
        show(f"{model['name']} has stopped again. {model['stopped']['detail']}")
        raise typer.Exit(1)
    show(f"{model['name']} is learning again, with {count_of(model['examples'], 'example')}.")
