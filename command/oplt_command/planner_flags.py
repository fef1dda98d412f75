"""The flags that choose a planner, for `train` and `rebuild`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError
from oplt.formats import read_taxonomy
from oplt.planning import PLANNERS, check_options
from oplt_command.terminal import say

Tree = Annotated[
    str | None, typer.Option(help=f"Plan the tree first. One of {', '.join(PLANNERS)}.")
]
TreeOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="An option of the planner. May be repeated."),
]
Taxonomy = Annotated[
    Path | None, typer.Option(help="A table of label and parent, to use as the tree.")
]


def read_plan(tree: str | None, pairs: list[str], taxonomy: Path | None) -> dict[str, Any]:
    """The checked arguments of `OPLT.plan`; none if the tree is to grow by itself."""
    tree = tree or ("taxonomy" if taxonomy else None)
    if tree is None:
        if pairs:
            raise InputError("--tree-option", "needs --tree")
        return {}
    if tree in PLANNERS and (tree == "taxonomy") != (taxonomy is not None):
        raise InputError("--tree taxonomy", "and --taxonomy FILE go together")
    options: dict[str, Any] = {}
    value: float | str
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise InputError("--tree-option", "must be NAME=VALUE, as in cluster_size=50")
        with suppress(ValueError):
            value = float(value)
        options[name.replace("-", "_")] = value
    if taxonomy:
        options["taxonomy"] = read_taxonomy(taxonomy, on_note=say)
    try:
        check_options(tree, options)
    except InputError as error:
        flag = "--tree" if error.field == "tree" else f"--tree-option {error.field}"
        raise InputError(flag, error.rule) from None
    return {"tree": tree, **options}
