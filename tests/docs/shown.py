"""Output that a page shows, held against the real thing."""

import re


def check(shown, real, *, whole=False):
    """`...` stands for anything. Spaces and the kind of quotes do not count."""
    pattern = ".*".join(map(re.escape, _plain(shown).split("...")))
    if not (re.fullmatch if whole else re.search)(pattern, _plain(real)):
        raise AssertionError(f"The page shows\n{shown}\nbut the output is\n{real}")


def _plain(text):
    return "".join(text.split()).replace("'", '"')
