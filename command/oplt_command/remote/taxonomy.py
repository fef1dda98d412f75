"""`oplt taxonomy`: load a taxonomy into a running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt import InputError
from oplt.formats.taxonomy import read_links
from oplt_command.editions import describe_taxonomy
from oplt_command.files import file_or_stream
from oplt_command.flags import AsJson, with_client
from oplt_command.terminal import say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_client
def taxonomy(
    file: Annotated[
        Path | None, typer.Argument(help="A table of label and parent, or a vocabulary.")
    ] = None,
    *,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the taxonomy.")] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Load a taxonomy into a running service, in the place of any earlier one.

    If the examples so far gave each label's whole path, rebuild the model afterwards.

    --json has the keys labels, broader, matched, compared and position.
    """
    if remove == (file is not None):
        raise InputError("FILE", "or --remove is needed, and not both")
    loaded = client.load_taxonomy(read_links(file_or_stream(file), encoding, say) if file else {})
    if as_json:
        show_json(loaded)
    elif "labels" not in loaded:
        show("The change is logged, and the model has yet to reach it.")
    else:
        show("Removed the taxonomy." if remove else describe_taxonomy(loaded))
