"""Forests, and a model with embeddings: how each is made, and what it holds and answers."""

import numpy as np

from oplt import OPLT, CraftML, Example, FastXML, PfastreXML, SwiftXML
from tests.core.streams import stream

AXES = np.eye(8)
FORESTS = {"fastxml": FastXML, "pfastrexml": PfastreXML, "swiftxml": SwiftXML, "craftml": CraftML}
KINDS = FORESTS | {"embeddings": OPLT}


def taught(name):
    X, Y = stream(80, 8, most=2, noise=1)
    if name in FORESTS:
        return FORESTS[name](trees=2).fit(X, Y)
    model = OPLT(embedding_size=len(AXES), max_memory="2MB")
    vectors = (AXES[[int(label.split()[-1]) for label in y]].sum(0) + 0.1 for y in Y)
    given = enumerate(zip(X, Y, vectors, strict=True))
    model.learn_examples(
        [Example(x, labels=tuple(y), id=f"r{n}", embedding=vector) for n, (x, y, vector) in given]
    )
    return model


def behaviour(model):
    """Lines of plain data. It teaches the model, last."""

    def ranked(topic, **options):
        x = f"t{topic}w0 t{topic}w1"
        x = {"text": x, "embedding": AXES[topic]} if model.settings.embedding_size else x
        return [[label, round(score, 6)] for label, score in model.rank_one(x, 3, **options)]

    yield ["settings", model.settings.to_dict()]
    yield ["counts", model.n_examples, model.n_labels, model.shape.nodes]
    for topic in range(len(AXES)):
        yield [f"topic {topic}", ranked(topic), ranked(topic, known=["label 0"])]
    model.learn_one("t1w0 t1w1", ["late"])
    yield ["learned", ranked(1)]
