"""`oplt labels`: list a service's labels, or rename, merge, retire or restore some."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt import InputError, LabelInfo
from oplt_command.flags import AsJson, with_client
from oplt_command.terminal import count_of, say, show, show_json, show_table

if TYPE_CHECKING:
    from oplt_service.client import Client


def _edit(help: str, metavar: str = "LABEL") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Edits, one at a time")


@with_client
def labels(
    search: Annotated[
        str, typer.Argument(help="List only those with this in their label or name.")
    ] = "",
    *,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    rename: Annotated[
        tuple[str, str] | None, _edit("Feedback under the old name follows it.", "LABEL NEW")
    ] = None,
    merge: Annotated[
        list[str] | None, _edit("Merge it for good into that of --into. May be repeated.")
    ] = None,
    into: Annotated[str | None, _edit("The label that stands for the merged ones.")] = None,
    retire: Annotated[str | None, _edit("Stop predicting it.")] = None,
    restore: Annotated[str | None, _edit("Predict a retired label again.")] = None,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """List the labels of a running service's model, the most used first, or edit one."""
    if (merge is None) != (into is None):
        raise InputError("--merge", "and --into go together; give both")
    if sum(one is not None for one in (search or None, rename, merge, retire, restore)) > 1:
        raise InputError("", "give only one of SEARCH, --rename, --merge, --retire and --restore")
    if rename is not None:
        position, done = client.rename_label(*rename), f"Renamed {rename[0]!r} to {rename[1]!r}."
    elif merge is not None and into is not None:
        position = client.merge_labels(merge, into)
        done = f"Merged {', '.join(map(repr, merge))} into {into!r}."
    elif retire is not None:
        position, done = client.retire_label(retire), f"Retired {retire!r}."
    elif restore is not None:
        position, done = client.restore_label(restore), f"Restored {restore!r}."
    else:
        _list(client, search, limit, as_json)
        return
    if as_json:
        show_json({"position": position})
    else:
        show(done)


def _list(client: "Client", search: str, limit: int, as_json: bool) -> None:
    total, found = client.list_labels(search, limit=limit)
    if as_json:
        show_json({"total": total, "labels": [*map(asdict, found)]})
        return
    if found:
        name = "name" * any(info.name for info in found)
        show_table([("examples", "label", name, ""), *map(_row, found)], left=(1, 2, 3))
    else:
        show("No label matches." if search else "The model has no labels yet.")
    if total > len(found):
        say(f"That is {len(found):,} of {count_of(total, 'label')}; raise --limit for more.")


def _row(info: LabelInfo) -> tuple[str, ...]:
    return f"{info.examples:,}", str(info.label), info.name or "", "retired" * info.retired
