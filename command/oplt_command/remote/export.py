"""`oplt export`: a service's model as a model file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt_command.flags import with_client
from oplt_command.outputs import check_output
from oplt_command.terminal import progress, show, size_of

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_client
def export(
    file: Annotated[Path, typer.Argument(metavar="MODEL", help="The model file to write.")],
    *,
    client: "Client",
) -> None:
    """Save a running service's model as a model file."""
    check_output(file)
    with progress(f"Exporting {client.model}") as move:
        client.export_model(
            file, on_progress=lambda done, size: move(size and done / size, size_of(done))
        )
    show(f"Wrote {file}: {size_of(file.stat().st_size)}.")
