"""A model's settings, under the names that Python, HTTP and the command share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from oplt.data.checked import Checked, checked
from oplt.data.concept import is_language
from oplt.data.families import Families, families_of, parse_families
from oplt.data.layout import parse_layout
from oplt.errors import ConflictError, InputError

# Each is a module of `oplt.label_tree.growth`. They are named here, which loads no kernels.
GROWTH_POLICIES = ("greedy", "random", "root", "leaf", "cpet")
SET_COSTS = ("f1", "jaccard", "hamming")
FORESTS = ("fastxml", "pfastrexml", "swiftxml", "craftml")
_PINS = tuple(
    f"encoder_{pin}" for pin in ("revision", "pooling", "prompt", "languages", "checksum")
)
_OF_ENCODERS = ("encoder", *_PINS, "embedding_size")
# A model refuses the settings of the other kind, so that none seems to have an effect.
LABEL_TREE_SETTINGS = (
    *("preset", "growth", "arity", "learner", "storage", "trees", "regularization"),
    *("learning_rate", "search_limit", "families", *_OF_ENCODERS),
)
_INSTEAD = {"trees": "a forest has forest_trees", "forest_trees": "a label tree has trees"}


def unused_settings(algorithm: object) -> tuple[str, ...]:
    return LABEL_TREE_SETTINGS if algorithm in FORESTS else ("forest_trees",)


_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@dataclass(frozen=True, kw_only=True)
class Settings(Checked):
    """Checked settings. Each field's `metadata` has its help text, its choices and its range.

    >>> Settings(max_memory="500MB").max_memory
    500000000
    >>> Settings(arity=1)
    Traceback (most recent call last):
    oplt.errors.InputError: arity: must be an integer from 2 to 10000
    """

    preset: str = checked(
        "accurate",
        "Of a label tree: accurate adds past examples and a ranker; fast is the tree alone.",
        choices=("accurate", "fast"),
    )
    growth: str = checked("greedy", "Where the tree puts a new label.", choices=GROWTH_POLICIES)
    arity: int | None = checked(
        None,
        "The most children of a node. Unset, it is 14, with a wider root, or 2 for cpet.",
        low=2,
        high=10_000,
    )
    learner: str = checked("arow", "The node learner.", choices=("arow", "adagrad"))
    storage: str = checked(
        "compact",
        "16-bit weights, or exact 32-bit ones, which take about five times the memory.",
        choices=("compact", "exact"),
    )
    one_label: bool = checked(False, "Each example has one label or none; scores sum to at most 1.")
    families: str = checked(
        "",
        "Families of labels, as in queue=exactly_one,priority=at_most_one,tags=any. The label "
        "queue:billing is of the family queue.",
    )
    trees: int = checked(1, "How many differently grown trees to average.", low=1, high=16)
    max_memory: int = checked(
        2 * 10**9,
        "The model's ceiling in bytes, or a size such as 500MB.",
        low=10**6,
        high=10**11,
        live=True,
    )
    max_labels: int = checked(
        2_000_000, "Past this many labels, new ones are refused.", low=1, high=10**8, live=True
    )
    seed: int = checked(0, "The seed of every random choice.", low=0, high=2**32 - 1)
    regularization: float | None = checked(
        None,
        "λ of arow (0.6 if unset) or ε of adagrad (0.01). Raise it for noisy data.",
        low=1e-4,
        high=1e3,
    )
    learning_rate: float | None = checked(
        None,
        "η of the node learner. Unset, it is 0.55 for arow and 1 for adagrad.",
        low=1e-4,
        high=1e2,
    )
    search_limit: int | None = checked(
        None,
        "Nodes that a search opens before it settles. Unset, it is 300 with fast; otherwise up to "
        "64, and the search is less exact.",
        low=1,
        high=10**9,
        live=True,
    )
    sample_every: int = checked(
        16,
        "One example in this many is predicted before it is learned, and so is each partial one. "
        "0 turns calibration off. A forest heeds only whether it is 0.",
        low=0,
        high=10**6,
        live=True,
    )
    costs: str = checked(
        "f1",
        "The costs for which it learns to choose sets: f1, jaccard or hamming, split by commas.",
        live=True,
    )
    closed_vocabulary: bool = checked(
        False, "Refuse labels that are neither known nor in the vocabulary.", live=True
    )
    field_weights: str = checked("", "How much fields and features count, as in title=2,body=0.5.")
    strip_html: bool = checked(False, "Read texts as HTML: drop the markup, and decode entities.")
    teach_names: bool = checked(
        True, "Whether a vocabulary's new labels learn their names, unless told.", live=True
    )
    names_as_labels: str = checked(
        "resolve",
        "When feedback gives a label's name: take that label, refuse it, or make a new one.",
        choices=("resolve", "refuse", "new"),
        live=True,
    )
    broader_labels: str = checked(
        "auto",
        "A label with others beneath it is a branch, which stands for one of them, or its own "
        "label too. With auto, a taxonomy's are branches, and a vocabulary's are their own.",
        choices=("auto", "branch", "own"),
        live=True,
    )
    encoder: str | None = checked(
        None,
        "A sentence encoder: a Hugging Face name, or a folder. It needs the extra embeddings.",
        live=True,
    )
    encoder_revision: str | None = checked(
        None, "The encoder's commit on Hugging Face. It is filled in.", live=True
    )
    encoder_pooling: str | None = checked(
        None, "How it joins its tokens, such as mean, cls or lasttoken. It is filled in if known."
    )
    encoder_prompt: str | None = checked(
        None, "What it needs before each text, such as 'query: '. It is filled in if known."
    )
    encoder_languages: str | None = checked(
        None,
        "Those that it knows, as in en,de, or any. Other texts go by their words. It is filled in.",
        live=True,
    )
    encoder_checksum: str | None = checked(None, "Of the encoder's files. It is filled in.")
    embedding_size: int | None = checked(
        None, "The length of an embedding. Set it alone to send your own.", low=2, high=4096
    )
    algorithm: str = checked(
        "oplt", "A label tree, or a forest over examples.", choices=("oplt", *FORESTS)
    )
    forest_trees: int = checked(50, "How many trees a forest has.", low=1, high=1000)
    table_layout: str = checked(
        "",
        "The flags by which its tables are read unless others are given. Learning a table sets it.",
        live=True,
    )

    def __post_init__(self) -> None:
        if isinstance(self.max_memory, str):
            object.__setattr__(self, "max_memory", parse_size("max_memory", self.max_memory))
        object.__setattr__(self, "costs", _check_costs(self.costs))
        if isinstance(weights := self.field_weights, Mapping):
            weights = ",".join(f"{name}={weight}" for name, weight in weights.items())
            object.__setattr__(self, "field_weights", weights)
        parse_weights(weights)
        parse_layout(self.table_layout)
        declared = (f"{name}={rule}" for name, rule in parse_families(self.families))
        object.__setattr__(self, "families", ",".join(declared))
        super().__post_init__()
        self._check_kind()

    @property
    def label_families(self) -> Families | None:
        """The setting `families` as the model reads it, or None if it has none."""
        return families_of(self.families, self.one_label) if self.families else None

    def _check_kind(self) -> None:
        is_forest = self.algorithm in FORESTS
        for name in unused_settings(self.algorithm):
            if getattr(self, name) != getattr(Settings, name):
                kind = "label trees" if is_forest else "forests"
                advice = _INSTEAD.get(name, "leave it at its default")
                raise ConflictError(name, f"is a setting of {kind} only; {advice}")
        if (families := self.label_families) and families.memory_share(self.max_memory) < 10**6:
            raise InputError("max_memory", f"must be {len(families.all) + 1} MB for these families")
        for name in () if self.encoder or self.embedding_size else _PINS:
            if getattr(self, name):
                raise InputError(name, "needs an encoder; leave it out")
        if not all(map(is_language, (self.encoder_languages or "any").split(","))):
            raise InputError("encoder_languages", "must be codes such as en,de, or any")
        if self.embedding_size and self.preset != "accurate":
            field = "encoder" if self.encoder else "embedding_size"
            raise InputError(field, "needs the preset accurate")

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Settings":
        """Check decoded JSON.

        Args:
            data: Settings by name. Those left out have their default.

        >>> Settings.from_dict({"tres": 2})
        Traceback (most recent call last):
        oplt.errors.InputError: 'tres': is not a setting; did you mean trees?
        """
        cls.check_names(data, "a setting")
        return cls(**data)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with changes. With another kind of algorithm, those of the old kind are unset.

        Args:
            changes: Settings by name.

        >>> Settings(preset="fast").changed({"algorithm": "craftml"}).preset
        'accurate'
        """
        is_forest = changes.get("algorithm", self.algorithm) in FORESTS
        # Neither an encoder nor families are given up unasked.
        of_trees = set(LABEL_TREE_SETTINGS) - {*_OF_ENCODERS, "families"}
        unset = of_trees if is_forest else {"forest_trees"}
        kept = {name: value for name, value in self.to_dict().items() if name not in unset}
        return self.from_dict(kept | dict(changes))

    def to_dict(self) -> dict[str, Any]:
        """Every setting by name, as JSON.

        >>> Settings(trees=2).to_dict()["trees"]
        2
        """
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


def parse_weights(text: object) -> dict[str, float]:
    """The setting `field_weights`, by name.

    >>> parse_weights("title=2, body=0.5")
    {'title': 2.0, 'body': 0.5}
    """
    parts = filter(str.strip, text.split(",")) if isinstance(text, str) else [""]
    matches = [re.fullmatch(r"\s*(\S.*?)\s*=\s*(\d*\.?\d+)\s*", part) for part in parts]
    if not all(match and 0.01 <= float(match[2]) <= 100 for match in matches):
        raise InputError("field_weights", "must be like title=2,body=0.5, each from 0.01 to 100")
    return {match[1]: float(match[2]) for match in matches if match}


def _check_costs(value: object) -> str:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(name in SET_COSTS for name in names):
        raise InputError("costs", f"must be some of {', '.join(SET_COSTS)}, split by commas")
    return ",".join(cost for cost in SET_COSTS if cost in names)
