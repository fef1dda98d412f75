"""Taxonomies: a table of labels and their parents, or a vocabulary's broader links.

A table is CSV or TSV with the columns `label` and `parent`, and perhaps `name`. A label has a row
for each of its parents, and a parent needs no row of its own. A vocabulary is any file with
`broader` links that `oplt vocabulary` reads; a cycle in one is cut, and in a table it is an error.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import chain, product

from oplt.data.concept import Concept
from oplt.data.edits import Taxonomy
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
_Links = dict[str, list[str]]
_Note = Callable[[str], None]


def read_taxonomy(
    file: File, *, encoding: str | None = None, on_note: _Note = warnings.warn
) -> Parents:
    """Read a taxonomy as a tree, in which a label with several parents keeps the first.

    Args:
        file: A path, or a binary stream.
        encoding: The file's. By default it is detected.
        on_note: Called with each guess that was made. By default these are warnings.

    Returns:
        Each label's parent, or None at the top, as `OPLT.plan` takes them.

    Raises:
        FormatError: The file cannot be read, or has a cycle.

    >>> import io
    >>> read_taxonomy(io.BytesIO(b"label,parent\\nrye,bread\\nbread,food\\n"))
    {'rye': 'bread', 'bread': 'food', 'food': None}
    """
    return as_tree(read_links(file, encoding, on_note))


def check_taxonomy(given: object) -> Parents:
    """A caller's mapping, in the form that `read_taxonomy` gives."""
    return as_tree(check_links(given))


def as_tree(taxonomy: Taxonomy) -> Parents:
    parents = {label: next(iter(own), None) for label, own in taxonomy.parents.items()}
    return parents | dict.fromkeys(one for one in parents.values() if one and one not in parents)


def taxonomy_from(given: object) -> Taxonomy:
    """What `load_taxonomy` is given, checked."""
    if isinstance(given, Taxonomy):
        return given
    is_file = isinstance(given, str | os.PathLike) or hasattr(given, "read")
    return read_links(given) if is_file else check_links(given)  # type: ignore[arg-type]


def read_links(file: File, encoding: str | None = None, on_note: _Note = warnings.warn) -> Taxonomy:
    """All of a file's links, and its names."""
    links: _Links = {}
    lines: dict[str, int] = {}
    names: dict[str, str] = {}
    with open_source(file, encoding, on_note) as source:
        if skos.recognises(source.head) or _has_broader(source.head):
            # The choice of display names is of no interest here.
            source.note = lambda remark: None  # type: ignore[method-assign]
            concepts = read_source(source, None)
            if not any(concept.broader for concept in concepts.values()):
                raise source.error(None, "has no broader links, so it is no taxonomy")
            return _of_concepts(concepts)
        for line, label, parent, name in _entries(source):
            check_entry(source, line, label, parent + name)
            lines.setdefault(label, line)
            if parent not in (own := links.setdefault(label, [])) and parent:
                own.append(parent)
            if name:
                names.setdefault(label, name)
        if not links:
            raise source.error(None, "holds no labels")
        if cycle := _find_cycle(links):
            first = min(cycle, key=lines.__getitem__)
            raise source.error(
                lines[first], f"{quoted(first)} is its own ancestor; break the cycle"
            )
        _note_unlisted(source, links, lines)
    return Taxonomy(links, names)


def check_links(given: object, field: str = "taxonomy") -> Taxonomy:
    """A caller's mapping from label to its parent, its parents or None; or to its `Concept`."""
    if not isinstance(given, Mapping):
        raise InputError(field, "must map each label to its parent, a list of them, or None")
    if given and all(isinstance(one, Concept) for one in given.values()):
        return _of_concepts(given)
    links: _Links = {}
    for label, own in given.items():
        entry = entry_field(field, label)
        listed = own if isinstance(own, list | tuple) else [own] * (own is not None)
        name, parents = check_name(entry, label), [check_name(entry, one) for one in listed]
        links[name] = [*dict.fromkeys([*links.get(name, ()), *parents])]
    if cycle := _find_cycle(links):
        raise InputError(entry_field(field, cycle[0]), "is its own ancestor; break the cycle")
    return Taxonomy(links)


def _has_broader(head: list[str]) -> bool:
    for line, delimiter in product(head[:TITLE_LINES], DELIMITERS):
        keys = set(map(column_key, split_line(line, delimiter)))
        if keys & {"broader", "parent"} and keys & {"uri", "label", "id"}:
            return "parent" not in keys
    return False


def _of_concepts(concepts: Mapping[str, Concept]) -> Taxonomy:
    """Published vocabularies have a few cycles, which their users cannot correct. Each is cut."""
    live = {label: one for label, one in concepts.items() if not one.deprecated}
    links = {label: [*dict.fromkeys(one.broader)] for label, one in live.items()}
    while cycle := _find_cycle(links):
        links[cycle[0]].remove(cycle[1])
    return Taxonomy(links, {label: one.name for label, one in live.items() if one.name})


def _find_cycle(links: _Links) -> list[str]:
    """Labels of which each is a child of the next, and the last is the first. Empty if none are."""
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        return [*reversed(error.args[1])]
    return []


def _entries(source: Source) -> Iterator[tuple[int, str, str, str]]:
    table = find_table(source, lambda keys: {"label", "parent"} <= keys)
    if table is None:
        raise source.error(None, "is not a taxonomy: CSV or TSV with the columns label and parent")
    delimiter = table.delimiter
    # Editors strip the tab that ends the line of a label with no parent.
    padding = delimiter * (len(table.keys) - 1) if table.keys[0] == "label" else ""
    lines = ((at, line) for at, line in table.lines if line.strip() != "```")
    padded = ((at, line if delimiter in line else line + padding) for at, line in lines)
    for number, cells in table._replace(lines=padded).rows():
        row = dict(zip(table.keys, cells, strict=False))
        label, parent = without_brackets(row["label"]), without_brackets(row["parent"])
        yield number, label, parent, row.get("name", "")


def _note_unlisted(source: Source, links: _Links, lines: dict[str, int]) -> None:
    """Where the tops have rows of their own, a parent without one is likely misspelt."""
    if not all(links.values()):
        for label, parent in chain.from_iterable(product([y], links[y]) for y in links):
            if parent not in links:
                remark = f"the parent {quoted(parent)} has no row, so it is put at the top"
                source.note(f"line {lines[label]}: {remark}, as any other such parent is")
                return
