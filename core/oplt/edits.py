"""The changes that can be made to a living model, other than teaching it examples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from oplt.results import Label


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


@dataclass(frozen=True)
class Configure:
    settings: Mapping[str, Any]


LabelEdit = Rename | Merge | Retire | Restore | Vocabulary
Edit = LabelEdit | Configure
