"""`oplt vocabulary`: display names for a service's labels."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt import OpltError
from oplt.formats import read_vocabulary
from oplt_command.files import file_or_stream
from oplt_command.flags import AsJson, Language, with_client
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client

_BATCH = 5000


@with_client
def vocabulary(
    file: Annotated[
        Path, typer.Argument(help="Lines of <uri>, a tab and a name; or CSV with uri and label_xx.")
    ],
    *,
    language: Language = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding.")] = None,
    teach: Annotated[bool, typer.Option("--teach", help="Teach each label its name.")] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Give a running service's labels their names. A label without one is retired."""
    names = read_vocabulary(file_or_stream(file), language=language, encoding=encoding, on_note=say)
    entries, sent, position = iter(names.items()), 0, None
    with progress(f"Sending {file.name}") as move:
        while batch := dict(islice(entries, _BATCH)):
            receipt = client.import_vocabulary(batch, teach=teach, wait=True)
            if receipt.skipped:
                detail = f"after {count_of(sent, 'label')}: {receipt.skipped[0].reason}"
                raise OpltError(detail, code="skipped")
            sent, position = sent + len(batch), receipt.position
            move(sent / len(names), count_of(sent, "label"))
    retired = sum(name is None for name in names.values())
    if as_json:
        show_json({"named": sent - retired, "retired": retired, "position": position})
    else:
        counts = f"{sent - retired:,} named, {retired:,} retired"
        taught = " Each new label was taught its name." if teach else ""
        show(f"Sent {count_of(sent, 'label')}: {counts}.{taught}")
