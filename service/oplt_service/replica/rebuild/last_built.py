"""How a model was last built, which taking examples out of it must not change."""

from collections.abc import Callable

from oplt_service.events import Position, Rebuild, Switch
from oplt_service.replica.redaction import read_change
from oplt_service.replica.served import ServedModel


def as_last_built(
    served: ServedModel, request: Rebuild, check: Callable[[], None] = lambda: None
) -> Rebuild:
    """The request with the tree and the epochs of the latest rebuild that took effect.

    `check` is called between pages of the history, and may raise to stop the work.
    """
    latest, lineage = served.state.rebuild, served.state.lineage
    if latest is None or latest.position < lineage.after.position:
        return request
    requests: dict[str, Rebuild] = {}
    switches: dict[Position, str] = {}
    for entry in served.history.stored_entries(check):
        match change := read_change(entry):
            # In event format 2, an erasure's request did not repeat the tree and the epochs.
            case Rebuild() if not (change.erases and change.old_rules):
                requests[change.token] = change
            case Switch(rebuild=str(token)):
                switches[entry.position] = token
    for rules in reversed(lineage.rules):
        if last := requests.get(switches.get(rules.since, "")):
            kept = last.model_dump(include={"tree", "options", "epochs"})
            return request.model_copy(update=kept)
    # Its request has expired, and with it the options, which only a taxonomy cannot do without.
    if latest.status == "done" and latest.tree != "taxonomy":
        return request.model_copy(update={"tree": latest.tree, "epochs": latest.epochs})
    return request
