"""Seeded streams of examples, in which each label has words of its own."""

import io
import random

import numpy as np

from oplt import OPLT, Example


def topic(label):
    return [f"t{label}w{index}" for index in range(4)]


def about(label):
    return " ".join(topic(label))


def stream(count, labels, seed=0, most=3, noise=3):
    """Texts and label lists. Low labels are frequent, and new ones keep coming."""
    rng = random.Random(seed)
    texts, label_sets = [], []
    for _ in range(count):
        chosen = sorted({int(labels * rng.random() ** 2) for _ in range(rng.randint(1, most))})
        words = [word for label in chosen for word in rng.sample(topic(label), 2)]
        words += [f"n{rng.randrange(20 * labels)}" for _ in range(noise)]
        texts.append(" ".join(words))
        label_sets.append([f"label {label}" for label in chosen])
    return texts, label_sets


def examples(*arguments, **options):
    pairs = zip(*stream(*arguments, **options), strict=True)
    return [Example(text, labels=tuple(labels)) for text, labels in pairs]


def trained(count=600, labels=60, **settings):
    model = OPLT(**settings)
    model.learn_many(*stream(count, labels, most=1 if settings.get("one_label") else 3))
    return model


def taught(examples, **settings):
    model = OPLT(**settings)
    model.learn_examples(examples)
    return model


def saved(model):
    model.save(file := io.BytesIO())
    return file.getvalue()


def precision(model, tests):
    rankings = model.rank_many(tests, 1)
    return np.mean([r[0][0] in x.labels for r, x in zip(rankings, tests, strict=True)])


def names(ranking):
    return [label for label, _ in ranking]


def score(model, x, label):
    return dict(model.rank_one(x, include=[label])).get(label, 0)
