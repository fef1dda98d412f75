"""`oplt inspect`: what is in a model file."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich import filesize

import oplt
from oplt import Node
from oplt.settings import FORESTS, LABEL_TREE_SETTINGS
from oplt_command.files import load_model
from oplt_command.flags import AsJson, ModelFile
from oplt_command.terminal import show, show_json, show_table

_CHILDREN_SHOWN = 16
_NOT_OF_FORESTS = (
    *LABEL_TREE_SETTINGS,
    *("blocks", "temporary_classifiers", "evicted_rows"),
)


def inspect(
    model_file: ModelFile,
    *,
    depth: Annotated[
        int, typer.Option(min=0, max=50, help="How many levels of the tree to show.")
    ] = 1,
    as_json: AsJson = False,
) -> None:
    """Show a model's settings, its size, and the top of its tree.

    --json has the keys settings, recipe, examples, labels, memory_bytes,
    file_bytes and tree, and the fields of oplt.Shape.
    """
    model = load_model(model_file)
    settings = model.settings.to_dict()
    counts = {"examples": model.n_examples, "labels": model.n_labels, **asdict(model.shape)}
    sizes = {"memory_bytes": model.memory_bytes, "file_bytes": model_file.stat().st_size}
    root = model.node()
    if as_json:
        described = {"settings": settings, "recipe": model.recipe.to_dict(), **counts, **sizes}
        show_json(described | {"tree": _subtree(model, root, depth)})
        return
    if is_forest := model.settings.algorithm in FORESTS:
        settings = {name: settings[name] for name in settings if name not in _NOT_OF_FORESTS}
        counts = {name: counts[name] for name in counts if name not in _NOT_OF_FORESTS}
        counts["weights"] = counts.pop("rows")
    else:
        del settings["forest_trees"]
    show("Settings")
    show_table([[f"  {name}", _formatted(value)] for name, value in settings.items()])
    show()
    show("Size")
    shown = counts | {key.removesuffix("_bytes"): filesize.decimal(sizes[key]) for key in sizes}
    show_table([[f"  {key.replace('_', ' ')}", _formatted(value)] for key, value in shown.items()])
    show()
    show(f"{'First tree' if is_forest else 'Tree'}, with the most frequent labels under each node")
    for line in _outline(model, root, depth):
        show(f"  {line}")


def _subtree(model: "oplt.Estimator", node: Node, depth: int) -> dict[str, Any]:
    described: dict[str, Any] = {"id": node.id, "leaves": node.leaves}
    if node.label is not None:
        return described | {"label": str(node.label)}
    described["top_labels"] = [str(label) for label in node.top_labels]
    if depth:
        children = map(model.node, node.children)
        described["children"] = [_subtree(model, child, depth - 1) for child in children]
    return described


def _outline(model: "oplt.Estimator", node: Node, depth: int) -> Iterator[str]:
    labels = node.top_labels[:4] if node.label is None else [node.label]
    names = ", ".join(model.label_info(label).name or str(label) for label in labels)
    leaves = "1 leaf" if node.leaves == 1 else f"{node.leaves:,} leaves"
    yield f"{leaves}: {names}" if node.label is None else names
    if depth:
        children = sorted(map(model.node, node.children), key=lambda child: -child.leaves)
        for child in children[:_CHILDREN_SHOWN]:
            yield from (f"  {line}" for line in _outline(model, child, depth - 1))
        if len(children) > _CHILDREN_SHOWN:
            yield f"  and {len(children) - _CHILDREN_SHOWN:,} more"


def _formatted(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
    return "unset" if value is None else str(value)
