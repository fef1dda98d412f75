"""The peers' side of `habits`: what each makes of feedback, and how its settings are chosen."""

import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import batch_peers, closed_loop, data, peer_features, systems, tuning
from benchmarks.batch_peers import Options
from benchmarks.closed_loop import Learner, Lesson, Scenario
from benchmarks.data import Split
from benchmarks.feedback_habits import HABITS, Feedback, Ranking

RETRAIN_EVERY = 2500
# CSOAA updates every label's weights for each complete example.
FEW_LABELS = 300
_ARITY = 16

Form = Callable[[Feedback], Feedback | None]
Ranker = Callable[[Any], list[list[int]]]
"""From a matrix to each row's five best labels."""


def _positives(feedback: Feedback) -> Feedback | None:
    return Feedback(feedback.labels) if feedback.labels else None


# What a peer is given of partial feedback. Of forms that tie, the first is taken.
FORMS: dict[str, Form] = {
    "positives and rejections": lambda feedback: _positives(feedback) or feedback,
    "positives": _positives,
    "as judged": lambda feedback: feedback,
    "passed over": lambda feedback: None,
}
_WITHOUT_NEGATIVES = ("positives", "passed over")


def in_form(lessons: list[Lesson], form: str) -> list[Lesson]:
    formed = ((row, FORMS[form](said) if said.partial else said) for row, said in lessons)
    return [(row, said) for row, said in formed if said]


class Inputs:
    """A scenario as the peers take it: matrices, and labels numbered in order of arrival."""

    def __init__(self, scenario: Scenario) -> None:
        self.texts = data.as_split(
            scenario.rows[: scenario.stream.stop], scenario.rows[scenario.stream.stop :]
        )
        self.labels = [*dict.fromkeys(label for y in self.texts.y_train for label in y)]
        self.numbers = {label: number for number, label in enumerate(self.labels)}
        self.matrix, self.lines = cache(self._matrix), cache(self._lines)
        self.rankers: dict[Any, Ranker] = {}
        self.rankings: dict[Any, list[Ranking]] = {}

    def _matrix(self, kind: str) -> Any:
        from scipy.sparse import vstack

        split = peer_features.vectorized(self.texts, kind)
        return vstack([split.x_train, split.x_test], "csr")

    def _lines(self, kind: str) -> list[str]:
        rows = systems.feature_pairs(self.matrix(kind))
        return ["| " + " ".join(f"{i}:{value:.4g}" for i, value in pairs) for pairs in rows]

    def shown(self, numbers: list[int]) -> Ranking:
        """A peer's scores are not probabilities. With 0, no record passes for sure."""
        return [(self.labels[number], 0.0) for number in numbers if number < len(self.labels)]


class Retrained:
    """Fits all its lessons when it next has to rank. Runs with equal lessons share the work."""

    def __init__(self, inputs: Inputs, form: str, *, features: str, **options: Any) -> None:
        self._inputs, self._form, self._options = inputs, form, options
        self._features, self._lessons = features, []

    def learn(self, lessons: list[Lesson]) -> None:
        self._lessons += in_form(lessons, self._form)

    def rank(self, rows: range) -> list[Ranking]:
        inputs, x = self._inputs, self._inputs.matrix(self._features)
        key = type(self), self._features, frozenset(self._options.items()), tuple(self._lessons)
        if (key, rows) not in inputs.rankings:
            if key not in inputs.rankers:
                taught, said = zip(*self._lessons, strict=True)
                # Each form's trial is kept, since the run goes on from one of them.
                inputs.rankers = dict([*inputs.rankers.items()][1 - len(FORMS) :])
                inputs.rankers[key] = self.fit(x[list(taught)], said, **self._options)
            inputs.rankings[key, rows] = [*map(inputs.shown, inputs.rankers[key](x[list(rows)]))]
        return inputs.rankings[key, rows]

    def fit(self, x: Any, said: tuple[Feedback, ...], **options: Any) -> Ranker:
        raise NotImplementedError


class LinearSVC(Retrained):
    def fit(self, x: Any, said: tuple[Feedback, ...], *, c: float) -> Ranker:
        """A label's classifier sees the complete examples, and the partial ones that judge it."""
        from sklearn import config_context, svm

        positive, negative = defaultdict(list), defaultdict(list)
        for row, feedback in enumerate(said):
            for label in feedback.labels:
                positive[label].append(row)
            for label in feedback.rejected:
                negative[label].append(row)
        used = np.unique(x.indices)
        x, complete = x[:, used].astype("float64"), np.array([not one.partial for one in said])
        weights, biases = np.zeros((len(positive), len(used)), "float32"), np.zeros(len(positive))
        for index, (label, rows) in enumerate(positive.items()):
            y, seen = np.zeros(len(said), bool), complete.copy()
            y[rows] = seen[rows + negative[label]] = True
            with config_context(assume_finite=True, skip_parameter_validation=True):
                # LIBLINEAR's own tolerance for this solver.
                fitted = svm.LinearSVC(C=c, dual=True, tol=0.1, random_state=1)
                fitted.fit(x if seen.all() else x[seen], y[seen])
            weights[index], biases[index] = fitted.coef_[0], fitted.intercept_[0]
        numbers = np.array([self._inputs.numbers[label] for label in positive])
        return lambda x: numbers[np.argsort(-(x[:, used] @ weights.T + biases))[:, :5]].tolist()


class Omikuji(Retrained):
    def fit(self, x: Any, said: tuple[Feedback, ...], *, tree: str, **options: Any) -> Ranker:
        y = [[self._inputs.numbers[label] for label in feedback.labels] for feedback in said]
        system = {"Parabel": batch_peers.parabel, "Bonsai": batch_peers.bonsai}[tree]
        with tempfile.TemporaryDirectory() as folder:
            train, predict = system(Split(x, y, x[:0], []), Path(folder), **options)
            model = train()
        predict.prepare(model)
        return lambda x: [
            [label for label, _ in model.predict(pairs, top_k=5)]
            for pairs in systems.feature_pairs(x)
        ]


class Online:
    """Vowpal Wabbit, with the learning rule that `systems` found best."""

    def __init__(self, inputs: Inputs, form: str, *, features: str, rate: float) -> None:
        from vowpalwabbit import Workspace

        self._inputs, self._form, self._lines = inputs, form, inputs.lines(features)
        rule = f"--loss_function logistic --adaptive -l {rate} -b 24 --quiet"
        self._model = Workspace(f"{self.reduction(len(inputs.labels))} {rule}")

    def learn(self, lessons: list[Lesson]) -> None:
        for row, feedback in in_form(lessons, self._form):
            self._model.learn(f"{self.label(feedback)} {self._lines[row]}")

    def rank(self, rows: range) -> list[Ranking]:
        return [self._inputs.shown(self.best(self._lines[row])) for row in rows]

    def reduction(self, labels: int) -> str:
        raise NotImplementedError

    def label(self, feedback: Feedback) -> str:
        raise NotImplementedError

    def best(self, line: str) -> list[int]:
        raise NotImplementedError


class PLT(Online):
    def reduction(self, labels: int) -> str:
        # Its search also visits the missing children of a node that is not full.
        leaves = 1 + math.ceil((labels - 1) / (_ARITY - 1)) * (_ARITY - 1)
        return f"--plt {leaves} --kary_tree {_ARITY} --top_k 5"

    def label(self, feedback: Feedback) -> str:
        return ",".join(map(str, sorted(map(self._inputs.numbers.get, feedback.labels))))

    def best(self, line: str) -> list[int]:
        return self._model.predict(line)


class CSOAA(Online):
    """Cost-sensitive one against all, which updates only the labels that an example lists."""

    def reduction(self, labels: int) -> str:
        self._every = " ".join(str(number + 1) for number in range(labels))
        return f"--csoaa {labels}"

    def label(self, feedback: Feedback) -> str:
        listed = feedback.labels + feedback.rejected if feedback.partial else self._inputs.labels
        costs = ((label, -1 if label in feedback.labels else 1) for label in listed)
        return " ".join(f"{self._inputs.numbers[label] + 1}:{cost}" for label, cost in costs)

    def best(self, line: str) -> list[int]:
        example = self._model.parse(f"{self._every} {line}")
        self._model.predict(example)
        cost = example.get_costsensitive_partial_prediction
        ranking = sorted(range(len(self._inputs.labels)), key=cost)[:5]
        self._model.finish_example(example)
        return ranking


class Peer(NamedTuple):
    package: str
    learner: Callable[..., Learner]
    forms: tuple[str, ...]
    batch: int
    most_labels: float = math.inf


PEERS = {
    "VW PLT": Peer("vowpalwabbit", PLT, _WITHOUT_NEGATIVES, closed_loop.BATCH),
    "VW CSOAA": Peer("vowpalwabbit", CSOAA, (*FORMS,), closed_loop.BATCH, FEW_LABELS),
    "LinearSVC": Peer("scikit-learn", LinearSVC, (*FORMS,), RETRAIN_EVERY, batch_peers.MANY_LABELS),
    "Omikuji": Peer("omikuji", Omikuji, _WITHOUT_NEGATIVES, RETRAIN_EVERY),
}


def _stages(title: str, inputs: Inputs) -> list[list[Options]]:
    if PEERS[title].package == "vowpalwabbit":
        first, *others = ({"features": kind} for kind in peer_features.kinds(inputs.texts))
        return [[first | {"rate": rate} for rate in (1, 3, 10)], others]
    searches = batch_peers.peers(inputs.texts)
    if title == "LinearSVC":
        return searches[title].stages
    [first], *later = searches["Omikuji Parabel"].stages
    return [[first | {"tree": "Parabel"}], *later, [{"tree": "Bonsai"}]]


class Runner:
    """One peer on one set. Only `result` meets the test rows, once all is chosen."""

    def __init__(self, peer: Peer, scenario: Scenario, inputs: Inputs) -> None:
        self._peer, self._scenario, self._inputs = peer, scenario, inputs

    def _held_out(self, learner: Learner) -> dict[str, float]:
        scenario = self._scenario
        true = [scenario.rows[row].labels for row in scenario.held_out]
        rankings = [[label for label, _ in shown] for shown in learner.rank(scenario.held_out)]
        return tuning.figures(replace(self._inputs.texts, y_test=true), rankings)

    def best_options(self, stages: list[list[Options]]) -> Options:
        def attempt(options: Options) -> tuning.Run:
            learner = self._peer.learner(self._inputs, "passed over", **options)
            # The first rows alone would choose too large a C for all that follow.
            learner.learn(self._scenario.in_full(range(self._scenario.stream.stop)))
            return {"figures": self._held_out(learner), "options": options}

        return tuning.ranked(tuning.search(stages, attempt))[0]["options"]

    def _best_form(self, habit: str, options: Options) -> str:
        peer, scenario = self._peer, self._scenario
        start, trials = replace(scenario, stream=scenario.stream[:RETRAIN_EVERY]), []
        for form in peer.forms:
            learner = peer.learner(self._inputs, form, **options)
            taught = [*closed_loop.steps(learner, start, HABITS[habit], peer.batch)]
            if not any(said.partial for lessons in taught for _, said in lessons):
                return form
            trials.append({"figures": self._held_out(learner), "form": form})
        return tuning.ranked(trials)[0]["form"]

    def result(self, habit: str, options: Options) -> dict[str, Any]:
        peer, scenario, start = self._peer, self._scenario, time.process_time()
        # These never look at a ranking, so neither the form nor the retraining can matter.
        blind = habit in ("none", "complete")
        form = peer.forms[0] if blind else self._best_form(habit, options)
        learner = peer.learner(self._inputs, form, **options)
        batch = len(scenario.stream) if blind else peer.batch
        sent = closed_loop.run(learner, scenario, HABITS[habit], batch)
        figure = closed_loop.measures(learner, scenario, scenario.test)["p@1"]
        return {"p@1": figure, "form": form, "sent": sent, "seconds": time.process_time() - start}


def results(
    scenario: Scenario, title: str, habits: list[str], kept: dict[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The peer's "settings" and each habit's result, as far as they are not among those kept."""
    peer, inputs, kept = PEERS[title], Inputs(scenario), dict(kept)
    if len(inputs.labels) > peer.most_labels:
        yield "settings", {"left out": f"more than {peer.most_labels:,} labels"}
        return
    runner = Runner(peer, scenario, inputs)
    if "settings" not in kept:
        options = runner.best_options(_stages(title, inputs))
        kept["settings"] = {"options": options, "version": version(peer.package)}
        yield "settings", kept["settings"]
    as_complete = {"unsure"}
    if all(len(row.labels) == 1 for row in scenario.rows):
        as_complete |= {"judged and added", "confirmations"}
    for habit in habits:
        same = "complete" if habit in as_complete else habit
        if same not in kept:
            kept[same] = runner.result(same, kept["settings"]["options"])
        yield habit, kept[same]
