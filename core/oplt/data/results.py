"""The records that a model hands back. They are no tuples, so that they can gain fields."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from oplt.data.example import PERSON
from oplt.errors import InputError

Label = str | int
Ranking = list[tuple[Label, float]]
Progress = Callable[[int, int], None]
"""It is told how many parts are done, and of how many."""

# How many a `Node` and an `Explanation` list.
TOP_LABELS, _TOP_FEATURES = 5, 10
MOST_DISAGREEMENTS = 100


@dataclass(frozen=True, slots=True)
class Trial:
    """A prediction made for an example just before it was learned."""

    index: int
    """That of the example in its batch."""
    scores: list[float]
    """The scores of the best labels, best first, as a user would have seen them."""
    hits: list[bool]
    """Whether each of those labels applied."""
    true_labels: int
    """How many labels applied, listed or not."""


@dataclass(frozen=True, slots=True)
class Learned:
    """What became of a batch of examples."""

    refused: dict[int, InputError]
    """Why an example was left out, by its index. It changed nothing."""
    trials: list[Trial]
    introduced: list[int]
    """For each new label, the index of the example that brought it."""
    collapses: list[int] = field(default_factory=list)
    """The indexes of the examples at which the model was found to be far worse than its scores."""
    places: dict[int, int | None] = field(default_factory=dict)
    """By index, for each example that was ranked first, partial or not: the place of its best
    label, from 0. None if no label of it was a candidate."""
    outranked: list[int] = field(default_factory=list)
    """The indexes of a machine's examples that were left out, as people had answered them."""

    @property
    def left_out(self) -> dict[int, InputError | None]:
        """`refused`, and None for each example that is `outranked`."""
        return dict.fromkeys(self.outranked) | self.refused


@dataclass(frozen=True, slots=True)
class AtThreshold:
    """What accepting each of an input's five best labels that reaches a score would give."""

    threshold: float
    precision: float | None
    precision_interval: tuple[float, float] | None
    recall: float | None
    coverage: float
    """The share of inputs that get a label."""


@dataclass(frozen=True, slots=True)
class Disagreement:
    """A label that a machine systematically gives where people give another."""

    machine: Label
    people: Label
    examples: int
    """How many of the machine's the model has learned under the people's label."""


@dataclass(frozen=True, slots=True)
class Assessment:
    """How good a model now is, estimated from its calibrated scores on recent inputs.

    The figures are None if it cannot know: with few `examples`, while it `is_unchecked`, or under
    selective feedback if it has not been told what it served. Intervals are of 95%.
    """

    examples: int
    """Those that it predicted before it learned them."""
    fair_examples: int
    """How many fairly drawn ones those are worth."""
    knows_traffic: bool
    """Whether the inputs are those that it served, and not only those that got feedback."""
    is_selective: bool
    """Whether right and wrong answers seem to get feedback at different rates."""
    p_at_1: float | None = None
    p_at_1_interval: tuple[float, float] | None = None
    p_at_5: float | None = None
    recall_at_5: float | None = None
    thresholds: list[AtThreshold] = field(default_factory=list)
    feedback_rates: tuple[float, float] | None = None
    """The shares of right and of wrong answers that get feedback."""
    is_unchecked: bool = False
    """Whether feedback lately judges none of its best labels, and gives ones that rank low."""
    labelled_by: str = PERSON
    """With `"machine"`, people have given too few answers, and the figures are only agreement."""
    disagreements: list[Disagreement] = field(default_factory=list)
    """Those with the most examples first."""


@dataclass(frozen=True, slots=True)
class LabelInfo:
    label: Label
    name: str | None
    """The display name that a vocabulary gave."""
    examples: int
    retired: bool


@dataclass(frozen=True, slots=True)
class Node:
    """A node of the label tree."""

    id: int
    parent: int | None
    label: Label | None
    """Set on a leaf."""
    leaves: int
    children: list[int]
    top_labels: list[Label]
    """The most frequent labels under the node, which say what it is about."""


@dataclass(frozen=True, slots=True)
class Shape:
    """The size of the label tree. With several trees, counts are summed."""

    nodes: int
    depth: int
    mean_depth: float
    blocks: int
    rows: int
    temporary_classifiers: int
    evicted_rows: int


@dataclass(frozen=True, slots=True)
class Section:
    """A part of a long text in which a label was found."""

    field: str | None
    """Its name, if the text has fields."""
    start: int
    end: int
    """It is `text[start:end]`. With `strip_html`, that is the text without its markup."""
    page: int | None
    """The one on which it starts, from 1, if form feeds separate pages, as in a PDF's text."""
    score: float
    """The label's score for this section alone."""
    excerpt: str
    """Its first words."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a label scored as it did."""

    features: list[tuple[str, float]]
    """The words and features that raised it, strongest first, with what each added."""
    path: list[tuple[int, float]]
    """The nodes from the root to its leaf, each with its own factor of the tree's score."""
    neighbours: list[tuple[str, float]] = field(default_factory=list)
    """The ids of the nearest remembered examples that have the label, with their cosines."""
    sections: list[Section] = field(default_factory=list)
    """Where a long text has the label, best first. The fields above are then those of the best."""


def strongest_features(
    names: Iterable[str | None], effects: Iterable[float]
) -> list[tuple[str, float]]:
    """For `Explanation.features`: the names whose summed effect is above 0, strongest first.

    >>> strongest_features(["rye", None, "tea", "rye"], [0.25, 1.0, -1.0, 0.5])
    [('rye', 0.75)]
    """
    added: defaultdict[str, float] = defaultdict(float)
    for name, effect in zip(names, effects, strict=True):
        if name is not None:
            added[name] += effect
    raised = (pair for pair in added.items() if pair[1] > 0)
    return sorted(raised, key=lambda pair: -pair[1])[:_TOP_FEATURES]
