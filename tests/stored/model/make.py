"""Write the fixtures of the present model file: `python -m tests.stored.model.make`.

Those of a released version are never written again. The texts are made up, and model-labelled.
"""

import json
import lzma
import pickle
import sys
from pathlib import Path

from oplt import OPLT, CondensedFilterTree
from oplt.storage.frames import VERSION
from tests.core.streams import stream
from tests.stored.model import kinds
from tests.stored.model.behaviour import TEXTS, behaviour
from tests.stored.model.tokens import checksums

MODELS = {
    "default": {},
    "exact-cpet": {
        "preset": "fast",
        "storage": "exact",
        "growth": "cpet",
        "learner": "adagrad",
        "sample_every": 0,
    },
    "one-label": {"one_label": True, "growth": "leaf", "arity": 3},
    "planned-forest": {"trees": 2, "arity": 5, "costs": "f1,jaccard,hamming"},
    "at-the-ceiling": {"max_memory": "1MB", "growth": "root", "storage": "exact", "trees": 8},
}


def taught(name, settings):
    model = OPLT(**settings)
    X, Y = stream(80, 24, most=1 if settings.get("one_label") else 3, noise=1)
    X, Y = [*X, *TEXTS], [*Y, *([f"text {index % 12}"] for index in range(len(TEXTS)))]
    if name.startswith("planned"):
        model.plan(X, Y, tree="parabel")
    model.learn_many(X, Y)
    model.learn_one({"price": 30.0, "3": 0.5}, [7])
    model.learn_one("t0w0 t1w1", ["label 0"], partial=True, rejected=["label 1"])
    model.rename_label("label 1", "first")
    model.merge_labels(["label 2", "label 3"], "both")
    model.retire_label("label 4")
    model.load_vocabulary({"label 0": "Zéro", "new": "Roman history", "gone": None}, teach=True)
    return model


def store(model, behaviour, path):
    with lzma.open(path.with_suffix(".oplt.xz"), "wb") as file:
        model.save(file)
    lines = [json.dumps(line, ensure_ascii=False) for line in behaviour(model)]
    path.with_suffix(".jsonl").write_text("\n".join(lines) + "\n", "utf-8")


def main():
    folder = Path(__file__).parent / f"v{VERSION}"
    if folder.exists():
        sys.exit(f"{folder} exists. A change of format takes the next version.")
    folder.mkdir()
    for name, settings in MODELS.items():
        store(taught(name, settings), behaviour, folder / name)
    (folder / "kinds").mkdir()
    for name in kinds.KINDS:
        store(kinds.taught(name), kinds.behaviour, folder / "kinds" / name)
    model = OPLT()
    (folder / "tokens.txt").write_text("".join(f"{line}\n" for line in checksums(model)))
    model.learn_many(["rye loaf", "sponge"], [["bread"], ["cake"]])
    tree = CondensedFilterTree("jaccard", rounds=2).fit([{"a": 1}, {"b": 1}] * 5, [["x"], [7]] * 5)
    (folder / "estimators.pickle.xz").write_bytes(lzma.compress(pickle.dumps((model, tree), 5)))


if __name__ == "__main__":
    main()
