"""`oplt queue`: records for people to label in the console, and the result."""

import csv
import dataclasses
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from oplt import Example, InputError, OpltError
from oplt.data.example import MACHINE, check_name
from oplt.formats import FormatError, Options, Reader
from oplt.formats.review import LABELLED_BY
from oplt_command.files import check_output, open_readers
from oplt_command.flags import AsJson, with_client, with_reading_flags
from oplt_command.terminal import count_of, progress, say, show, show_json
from oplt_service.queue.ids import SeenIds
from oplt_service.sending import BATCH_SIZE, Row, next_batch, rows_of

if TYPE_CHECKING:
    from oplt_service.client import Client


class State(StrEnum):
    WAITING = "waiting"
    PROPOSED = "proposed"
    CLAIMED = "claimed"
    SKIPPED = "skipped"
    ANSWERED = "answered"
    ACCEPTED = "accepted"


@with_reading_flags
@with_client
def queue(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Files of records to add; - is standard input."),
    ] = None,
    *,
    source: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The source of records that name none, to erase by."),
    ] = None,
    accept: Annotated[
        float | None,
        typer.Option(
            metavar="PRECISION",
            min=0.5,
            max=1,
            help="Accept the model's labels where it is this sure, as in 0.95. None is learned.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count what --accept would accept.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write the records with their labels: .csv or .jsonl."),
    ] = None,
    only: Annotated[
        list[State] | None,
        typer.Option(metavar="STATE", help="Write only the records in this state. Repeatable."),
    ] = None,
    remove: Annotated[
        list[State] | None,
        typer.Option(metavar="STATE", help="Remove the records in this state. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    client: "Client",
    reading: Options,
) -> None:
    """Queue records for review in the console, and fetch the result.

    It adds, accepts, writes and removes, in that order, and shows what is left.
    A machine's labels (see --labelled-by) are proposed, and any others left out.
    No record is added twice, so it can be rerun.
    A bad line adds nothing. --output and --remove need an admin key.
    The states are waiting, proposed, claimed, skipped, answered and accepted.
    """
    if source is not None:
        check_name("--source", source)
    if dry_run and (accept is None or files or remove):
        raise InputError("--dry-run", "goes with --accept, and not with a file or --remove")
    if only and not output:
        raise InputError("--only", "needs --output")
    if output:
        check_output(output, files or ())
        if output.suffix.lower() not in (".csv", ".jsonl"):
            raise InputError("--output", "must end in .csv or .jsonl")
    report: dict[str, Any] = {}
    tell = (lambda line: None) if as_json else show
    if files:
        reading = reading.for_model(client.info()["settings"])
        readers = open_readers(files, dataclasses.replace(reading, labelled=False, proposals=True))
        counts = _add_files(client, readers, source)
        report |= counts
        tell(_added(counts))
    if accept is not None:
        report["acceptance"] = client.accept_records(accept, dry_run=dry_run)
        tell(_accepted(report["acceptance"], dry_run))
    exported = client.queue_status()["time"] if output else None
    if output:
        _export(client, output, only or ())
        tell(f"Wrote {output}.")
    if remove:
        report["removed"] = client.clear_queue(remove, before=exported)
        tell(f"Removed {count_of(report['removed'], 'record')}.")
    totals = report["queue"] = client.queue_status()
    listed = ", ".join(f"{totals[state]:,} {state}" for state in State if totals[state])
    tell(f"In the queue: {listed}." if listed else "The queue is empty.")
    if totals[State.WAITING] or totals[State.PROPOSED]:
        tell(f"Review them at {client.url}/#/{client.model}/review")
    if as_json:
        show_json(report)


def _add_files(client: "Client", readers: list[Reader], source: str | None) -> Counter[str]:
    """Every file is checked, and held in memory, before any record is added."""
    seen = SeenIds()
    batches = [batch for reader in readers for batch in _checked(client, reader, source, seen)]
    if any(example.id is None for batch in batches for example in batch):
        say(
            "Records without an id appear in the result by their text alone, and equal ones only "
            "once. To match the result to your table, name its --id-column."
        )
    counts = Counter(
        added=0, duplicates=0, erased=0, bad_lines=sum(one.bad_lines for one in readers)
    )
    try:
        with progress("Queueing") as move:
            for done, batch in enumerate(batches, 1):
                counts.update(client.queue_records(batch))
                move(done / len(batches), count_of(counts["added"], "record"))
    except OpltError:
        if counts["added"]:
            say(f"Added {count_of(counts['added'], 'record')} so far. Run it again for the rest.")
        raise
    return counts


def _checked(
    client: "Client", reader: Reader, source: str | None, seen: SeenIds
) -> Iterator[list[Example]]:
    """The file's records in batches. One that would be refused is a bad line like any other."""

    def with_own_ids() -> Iterator[Example]:
        for example in reader:
            try:
                seen.check(example)
            except InputError as error:
                reader.skip(reader.line, str(error))
            else:
                yield example

    rows, read = rows_of(reader, with_own_ids(), source), 0
    with progress(f"Checking {Path(reader.name).name}") as move:
        while batch := next_batch(rows, BATCH_SIZE):
            read += len(batch)
            yield _without_refused(client, reader, batch)
            move(reader.progress, count_of(read, "record"))
    if not read:
        raise FormatError(reader.name, None, "holds no inputs")


def _without_refused(client: "Client", reader: Reader, batch: list[Row]) -> list[Example]:
    from oplt_service.client import ServiceError

    while True:
        try:
            client.check_records(examples := [row.example for row in batch])
            return examples
        except ServiceError as error:
            if not (named := re.match(r"\[(\d+)\]\.?", error.field)):
                raise
            reader.skip(batch.pop(int(named[1])).line, error.detail.removeprefix(named[0]))


def _export(client: "Client", output: Path, states: Sequence[str]) -> None:
    """An earlier download may be the only copy of records that were removed since."""
    with TemporaryDirectory(dir=output.parent, prefix=".") as folder:
        client.export_queue(draft := Path(folder, output.name), states=states)
        if output.is_file() and (lost := _labelled_ids(output) - _ids(draft)):
            held = f"holds the labels of {count_of(len(lost), 'record')}, which would be lost"
            raise InputError(str(output), f"{held}; choose another name, or delete the file")
        draft.replace(output)


def _labelled_ids(download: Path) -> set[object]:
    return {row.get("id") for row in _rows(download) if row.get(LABELLED_BY)}


def _ids(download: Path) -> set[object]:
    return {row.get("id") for row in _rows(download)}


def _rows(download: Path) -> Iterator[dict[str, Any]]:
    """Not through a `Reader`, which needs to know the columns with text."""
    csv.field_size_limit(sys.maxsize)
    with download.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        if download.suffix.lower() == ".csv":
            yield from csv.DictReader(file)
        else:
            with suppress(ValueError):  # Then it is no download.
                yield from (orjson.loads(line) for line in file if line.startswith("{"))


def _added(counts: Counter[str]) -> str:
    sentences = [f"Added {count_of(counts['added'], 'record')}."]
    if counts["duplicates"]:
        sentences += [f"Left out {counts['duplicates']:,} that the queue has."]
    if counts["erased"]:
        sentences += [f"Left out {counts['erased']:,} as erased; see `oplt erase --admit`."]
    if counts["bad_lines"]:
        sentences += [f"Skipped {count_of(counts['bad_lines'], 'bad line')}."]
    return " ".join(sentences)


def _accepted(reply: dict[str, Any], dry_run: bool) -> str:
    if (threshold := reply["threshold"]) is None:
        return f"Accepted none. {reply['reason']}"
    low, high = threshold["precision_interval"]
    is_agreement: bool = threshold.get("labelled_by") == MACHINE
    claim = "agree with the machine's" if is_agreement else "are right"
    return (
        f"{'Would accept' if dry_run else 'Accepted'} {reply['accepted']:,} of "
        f"{reply['examined']:,} waiting, with scores from {threshold['score']}. About "
        f"{threshold['precision']:.1%} of such labels {claim} ({low:.1%} to {high:.1%})."
        + " People have answered too few records to say how many are right." * is_agreement
        + (f" Then it stopped. {reply['reason']}" if "reason" in reply else "")
    )
