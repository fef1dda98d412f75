"""`OPLT`, the library's face. It checks arguments and takes the lock; other modules do the work."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from threading import RLock
from typing import IO, Any, Self

from river import base

from oplt.errors import InputError
from oplt.example import Example, check_name
from oplt.features import inputs
from oplt.features.inputs import Input
from oplt.interrupts import deferred
from oplt.labels import as_collection
from oplt.model import Model
from oplt.modelfile import contents, paths
from oplt.operations import editing, inspection, learning, lessons
from oplt.operations.lessons import Lesson
from oplt.operations.ranking import Query, Ranking
from oplt.results import Explanation, Label, LabelInfo, Learned, Node, Shape
from oplt.settings import Settings

Labelling = Iterable[Label] | Mapping[Any, bool]
File = str | os.PathLike[str] | IO[bytes]

# How many labels River's `predict_one` and `predict_proba_one` speak of, at most.
_RIVER_LABELS = 100


class OPLT(base.MultiLabelClassifier):
    """An online probabilistic label tree. It starts with no labels, and grows as they appear.

    An input is a text, or a dict in which strings are text fields and numbers are features.
    Labels are strings or integers. The arguments are those of `Settings`. Any thread may rank
    while another learns.

    >>> model = OPLT()
    >>> model.learn_one("Sourdough at altitude", {"bread"})
    >>> model.learn_one({"title": "Sponge that will not rise", "eggs": 4}, {"cake"})
    >>> model.learn_many(["Rye starter", "Icing a sponge"], [["bread"], ["cake", "icing"]])
    >>> [label for label, score in model.rank_one("rye sourdough", k=1)]
    ['bread']
    >>> model.rank_one("words never seen")
    []
    """

    _changing: RLock

    def __init__(
        self,
        *,
        growth: str = Settings.growth,
        arity: int | None = Settings.arity,
        learner: str = Settings.learner,
        storage: str = Settings.storage,
        one_label: bool = Settings.one_label,
        trees: int = Settings.trees,
        max_memory: int | str = Settings.max_memory,
        max_labels: int = Settings.max_labels,
        seed: int = Settings.seed,
        regularization: float | None = Settings.regularization,
        learning_rate: float | None = Settings.learning_rate,
        search_limit: int = Settings.search_limit,
        sample_every: int = Settings.sample_every,
        costs: str = Settings.costs,
        closed_vocabulary: bool = Settings.closed_vocabulary,
    ) -> None:
        arguments = locals()
        given = {setting.name: arguments[setting.name] for setting in fields(Settings)}
        self._adopt(Model.empty(Settings(**given)))

    def _adopt(self, model: Model) -> None:
        self._model = model
        # Held by whatever changes the model or needs it to stand still. Ranking never takes it.
        vars(self).setdefault("_changing", RLock())
        # River reads an estimator's arguments from attributes of the same names.
        vars(self).update(model.settings.to_dict())

    # Learning

    def learn_one(
        self, x: Input, y: Labelling, *, partial: bool = False, rejected: Labelling = ()
    ) -> None:
        """Learn that the labels in `y` apply and, unless `partial`, that no others do.

        Labels in `rejected` were turned down by a person: their scores for `x` fall at once.
        """
        checked, labels = inputs.check_input(x), as_collection("labels", y)
        for label in labels:
            check_name("labels", label)
        given = as_collection("rejected", rejected)
        turned_down = lessons.check_rejected(given, labels) if given else ()
        with self._changing, deferred:
            if partial or turned_down or not learning.learn_routine(self._model, checked, labels):
                lesson = Lesson([labels], [bool(partial)], {0: turned_down} if turned_down else {})
                for error in learning.learn(self._model, [checked], lesson).refused.values():
                    raise error

    def learn_many(self, X: Any, Y: Any, *, epochs: int = 1) -> None:
        """Learn a SciPy matrix or a list of inputs, in order. If one is bad, none is learned."""
        if type(epochs) is not int or epochs < 1:
            raise InputError("epochs", "must be an integer of 1 or more")
        batch = inputs.check_batch(X)
        count = inputs.count(batch)
        with self._changing:
            model = self._model
            labels = lessons.check_label_sets(Y, count, model.labels, model.settings)
            for epoch in range(epochs):
                learning.learn(model, batch, Lesson(labels, [False] * count, {}), again=epoch > 0)

    def learn_examples(self, examples: Iterable[Example], *, again: bool = False) -> Learned:
        """Learn a part of a stream. An example that the model must refuse is left out, and named.

        The model is the same however the stream is cut. `again` marks a later epoch, in which
        examples are not counted a second time.
        """
        batch, lesson = lessons.check_examples(examples)
        with self._changing:
            return learning.learn(self._model, batch, lesson, again=again, report=True)

    def plan(self, X: Any, Y: Any = None, *, tree: str = "parabel", **options: Any) -> None:
        """Give a model that has no labels yet a tree planned from past examples.

        They are `X` and `Y` as for `learn_many`, or an iterable of `Example`. Planning teaches
        nothing: learn them next. The tree goes on growing as new labels appear.
        """
        from oplt.planning.planting import plant

        with self._changing:
            plant(self._model, X, Y, tree, options)

    def check_example(self, example: Example) -> None:
        """Raise the error for which `learn_examples` would now refuse the example."""
        model = self._model
        lessons.check_labels(example.labels, example.partial, model.labels, model.settings)

    # Predicting

    def rank_one(
        self,
        x: Input,
        k: int | None = 5,
        *,
        threshold: float | None = None,
        include: Iterable[Label] | None = None,
        exclude: Iterable[Label] | None = None,
        select: str | None = None,
    ) -> Ranking:
        """Up to `k` labels with their scores, best first; none if nothing in `x` was ever seen.

        `select` may name one of the model's `costs`, for the set that it expects to cost least,
        or "rare", to order labels by score over propensity.
        """
        return Query(self._model, k, threshold, include, exclude, select).rank_one(x)

    def rank_many(
        self,
        X: Any,
        k: int | None = 5,
        *,
        threshold: float | None = None,
        include: Iterable[Label] | None = None,
        exclude: Iterable[Label] | None = None,
        select: str | None = None,
        threads: int | None = None,
    ) -> list[Ranking]:
        """`rank_one` for each row of a matrix or each input of a list. Threads follow the cores."""
        return Query(self._model, k, threshold, include, exclude, select).rank_many(X, threads)

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """River's shape, for the hundred best labels. A label that is left out counts as False."""
        ranking = self.rank_one(x, _RIVER_LABELS)
        return {label: {False: 1 - score, True: score} for label, score in ranking}

    def predict_one(self, x: Input, **kwargs: Any) -> dict[Any, bool]:
        """Whether each of those labels is likelier than not; with `one_label`, the likeliest."""
        ranking = self.rank_one(x, _RIVER_LABELS)
        if self.settings.one_label:
            return {label: place == 0 for place, (label, _) in enumerate(ranking)}
        return {label: score > 0.5 for label, score in ranking}

    def explain_one(self, x: Input, labels: Iterable[Label]) -> list[Explanation]:
        """For each label, the words and features of `x` that raised it, and its path."""
        return inspection.explain(self._model, x, labels)

    # Labels

    def rename_label(self, label: Label, to: Label) -> None:
        """Scores stay as they are, and feedback under the old name follows the label."""
        with self._changing, deferred:
            editing.rename(self._model, label, to)

    def merge_labels(self, labels: Iterable[Label], into: Label) -> None:
        """`into`, which may be a new name, is from now on predicted wherever any of them was."""
        with self._changing, deferred:
            editing.merge(self._model, labels, into)

    def retire_label(self, label: Label) -> None:
        """Stop predicting a label. It goes on learning, so that it can be restored."""
        with self._changing, deferred:
            editing.set_retired(self._model, label, True)

    def restore_label(self, label: Label) -> None:
        """Predict a retired label again."""
        with self._changing, deferred:
            editing.set_retired(self._model, label, False)

    def import_vocabulary(self, names: Mapping[Any, str | None], *, teach: bool = False) -> None:
        """Give labels their display names. None retires one, until it is given a name again.

        With `teach`, each new label learns its own name, and is suggested before its first example.
        """
        with self._changing, deferred:
            editing.import_vocabulary(self._model, names, teach)

    @property
    def vocabulary(self) -> dict[str, str | None]:
        """A copy of the display names, with None for each label that a vocabulary retired."""
        with self._changing:
            return inspection.vocabulary(self._model)

    def label_info(self, label: Label) -> LabelInfo:
        """The label of this name, or the one that it has become."""
        return self._model.labels.info(self._model.labels.number(label, hint=False))

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int | None = None
    ) -> tuple[int, list[LabelInfo]]:
        """How many labels or display names hold `search`, and a page of them.

        Those that equal it come first, then those that start with it; within each, the most used.
        """
        return inspection.list_labels(self._model, search, offset, limit)

    # The model as a whole

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def n_examples(self) -> int:
        """The examples learned, each once however many epochs it had."""
        return self._model.examples

    @property
    def n_labels(self) -> int:
        """The labels that have a leaf, retired ones included."""
        return len(self._model.labels)

    @property
    def memory_bytes(self) -> int:
        """What counts toward `max_memory`: rows, tables, nodes, labels and text statistics."""
        return self._model.bytes

    @property
    def shape(self) -> Shape:
        return inspection.shape(self._model)

    def node(self, id: int | None = None) -> Node:
        """A node of the first tree; by default its root."""
        return inspection.node(self._model, id)

    def reconfigure(self, **changes: Any) -> None:
        """Change settings. Once anything is learned, only those marked `live` may change."""
        with self._changing, deferred:
            self._adopt(editing.reconfigure(self._model, changes))

    def save(self, file: File) -> None:
        """Write the exact state. A file at the path is replaced only once the new one is whole."""
        with self._changing:
            if isinstance(file, str | os.PathLike):
                paths.replace(self._model, Path(file))
            else:
                contents.write(self._model, file)

    @classmethod
    def load(cls, file: File) -> Self:
        """Read a model, checked in full. An open file is left just past it."""
        loaded = cls.__new__(cls)
        if isinstance(file, str | os.PathLike):
            loaded._adopt(paths.read(Path(file)))
        else:
            loaded._adopt(contents.read(file))
        return loaded

    def digest(self) -> str:
        """A checksum that two models share exactly when they are equal, bit for bit."""
        with self._changing:
            return contents.digest(self._model)

    def __getstate__(self) -> bytes:
        self.save(file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self._adopt(contents.read(io.BytesIO(state)))

    @property
    def _raw_memory_usage(self) -> int:
        return self.memory_bytes
