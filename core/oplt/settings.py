"""A model's settings, under the names that Python, HTTP and the command share."""

import difflib
import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from oplt.errors import InputError

# Each is a module of `oplt.growth`. They are named here, which loads no kernels.
GROWTH_POLICIES = ("greedy", "random", "root", "leaf", "cpet")
SET_COSTS = ("f1", "jaccard", "hamming")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def _setting(
    default: Any,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    low: float | None = None,
    high: float | None = None,
    live: bool = False,
) -> Any:
    """`live` marks a setting that may change after the model has learned."""
    rules = {"help": help, "choices": choices, "low": low, "high": high, "live": live}
    return field(default=default, metadata=rules)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked settings. Each field's `metadata` has its help text, its choices and its range.

    >>> Settings(max_memory="500MB").max_memory
    500000000
    >>> Settings(arity=1)
    Traceback (most recent call last):
    oplt.errors.InputError: arity: must be an integer from 2 to 10000
    """

    growth: str = _setting("greedy", "Where the tree puts a new label.", choices=GROWTH_POLICIES)
    arity: int | None = _setting(
        None, "The most children of a node. Unset, it follows the policy.", low=2, high=10_000
    )
    learner: str = _setting("arow", "The node learner.", choices=("arow", "adagrad"))
    storage: str = _setting(
        "compact", "16-bit or exact 32-bit weights.", choices=("compact", "exact")
    )
    one_label: bool = _setting(False, "Each example has exactly one label; scores sum to 1.")
    trees: int = _setting(1, "How many differently grown trees to average.", low=1, high=16)
    max_memory: int = _setting(
        2 * 10**9,
        "The model's ceiling in bytes, or a size such as 500MB.",
        low=10**6,
        high=10**11,
        live=True,
    )
    max_labels: int = _setting(
        2_000_000, "Past this many labels, new ones are refused.", low=1, high=10**8, live=True
    )
    seed: int = _setting(0, "The seed of every random choice.", low=0, high=2**32 - 1)
    regularization: float | None = _setting(
        None, "λ of arow, ε of adagrad. Unset, it follows the learner.", low=1e-4, high=1e3
    )
    learning_rate: float | None = _setting(
        None, "η of the node learner. Unset, it follows the learner.", low=1e-4, high=1e2
    )
    search_limit: int = _setting(
        300, "Nodes that a search opens before it settles.", low=1, high=10**9, live=True
    )
    sample_every: int = _setting(
        16,
        "One example in this many is predicted before it is learned, to calibrate. 0: none.",
        low=0,
        high=10**6,
        live=True,
    )
    costs: str = _setting(
        "f1",
        "The costs for which it learns to choose sets: f1, jaccard or hamming, split by commas.",
        live=True,
    )
    closed_vocabulary: bool = _setting(
        False, "Refuse labels that are neither known nor in the vocabulary.", live=True
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is None and setting.default is None:
                continue
            if setting.name == "max_memory" and isinstance(value, str):
                value = parse_size("max_memory", value)
            if setting.name == "costs":
                checked = _check_costs(value)
            else:
                checked = check_value(setting.name, str(setting.type), setting.metadata, value)
            object.__setattr__(self, setting.name, checked)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Settings":
        """Check decoded JSON. Settings left out have their default."""
        names = [setting.name for setting in fields(cls)]
        for name in data:
            if name not in names:
                near = difflib.get_close_matches(str(name)[:40], names, n=1)
                mend = f"did you mean {near[0]}?" if near else f"they are {', '.join(names)}"
                raise InputError(ascii(str(name)[:40]), f"is not a setting; {mend}")
        return cls(**data)

    def to_dict(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}


def parse_size(name: str, text: str) -> int:
    """Bytes from a size as people write it.

    >>> parse_size("max_memory", "1.5 GB"), parse_size("max_memory", "2MiB")
    (1500000000, 2097152)
    """
    match = re.fullmatch(r"\s*(\d{1,15}(?:\.\d{1,9})?)\s*((?:[kmgt]i?)?)b?\s*", text.lower())
    if not match:
        raise InputError(name, 'must be a number of bytes, or a size such as "500MB"')
    return round(float(match[1]) * _UNITS[match[2]])


def _check_costs(value: object) -> str:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(name in SET_COSTS for name in names):
        raise InputError("costs", f"must be some of {', '.join(SET_COSTS)}, split by commas")
    return ",".join(cost for cost in SET_COSTS if cost in names)


def check_value(name: str, kind: str, rules: Mapping[str, Any], value: Any) -> Any:
    if rules["choices"]:
        if not isinstance(value, str) or value not in rules["choices"]:
            raise InputError(name, f"must be one of {', '.join(rules['choices'])}")
        return value
    if "bool" in kind:
        if not isinstance(value, bool):
            raise InputError(name, "must be true or false")
        return value
    low, high, whole = rules["low"], rules["high"], "int" in kind
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high) or (whole and value != math.floor(value)):
        noun = "an integer" if whole else "a number"
        raise InputError(name, f"must be {noun} from {low} to {high}")
    return int(value) if whole else float(value)
