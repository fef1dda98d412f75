"""What a page points to is there."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, name_of, parse
from tests.service.processes import ROOT

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)
_FOLDERS = r"\.ci|benchmarks|command|core|docker|docs|examples|scripts|service|tests"
# A name in capitals, as in docs/guides/NAME.md, stands for any. "examples/s" is a unit.
_PATH = re.compile(rf"(?<![\w/.-])(?!examples/s\b)(?:{_FOLDERS})/[\w/.*-]*[\w/*]")


def links(page):
    for token in parse(page.read_text()):
        for child in token.children or ():
            if target := child.attrs.get("href") or child.attrs.get("src"):
                yield urlsplit(unquote(target))


def anchors(page):
    """As GitHub makes them."""
    tokens = parse(page.read_text())
    titles = [tokens[n + 1].content for n, one in enumerate(tokens) if one.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def is_broken(link, page):
    target = page.parent / link.path if link.path else page
    if not target.exists():
        return True
    # A generated page has its headings only in the site, whose strict build checks them.
    is_checked = link.fragment and "<!-- generated:" not in target.read_text()
    return bool(is_checked and link.fragment not in anchors(target))


def missing_paths(text):
    patterns = {re.sub(r"\b[A-Z]+(?![A-Za-z])", "*", path) for path in _PATH.findall(text)}
    return sorted(pattern for pattern in patterns if not any(ROOT.glob(pattern)))


@every_page
def test_links_lead_somewhere(page):
    assert not [link.geturl() for link in links(page) if not link.scheme and is_broken(link, page)]


@every_page
def test_named_paths_exist(page):
    assert not missing_paths(page.read_text())


def test_pages_that_the_code_names_exist():
    patterns = "*/oplt*/**/*.py", "benchmarks/*.py", "docker/**/*.yaml"
    text = " ".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    named = set(re.findall(r"docs/[\w/-]+\.md", text))
    assert named
    assert not missing_paths(" ".join(named))


def test_a_missing_path_or_anchor_is_noticed():
    assert missing_paths("`core/oplt/absent.py`, docs/NAME.md.") == ["core/oplt/absent.py"]
    assert is_broken(urlsplit("docs/design.md#absent"), ROOT / "README.md")


def test_the_readme_lists_every_page():
    listed = {link.path for link in links(ROOT / "README.md")}
    written = [*ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")]
    own = [page for page in written if "<!-- included:" not in page.read_text()]
    assert not {*map(name_of, own)} - listed
