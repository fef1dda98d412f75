"""The MkDocs hook: it adds the pages that lie outside docs/, and fills in the reference."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from docs.hooks import reference

_ROOT = Path(__file__).parents[2]
_OUTSIDE = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, page in _OUTSIDE.items():
        text = (_ROOT / source).read_text().replace("](docs/", "](")
        for name, moved in _OUTSIDE.items():
            text = text.replace(f"]({name}", f"]({moved}")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """A line `<!-- generated: NAME -->` becomes what `reference.NAME()` yields."""
    return re.sub(
        r"^<!-- generated: (\w+) -->$",
        lambda mark: "\n\n".join(getattr(reference, mark[1])()),
        markdown,
        flags=re.MULTILINE,
    )
