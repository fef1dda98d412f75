"""`oplt status`: how a replica's models are doing."""

from contextlib import suppress
from functools import partial
from typing import Any

import typer

from oplt_command.flags import DEFAULT_URL, AsJson, Key, Url
from oplt_command.terminal import show, show_json, show_table, size_of

_COUNTS = ("examples", "labels", "lag", "skipped")
# Whoever asks after a replica's health wants to hear soon that it does not answer.
_TIMEOUT_SECONDS = 30


def status(*, as_json: AsJson = False, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Show each model's size, lag and health. Exits with 1 if one has stopped learning."""
    from oplt_service.client import Client, ServiceError

    connect = partial(Client, url, key=key, request_timeout=_TIMEOUT_SECONDS, patience=0)
    with connect() as client:
        listing = client.list_models()
    if as_json:
        show_json(listing)
    else:
        _show(listing)
        for model in listing["models"]:
            # A model that cannot tell of its rebuild has been shown with its cause above.
            with connect(model=model["name"]) as client, suppress(ServiceError):
                _show_rebuild(client.model, client.rebuild_status())
    if listing["unavailable"] or any(model["stopped"] for model in listing["models"]):
        raise typer.Exit(1)


def _show(listing: dict[str, Any]) -> None:
    rows = [["model", *_COUNTS, "memory"]]
    for model in listing["models"]:
        counts = (f"{model[count]:,}" for count in _COUNTS)
        rows.append([model["name"], *counts, size_of(model["memory_bytes"])])
    show_table(rows)
    for model in listing["models"]:
        if model["stopped"]:
            show(f"{model['name']} has stopped learning. {model['stopped']['detail']}")
        for warning in model["warnings"]:
            show(f"{model['name']}: {warning}")
    for name, cause in listing["unavailable"].items():
        show(f"{name} is not available. {cause}")


def _show_rebuild(model: str, rebuild: dict[str, Any]) -> None:
    if rebuild["state"] == "running":
        show(f"{model} is being rebuilt: {rebuild['stage']}.")
    elif rebuild["state"] == "failed":
        show(f"{model}: its last rebuild failed. {rebuild['detail'] or ''}")
