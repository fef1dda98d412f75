"""`oplt erase`: examples removed for good from a service."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt_command.flags import AsJson, with_client
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client

_POLL_SECONDS = 0.25
_Names = dict[str, list[str]]


@with_client
def erase(
    *,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Erase this record. May be repeated.")
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(help="Erase all that this source sent. May be repeated.")
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--text", help="Erase all records with this whole text. May be repeated."),
    ] = None,
    accept_incomplete: Annotated[
        bool,
        typer.Option(
            "--accept-incomplete",
            help="Let the model forget all that is not in its history, an imported model included.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would find, and what not.")
    ] = False,
    admit: Annotated[
        bool,
        typer.Option(
            "--admit", help="Erase nothing, and let these erased records be taught again."
        ),
    ] = False,
    admit_all: Annotated[
        bool, typer.Option("--admit-all", help="Let every erased record be taught again.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Follow it to its end.")] = True,
    status: Annotated[
        bool, typer.Option("--status", help="Erase nothing, and show the latest erasure.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Erase examples from a model and from all that the service stores. It cannot be undone.

    An erased record is left out whenever it is sent again, until it is admitted.
    Exits with 1 if something could not be erased.
    """
    named = {"ids": ids or [], "source": source or [], "texts": texts or []}
    if [has_names := any(named.values()), status, admit_all].count(True) != 1:
        raise typer.BadParameter("give --id, --text or --source, or else --status or --admit-all")
    if (admit or dry_run) and (admit == dry_run or not has_names):
        raise typer.BadParameter("--admit or --dry-run goes with names of records, and alone")
    if admit or admit_all:
        reply = client.admit(**named, all=admit_all)
        admitted = f"Admitted {count_of(reply['admitted'], 'record')}, to be taught if sent again."
        unknown = _naming("Nothing is kept out under", reply["unmatched"], named["texts"])
        _report(reply, as_json, admitted, *unknown)
        return
    if dry_run:
        preview = client.preview_erasure(**named, accept_incomplete=accept_incomplete)
        _report(preview, as_json, *_forecast(preview, named["texts"]))
        return
    unmatched = []
    if status:
        latest = client.erasure_status()
    else:
        preview = client.preview_erasure(**named, accept_incomplete=accept_incomplete)
        for line in _forecast(preview, named["texts"]):
            say(line)
        latest = client.erase(**named, accept_incomplete=accept_incomplete)
        latest = _follow(client, latest) if wait else latest
    if status and (count := sum(map(len, (latest["unmatched"] or {}).values()))):
        unmatched = [f"Of its ids, texts and sources, {count:,} matched nothing."]
    lines = [_summary(client.model, latest), *unmatched, *latest["problems"], *latest["notes"]]
    if status and latest["state"] != "none":
        kept_out, left_out = count_of(latest["kept_out"], "record"), latest["left_out"]
        lines.append(f"Kept out: {kept_out}. Left out of feedback so far: {left_out:,}.")
    _report(latest, as_json, *lines)
    if latest["state"] == "incomplete":
        raise typer.Exit(1)


def _report(reply: dict[str, Any], as_json: bool, *lines: str) -> None:
    if as_json:
        show_json(reply)
    else:
        for line in lines:
            show(line)


def _forecast(preview: dict[str, Any], texts: list[str]) -> list[str]:
    found = f"The erasure finds {_found(preview['counts'])}."
    unmatched = _unmatched(preview["unmatched"], preview["erased_before"], texts)
    return [found, *unmatched, *preview["problems"], *filter(None, [preview["would_forget"]])]


def _unmatched(names: _Names, erased_before: _Names, texts: list[str]) -> list[str]:
    known = {field: set(erased_before[field]) for field in names}
    unknown = {field: [one for one in names[field] if one not in known[field]] for field in names}
    gone = {field: [one for one in names[field] if one in known[field]] for field in names}
    lines = _naming("Nothing matches", unknown, texts)
    return lines + _naming("An earlier erasure had", gone, texts)


def _naming(start: str, names: _Names, texts: list[str]) -> list[str]:
    """A reply lists texts among the ids.

    >>> _naming("Nothing matches", {"ids": ["a", "b", "rye"], "source": []}, texts=["rye"])
    ["Nothing matches the ids 'a', 'b'.", "Nothing matches the text 'rye'."]
    """
    kinds = (
        ("id", [name for name in names["ids"] if name not in texts]),
        ("text", [name for name in names["ids"] if name in texts]),
        ("source", names["source"]),
    )
    return [
        f"{start} the {kind}{'s' * (len(some) > 1)} {', '.join(map(repr, some))}."
        for kind, some in kinds
        if some
    ]


def _found(counts: dict[str, int]) -> str:
    queued = f" and {count_of(counts['queued'], 'queued record')}" if counts["queued"] else ""
    return count_of(counts["examples"], "example") + queued


def _follow(client: "Client", status: dict[str, Any]) -> dict[str, Any]:
    said = None
    with progress("Erasing") as move:
        while status["state"] == "running":
            move(None, f"left: {', '.join(status['left'])}")
            if status["waits_for"] not in (None, said):
                say(f"It waits. {(said := status['waits_for'])}")
            time.sleep(_POLL_SECONDS)
            status = client.erasure_status(status["position"])
    return status


def _summary(model: str, status: dict[str, Any]) -> str:
    if status["state"] == "none":
        return f"Nothing has been erased from {model}."
    if status["state"] == "running":
        left, waits = ", ".join(status["left"]), status["waits_for"] or ""
        return f"An erasure is running in {model}. Left to clear: {left}. {waits}".rstrip()
    counts = status["counts"]
    found = _found(counts)
    if status["state"] == "incomplete":
        return f"The erasure is incomplete. It found {found} in {model}."
    if not (counts["examples"] or counts["queued"]):
        return f"No such example was found in {model}."
    return f"Erased {found} from {model}."
