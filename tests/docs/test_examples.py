import re

import pytest

from tests.docs.pages import PAGES, blocks, name_of
from tests.docs.reader import follow
from tests.service.processes import ROOT

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@pytest.mark.slow
@every_page
def test_the_examples_run(page, tmp_path):
    follow(page.read_text(), tmp_path, start="." if page.parent == ROOT else "examples")


@every_page
def test_no_example_escapes_without_a_reason(page):
    for block in blocks(page.read_text()):
        assert block.marks.get("not run") != "", f"line {block.line} gives no reason"
        if block.language == "text" and not block.marks:
            command = re.search(r"^(\$ |>>> |oplt |curl |redis-cli )", block.code, re.MULTILINE)
            assert not command, f"line {block.line} holds commands, and is no text"


def test_few_blocks_are_not_run():
    every = [block for page in PAGES for block in blocks(page.read_text())]
    assert sum("not run" in block.marks for block in every) <= len(every) / 4
