"""The batch peers of `fair`, as systems in the sense of `systems`, and the settings they may try.

Labels are numbers here, from 0, with those of the training examples first.
"""

import os
import re
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data, peer_features, systems
from benchmarks.data import Split
from benchmarks.systems import Steps

Options = dict[str, Any]
# With more labels than this, a classifier for each label over all examples takes hours.
MANY_LABELS = 5000
AUTOTUNE_SECONDS = 45
_AUTOTUNED = ("lr", "epoch", "wordNgrams", "minn", "maxn")


class Peer(NamedTuple):
    package: str
    system: Callable[..., Steps]
    stages: list[list[Options]]
    """Each stage lists changes to try on the best options so far."""


def peers(split: Split) -> dict[str, Peer]:
    """The peers that fit these examples."""
    many = len({label for labels in split.y_train for label in labels}) > MANY_LABELS
    features = peer_features.kinds(split)
    long = mean(len(data.flat_text(text)) for text in split.x_train) > peer_features.SHORT_FIELD

    def linear(c: float, **fixed: Any) -> list[list[Options]]:
        first = {"features": features[0], "c": c, **fixed}
        kinds, costs = [{"features": kind} for kind in features[1:]], [{"c": c / 4}, {"c": c * 3}]
        # Character n-grams of long texts are costly, so there C is chosen first, on words.
        return [[first], costs, kinds] if long else [[first], kinds, costs]

    # Omikuji drops weights under 0.1 by default, which saves memory and can cost accuracy.
    trees = linear(1.0, linear_weight_threshold=0.1 if many else 0.01)
    loss = "hs" if many else "ova" if max(map(len, split.y_train)) > 1 else "softmax"
    # Autotune starts from defaults that are far too timid for small sets, and has few trials to
    # leave them. So it competes with the settings of fastText's tutorial.
    tutorial = {"loss": loss, "lr": 0.5, "epoch": 25, "wordNgrams": 2}
    starts = [tutorial, {"loss": loss, "autotune": AUTOTUNE_SECONDS}]
    subwords = [{"minn": 3, "maxn": 5}]
    found = {
        "Omikuji Bonsai": Peer("omikuji", bonsai, trees),
        "Omikuji Parabel": Peer("omikuji", parabel, trees),
        "LinearSVC": Peer("scikit-learn", linear_svc, linear(0.5)),
        "fastText": Peer("fasttext-community", fasttext, [starts] if many else [starts, subwords]),
    }
    if many:
        del found["LinearSVC"]
    return found


def parabel(split: Split, folder: Path, *, c: float, **options: Any) -> Steps:
    options |= {"linear_c": c, "train_trees_1_by_1": True}
    train, predict = systems.omikuji(split, folder, trees=3, **options)

    def prepare(model: Any) -> None:
        model.init_prediction_thread_pool(1)
        model.densify_weights(0.1)  # The same rankings, sooner.

    predict.prepare = prepare
    return train, predict


def bonsai(split: Split, folder: Path, **options: Any) -> Steps:
    return parabel(split, folder, cluster_k=100, cluster_balanced=False, max_depth=3, **options)


def linear_svc(split: Split, _: Path, *, c: float) -> Steps:
    """One against all."""
    from sklearn.svm import LinearSVC

    x = split.x_train.astype("float64")
    rows: dict[int, list[int]] = {}
    for index, labels in enumerate(split.y_train):
        for label in labels:
            rows.setdefault(label, []).append(index)

    def train() -> Any:
        weights, biases = np.zeros((x.shape[1], len(rows)), "float32"), np.zeros(len(rows))
        for label, positive in rows.items():
            y = np.zeros(x.shape[0], bool)
            y[positive] = True
            if y.all():
                biases[label] = np.inf
                continue
            # LIBLINEAR's own tolerance for this solver is 0.1.
            fitted = LinearSVC(C=c, dual=True, tol=0.01, random_state=1).fit(x, y)
            weights[:, label], biases[label] = fitted.coef_[0], fitted.intercept_[0]
        return weights, biases

    def predict(model: Any) -> list[list[int]]:
        weights, biases = model
        return np.argsort(-(split.x_test @ weights + biases))[:, :5].tolist()

    return train, predict


def fasttext(split: Split, folder: Path, autotune: float = 0, **options: Any) -> Steps:
    """With `autotune`, it searches for that many CPU seconds on the split's test part.

    That part must then be held-out training data. `train.tuned` receives the settings it found.
    """
    import fasttext as peer

    def tokens(text: str | dict[str, str]) -> str:
        return " ".join(re.findall(r"\w+|[^\w\s]", data.flat_text(text).lower()))

    def write(name: str, texts: list[Any], labels: list[list[int]]) -> str:
        with (folder / name).open("w", encoding="utf-8") as file:
            for text, y in zip(texts, labels, strict=True):
                print(*(f"__label__{label}" for label in y), tokens(text), file=file)
        return str(folder / name)

    # Sizes are fixed: autotune would spend its time on filling matrices of gigabytes.
    options |= {"dim": 64, "bucket": 500_000, "thread": 1, "seed": 1, "verbose": 0}
    path, inputs = write("train", split.x_train, split.y_train), [*map(tokens, split.x_test)]
    if autotune:
        held_out = write("held-out", split.x_test, split.y_test)
        options |= {"autotuneValidationFile": held_out, "autotuneDuration": 24 * 3600}

    def train() -> Any:
        if not autotune:
            return peer.train_supervised(path, **options)
        threading.Thread(target=_interrupt_after, args=(autotune,), daemon=True).start()
        model = peer.train_supervised(path, **options)
        train.tuned = {name: getattr(model.f.getArgs(), name) for name in _AUTOTUNED}
        return model

    def predict(model: Any) -> list[list[int]]:
        rankings, _ = model.predict(inputs, k=5)
        return [[int(label.removeprefix("__label__")) for label in ranking] for ranking in rankings]

    return train, predict


def _interrupt_after(seconds: float) -> None:
    """End autotune's search by CPU time. Its own limit is wall time, which other work would eat."""
    end = time.process_time() + seconds
    while time.process_time() < end:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGINT)
