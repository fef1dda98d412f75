"""Labels that were read as they stand, but that were probably meant otherwise."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from oplt.formats.source import listed, quoted

_GROUPS_SHOWN = 5


def label_notes(labels: Collection[str]) -> Iterator[str]:
    """What to tell the user of a file's distinct labels.

    >>> print(*label_notes(["Bread", "bread", "cake", "C#"]))
    labels that differ only in case or outer spaces are learned apart: 'Bread', 'bread'
    """
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.strip().casefold()].append(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        shown = "; ".join(map(listed, alike[:_GROUPS_SHOWN]))
        more = f"; and {len(alike) - _GROUPS_SHOWN:,} more" if len(alike) > _GROUPS_SHOWN else ""
        yield f"labels that differ only in case or outer spaces are learned apart: {shown}{more}"
    # doccano joins labels with #. A URI has one too, but does not stand beside its own parts.
    for label in sorted(label for label in labels if "#" in label and "://" not in label):
        parts = label.split("#")
        if all(parts) and (alone := next((part for part in parts if part in labels), None)):
            cause = (
                f"{quoted(label)} is read as one label, though {quoted(alone)} also stands alone"
            )
            yield f"{cause}; in a table, --label-separator '#' splits it"
            break
