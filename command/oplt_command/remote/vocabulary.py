"""`oplt vocabulary`: load an edition of a service's vocabulary, or export it."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oplt import InputError
from oplt.formats.vocabulary import read_concepts, write_concepts
from oplt_command.editions import Teach, describe_edition
from oplt_command.files import check_output, file_or_stream
from oplt_command.flags import AsJson, Language, with_client
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_client
def vocabulary(
    file: Annotated[Path, typer.Argument(help="SKOS, Annif's TSV or CSV, or a list of labels.")],
    *,
    language: Language = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding.")] = None,
    teach: Teach = None,
    retire_dropped: Annotated[
        bool, typer.Option("--retire-dropped", help="Retire the labels that it no longer lists.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what it would change.")
    ] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Write the service's vocabulary to the file, as CSV.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Load a vocabulary into a running service, after showing what it changes.

    --json has the keys edition and position.
    """
    if export and (dry_run or retire_dropped or teach is not None or language or encoding):
        raise InputError("--export", "writes the file, and takes no option for loading one")
    if export:
        _export(client, file, as_json)
        return
    concepts = read_concepts(
        file_or_stream(file), language=language, encoding=encoding, on_note=say
    )
    with progress(f"Sending {file.name}") as move:
        edition = client.load_vocabulary(
            concepts,
            teach=teach,
            retire_dropped=retire_dropped,
            dry_run=dry_run,
            on_edition=describe_edition,
            on_progress=lambda sent, total: move(sent / (total or 1), count_of(sent, "label")),
        )
    if as_json:
        position = None if dry_run else client.info()["position"]
        changes = asdict(edition) | {"unrelated": edition.is_unrelated}
        show_json({"position": position, "edition": changes})
    elif dry_run:
        show("Nothing was sent.")
    else:
        retired = f", and retired {len(edition.dropped):,} that it does not list" * retire_dropped
        show(f"Loaded {count_of(len(concepts), 'label')}{retired}.")


def _export(client: "Client", file: Path, as_json: bool) -> None:
    check_output(file)
    write_concepts(concepts := client.concepts(), file)
    if as_json:
        show_json({"labels": len(concepts)})
    else:
        show(f"Wrote {file}: {count_of(len(concepts), 'label')}.")
