"""A model's vocabulary: what it says of each label, and which labels have a given name."""

import unicodedata
from collections.abc import Iterable
from threading import Lock

import numpy as np
import orjson

from oplt.data.concept import Concept

_DETAILS = ("names", "synonyms", "description", "notation", "broader")


def pack_details(concept: Concept | None) -> str:
    """All but the display name, as JSON; empty if there is no more to say."""
    details = concept and {name: value for name in _DETAILS if (value := getattr(concept, name))}
    return orjson.dumps(details).decode() if details else ""


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Concepts:
    """Details are kept as text: a million records would make each garbage collection slow."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        """The display names."""
        self.details: dict[str, str] = {}
        self.replacements: dict[str, str] = {}
        """For a deprecated label, the one that took its place."""
        self._unindexed: list[str] = []
        self._indexed: list[str] = []
        self._hashes, self._places = np.zeros((2, 0), np.int64)
        """The hash of every name, sorted, and its label's place in `_indexed`. Some are stale."""
        self._indexing = Lock()
        self._puts = 0
        self._languages: tuple[int, dict[str, int]] = -1, {}

    def fill(self, names: Iterable[tuple[str, str]], details: Iterable[tuple[str, str]]) -> None:
        """As `put` for each, when there are none yet."""
        self.names.update(names)
        self.details.update(details)
        self._unindexed += self.names
        self._puts += 1

    def get(self, label: str) -> Concept:
        details = orjson.loads(self.details.get(label, "{}"))
        for name in details.keys() & {"synonyms", "broader"}:
            details[name] = tuple(details[name])
        return Concept(self.names.get(label), **details, replaced_by=self.replacements.get(label))

    def has(self, label: str, name: str, details: str) -> bool:
        return self.names.get(label) == name and self.details.get(label, "") == details

    def put(self, label: str, name: str, details: str) -> None:
        if details:
            self.details[label] = details
        else:
            self.details.pop(label, None)
        self.names[label] = name
        self._unindexed.append(label)
        self._puts += 1

    def all_names(self, label: str) -> list[str]:
        if label in self.details:
            return self.get(label).all_names()
        return [self.names[label]] if label in self.names else []

    def successor(self, label: str) -> str:
        """The end of its chain of replacements. A label whose chain is a circle has none."""
        chain, last = {label}, label
        while (following := self.replacements.get(last)) is not None:
            if following in chain:
                return label
            chain.add(last := following)
        return last

    def named(self, name: str) -> list[tuple[bool, str]]:
        """`(is_synonym, label)` for each label that has this name, ignoring case."""
        wanted, found = _folded(name), []
        with self._indexing:
            self._index()
            start, stop = (self._hashes.searchsorted(hash(wanted), at) for at in ("left", "right"))
            labels = {self._indexed[place] for place in self._places[start:stop]}
        for label in labels:
            concept = self.get(label)
            if wanted in map(_folded, [concept.name or "", *concept.names.values()]):
                found.append((False, label))
            elif wanted in map(_folded, concept.synonyms):
                found.append((True, label))
        return found

    def languages(self) -> dict[str, int]:
        """Each language in which some label has a name, with the number of display names in it."""
        puts, kept = self._puts, self._languages
        if kept[0] != puts:
            shown: dict[str, int] = {}
            for label, details in self.details.copy().items():
                for code, name in orjson.loads(details).get("names", {}).items():
                    shown[code] = shown.get(code, 0) + (name == self.names.get(label))
            kept = self._languages = puts, dict(sorted(shown.items()))
        return kept[1]

    def _index(self) -> None:
        """Most models are never asked for a name, so the index waits until one is."""
        if not (count := len(self._unindexed)):
            return
        labels, hashes, places = self._unindexed[:count], [], []
        for place, label in enumerate(labels, len(self._indexed)):
            for name in self.all_names(label):
                hashes.append(hash(_folded(name)))
                places.append(place)
        keys = np.append(self._hashes, np.array(hashes, np.int64))
        order = keys.argsort(kind="stable")
        self._hashes, self._places = keys[order], np.append(self._places, places)[order]
        self._indexed += labels
        del self._unindexed[:count]
