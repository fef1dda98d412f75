"""`oplt status`, `recover` and `skip`: a model's health, and its restart once it has stopped."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import filesize

from oplt_command.flags import DEFAULT_URL, AsJson, Key, Url, with_client
from oplt_command.terminal import count_of, show, show_json, show_table

if TYPE_CHECKING:
    from oplt_service.client import Client

_COUNTS = ("examples", "labels", "lag", "skipped")
# A health check must fail soon if the replica does not answer.
_TIMEOUT_SECONDS = 30


def status(*, as_json: AsJson = False, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Show each model's size, lag, quality and health.

    Exits with 1 if one has stopped learning, or refuses feedback.
    """
    from oplt_service.client import Client, ServiceError

    connect = partial(Client, url, key=key, request_timeout=_TIMEOUT_SECONDS, patience=0)
    with connect() as client:
        listing = client.list_models()
    if as_json:
        show_json(listing)
    else:
        _show(listing)
        # Asking a model that is not in memory would load it.
        for model in (model for model in listing["models"] if model["loaded"]):
            # A model that cannot report its rebuild has been shown with its cause above.
            with connect(model=model["name"]) as client, suppress(ServiceError):
                _show_rebuild(client.model, client.rebuild_status())
    faults = (model["stopped"] or model["refusing"] for model in listing["models"])
    if listing["unavailable"] or any(faults):
        raise typer.Exit(1)


def _show(listing: dict[str, Any]) -> None:
    rows = [["model", *_COUNTS, "memory", "P@1"]]
    for model in listing["models"]:
        counts = (f"{model[count]:,}" for count in _COUNTS)
        memory = filesize.decimal(model["memory_bytes"])
        rows.append([model["name"], *counts, memory, _p_at_1(model.get("quality"))])
    show_table(rows)
    for model in listing["models"]:
        if quality := model.get("quality"):
            show(f"{model['name']}: {quality['explanation']}")
        if model["stopped"]:
            show(f"{model['name']} has stopped learning. {model['stopped']['detail']}")
        if refusing := model["refusing"]:
            show(f"{model['name']} refuses feedback. {refusing}")
        if refit := model.get("refit"):
            show(f"{model['name']} has a refit {refit}.")
        if model["at_ceiling"]:
            most = filesize.decimal(model["settings"]["max_memory"])
            show(
                f"{model['name']} is at its max_memory of {most}, and forgets in order to learn. "
                "Raise it with `oplt configure --max-memory`."
            )
        for warning in model["warnings"]:
            if warning != refusing:
                show(f"{model['name']}: {warning}")
    for name, cause in listing["unavailable"].items():
        show(f"{name} is not available. {cause}")


def _p_at_1(quality: dict[str, Any] | None) -> str:
    if not quality or quality["unknown"]:
        return "unknown"
    low, high = quality["interval"]
    return f"{quality['p@1']:.0%} ({low:.0%} to {high:.0%})"


def _show_rebuild(model: str, rebuild: dict[str, Any]) -> None:
    if rebuild["state"] == "running":
        doing = "compared with a rebuild" if rebuild["compare"] else "rebuilt"
        show(f"{model} is being {doing}: {rebuild['stage']}.")
    elif rebuild["state"] == "waiting":
        show(f"{model}: a rebuild waits for `oplt rebuild --accept` or `--cancel`.")
        show(rebuild["comparison"]["detail"])
    elif rebuild["state"] == "failed":
        show(f"{model}: its last rebuild failed. {rebuild['detail'] or ''}")


@with_client
def recover(*, client: "Client") -> None:
    """Accept a gap in a model's log. Every replica goes on from what this one has learned."""
    _show_restart(client.recover())


@with_client
def skip(
    position: Annotated[str, typer.Argument(help="The position that `oplt status` names.")],
    *,
    client: "Client",
) -> None:
    """Give up the event at which a model has stopped, on every replica."""
    _show_restart(client.skip(position))


def _show_restart(model: dict[str, Any]) -> None:
    if model["stopped"]:
        show(f"{model['name']} has stopped again. {model['stopped']['detail']}")
        raise typer.Exit(1)
    show(f"{model['name']} is learning again, with {count_of(model['examples'], 'example')}.")
