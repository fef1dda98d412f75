"""oplt and its peers behind one interface, each measured in a process of its own.

A system takes the data and a scratch folder. It readies its input, off the clock, and returns a
function that trains and one that takes the trained model and ranks five labels for each test input.
"""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import measuring
from benchmarks.data import Split

Steps = tuple[Callable[[], Any], Callable[[Any], list[list[Any]]]]


class Result(NamedTuple):
    precision: tuple[float, float, float]
    train_seconds: float
    predict_seconds: float
    """For one input."""
    memory: int
    """The rise of the process's peak while training."""


def oplt(
    split: Split, _: Path, epochs: int = 1, vocabulary: Path | None = None, **settings: Any
) -> Steps:
    from oplt import OPLT, warm_up

    warm_up()

    def train() -> Any:
        model = OPLT(**settings)
        if vocabulary:
            model.load_vocabulary(vocabulary)
        model.learn_many(split.x_train, split.y_train, epochs=epochs)
        return model

    return train, lambda model: measuring.labels_only(model.rank_many(split.x_test, threads=1))


def napkinxc(split: Split, folder: Path, *, online: bool) -> Steps:
    """Its training includes writing the model, which it offers no way to skip."""
    from napkinxc.models import PLT, Model

    def train() -> Any:
        if online:
            options = {"optimizer": "adagrad", "loss": "log", "epochs": 1}
            tree = {"tree_type": "onlineBestScore", "online_tree_alpha": 0.75}
            model = Model(output=str(folder), model="oplt", threads=1, seed=1, **options, **tree)
        else:
            model = PLT(str(folder), threads=1, seed=1)
        model.fit(split.x_train, split.y_train)
        return model

    def load(model: Any) -> Any:
        model.predict(split.x_test[:1], top_k=5)

    def predict(model: Any) -> Any:
        return model.predict(split.x_test, top_k=5)

    predict.prepare = load
    return train, predict


def omikuji(split: Split, folder: Path, *, trees: int, **options: Any) -> Steps:
    """Its training includes reading its own file format, the only way to give it data."""
    import omikuji as peer

    path, labels = folder / "train.txt", max(map(max, filter(None, split.y_train))) + 1
    with path.open("w") as file:
        print(*split.x_train.shape, labels, file=file)
        for y, pairs in zip(split.y_train, feature_pairs(split.x_train), strict=True):
            print(",".join(map(str, y)), *(f"{i}:{value:.6g}" for i, value in pairs), file=file)
    settings = peer.Model.default_hyper_param()
    settings.n_trees = trees
    for name, value in options.items():
        setattr(settings, name, value)
    inputs = list(feature_pairs(split.x_test))

    def predict(model: Any) -> Any:
        return measuring.labels_only(model.predict(pairs, top_k=5) for pairs in inputs)

    predict.prepare = lambda model: model.init_prediction_thread_pool(1)
    return lambda: peer.Model.train_on_data(str(path), settings, n_threads=1), predict


def vowpal_wabbit(split: Split, folder: Path) -> Steps:
    """One pass of `--plt`, with the best of six learning rules on held-out training data."""
    from vowpalwabbit import Workspace

    def line(labels: list[int], pairs: list[tuple[int, float]]) -> str:
        features = " ".join(f"{i}:{value:.6g}" for i, value in pairs)
        return f"{','.join(map(str, sorted(labels)))} | {features}"

    path, labels = folder / "train.vw", max(map(max, filter(None, split.y_train))) + 1
    rows = zip(split.y_train, feature_pairs(split.x_train), strict=True)
    path.write_text("\n".join(line(*row) for row in rows) + "\n")
    inputs = [line([], pairs) for pairs in feature_pairs(split.x_test)]
    bits = 28 if labels > 10_000 else 24
    options = f"--plt {labels} --kary_tree 16 --loss_function logistic -b {bits} --top_k 5 --quiet"

    def train() -> Any:
        model = Workspace(f"{options} --adaptive -l 1 -d {path}")
        model.run_parser()
        return model

    return train, lambda model: [list(model.predict(text)) for text in inputs]


def feature_pairs(matrix: Any) -> Iterator[list[tuple[int, float]]]:
    for start, stop in zip(matrix.indptr, matrix.indptr[1:], strict=False):
        indices, values = matrix.indices[start:stop], matrix.data[start:stop]
        yield list(zip(indices.tolist(), values.tolist(), strict=True))


def measure(system: Callable[..., Steps], split: Split, **options: Any) -> Result | None:
    """Train and test in a new process. None if that ran out of memory or crashed."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return measuring.isolated(_measure, system, split, Path(folder), options)
        except (MemoryError, BrokenProcessPool):
            return None


def _measure(system: Callable[..., Steps], split: Split, folder: Path, options: Any) -> Result:
    train, predict = system(split, folder, **options)
    before = measuring.reset_peak()
    train_seconds, model = measuring.timed(train, budget=0)
    memory = measuring.resident("VmHWM") - before
    if train_seconds < 3:
        del model
        train_seconds, model = measuring.timed(train)
    if hasattr(predict, "prepare"):
        predict.prepare(model)
    seconds, ranked = measuring.timed(lambda: predict(model), budget=1)
    precision = measuring.precision(split.y_test, ranked)
    return Result(precision, train_seconds, seconds / len(split.y_test), memory)


def cells(result: Result | None, examples: int) -> list[str]:
    """P@1 / 3 / 5, examples a second, microseconds for a top 5, and megabytes."""
    if result is None:
        return ["crashed or out of memory", "", "", ""]
    return [
        " / ".join(f"{value:.1f}" for value in result.precision),
        f"{examples / result.train_seconds:,.0f}",
        f"{result.predict_seconds * 1e6:,.0f}",
        f"{result.memory / 1e6:,.0f}",
    ]
