"""Choose a peer's settings on held-out training data, then fit it on all and test it once."""

import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import data, measuring, peer_features
from benchmarks.batch_peers import Options, Peer
from benchmarks.data import Split
from benchmarks.systems import Steps
from oplt import Example
from oplt.metrics import RankingMetrics, inverse_propensity

# A run's `options`, and either its `figures` and `train_seconds` or why it `failed`.
Run = dict[str, Any]
FIGURES = {"p@1": "P@1", "p@5": "P@5", "psp@5": "PSP@5", "ndcg@5": "nDCG@5"}
MEMORY_CAP = 8 * 2**30
# A training file longer than the first number has its settings chosen on a sample of the second.
LARGE, SAMPLE = 50_000, 8000


class Tuner:
    """Runs peers on one data set. They share the features that it has made."""

    def __init__(self, train: list[Example], test: list[Example]) -> None:
        train = data.shuffled(train)
        self._splits = {
            "held out": _numbered(*data.held_out(train[:SAMPLE] if len(train) > LARGE else train)),
            "test": _numbered(train, test),
        }
        self._input = cache(self._make_input)

    def result(self, peer: Peer) -> Run:
        """The run on the test examples, with the `trials` that led to it.

        If the best options fail on all the data, as for want of memory, the next best are taken.
        """
        trials = search(peer.stages, lambda options: self._run(peer, "held out", options))
        final, failures = {"failed": "no trial ended"}, []
        for trial in ranked(trials):
            final = self._run(peer, "test", trial["options"])
            if "figures" in final:
                break
            failures.append(final)
        held_out = self._splits["held out"]
        sizes = {"learned": len(held_out.y_train), "held_out": len(held_out.y_test)}
        return final | {"chosen_on": sizes, "trials": trials, "failures": failures}

    def _make_input(self, part: str, kind: str | None) -> Split:
        split = self._splits[part]
        return peer_features.vectorized(split, kind) if kind else split

    def _run(self, peer: Peer, part: str, options: Options) -> Run:
        rest = dict(options)
        result = run(peer.system, self._input(part, rest.pop("features", None)), rest)
        if "tuned" in result:
            # The search is replaced by what it found, so that it never meets the test examples.
            result["autotune_seconds"] = rest.pop("autotune")
            options = rest | result.pop("tuned")
        result["options"] = options
        print(f"  {peer.system.__name__}, {part}: {summary(result)}", file=sys.stderr, flush=True)
        return result


def search(stages: list[list[Options]], attempt: Callable[[Options], Run]) -> list[Run]:
    """Every trial. Each stage's changes are made to the best options of the stages before."""
    trials: list[Run] = []
    for changes in stages:
        best = next((trial["options"] for trial in ranked(trials)), None)
        if trials and best is None:
            break
        trials += [attempt((best or {}) | change) for change in changes]
    return trials


def ranked(trials: list[Run]) -> list[Run]:
    """The trials that ended, best first. P@1 alone is noisy, and blind to the other places."""
    ended = [trial for trial in trials if "figures" in trial]
    return sorted(ended, key=lambda trial: -trial["figures"]["p@1"] - trial["figures"]["ndcg@5"])


def run(system: Callable[..., Steps], split: Split, options: Options) -> Run:
    """Train and test in a new process, with one thread and a cap on memory."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return measuring.isolated(_run, system, split, Path(folder), options)
        except (MemoryError, BrokenProcessPool):
            return {"failed": "crashed or out of memory"}
        except RuntimeError as error:
            return {"failed": str(error)}


def _run(system: Callable[..., Steps], split: Split, folder: Path, options: Options) -> Run:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    train, predict = system(split, folder, **options)
    seconds, model = measuring.timed(train, budget=0)
    if hasattr(predict, "prepare"):
        predict.prepare(model)
    result = {"figures": figures(split, predict(model)), "train_seconds": seconds}
    if hasattr(train, "tuned"):
        result["tuned"] = train.tuned
    return result | {"process_seconds": time.process_time()}


def figures(split: Split, rankings: list[list[Any]]) -> dict[str, float]:
    """In percent, with propensities from the training examples."""
    counts = Counter(label for labels in split.y_train for label in labels)
    metrics = RankingMetrics(
        ks=(1, 5), weight=lambda label: inverse_propensity(counts[label], len(split.y_train))
    )
    for true, ranking in zip(split.y_test, rankings, strict=True):
        metrics.update(true, ranking)
    return {name: 100 * metrics.get()[name] for name in FIGURES}


def summary(result: Run) -> str:
    if "failed" in result:
        return f"{result['failed']} ({settings(result)})"
    scores = ", ".join(f"{FIGURES[name]} {value:.1f}" for name, value in result["figures"].items())
    times = f"{result['train_seconds']:.0f} of {result['process_seconds']:.0f} s training"
    return f"{scores}; {times} ({settings(result)})"


def settings(result: Run) -> str:
    return ", ".join(
        value
        if name == "features"
        else f"{name}={round(value, 3) if isinstance(value, float) else value}"
        for name, value in result.get("options", {}).items()
    )


def _numbered(train: list[Example], test: list[Example]) -> Split:
    """Test labels that training never saw get numbers too, and count as misses."""
    split, numbers = data.as_split(train, test), {}
    y_train, y_test = (
        [[numbers.setdefault(label, len(numbers)) for label in labels] for labels in part]
        for part in (split.y_train, split.y_test)
    )
    return Split(split.x_train, y_train, split.x_test, y_test)
