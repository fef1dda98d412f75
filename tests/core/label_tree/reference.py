"""A slow, plain label tree with explicit temporary classifiers, to check the kernels against.

It follows the papers and shares no code with the library.
"""

import copy
import math
from collections import defaultdict


class Classifier:
    def __init__(self, learner, regularization, rate, offset=0.0):
        self.learner, self.regularization, self.rate = learner, regularization, rate
        self.offset = offset
        self.weights, self.seen = defaultdict(float), defaultdict(float)

    def margin(self, x):
        return self.offset + sum(self.weights[key] * value for key, value in x.items())

    def learn(self, x, positive, goal=1):
        sign = 1 if positive else -1
        margin = sign * self.margin(x)
        if self.learner == "adagrad":
            for key, value in x.items():
                gradient = -sign * value / (1 + math.exp(margin))
                self.seen[key] += gradient**2
                self.weights[key] -= (
                    self.rate * gradient / math.sqrt(self.seen[key] + self.regularization)
                )
        elif margin < goal:
            precision = {key: self.seen[key] + self.regularization for key in x}
            variance = sum(value**2 / precision[key] for key, value in x.items())
            for key, value in x.items():
                self.weights[key] += (
                    sign * (goal - margin) / (1 + variance) * value / precision[key]
                )
                self.seen[key] += self.rate * value**2

    def inverse(self):
        other = copy.deepcopy(self)
        other.weights = defaultdict(float, {key: -w for key, w in self.weights.items()})
        return other


class Node:
    def __init__(self, classifier, temporary, parent=None):
        self.classifier, self.parent, self.children = classifier, parent, []
        self.temporary = temporary
        """Positive on every example that is positive for the node."""
        self.head_start, self.positives = 0, 0


class ReferenceTree:
    """Nodes are numbered in order of creation, as the library's are."""

    def __init__(self, learner, regularization, rate):
        self._blank = lambda offset=0.0: Classifier(learner, regularization, rate, offset)
        self.root = Node(self._blank(offset=1.0), self._blank())
        self.nodes, self.leaves = [self.root], []

    def add_node(self, parent):
        above = self.nodes[parent]
        node = Node(above.temporary.inverse(), self._blank(), above)
        above.children.append(node)
        self.nodes.append(node)
        return node

    def add_leaf(self, parent, splittable=False):
        self.leaves.append(self.add_node(parent))
        self.leaves[-1].head_start = 0 if splittable else 2

    def push_down(self, number):
        node = self.nodes[number]
        parent = Node(node.classifier, copy.deepcopy(node.temporary), node.parent)
        if node.parent:
            siblings = node.parent.children
            siblings[siblings.index(node)] = parent
        else:
            self.root = parent
        node.classifier, node.parent = copy.deepcopy(node.temporary), parent
        parent.children.append(node)
        self.nodes.append(parent)

    def learn(self, x, leaves):
        positive = set()
        for leaf in leaves:
            node = self.leaves[leaf]
            while node:
                positive.add(node)
                node = node.parent
        self.root.classifier.learn(x, self.root in positive)
        for node in positive:
            node.temporary.learn(x, True)
            for child in node.children:
                if child in positive:
                    child.positives += 1
                    child.classifier.learn(x, True, 1 + child.head_start / child.positives)
                else:
                    child.classifier.learn(x, False)
