"""The ranker's and the classifiers' losses, written plainly, with gradients by differences."""

from itertools import product

import numpy as np
from scipy.optimize import minimize

from oplt.ranking import duals, network
from oplt.ranking.label_sets import SIZES


def gradient(function, point, step=1e-5):
    """By central differences, so that no derivative is written by hand."""
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        move = np.zeros(point.shape)
        move[index] = step
        slopes[index] = (function(point + move) - function(point - move)) / (2 * step)
    return slopes


def label_sets(odds, potential):
    """Every set of labels as a row of 0 and 1, and its probability."""
    sets = np.array([*product([0, 1], repeat=len(odds))])
    mass = potential[np.minimum(sets.sum(1), SIZES - 1)] * np.where(sets, odds, 1).prod(1)
    return sets, mass / mass.sum()


class Ranker:
    """`weights` and `terms` as the network lays them out; `own` has each label's bias and trust."""

    def __init__(self, weights, prior, labels, one_label):
        self.weights, self.squares = weights.astype(float), np.zeros(weights.shape)
        self.own, self.own_squares = np.zeros((labels, 2)), np.zeros(labels)
        self.terms, self.term_squares = np.zeros((2, SIZES + 1))
        self.prior, self.one_label = prior, one_label
        self.mean_weights, self.mean_terms = self.weights.copy(), self.terms.copy()

    def sets(self, weights, own, terms, seen, age):
        """`seen` has the candidates' labels, main scores, bases, mentions and inputs."""
        labels, main_scores, base, mention, inputs = seen
        units = inputs @ weights[:-1]
        odds = base + units[:, 0] + np.maximum(units[:, 1:], 0) @ weights[-1, 1:]
        odds += inputs @ self.prior * age / (age + network.PRIOR_EXAMPLES)
        odds = np.exp(odds + own[labels, 0] + own[labels, 1] * mention)
        if self.one_label:
            return label_sets([*odds, (1 - main_scores.sum()) / np.e], np.eye(SIZES)[1])
        return label_sets([*odds, np.exp(terms[-1])], np.exp(terms[:-1]))

    def scores(self, seen, age):
        sets, chances = self.sets(self.mean_weights, self.own, self.mean_terms, seen, age)
        return (chances @ sets)[:-1]

    def learn(self, seen, true, age, weight):
        hits = np.isin(seen[0], true)

        def log_likelihood(weights=self.weights, own=self.own, terms=self.terms):
            sets, chances = self.sets(weights, own, terms, seen, age)
            is_given = (sets == [*hits, hits.sum() < len(true)]).all(1)
            return weight * np.log(chances[is_given].sum())

        by_weights = gradient(log_likelihood, self.weights)
        by_own = gradient(lambda own: log_likelihood(own=own), self.own)
        by_terms = gradient(lambda terms: log_likelihood(terms=terms), self.terms)
        self.squares = network.FADING * self.squares + by_weights**2
        self.weights += network.RATE * by_weights / np.sqrt(self.squares + network.FLOOR)
        self.own_squares += by_own[:, 0] ** 2
        self.own += network.LABEL_RATE * by_own / np.sqrt(1 + self.own_squares[:, None])
        self.term_squares = network.FADING * self.term_squares + by_terms**2
        self.terms += network.SET_RATE * by_terms / np.sqrt(1 + self.term_squares)
        memory = min(1 + age / 8, 600)
        self.mean_weights += (self.weights - self.mean_weights) / memory
        self.mean_terms += (self.terms - self.mean_terms) / memory


def classifiers(inputs, answers, labels):
    """The weights, by label and feature, that minimise the objective of `duals`.

    An answer is its labels, those that it rejects, its completeness and its weight.
    """

    def objective(flat):
        total, all_margins = flat @ flat / 2, inputs @ flat.reshape(labels, -1).T
        for margins, (true, rejected, completeness, weight) in zip(
            all_margins, answers, strict=True
        ):
            shares = np.full(labels, float(completeness))
            shares[rejected], shares[true] = 1, 0
            rest = duals.NONE_ODDS + shares @ np.exp(margins)
            losses = np.log1p(rest * np.exp(-margins[true])) / np.sqrt(max(1, len(true)))
            total += duals.C * weight * (losses.sum() if len(true) else np.log(rest))
        return total

    return minimize(objective, np.zeros(labels * inputs.shape[1])).x.reshape(labels, -1)
