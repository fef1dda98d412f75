"""`oplt status`, `recover` and `skip`: see whether models are learning, and get them going."""

from typing import Annotated, Any

import typer

from oplt import InputError
from oplt_service.cli.flags import AsJson
from oplt_service.cli.terminal import show, show_json, show_table, size_of

app = typer.Typer()

_PANEL = "Run a service"
_URL = "http://127.0.0.1:8000"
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
