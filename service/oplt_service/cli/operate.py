"""`oplt status`, `recover`, `skip` and `rebuild`: watch a service's models, and mend them."""

import time
from typing import Annotated, Any

import typer

from oplt import InputError, OpltError
from oplt_service.cli.flags import AsJson, Taxonomy, Tree, TreeOptions, with_setting_flags
from oplt_service.cli.terminal import count_of, progress, say, show, show_json, show_table, size_of
from oplt_service.cli.train import read_plan

app = typer.Typer()

_PANEL = "Run a service"
_URL = "http://127.0.0.1:8000"
_POLL_SECONDS = 0.25
# A rebuild goes on while the replica that is asked about it restarts.
_PATIENCE_SECONDS = 60
Model = Annotated[str, typer.Argument(help="The model's name.")]
Url = Annotated[str, typer.Option(envvar="OPLT_URL", help="The replica's address.")]
Key = Annotated[str | None, typer.Option(envvar="OPLT_KEY", help="The key, if it asks for one.")]


@app.command(rich_help_panel=_PANEL)
def status(url: Url = _URL, key: Key = None, as_json: AsJson = False) -> None:
    """Show each model's size, lag and warnings. Exits with 1 if one has stopped learning."""
    listing = _call("GET", url, key, "")
    models = listing["models"]
    if as_json:
        show_json(listing)
    else:
        counts = ("examples", "labels", "lag", "skipped")
        rows = [
            [m["name"], *(f"{m[count]:,}" for count in counts), size_of(m["memory_bytes"])]
            for m in models
        ]
        show_table([["model", *counts, "memory"], *rows])
        for model in models:
            if model["stopped"]:
                show(f"{model['name']} has stopped learning. {model['stopped']['detail']}")
            for warning in model["warnings"]:
                show(f"{model['name']}: {warning}")
        for name, cause in listing["unavailable"].items():
            show(f"{name} is not available. {cause}")
    if listing["unavailable"] or any(model["stopped"] for model in models):
        raise typer.Exit(1)


@app.command(rich_help_panel=_PANEL)
def recover(model: Model, url: Url = _URL, key: Key = None) -> None:
    """Accept a gap in a model's log. Every replica goes on from what this one has learned."""
    _report(_call("POST", url, key, _path(model, "recover")))


@app.command(rich_help_panel=_PANEL)
def skip(
    model: Model,
    position: Annotated[str, typer.Argument(help="The position that `oplt status` names.")],
    url: Url = _URL,
    key: Key = None,
) -> None:
    """Give up the event at which a model has stopped, on every replica."""
    _report(_call("POST", url, key, _path(model, "skip"), {"position": position}))


@app.command(rich_help_panel=_PANEL)
@with_setting_flags
def rebuild(
    model: Model = "default",
    *,
    tree: Tree = None,
    tree_option: TreeOptions = None,
    taxonomy: Taxonomy = None,
    epochs: Annotated[int, typer.Option(min=1, help="How many passes to make.")] = 1,
    without_source: Annotated[
        list[str] | None, typer.Option(help="Leave out what this source sent. May be repeated.")
    ] = None,
    without_id: Annotated[
        list[str] | None, typer.Option(help="Leave out this record. May be repeated.")
    ] = None,
    without_from: Annotated[
        str | None, typer.Option(help="Leave out the examples from this position on.")
    ] = None,
    without_to: Annotated[
        str | None, typer.Option(help="Leave out the examples up to this position.")
    ] = None,
    reinstate: Annotated[
        bool, typer.Option("--reinstate", help="Take back what earlier rebuilds left out.")
    ] = False,
    accept_incomplete: Annotated[
        bool, typer.Option("--accept-incomplete", help="Rebuild from what is left of the history.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Follow it to its end.")] = True,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the running rebuild.")] = False,
    settings: dict[str, Any],
    url: Url = _URL,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Make a model anew from its history while it serves. Exits with 1 if that fails."""
    path, options = _path(model, "rebuild"), read_plan(tree, tree_option or [], taxonomy)
    without = {"source": without_source, "ids": without_id, "from": without_from, "to": without_to}
    body = {
        "tree": options.pop("tree", None),
        "options": options,
        "epochs": epochs,
        "settings": settings,
        "without": {name: v for name, v in without.items() if v is not None} or None,
        "reinstate": reinstate,
        "accept_incomplete": accept_incomplete,
    }
    status = _call("DELETE", url, key, path) if cancel else _call("POST", url, key, path, body)
    if wait and not cancel:
        status = _follow_rebuild(status, url, key, path)
    if as_json:
        show_json(status)
    else:
        show(_tell_of_rebuild(model, status))
    if status["state"] == "done" and body["without"]:
        _tell_of_rollback(status["counts"])
    if status["state"] not in (("cancelled",) if cancel else ("running", "done")):
        raise typer.Exit(1)


def _follow_rebuild(status: dict[str, Any], url: str, key: str | None, path: str) -> dict[str, Any]:
    from oplt_service.client import ServiceError

    asked, heard = status["position"], time.monotonic()
    with progress("Rebuilding") as move:
        while status["state"] == "running":
            move(status["progress"], status["stage"])
            time.sleep(_POLL_SECONDS)
            try:
                latest, heard = _call("GET", url, key, path), time.monotonic()
            except ServiceError as error:
                if (error.status or 500) < 500 or time.monotonic() > heard + _PATIENCE_SECONDS:
                    raise
                continue
            if latest["position"] == asked:
                status = latest
            elif (latest["position"] or "") > asked:
                raise OpltError("A later rebuild has begun, so this one's end is not known.")
    return status


def _tell_of_rebuild(model: str, status: dict[str, Any]) -> str:
    if status["state"] == "running":
        return f"{model} is being rebuilt."
    if status["state"] != "done":
        return f"{model} was not rebuilt. {status['detail']}"
    counts = status["counts"]
    return (
        f"{model} was rebuilt from {count_of(counts['examples'], 'example')}: "
        f"{counts['left_out']:,} left out, {counts['replaced']:,} replaced by later forms, "
        f"{counts['refused']:,} refused."
    )


def _tell_of_rollback(counts: dict[str, int]) -> None:
    if counts["repeats"]:
        say(
            f"{count_of(counts['repeats'], 'example')} only repeated earlier ones, which stay. "
            "If a batch was retried, name its first position, its ids or its source."
        )
    if counts["left_out"]:
        say("To send a mended file, give `oplt send` --again.")
    else:
        say("No example was left out; check the source, the ids or the positions.")


def _path(model: str, action: str) -> str:
    from oplt_service.events import check_model_name

    return f"/{check_model_name(model)}/{action}"


def _report(model: dict[str, Any]) -> None:
    if model["stopped"]:
        show(f"{model['name']} has stopped again. {model['stopped']['detail']}")
        raise typer.Exit(1)
    show(f"{model['name']} is learning again, with {model['examples']:,} examples.")


def _call(method: str, url: str, key: str | None, path: str, body: object = None) -> dict[str, Any]:
    """Sent once: what an operator orders is not repeated behind their back."""
    import httpx

    from oplt_service.client import ServiceError

    if key and not (key.isascii() and key.strip().isprintable()):
        raise InputError("key", "must be printable ASCII")
    headers = {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}
    try:
        address = f"{url.rstrip('/')}/v1/models{path}"
        # A recovery learns the log's backlog and writes two snapshots before it answers.
        timeout = httpx.Timeout(10, read=3600)
        reply = httpx.request(method, address, json=body, headers=headers, timeout=timeout)
        answer = dict(reply.json())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(None, f"no answer from the service: {error}") from None
    except (ValueError, TypeError):
        raise ServiceError(None, "the reply is not oplt's; check the URL") from None
    if not reply.is_success:
        raise ServiceError(reply.status_code, str(answer.get("detail")))
    return answer
