"""Annif's short-text TSV: `text⇥<uri> <uri>`, with no header and no quoting.

Everything after the first tab is subjects, with or without angle brackets. If the subjects are
plain words, give `--format annif`. A row without subjects is not labelled yet, and `[]` says that
none applies.

Annif's JSON documents have `text`, `metadata`, `document_id` and `subjects`. They may be the lines
of a file, or the `.json` files of a folder. One without subjects is not labelled yet.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line, mostly
from oplt.formats.source import Source, quoted

OPTIONS = ("no_label",)
DOCUMENT_KEYS = frozenset({"subjects", "document_id", "metadata"})
_URI = re.compile(r"<[^<>]*>|[A-Za-z][\w+.-]*:\S+")


def recognises(head: list[str], options: Options) -> bool:
    # Bare words after a tab could as well be a text after its label, so they need --format.
    subjects = [words for line in head if (words := line.partition("\t")[2].split())]
    subjects = [words for words in subjects if words not in (["[]"], [options.no_label])]
    with_uris = [words for words in subjects if is_uri(words[0])]
    return mostly(head, lambda line: "\t" in line) and 2 * len(with_uris) >= len(subjects) > 0


def parse(source: Source, options: Options) -> Iterator[Record]:
    if options.labelled and source.head and not source.head[0].partition("\t")[2].strip():
        source.note("the first row has no subjects; if it is a title, remove it")
    return line_by_line(source.lines(), partial(_parse_line, options), comments=False)


def from_document(document: dict[str, Any]) -> dict[str, Any]:
    """A JSON document with a request's keys in place of Annif's. Null labels are not known yet.

    >>> from_document({"document_id": "d1", "metadata": {"title": "Rye"}, "subjects": []})
    {'id': 'd1', 'labels': None, 'text': {'title': 'Rye'}}
    """
    data = {key: value for key, value in document.items() if key not in DOCUMENT_KEYS}
    if (document_id := document.get("document_id")) not in (None, ""):
        data.setdefault("id", document_id)
    if (subjects := document.get("subjects")) is not None:
        if "labels" in data:
            raise InputError("subjects", "stands beside labels; keep one of the two")
        if not isinstance(subjects, list) or not all(isinstance(one, dict) for one in subjects):
            raise InputError("subjects", 'must be an array, as in [{"uri": "..."}]')
        labels = [subject.get("uri") or subject.get("label") for subject in subjects]
        if None in labels:
            raise InputError(f"subjects[{labels.index(None)}]", "has no uri")
        data["labels"] = labels or None
    elif document.keys() <= {"text", *DOCUMENT_KEYS} and data.keys() != {"id"}:
        data["labels"] = None
    if metadata := document.get("metadata"):
        if not isinstance(metadata, dict) or not all(type(v) is str for v in metadata.values()):
            raise InputError("metadata", "must be an object of named strings")
        data["text"] = with_metadata(data.get("text") or {}, metadata)
    return data


def with_metadata(text: Any, metadata: dict[str, str]) -> dict[str, Any]:
    """A document's text fields. Two of one name are joined.

    >>> with_metadata("Rye", {"title": "Bread", "text": "loaf"})
    {'text': 'Rye\\nloaf', 'title': 'Bread'}
    """
    fields = text if isinstance(text, dict) else {"text": text} if text else {}
    return fields | {
        name: f"{fields[name]}\n{value}" if name in fields else value
        for name, value in metadata.items()
    }


def split_uris(subjects: str) -> list[str]:
    """URIs separated by white space, each with or without angle brackets.

    >>> split_uris("<gnd:1>\\tgnd:2")
    ['gnd:1', 'gnd:2']
    """
    words = subjects.replace("><", "> <").split()
    others = [word for word in words if not is_uri(word)]
    if others and (len(others) < len(words) or "<" in subjects):
        raise InputError("", f"{quoted(others[0])} stands among the subjects, but is no URI")
    uris = [without_brackets(word) for word in words]
    if "" in uris:
        raise InputError("", "a subject is blank")
    return uris


def is_uri(word: str) -> bool:
    return bool(_URI.fullmatch(word))


def without_brackets(uri: str) -> str:
    return uri[1:-1].strip() if uri.startswith("<") and uri.endswith(">") else uri


def _parse_line(options: Options, line: str) -> Example | None:
    text, tab, subjects = line.partition("\t")
    if options.labelled and not tab:
        raise InputError("", "has no tab between its text and its subjects")
    if subjects.strip() in ("[]", options.no_label):
        return Example(text.strip())
    labels = tuple(dict.fromkeys(split_uris(subjects)))
    return Example(text.strip(), None, labels) if labels or not options.labelled else None
