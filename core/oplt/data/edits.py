"""The changes that can be made to a living model, other than teaching it examples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oplt.data.concept import Concept
from oplt.data.results import Label


@dataclass(frozen=True)
class Rename:
    label: Label
    to: Label


@dataclass(frozen=True)
class Merge:
    labels: Iterable[Label]
    into: Label


@dataclass(frozen=True)
class Retire:
    label: Label


@dataclass(frozen=True)
class Restore:
    label: Label


@dataclass(frozen=True)
class Vocabulary:
    names: Mapping[Any, str | None]
    teach: bool = False
    concepts: Mapping[str, Concept] = field(default_factory=dict)
    """Checked already, for the labels of which more is known than `names` says."""

    @classmethod
    def of(cls, concepts: Mapping[str, Concept], teach: bool) -> "Vocabulary":
        names = {label: None if one.deprecated else one.name for label, one in concepts.items()}
        return cls(names, teach, concepts)


@dataclass(frozen=True)
class Taxonomy:
    """It replaces the model's, and is checked already."""

    parents: Mapping[str, Sequence[str]] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    """Display names, for labels that no vocabulary names."""

    def labels(self) -> set[str]:
        return {*self.parents}.union(*self.parents.values())


@dataclass(frozen=True)
class Configure:
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Served:
    """The scores of predictions that people may review, as `ServedScores.take` gives them."""

    counts: Sequence[Sequence[int]]


@dataclass(frozen=True)
class RefitStep:
    """One short step of a refit, if one is due."""


LabelEdit = Rename | Merge | Retire | Restore | Vocabulary | Taxonomy
Edit = LabelEdit | Configure | Served | RefitStep


@dataclass(frozen=True)
class LabelChanges:
    """What the stages are told once the registry is edited. Labels are given by number."""

    edited: Sequence[int]
    """Those that may have gained leaves or names, or been retired or restored."""
    embeddings: Mapping[int, bytes]
    """Of the names in a vocabulary."""
