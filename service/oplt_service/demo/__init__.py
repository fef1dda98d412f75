"""The example set of `oplt serve --demo`: tickets of an imaginary office's help desk.

A language model wrote the tickets and chose their labels, so the set is model-labelled. It gives a
first visit something to try, and is no benchmark.
"""

import random
from importlib.resources import files

from oplt import Example


def examples() -> list[Example]:
    """The same examples in the same order each time. Their ids make a second sending harmless."""
    lines = files(__name__).joinpath("tickets.tsv").read_text("utf-8").splitlines()[1:]
    tickets = [
        Example(text, labels=tuple(labels.split(",")), id=f"demo-{number}", source="demo")
        for number, (labels, text) in enumerate((line.split("\t") for line in lines), 1)
    ]
    # The file is grouped by topic, which as a stream would be one drift after another.
    random.Random(0).shuffle(tickets)
    return tickets
