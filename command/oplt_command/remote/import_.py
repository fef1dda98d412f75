"""`oplt import`: a model file as a service's model."""

from typing import TYPE_CHECKING, Annotated

import typer

from oplt import InputError
from oplt_command.flags import AsJson, ModelFile, with_client
from oplt_command.terminal import count_of, progress, say, show, show_json, size_of

if TYPE_CHECKING:
    from oplt_service.client import Client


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
    """Put a model file into a running service, where it goes on learning on every replica."""
    file.stat()
    if not replace and (learned := _examples_there(client)):
        rule = f"has learned {count_of(learned, 'example')}; give --replace to replace it"
        raise InputError("", f"the model {client.model} {rule}", code="model_not_empty")
    with progress(f"Importing {file.name}") as move:
        reply = client.import_model(
            file, on_progress=lambda done, size: move(size and done / size, size_of(done))
        )
    if as_json:
        show_json(reply)
    else:
        goes = "now goes" if "examples" in reply else "will, once it has caught up, go"
        show(f"The model {client.model} {goes} on from {file}.")
    if replace:
        say("What was sent before still counts as sent. To teach it, give `oplt send` --again.")


def _examples_there(client: "Client") -> int:
    from oplt_service.client import ServiceError

    try:
        return int(client.info()["examples"])
    except ServiceError as error:
        if error.status != 404:
            raise
        return 0
