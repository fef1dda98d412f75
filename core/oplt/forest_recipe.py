"""The part of a recipe that the forests read. It loads no kernels."""

from dataclasses import dataclass
from typing import Any

from oplt.checked import Checked, checked

FORESTS = ("fastxml", "pfastrexml", "swiftxml", "craftml")
LABEL_TREE_SETTINGS = (
    *("growth", "arity", "learner", "storage", "trees", "regularization", "learning_rate"),
    *("encoder", "encoder_checksum", "embedding_size"),
)
"""A forest refuses these, so that none seems to have an effect."""


def _count(default: int, low: int = 1, high: int = 10**9) -> Any:
    return checked(default, low=low, high=high)


@dataclass(frozen=True, kw_only=True)
class ForestRecipe(Checked):
    """How forests are grown, and how they score."""

    # A node with no more examples than this is a leaf. Smaller leaves are sharper, but noisier.
    leaf_size: int = _count(10)
    # A leaf keeps its most frequent labels, and room for new ones. Memory follows both.
    leaf_labels: int = _count(100)
    spare_labels: int = _count(4)
    # What a rejection leaves of a label's count in each leaf.
    rejected_share: float = checked(0.5, low=0, high=1)
    # The most rounds of ranking labels and moving examples. Few nodes need more.
    ndcg_rounds: int = _count(10)
    # C of the separators, on inputs of length 1. More keeps more weights; with less, small nodes
    # get none and stay whole.
    loss_weight: float = checked(5.0, low=1e-3, high=1e3)
    # A rough separator is quick, and the other trees make up for its errors.
    solver_rounds: int = _count(3)
    solver_passes: int = _count(4)
    # PfastreXML's α and γ: the forest's part in a score, and how fast distance lowers the rest.
    forest_share: float = checked(0.8, low=0.01, high=1)
    distance_weight: float = checked(30.0, low=0, high=100)
    # A label's vector keeps its largest features; as a known label, fewer.
    vector_features: int = _count(256)
    known_features: int = _count(16, low=0)
    # The weight of SwiftXML's second separator. It has learned from all of an example's labels and
    # is too sure of itself. More helps where inputs say little, and hurts on text.
    known_weight: float = checked(0.35, low=0, high=1e3)
    # CraftML, as published: k, the rounds of k-means, its sample, and the size of the projections.
    clusters: int = _count(10, low=2, high=16)
    cluster_rounds: int = _count(2)
    sample_size: int = _count(20_000, low=100)
    dimensions: int = _count(10_000, high=10**6)


# What a stored recipe has for a field that it lacks. No value here may ever change.
# ruff: noqa: C408
# fmt: off
FOREST_1: dict[str, Any] = dict(
    leaf_size=10, leaf_labels=100, spare_labels=4, rejected_share=0.5, ndcg_rounds=10,
    loss_weight=5.0, solver_rounds=3, solver_passes=4, forest_share=0.8, distance_weight=30.0,
    vector_features=256, known_features=16, known_weight=0.35, clusters=10, cluster_rounds=2,
    sample_size=20_000, dimensions=10_000,
)
# fmt: on
