"""The Markdown extension that fills in the site's pages.

A line `<!-- generated: NAME -->` becomes what `reference.NAME()` yields, and a line
`<!-- included: FILE -->` becomes that file of the repository's root.
"""

import re
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor

from docs.hooks import reference

_ROOT = Path(__file__).parents[2]
_MARK = re.compile(r"^<!-- (generated|included): (\S+) -->$", re.MULTILINE)
_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
# Above Markdown's own first step, at 30, which normalises white space.
_PRIORITY = 35


class Pages(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(_Marks(md), "marks", _PRIORITY)


class _Marks(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        return _MARK.sub(_filled, "\n".join(lines)).split("\n")


def _filled(mark: re.Match[str]) -> str:
    kind, name = mark.groups()
    if kind == "generated":
        return "\n\n".join(getattr(reference, name)())
    text = (_ROOT / name).read_text().replace("](docs/", "](")
    for file, page in _PAGES.items():
        text = text.replace(f"]({file}", f"]({page}")
    return text
