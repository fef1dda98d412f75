"""Checks the built site, for `make docs`. Zensical sees no link that docs/hooks/ has written."""

import sys
from functools import cache
from urllib.parse import unquote, urlsplit

from lxml import html

from tests.service.processes import ROOT

SITE = ROOT / "site"


@cache
def parsed(page):
    return html.parse(page)


@cache
def anchors(page):
    return set(parsed(page).xpath("//@id"))


def navigation():
    links = parsed(SITE / "index.html").xpath("//nav//a/@href")
    return {link.removeprefix("./") for link in links}


def faults(page):
    if page.relative_to(SITE).as_posix() not in navigation():
        yield "is not in the navigation"
    for element, _, address, _ in parsed(page).getroot().iterlinks():
        link = urlsplit(unquote(address))
        target = (page.parent / link.path).resolve() if link.path else page
        if link.scheme or link.netloc:
            if element.tag != "a":
                yield f"needs the network for {address}"
        elif not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            yield f"has a broken link to {address}"


if __name__ == "__main__":
    # Only a server shows 404.html, whose links start at its root.
    pages = sorted({SITE / "index.html", *SITE.rglob("*.html")} - {SITE / "404.html"})
    found = [f"{page.relative_to(ROOT)} {fault}" for page in pages for fault in faults(page)]
    sys.exit("\n".join(found) or None)
