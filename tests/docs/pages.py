"""The manual's pages, and the fenced blocks in them. CONTRIBUTING.md lists the marks."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from tests.service.processes import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
_MARK = re.compile(r"<!--\s*(not run|given|output|real output)\b:?(.*?)-->", re.DOTALL)


@dataclass
class Block:
    line: int
    language: str
    code: str
    marks: dict = field(default_factory=dict)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def parse(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks(text):
    """Each block, with the marks that stand right above it."""
    marks = {}
    for token in parse(text):
        if token.type == "html_block":
            marks |= {kind: rest.strip() for kind, rest in _MARK.findall(token.content)}
        elif token.type in ("fence", "code_block"):
            yield Block(token.map[0] + 1, token.info.strip(), token.content, marks)
            marks = {}
        else:
            assert not marks, f"{marks} stands above no block"
