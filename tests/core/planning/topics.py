"""Examples whose labels fall into known topics, and a model's tree as nested lists."""

import random

from oplt import Example


def topic_examples(topics=4, labels=6, each=6, seed=0):
    """Label "2.5" is of topic 2. A text has its label's word and some of its topic's."""
    rng = random.Random(seed)
    examples = []
    for topic in range(topics):
        for label in range(labels):
            for _ in range(each):
                words = [f"{topic}x{n}" for n in rng.sample(range(8), 4)]
                words += [f"{topic}y{label}", f"z{rng.randrange(30)}"]
                rng.shuffle(words)
                examples.append(Example(" ".join(words), labels=(f"{topic}.{label}",)))
    rng.shuffle(examples)
    return examples


def topic_taxonomy(topics=4, labels=6):
    return {f"{t}.{label}": f"topic {t}" for t in range(topics) for label in range(labels)}


def nested(model, node=None):
    found = model.node(node)
    return found.label if found.label is not None else [nested(model, c) for c in found.children]


def leaves(branch):
    return (
        [leaf for child in branch for leaf in leaves(child)] if type(branch) is list else [branch]
    )


def bottom_nodes(branch):
    inner = [child for child in branch if type(child) is list]
    return [node for child in inner for node in bottom_nodes(child)] if inner else [branch]


def depths(branch, depth=0):
    if type(branch) is not list:
        return {branch: depth}
    return {leaf: d for child in branch for leaf, d in depths(child, depth + 1).items()}


def topics_of(branch):
    return {leaf.partition(".")[0] for leaf in leaves(branch)}
