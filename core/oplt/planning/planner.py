"""What every planner does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from oplt.errors import InputError
from oplt.settings import Settings, check_value

if TYPE_CHECKING:
    from oplt.planning.history import History

Branch = list["int | Branch"]
"""An inner node: its children, which are labels by number and further branches."""


class Site(NamedTuple):
    """What a planner knows of the tree that it is to fill."""

    arity: int
    root_arity: int
    rng: np.random.Generator
    settings: Settings


def option(default: Any, *, choices: tuple[str, ...] = (), low: float = 0, high: float = 0) -> Any:
    return field(default=default, metadata={"choices": choices, "low": low, "high": high})


@dataclass(frozen=True)
class Planner(ABC):
    """A planner's fields are its options."""

    @property
    def reads_features(self) -> bool:
        return False

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        known = {one.name: one for one in fields(cls)}
        checked = {}
        for key, value in options.items():
            if key not in known:
                mend = f"it has {', '.join(known) or 'none'}"
                raise InputError(ascii(str(key)[:40]), f"is not an option of {name}; {mend}")
            rules, kind = known[key].metadata, str(known[key].type)
            if value is not None:
                checked[key] = check_value(key, kind, rules, value) if rules else value
        return cls(**checked)

    @abstractmethod
    def plan(self, history: "History", site: Site) -> Branch:
        """A root under which each of the history's labels lies once."""
