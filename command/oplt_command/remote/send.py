"""`oplt send`: files of examples, as feedback to a running service."""

import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt import OpltError
from oplt.data.example import check_name
from oplt.formats import Options
from oplt_command.files import can_be_read_again, open_readers
from oplt_command.flags import AsJson, Files, with_client, with_reading_flags
from oplt_command.remote.checkpoint import Checkpoint, checkpoint_path
from oplt_command.terminal import count_of, progress, say, show, show_json
from oplt_service.sending import BATCH_SIZE, Sending

if TYPE_CHECKING:
    from oplt_service.client import Client

_COUNTS = (
    "accepted",
    "learned",
    "duplicates",
    "skipped",
    "erased",
    "bad_lines",
    "unlabelled",
    "model_labelled",
    "resumed_after",
)


@with_reading_flags
@with_client
def send(
    files: Files,
    *,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The source of examples that name none, to undo them by."
        ),
    ] = None,
    batch_size: Annotated[
        int, typer.Option(min=1, help="The most examples a request.")
    ] = BATCH_SIZE,
    wait: Annotated[
        bool, typer.Option(help="Wait until each batch is learned, and count what became of it.")
    ] = True,
    restart: Annotated[
        bool, typer.Option("--restart", help="Start at the top, not where the last run stopped.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Teach a file once more, though the model has it.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
    reading: Options,
) -> None:
    """Teach a running service from files. If it is interrupted, run it again.

    Nothing is taught twice, with ids or without. A checkpoint under
    $XDG_STATE_HOME/oplt/send lets a second run pass over what was sent. You may
    correct the file past that point; if the part already sent has changed, send
    asks for --restart.

    Each batch also has an idempotency key, made from the file's content up to
    it. So even without a checkpoint the service drops what it already has, given
    the same --batch-size and within its duplicate window. A file that has grown
    teaches only its new end. A row with an id is taught only if it differs from
    what a file of this name last said, so it undoes no later correction.

    What an undo or an import has taken from the model is learned again. What was
    erased is left out and counted. --again teaches a file once more on purpose,
    except for examples whose id the model has with the same content.

    An example that the model skips makes the exit code 1, unless --skip-bad is
    given. --json has the keys accepted, learned, duplicates, skipped, erased,
    bad_lines, unlabelled, model_labelled, resumed_after and position.
    """
    if source is not None:
        check_name("--source", source)
    readers = open_readers(files, reading)
    forgot_at = client.rebuild_status()["forgot_at"]
    settings = client.info()["settings"]
    counts, position, paths = Counter[str](), None, []
    for file, reader in zip(files, readers, strict=True):
        path = checkpoint_path(client.url, client.model, file) if can_be_read_again(file) else None
        checkpoint = _starting_point(None if restart else path, again, forgot_at)
        reader.options = reader.options.for_model(settings)
        sending = Sending(reader, source, checkpoint.salt, say, file.name if path else None)
        try:
            _send_file(client, sending, checkpoint, path, batch_size, wait)
        except KeyboardInterrupt:
            rerun = "" if again and path is None else " Run the same command to go on."
            say(f"{reader.name}: stopped after {count_of(sending.sent, 'example')}.{rerun}")
            raise
        counts.update(sending.counts, bad_lines=reader.bad_lines, unlabelled=reader.unlabelled)
        counts.update(model_labelled=reader.model_labelled, resumed_after=checkpoint.sent)
        position = sending.position or position
        paths.append(path)
        settings["table_layout"] = reader.options.layout
    # Only now: with --again, nothing else keeps a rerun from teaching the finished files twice.
    for path in filter(None, paths):
        with suppress(OSError):  # It could not be written either.
            path.unlink()

    report = {name: counts[name] for name in _COUNTS} | {"position": position}
    detail = f"the model skipped {count_of(counts['skipped'], 'example')}"
    failed = counts["skipped"] and not reading.skip_bad
    if as_json:
        # The error goes in with the counts, since a script reads one object.
        show_json(report | ({"error": {"code": "skipped", "detail": detail}} if failed else {}))
    else:
        show(_summary(counts))
    if counts["erased"]:
        say("To let erased records be taught again, run `oplt erase --admit`.")
    if counts["duplicates"] == counts["accepted"] > 0:
        say("Nothing was taught, as all of this was sent before. To teach it anyway, give --again.")
    if failed:
        say(f"error: {detail}")
        raise typer.Exit(1)


def _send_file(
    client: "Client", sending: Sending, start: Checkpoint, path: Path | None, size: int, wait: bool
) -> None:
    """The checkpoint lets a rerun pass over what was sent, which may be more than keys remember."""
    from oplt_service.client import ServiceError

    def save(pending: int) -> None:
        nonlocal path
        if path is None:
            return
        try:
            replace(start, sent=sending.sent, digest=sending.digest, pending=pending).save(path)
        except OSError as error:
            say(
                f"No checkpoint can be kept in {path.parent} ({error.strerror}; see "
                "XDG_STATE_HOME). A rerun would rely on the service's window of duplicates."
            )
            path = None

    reader, sent = sending.reader, count_of(start.sent, "example")
    if not sending.resume(start.sent, start.digest, start.pending):
        rule = f"its first {sent} changed since they were sent"
        detail = f"{reader.name}: {rule}; give --restart to send it from its start"
        raise OpltError(detail, code="file_changed")
    if start.sent:
        say(f"{reader.name}: resuming after {sent}.")
    with progress(f"Sending {Path(reader.name).name}") as move:
        for batch in sending.batches(size):
            # Before the examples, so that whoever waits for those finds the layout too.
            if (layout := reader.layout) != reader.options.layout:
                client.remember_layout(layout)
                reader.options = replace(reader.options, layout=layout)
            save(len(batch))
            examples, key = [row.example for row in batch], sending.key(batch)
            try:
                receipt = client.feedback(examples, wait=wait, idempotency_key=key, split=False)
            except ServiceError as error:
                if error.status not in (413, 422):
                    raise
                sending.refused(batch, error.field, error.detail)
            else:
                sending.accepted(batch, asdict(receipt))
            move(reader.progress, count_of(sending.sent, "example"))
    save(0)


def _starting_point(path: Path | None, again: bool, forgot_at: str | None) -> Checkpoint:
    """`--again` goes on only from another run with `--again`."""
    stored = Checkpoint.load(path) if path else None
    if stored is None or (again and not stored.salt):
        return Checkpoint(salt=secrets.token_hex(8) if again else "", rollback=forgot_at)
    # If the model has forgotten examples since, only the keys can tell which it still has.
    return stored if stored.rollback == forgot_at else Checkpoint(stored.salt, rollback=forgot_at)


def _summary(counts: Counter[str]) -> str:
    settled = sum(counts[name] for name in ("learned", "duplicates", "skipped", "erased"))
    outcomes = {
        "learned": counts["learned"],
        "had been sent before": counts["duplicates"],
        "skipped by the model": counts["skipped"],
        "left out as erased": counts["erased"],
        "in the log to be learned": counts["accepted"] - settled,
    }
    listed = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)
    bad = f" Skipped {count_of(counts['bad_lines'], 'bad line')}." if counts["bad_lines"] else ""
    if guesses := counts["model_labelled"]:
        bad += f" Left out {count_of(guesses, 'row')} that a model had labelled."
    return f"Sent {count_of(counts['accepted'], 'example')}{': ' if listed else ''}{listed}.{bad}"
