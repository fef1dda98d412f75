"""The ranker's and the classifiers' losses, written plainly, with gradients by differences."""

import numpy as np

from oplt.ranking import label_weights, network, ranker


def gradient(function, point, step=1e-5):
    """By central differences, so that no derivative is written by hand."""
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        move = np.zeros(point.shape)
        move[index] = step
        slopes[index] = (function(point + move) - function(point - move)) / (2 * step)
    return slopes


class Ranker:
    """`weights` as the network lays them out; `own` has each label's bias and trust."""

    def __init__(self, weights, prior, labels, one_label):
        self.weights, self.squares = weights.astype(float), np.zeros(weights.shape)
        self.own, self.own_squares = np.zeros((labels, 2)), np.zeros(labels)
        self.prior, self.one_label = prior, one_label

    def scores(self, weights, own, seen, age):
        """`seen` has the candidates' labels, main scores, bases, mentions and inputs."""
        labels, main_scores, base, mention, inputs = seen
        units = inputs @ weights[:-1]
        odds = base + units[:, 0] + np.maximum(units[:, 1:], 0) @ weights[-1, 1:]
        odds += inputs @ self.prior * age / (age + network.PRIOR_EXAMPLES)
        odds += own[labels, 0] + own[labels, 1] * mention
        if self.one_label:
            return np.exp(odds) / (np.exp(odds).sum() + max(0, 1 - main_scores.sum()) / np.e)
        return 1 / (1 + np.exp(-odds))

    def log_likelihood(self, weights, own, seen, true, age):
        scores, hits = self.scores(weights, own, seen, age), np.isin(seen[0], true)
        if self.one_label:
            value = np.log(scores[hits].sum() if hits.any() else 1 - scores.sum())
        else:
            value = np.log(np.where(hits, scores, 1 - scores)).sum()
        return value * (1 if hits.any() else age / (age + ranker.MISS_EXAMPLES))

    def learn(self, seen, true, age):
        by_weights = gradient(
            lambda w: self.log_likelihood(w, self.own, seen, true, age), self.weights
        )
        by_own = gradient(lambda o: self.log_likelihood(self.weights, o, seen, true, age), self.own)
        self.squares = network.FADING * self.squares + by_weights**2
        self.weights += network.RATE * by_weights / np.sqrt(self.squares + network.FLOOR)
        self.own_squares += by_own[:, 0] ** 2
        self.own += network.LABEL_RATE * by_own / np.sqrt(1 + self.own_squares[:, None])


class Classifiers:
    """Dense weights, by label and feature."""

    def __init__(self, labels, features):
        self.weights, self.squares = np.zeros((2, labels, features))

    @staticmethod
    def log_likelihood(margins, true, wrong):
        """Each true label against the wrong ones and a margin of 0; with none, 0 against them."""
        rest = 1 + np.exp(margins[wrong]).sum()
        if not len(true):
            return -np.log(rest)
        odds = np.exp(margins[true])
        return np.log(odds / (odds + rest)).sum() / np.sqrt(len(true))

    def learn(self, x, true, wrong):
        errors = gradient(lambda m: self.log_likelihood(m, true, wrong), self.weights @ x)
        slopes = np.outer(errors * (abs(errors) > label_weights.LEAST_ERROR), x)
        slopes[(self.weights == 0) & (abs(slopes) < label_weights.LEAST_SLOPE)] = 0
        self.squares += slopes**2
        self.weights += label_weights.RATE * slopes / np.sqrt(self.squares + label_weights.FLOOR)
