"""What commands say of a vocabulary or a taxonomy that they load."""

from collections.abc import Mapping
from itertools import islice
from typing import Annotated

import typer

from oplt.data.editions import Edition
from oplt_command.terminal import count_of, say

Teach = Annotated[
    bool | None,
    typer.Option(
        "--teach/--no-teach",
        help="Teach each new label its names. By default as the setting teach_names says.",
    ),
]
_SHOWN = 5


def describe_edition(edition: Edition) -> None:
    """Say what a vocabulary changes, with the first few labels of each kind."""
    renamed = (f"{old!r} to {new!r}" for old, new in edition.renamed.values())
    deprecated = (
        repr(y) + (f" for {new!r}" if new else "") for y, new in edition.deprecated.items()
    )
    for verb, count, examples in (
        ("Adds", len(edition.added), map(repr, edition.added)),
        ("Renames", len(edition.renamed), renamed),
        ("Changes the details of", len(edition.changed), map(repr, edition.changed)),
        ("Deprecates", len(edition.deprecated), deprecated),
        ("No longer lists", len(edition.dropped), map(repr, edition.dropped)),
    ):
        if count:
            shown = ", ".join(islice(examples, _SHOWN)) + ", ..." * (count > _SHOWN)
            say(f"{verb} {count_of(count, 'label')}: {shown}")
    warn_if_unrelated(edition)


def warn_if_unrelated(edition: Edition) -> None:
    if edition.is_unrelated:
        matched = f"only {edition.matched:,} of {count_of(edition.compared, 'label')} of the model"
        say(f"The vocabulary lists {matched}. Is it the right one, with ids in the same form?")


def describe_taxonomy(counts: Mapping[str, int]) -> str:
    """From the counts that `load_taxonomy` gives."""
    matched, compared = counts["matched"], counts["compared"]
    said = f"The taxonomy has {count_of(counts['labels'], 'label')}, {counts['broader']:,} broader."
    if compared:
        said += f" It has {matched:,} of the model's {count_of(compared, 'label')}."
    return said + " Are its ids in the same form?" * (compared > 0 and not matched)
