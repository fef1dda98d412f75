"""`oplt history`: count, list or export what a served model was taught."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt import InputError
from oplt_command.files import check_output
from oplt_command.flags import AsJson, with_client
from oplt_command.terminal import count_of, one_line, say, show, show_json, show_table

if TYPE_CHECKING:
    from oplt_service.client import Client

_TEXT_SHOWN, _LABELS_SHOWN = 60, 40


def _filter(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Only the examples that fit all these")


@with_client
def history(
    *,
    listing: Annotated[
        bool, typer.Option("--list", help="Show the latest examples, not counts.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(help="Write the examples to this JSON Lines file, for `send` or `train`."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most rows of a table.")] = 20,
    source: Annotated[str | None, _filter("From this source; '' for those without one.")] = None,
    label: Annotated[str | None, _filter("With this label.")] = None,
    id: Annotated[str | None, _filter("With this id.")] = None,
    first: Annotated[
        str | None, _filter("From this day (2026-12-27, in UTC), time or position on.", "--from")
    ] = None,
    last: Annotated[str | None, _filter("Up to and with this one.", "--to")] = None,
    left_out: Annotated[
        bool, _filter("That a rebuild left out. An export has none otherwise.", "--left-out")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Count what a model was taught by source, day and label; or list it, or export it."""
    filters: dict[str, Any] = {"source": source, "label": label, "id": id}
    filters |= {"first": first, "last": last, "status": "left_out" if left_out else None}
    if export and listing:
        raise InputError("--list", "does not go with --export; give one of the two")
    if export:
        check_output(export)
        reply = client.export_history(export, **filters)
    else:
        reply = (client.history if listing else client.history_counts)(limit=limit, **filters)
    if as_json:
        show_json(reply)
    elif export:
        show(f"Wrote {count_of(reply['examples'], 'example')} to {export}.")
    else:
        (_show_examples if listing else _show_counts)(reply)
    if reply["incomplete"]:
        say(reply["incomplete"])


def _show_counts(counts: dict[str, Any]) -> None:
    columns = ["taught", "left_out"] if counts["left_out"] else ["taught"]
    left_out = f", and {counts['left_out']:,} left out by a rebuild" if counts["left_out"] else ""
    show(f"{count_of(counts['taught'], 'example')} taught{left_out}.")
    for kind in ("source", "day", "label"):
        if rows := counts[f"{kind}s"]:
            cells = [[row[kind] or "(none)", *(f"{row[n]:,}" for n in columns)] for row in rows]
            show()
            show_table([[kind, *(name.replace("_", " ") for name in columns)], *cells])
        if f"{kind}s" in counts["cut"]:
            show(f"There are more {kind}s; raise --limit.")


def _show_examples(page: dict[str, Any]) -> None:
    rows = [["position", "time (UTC)", "source", "id", "labels", "text"]]
    for one in page["examples"]:
        example, time = one["example"], one["time"]
        text = example.get("text") or ""
        text = " ".join(text.values()) if isinstance(text, dict) else text
        labels = [*example.get("labels", ["(withdrawn)"])]
        labels += (f"not {label}" for label in example.get("rejected", ()))
        remarks = f" (weight {example['weight']:g})" if "weight" in example else ""
        remarks += " (machine)" if "labelled_by" in example else ""
        rows.append(
            [
                one["position"],
                f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}" if time else "",
                example.get("source", ""),
                example.get("id", ""),
                one_line(", ".join(labels), _LABELS_SHOWN) + remarks,
                "(left out) " * one["left_out"] + one_line(text, _TEXT_SHOWN),
            ]
        )
    if page["examples"]:
        show_table(rows, left=len(rows[0]))
    else:
        show("No example fits.")
    if page["next"]:
        show("There are older ones; give --to, a higher --limit, or --export.")
