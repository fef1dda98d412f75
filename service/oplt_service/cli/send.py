"""`oplt send`: files of examples, as feedback to a running service."""

import secrets
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt import InputError
from oplt.formats import FormatError, Options
from oplt_service.cli.checkpoint import Checkpoint, checkpoint_path
from oplt_service.cli.flags import AsJson, Files, with_client, with_reading_flags
from oplt_service.cli.inputs import can_be_read_again, open_readers
from oplt_service.cli.sender import Sender
from oplt_service.cli.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client

_COUNTS = ("sent", "learned", "duplicates", "refused", "skipped", "resumed_after")


@with_reading_flags
@with_client
def send(
    files: Files,
    *,
    batch_size: Annotated[int, typer.Option(min=1, help="The most examples a request.")] = 1000,
    wait: Annotated[
        bool, typer.Option(help="Wait until each batch is learned, and count what became of it.")
    ] = True,
    restart: Annotated[
        bool, typer.Option("--restart", help="Start at the top, not where the last run stopped.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Teach examples without ids once more.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
    reading: Options,
) -> None:
    """Teach a running service from files. If it is interrupted, run it again."""
    readers = open_readers(files, reading)
    model = client.info()
    # A model that holds nothing is not the one that an earlier run was sending to.
    restart = restart or model["examples"] == model["lag"] == 0
    counts, position = Counter[str](), None
    for file, reader in zip(files, readers, strict=True):
        path = checkpoint_path(client.url, client.model, file) if can_be_read_again(file) else None
        checkpoint = Checkpoint.load(path) if path and not restart else None
        checkpoint = checkpoint or Checkpoint(salt=secrets.token_hex(8) if again else "")
        sender = Sender(client, reader, checkpoint, path)
        with progress(f"Sending {Path(reader.name).name}") as move:
            for _ in sender.send(batch_size, wait=wait):
                move(reader.progress, count_of(checkpoint.sent, "example"))
        if not checkpoint.sent:
            raise FormatError(reader.name, None, "holds no examples")
        counts.update(sender.counts, skipped=reader.bad_lines)
        position = sender.position or position

    if as_json:
        show_json({name: counts[name] for name in _COUNTS} | {"position": position})
    else:
        show(_summary(counts))
    was_known = counts["duplicates"] or counts["resumed_after"]
    if was_known and not again and client.rebuild_status()["without"]:
        say(
            "This model was rolled back, and what was left out still counts as sent. "
            "If this file was among it, send it with --again --restart."
        )
    if counts["refused"] and not reading.skip_bad:
        raise InputError("", f"the model refused {count_of(counts['refused'], 'example')}")


def _summary(counts: Counter[str]) -> str:
    waiting = counts["sent"] - counts["learned"] - counts["duplicates"] - counts["refused"]
    fates = {
        "learned": counts["learned"],
        "already known": counts["duplicates"],
        "refused": counts["refused"],
        "in the log to be learned": waiting,
    }
    listed = ", ".join(f"{count:,} {fate}" for fate, count in fates.items() if count)
    skipped = f" Skipped {count_of(counts['skipped'], 'bad line')}." if counts["skipped"] else ""
    return f"Sent {count_of(counts['sent'], 'example')}{': ' if listed else ''}{listed}.{skipped}"
