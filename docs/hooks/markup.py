"""The pieces of Markdown that the reference is made of."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [" | ".join(" ".join(cell.split()) for cell in row) for row in rows]
    head = [" | ".join(columns), " | ".join("---" for _ in columns)]
    return "\n".join(f"| {line} |" for line in head + lines) if lines else ""


def codes(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def docstring(module: str) -> str:
    """Read from the source, so that the module's own imports need not be installed."""
    return ast.get_docstring(ast.parse(Path(find_spec(module).origin).read_text()))


def sections(package: str, titles: Mapping[str, str], level: int = 2) -> Iterator[str]:
    """Each title as a heading, over the docstrings of the modules that it names."""
    for title, modules in titles.items():
        yield f"{'#' * level} {title}"
        yield from (docstring(f"{package}.{module}") for module in modules.split())
