"""`oplt rebuild`: a service's model, made anew from its history."""

import shlex
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt import InputError, OpltError
from oplt_command.editions import describe_taxonomy
from oplt_command.flags import DEFAULT_URL, AsJson, with_client, with_setting_flags
from oplt_command.planner_flags import Taxonomy, Tree, TreeOptions, read_plan, read_taxonomy
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_service.client import Client

_POLL_SECONDS = 0.25


@with_setting_flags
@with_client
def rebuild(
    *,
    tree: Tree = None,
    tree_option: TreeOptions = None,
    taxonomy: Taxonomy = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="How many passes to make. One, except in an undo.")
    ] = None,
    without_source: Annotated[
        list[str] | None, typer.Option(help="Leave out what this source sent. May be repeated.")
    ] = None,
    without_id: Annotated[
        list[str] | None, typer.Option(help="Leave out this record. May be repeated.")
    ] = None,
    without_from: Annotated[
        str | None,
        typer.Option(help="Leave out the examples from this position, day (UTC) or time on."),
    ] = None,
    without_to: Annotated[
        str | None, typer.Option(help="Leave out the examples up to this position, day or time.")
    ] = None,
    reinstate: Annotated[
        bool, typer.Option("--reinstate", help="Take back what earlier rebuilds left out.")
    ] = False,
    accept_incomplete: Annotated[
        bool, typer.Option("--accept-incomplete", help="Rebuild from what is left of the history.")
    ] = False,
    accept_loss: Annotated[
        bool,
        typer.Option(
            "--accept-loss", help="Go ahead though new settings drop examples, labels or weights."
        ),
    ] = False,
    accept_worse: Annotated[
        bool, typer.Option("--accept-worse", help="Take over without a comparison.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Only say how good it would be, and change nothing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would learn, leave out and lose.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Follow it to its end.")] = True,
    accept: Annotated[
        bool, typer.Option("--accept", help="Let the waiting rebuild go ahead, though it is worse.")
    ] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Cancel the running or waiting rebuild.")
    ] = False,
    as_json: AsJson = False,
    settings: dict[str, Any],
    client: "Client",
) -> None:
    """Make a model anew from its history while it serves. Exits with 1 if that fails or waits.

    A rebuild that is clearly worse than the present model waits for --accept or --cancel.

    An undo, which has --without-... or --reinstate, keeps the planned tree and the
    epochs unless --tree or --epochs is given. A --taxonomy is loaded at once, and stays.
    """
    links = read_taxonomy(taxonomy)
    has_families = bool(links and (client.info()["settings"] | settings).get("families"))
    plan = read_plan(tree, tree_option or [], links, may_plan=not has_families)
    named = {"source": without_source, "ids": without_id, "from": without_from, "to": without_to}
    without = {name: value for name, value in named.items() if value is not None}
    switches = {
        "reinstate": reinstate,
        "accept_incomplete": accept_incomplete,
        "accept_loss": accept_loss,
        "accept_worse": accept_worse,
        "compare": compare,
    }
    switches = {name: True for name, is_on in switches.items() if is_on}
    if cancel and accept:
        raise InputError("--accept", "cannot go with --cancel")
    if compare and dry_run:
        raise InputError("--compare", "cannot go with --dry-run, which trains nothing")
    if cancel or accept:
        if any((plan, links, epochs, without, switches, dry_run, settings)):
            flag = "--cancel" if cancel else "--accept"
            raise InputError(flag, "takes no option for starting a rebuild")
        status = client.cancel_rebuild() if cancel else client.accept_rebuild()
    else:
        build = {"tree": plan.pop("tree", None), "epochs": epochs}
        order = settings | {
            **{name: value for name, value in build.items() if value is not None},
            "tree_options": plan,
            "without": without or None,
            **switches,
        }
        if dry_run:
            preview = client.preview_rebuild(**order)
            if as_json:
                show_json(preview)
            else:
                show(_forecast(preview))
            return
        if without or accept_loss:
            say(_forecast(client.preview_rebuild(**order)))
        if links and not compare:
            say(describe_taxonomy(client.load_taxonomy(links)))
        status = client.rebuild(**order)
    if wait and not cancel:
        status = _follow(client, status)
    if as_json:
        show_json(status)
    else:
        show(_summary(client.model, status))
    if status["state"] == "done" and without:
        _note_rollback(status["counts"])
    if status["state"] == "waiting":
        command = _command_for(client)
        say(f"To go ahead all the same: {command} --accept")
        say(f"To drop it: {command} --cancel")
    if status["state"] not in (("cancelled",) if cancel else ("running", "done", "compared")):
        raise typer.Exit(1)


def _command_for(client: "Client") -> str:
    place = [] if client.url == DEFAULT_URL else ["--url", client.url]
    return shlex.join(["oplt", "rebuild", *place, "--model", client.model])


def _follow(client: "Client", status: dict[str, Any]) -> dict[str, Any]:
    position, last_stage = status["position"], None
    with progress("Rebuilding") as move:
        while status["state"] == "running":
            move(status["progress"], status["stage"])
            if status["stage"] != last_stage and not sys.stderr.isatty():
                say(f"{client.model}: {(last_stage := status['stage'])}")
            time.sleep(_POLL_SECONDS)
            # A replica that lags still reports an earlier rebuild.
            latest = client.rebuild_status()
            if latest["position"] == position:
                status = latest
            elif (latest["position"] or "") > position:
                detail = "A later rebuild has begun, so this one's end is not known."
                raise OpltError(detail, code="rebuild_superseded")
    return status


def _forecast(preview: dict[str, Any]) -> str:
    counts, newly = preview["counts"], preview["newly_left_out"]
    earlier = f", besides {n:,} from before," if (n := counts["left_out"] - newly) else ""
    learned = f"{counts['examples']:,}"
    said = [f"The rebuild leaves out {count_of(newly, 'example')}{earlier} and learns {learned}."]
    if preview["lost_labels"] and not preview["losses"]:
        said.append(f"That leaves {count_of(preview['lost_labels'], 'label')} without examples.")
    return " ".join(said + preview["losses"])


def _summary(model: str, status: dict[str, Any]) -> str:
    if status["state"] == "running":
        return f"{model} is being {'compared with a rebuild' if status['compare'] else 'rebuilt'}."
    comparison = status["comparison"]
    detail = " ".join(filter(None, [status["detail"], comparison and comparison["detail"]]))
    if status["state"] == "compared":
        return f"{model} is unchanged. {detail}"
    if status["state"] == "waiting":
        return f"{model} was not rebuilt: that waits for your consent. {detail}"
    if status["state"] != "done":
        return f"{model} was not rebuilt. {status['detail'] or ''}"
    counts = status["counts"]
    return (
        f"{model} was rebuilt from {count_of(counts['examples'], 'example')}: "
        f"{counts['left_out']:,} left out, {counts['replaced']:,} replaced by later forms, "
        f"{counts['refused']:,} refused. {detail}"
    ).rstrip()


def _note_rollback(counts: dict[str, int]) -> None:
    if counts["repeats"]:
        say(
            f"{count_of(counts['repeats'], 'example')} only repeated earlier ones, which stay. "
            "If a batch was retried, name its first position, its ids or its source."
        )
    if not counts["left_out"]:
        say("No example was left out; check the source, the ids or the positions.")
