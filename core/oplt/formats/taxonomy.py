"""Taxonomies: a table of labels and their parents, or a vocabulary's broader links."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import product

from oplt.data.concept import Concept
from oplt.data.example import check_name, entry_field
from oplt.errors import InputError
from oplt.formats import skos
from oplt.formats.annif import without_brackets
from oplt.formats.source import File, Source, open_source, quoted
from oplt.formats.tables import (
    DELIMITERS,
    TITLE_LINES,
    check_entry,
    column_key,
    find_table,
    split_line,
)
from oplt.formats.vocabulary import read_source

Parents = dict[str, str | None]


def read_taxonomy(
    file: File, *, encoding: str | None = None, on_note: Callable[[str], None] = warnings.warn
) -> Parents:
    """Read CSV or TSV with the columns `label` and `parent`. A parent needs no row of its own.

    Or read the `broader` links of a vocabulary. Of several, a label keeps the first.

    Args:
        file: A path, or a binary stream.
        encoding: The file's. By default it is detected.
        on_note: Called with each guess that was made. By default these are warnings.

    Returns:
        Each label's parent, or None at the top, as `OPLT.plan` takes them.

    Raises:
        FormatError: The file cannot be read, or gives a label two parents or a cycle.

    >>> import io
    >>> read_taxonomy(io.BytesIO(b"label,parent\\nrye,bread\\nbread,food\\n"))
    {'rye': 'bread', 'bread': 'food', 'food': None}
    """
    parents: Parents = {}
    lines: dict[str, int] = {}
    with open_source(file, encoding, on_note) as source:
        if skos.recognises(source.head) or _has_broader(source.head):
            # The choice of display names is of no interest here.
            source.note = lambda remark: None  # type: ignore[method-assign]
            concepts = read_source(source, None)
            if not any(concept.broader for concept in concepts.values()):
                raise source.error(None, "has no broader links, so it is no taxonomy")
            return _first_parents(concepts)
        for line, label, parent in _entries(source):
            check_entry(source, line, label, parent)
            first = lines.setdefault(label, line)
            if parents.setdefault(label, parent or None) != (parent or None):
                cause = f"gives {quoted(label)} a second parent; keep this line or line {first}"
                raise source.error(line, cause)
        if not parents:
            raise source.error(None, "holds no labels")
        if (label_in_cycle := next(_in_cycles(parents), None)) is not None:
            cause = f"{quoted(label_in_cycle)} is its own ancestor; break the cycle"
            raise source.error(lines[label_in_cycle], cause)
        _note_unlisted(source, parents, lines)
    return _with_tops(parents)


def check_taxonomy(given: object) -> Parents:
    """A caller's mapping from label to parent, in the form that `read_taxonomy` gives."""
    if not isinstance(given, Mapping):
        raise InputError("taxonomy", "must map each label to its parent, or to None")
    if given and all(isinstance(one, Concept) for one in given.values()):
        return _first_parents(given)
    parents: Parents = {}
    for label, parent in given.items():
        field = entry_field("taxonomy", label)
        above = None if parent is None else check_name(field, parent)
        if parents.setdefault(check_name(field, label), above) != above:
            raise InputError(field, "has a second parent; keep one")
    if (label := next(_in_cycles(parents), None)) is not None:
        raise InputError(entry_field("taxonomy", label), "is its own ancestor; break the cycle")
    return _with_tops(parents)


def _has_broader(head: list[str]) -> bool:
    for line, delimiter in product(head[:TITLE_LINES], DELIMITERS):
        keys = set(map(column_key, split_line(line, delimiter)))
        if keys & {"broader", "parent"} and keys & {"uri", "label", "id"}:
            return "parent" not in keys
    return False


def _first_parents(concepts: Mapping[str, Concept]) -> Parents:
    """Published vocabularies have a few cycles, which their users cannot correct. Each is cut."""
    live = {label: one for label, one in concepts.items() if not one.deprecated}
    parents = {label: next(iter(one.broader), None) for label, one in live.items()}
    for label in list(_in_cycles(parents)):
        parents[label] = None
    return _with_tops(parents)


def _with_tops(parents: Parents) -> Parents:
    tops = (parent for parent in parents.values() if parent is not None and parent not in parents)
    return parents | dict.fromkeys(tops)


def _in_cycles(parents: Parents) -> Iterator[str]:
    """A label of each cycle. Each label is walked through once."""
    walks: dict[str, int] = {}
    for walk, start in enumerate(parents):
        label: str | None = start
        while label is not None and label not in walks:
            walks[label], label = walk, parents.get(label)
        if label is not None and walks[label] == walk:
            yield label


def _entries(source: Source) -> Iterator[tuple[int, str, str]]:
    table = find_table(source, lambda keys: {"label", "parent"} <= keys)
    if table is None:
        raise source.error(None, "is not a taxonomy: CSV or TSV with the columns label and parent")
    label, parent = table.keys.index("label"), table.keys.index("parent")
    delimiter = table.delimiter
    # Editors strip the tab that ends the line of a label with no parent.
    padding = delimiter * (len(table.keys) - 1) if label == 0 else ""
    padded = ((at, line if delimiter in line else line + padding) for at, line in table.lines)
    for number, cells in table._replace(lines=padded).rows():
        yield number, without_brackets(cells[label]), without_brackets(cells[parent])


def _note_unlisted(source: Source, parents: Parents, lines: dict[str, int]) -> None:
    """Where the tops have rows of their own, a parent without one is likely misspelt."""
    if None in parents.values():
        for label, parent in parents.items():
            if parent is not None and parent not in parents:
                remark = f"the parent {quoted(parent)} has no row, so it is put at the top"
                source.note(f"line {lines[label]}: {remark}, as any other such parent is")
                return
