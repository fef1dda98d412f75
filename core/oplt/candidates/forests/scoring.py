"""PfastreXML's and SwiftXML's propensity weights and tail-label reranking."""

import numpy as np

from oplt.candidates.forests.rows import Rows
from oplt.compiled.arrays import Array
from oplt.metrics import inverse_propensity
from oplt.recipe import ForestOptions

WEIGHTED = ("pfastrexml", "swiftxml")
"""The algorithms that weigh labels by their inverse propensities, and give each a vector."""


def label_weights(counts: Array, n_examples: int) -> Array:
    """The inverse propensities of labels that have so many examples (Jain et al., 2016)."""
    a, b = 0.55, 1.5
    excess = inverse_propensity(1, n_examples, a=a, b=b) - 1
    weights: Array = 1 + excess * ((b + 1) / (np.maximum(counts, 1) + b)) ** a
    return weights


def rescore(shares: Rows, weights: Array, cosines: Array, options: ForestOptions) -> Array:
    """`score = (share * weight)^α * nearness^(1 - α)`, with `nearness = σ(-γ (1 - cosine))`.

    That is tiny even for a sure label, so each input's scores are scaled until
    `max(score) = max(share)`.
    """
    alpha, gamma = options.forest_share, options.distance_weight
    # For unit vectors, `distance² / 2 = 1 - cosine`.
    nearness = 1 / (1 + np.exp(gamma * (1 - cosines.astype(np.float64))))
    scores: Array = (shares.values * weights) ** alpha * nearness ** (1 - alpha)
    lengths = shares.lengths
    starts, lengths = shares.bounds[:-1][lengths > 0], lengths[lengths > 0]
    largest, best = (np.maximum.reduceat(part, starts) for part in (shares.values, scores))
    scores /= np.repeat(best, lengths)
    scores *= np.repeat(largest, lengths)
    return scores
