"""The flags that choose a planner, for `train` and `rebuild`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError
from oplt.data import edits
from oplt.formats.taxonomy import as_tree, read_links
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
    Path | None,
    typer.Option(help="A table of label and parent. Without --tree, it also shapes a new tree."),
]


def read_taxonomy(file: Path | None) -> edits.Taxonomy | None:
    return read_links(file, on_note=say) if file else None


def read_plan(
    tree: str | None, pairs: list[str], taxonomy: edits.Taxonomy | None, *, may_plan: bool = True
) -> dict[str, Any]:
    """The checked arguments of `OPLT.plan`; none if the tree is to grow by itself."""
    tree = tree or ("taxonomy" if taxonomy and may_plan else None)
    if tree is None:
        if pairs:
            raise InputError("--tree-option", "needs --tree")
        return {}
    if tree == "taxonomy" and taxonomy is None:
        raise InputError("--tree taxonomy", "needs --taxonomy FILE")
    options: dict[str, Any] = {}
    value: float | str
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise InputError("--tree-option", "must be NAME=VALUE, as in cluster_size=50")
        with suppress(ValueError):
            value = float(value)
        options[name.replace("-", "_")] = value
    if taxonomy and tree == "taxonomy":
        options["taxonomy"] = as_tree(taxonomy)
    try:
        check_options(tree, options)
    except InputError as error:
        flag = "--tree" if error.field == "tree" else f"--tree-option {error.field}"
        raise InputError(flag, error.rule) from None
    return {"tree": tree, **options}
