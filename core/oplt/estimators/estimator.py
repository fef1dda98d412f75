"""What all estimators share. They check arguments, and a `Model` does the work."""

import io
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, ClassVar, Self

from oplt.data import edits
from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.concept import Concept
from oplt.data.editions import Edition, edits_to_load
from oplt.data.example import Example, as_labels, check_withdrawn_id
from oplt.data.results import (
    Disagreement,
    Explanation,
    Label,
    LabelInfo,
    Learned,
    Node,
    Ranking,
    Shape,
)
from oplt.errors import InputError, ModelFileError, UnknownLabelError
from oplt.estimators import arguments
from oplt.estimators.decisions import RIVER_LABELS, as_frame, decide
from oplt.features.encoder import embed, embed_concepts, pinned
from oplt.features.inputs import Input, check_batch, check_input
from oplt.formats.taxonomy import taxonomy_from
from oplt.formats.vocabulary import concepts_from
from oplt.labels.editing import check_names
from oplt.model import Model, factory, rank_each
from oplt.model.branches import explain_in_taxonomy
from oplt.model.capacity import check_no_loss
from oplt.model.withdrawal import STAYS_LEARNED, keeps_examples
from oplt.recipe import Recipe
from oplt.settings import Settings
from oplt.storage.atomic import replace_file

File = str | os.PathLike[str] | IO[bytes]
Labelling = Iterable[Label] | Mapping[Any, bool]

_LARGE_BATCH = 500


class Estimator:
    """What `OPLT` and the forests share. `oplt.load` gives one, of the class that a file needs.

    The same examples in the same order give the same bits, however they are cut into batches and
    wherever the model is saved and loaded. That holds for one release on one platform. Ctrl-C stops
    a long call between two batches, and leaves the model whole. `7` and `"7"` are one label, which
    is returned in the form in which it was first given.

    >>> isinstance(OPLT(), Estimator)
    True
    """

    _algorithm: ClassVar[str]
    _SETTING_OF: ClassVar[dict[str, str]] = {}
    """For an argument whose setting has another name."""

    def _wrap(self, model: Model) -> Self:
        algorithm = model.recipe.settings.algorithm
        if algorithm != getattr(self, "_algorithm", algorithm):
            rule = f"is {algorithm}, not {type(self).__name__}; oplt.load opens any model"
            raise InputError("algorithm", rule)
        self._model = model
        # River reads an estimator's arguments from attributes of the same names.
        vars(self).update(self._arguments())
        return self

    def _arguments(self) -> dict[str, Any]:
        return self.settings.to_dict()

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning to a setting is `reconfigure`, so that the attribute never belies the model."""
        if "_model" in vars(self) and name in self._arguments():
            self.reconfigure(**{self._SETTING_OF.get(name, name): value})
        else:
            super().__setattr__(name, value)

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        """An empty model with another's settings and features, whichever release made that.

        Args:
            recipe: The other model's.

        >>> OPLT.from_recipe(model.recipe).n_examples
        0
        """
        return cls.__new__(cls)._wrap(factory.create(recipe))

    # Learning

    def learn_one(
        self,
        x: Input,
        y: Labelling,
        *,
        partial: bool = False,
        rejected: Labelling = (),
        weight: float = 1.0,
        w: float | None = None,
    ) -> None:
        """Learn one example.

        Args:
            x: The input.
            y: The labels that apply, as a collection or as River's `{label: bool}`.
            partial: Whether other labels may apply too. They count as wrong only as far as this
                model's complete examples usually have no more labels.
            rejected: Labels that a person turned down. Their scores for `x` fall at once.
            weight: As how many examples it counts, from 0.001 to 100.
            w: `weight`, under the name that River gives it.

        >>> model.learn_one({"title": "Sponge that will not rise", "eggs": 4}, {"cake"})
        """
        weight = weight if w is None else w
        learned = self._learn(arguments.check_one(x, y, partial, rejected, weight))
        for error in learned.refused.values():
            raise error

    def learn_many(
        self,
        X: Any,
        Y: Any = None,
        *,
        weights: Any = None,
        epochs: int = 1,
        y: Any = None,
        w: Any = None,
    ) -> None:
        """Learn examples in order. If one is bad, none is learned.

        A batch of 500 or more, and of a quarter of what the model has learned, ends in a refit.

        Args:
            X: A list or Series of inputs, a data frame or a matrix. Missing cells are left out.
            Y: Each example's label or labels, or a matrix or data frame of 0 and 1. An example
                whose labels are missing is left out, with a warning.
            weights: As how many examples each counts, from 0.001 to 100.
            epochs: How many times to go through them.
            y: `Y`, under the name that a River pipeline gives it.
            w: `weights`, likewise.

        >>> model.learn_many(["Spelt loaf", "Plum tart"], [["bread"], ["pastry"]], epochs=2)
        """
        if type(epochs) is not int or epochs < 1:
            raise InputError("epochs", "must be an integer of 1 or more")
        factory.check_training(self.recipe, None, {}, epochs)
        Y, weights = y if Y is None else Y, w if weights is None else weights
        batch = arguments.check_many(X, Y, weights, self._model)
        is_large = len(batch.partial) >= max(_LARGE_BATCH, self.n_examples // 4)
        for epoch in range(epochs):
            with self.loading() if is_large else nullcontext():
                for error in self._learn(batch, again=epoch > 0).refused.values():
                    raise error  # Another thread has changed the model since the check.

    def learn_examples(self, examples: Iterable[Example], *, again: bool = False) -> Learned:
        """Learn a part of a stream. The model is the same however the stream is cut.

        An example replaces the earlier one of its `id`, and need not repeat the input.

        Args:
            examples: One that the model must refuse is left out, and named in the result.
            again: Marks a later epoch, in which examples are not counted a second time.

        >>> model.learn_examples([Example("Plum tart", labels=("pastry",))]).refused
        {}
        """
        learned = self._learn(batch := arguments.check_examples(examples), again=again)
        withdrawn = {index for index, withdraws in batch.by_id.items() if withdraws and not again}
        if withdrawn - learned.left_out.keys() and not keeps_examples(self.settings):
            warnings.warn(STAYS_LEARNED.format("trained anew without it"), stacklevel=2)
        return learned

    def withdraw(self, id: str | int) -> None:
        """Take back an example. It is no longer counted, and nor is a label that only it had.

        With the preset `fast` or a forest, the weights keep what they learned from it, and a
        warning says so.

        Args:
            id: That of the example. Raises `InputError` if the model counts none with it.

        >>> _ = model.learn_examples([Example("Plum tart", labels=("pastyr",), id="r1")])
        >>> model.withdraw("r1")
        >>> model.n_examples, model.n_labels
        (2, 3)
        """
        example = Example(id=check_withdrawn_id(id), withdrawn=True)
        for error in self.learn_examples([example]).refused.values():
            raise error

    def loading(self) -> AbstractContextManager[None]:
        """A block for learning a file in parts. It ends in a refit, so their order matters little.

        >>> with model.loading():
        ...     for text, label in [("Rye loaf", "bread"), ("Pear tart", "pastry")]:
        ...         model.learn_one(text, [label])
        """
        return self._model.loading()

    def _learn(self, batch: Batch, *, again: bool = False) -> Learned:
        """A later epoch has no use for embeddings."""
        inputs = batch.inputs if again else self._embedded(batch.inputs)
        return self._model.learn(batch._replace(inputs=inputs), again=again)

    def _embedded(self, inputs: CheckedInputs) -> CheckedInputs:
        return embed(self.settings, inputs, "X") if isinstance(inputs, list) else inputs

    def check_example(self, example: Example) -> None:
        """Raise the error for which `learn_examples` would now refuse an example.

        Args:
            example: It is not learned.

        >>> model.check_example(Example("Plum tart", labels=("pastry",)))
        """
        if example.is_by_id:
            self._model.check_id(check_withdrawn_id(example.id), withdraws=example.withdrawn)
        if not example.withdrawn:
            self._model.labels.check_example(example.labels, self.settings)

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
        known: Iterable[Label] | None = None,
        back_off: bool = False,
        alternatives: bool = False,
    ) -> Ranking:
        """Labels with their scores, best first; none if nothing in the input was ever seen.

        A set from `select` has at most eight labels, unless the text is long enough to have
        sections. `k` and `threshold` cut it after it is chosen.
        With "rare", the scores are the usual ones, so they need not fall down the list.
        `include`, `exclude` and `known` take labels, and not their names in a vocabulary. In
        `include` and `exclude`, a broader label stands for all beneath it too.

        With `families`, it gives one family after another, and the options hold for each. A family
        that allows one label gets only its answer. In a filter, `"tags:"` stands for a family.

        Args:
            x: The input.
            k: The most labels to give; None for all.
            threshold: The least score to give.
            include: Choose among these labels only.
            exclude: Never give these.
            select: One of the model's `costs`, for the set that it expects to cost least; or
                "rare", to order labels by score over propensity.
            known: Labels that the input already has. It gets the best of the others.
            back_off: Give the most specific labels that reach `threshold`, broader ones included.
            alternatives: Rank the labels of every family, even where only one may apply.

        >>> [label for label, score in model.rank_one("sponge", k=1, exclude=["icing"])]
        ['cake']
        """
        query = Query(k, threshold, include, exclude, select, known=known, back_off=back_off)
        query.alternatives = alternatives
        return self._model.rank(self._embedded([check_input(x)]), query)[0]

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
        known: Iterable[Iterable[Label]] | None = None,
        back_off: bool = False,
        alternatives: bool = False,
    ) -> list[Ranking]:
        """`rank_one` for many inputs.

        Args:
            X: A list of inputs, a data frame or a matrix.
            k, threshold, include, exclude, select, back_off, alternatives: As for `rank_one`.
            threads: How many to use. By default they follow the cores.
            known: For each input, the labels that it already has, in any form that `Y` takes.

        >>> [len(ranking) for ranking in model.rank_many(["rye", "never seen"], k=2)]
        [2, 0]
        """
        query = Query(k, threshold, include, exclude, select, threads, back_off=back_off)
        query.alternatives = alternatives
        batch = self._embedded(check_batch(X))
        if known is None:
            return self._model.rank(batch, query)
        return rank_each(self._model, batch, query, arguments.check_known(known, batch))

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """River's shape, for the hundred best labels. A label that is left out counts as False.

        Args:
            x: The input.
            kwargs: Ignored; River may pass some.

        >>> list(model.predict_proba_one("rye")["bread"])
        [False, True]
        """
        ranking = self.rank_one(x, RIVER_LABELS, alternatives=True)
        return {label: {False: 1 - score, True: score} for label, score in ranking}

    def predict_one(self, x: Input, **kwargs: Any) -> dict[Any, bool]:
        """Whether each of those labels is likelier than not; with `one_label`, the likeliest.

        Args:
            x: The input.
            kwargs: Ignored; River may pass some.

        >>> model.predict_one("Rye starter")["bread"]
        True
        """
        return decide(self.rank_one(x, RIVER_LABELS), self.settings)

    def predict_proba_many(self, X: Any) -> Any:
        """A pandas frame of scores, with a column for each label among any input's hundred best.

        Args:
            X: As for `rank_many`. The result has the index of a pandas frame or Series.

        >>> from oplt import OPLT
        >>> model = OPLT()
        >>> model.learn_many(["Rye starter", "Icing a sponge"], ["bread", "cake"])
        >>> model.predict_proba_many(["rye", "sponge"]).idxmax(axis=1).tolist()
        ['bread', 'cake']
        """
        return as_frame(X, [*map(dict, self.rank_many(X, RIVER_LABELS, alternatives=True))])

    def predict_many(self, X: Any) -> Any:
        """A pandas frame of what `predict_one` gives for each input.

        Args:
            X: As for `predict_proba_many`.

        >>> from oplt import OPLT
        >>> model = OPLT(one_label=True)
        >>> model.learn_many(["Rye starter", "Icing a sponge"], ["bread", "cake"])
        >>> model.predict_many(["rye", "sponge"])["bread"].tolist()
        [True, False]
        """
        rankings = self.rank_many(X, RIVER_LABELS)
        return as_frame(X, [decide(one, self.settings) for one in rankings]).astype(bool)

    def explain_one(self, x: Input, labels: Iterable[Label]) -> list[Explanation]:
        """For each label, the words and features that raised it, and its path.

        Args:
            x: The input.
            labels: Labels of the model. A branch is explained by the best label beneath it.

        >>> [word for word, effect in model.explain_one("rye flour", ["bread"])[0].features]
        ['rye']
        """
        return explain_in_taxonomy(self._model, check_input(x), labels)

    # Labels

    def rename_label(self, label: Label, to: Label) -> None:
        """Scores stay as they are, and feedback under the old name follows the label.

        Args:
            label: Its present name. Like each edit, it raises `ConflictError` for a former one.
            to: A name that no other label has had.

        >>> model.rename_label("icing", "frosting")
        """
        self._edit(edits.Rename(label, to))

    def merge_labels(self, labels: Iterable[Label], into: Label) -> None:
        """Make one label of several. It is predicted wherever any of them was.

        Args:
            labels: The labels to merge.
            into: One of them, another label that is not retired, or a new name.

        >>> model.merge_labels(["cake", "icing"], into="baking")
        """
        self._edit(edits.Merge(as_labels("labels", labels), into))

    def retire_label(self, label: Label) -> None:
        """Stop predicting a label. It goes on learning, so that it can be restored.

        Args:
            label: A label of the model.

        >>> model.retire_label("icing")
        """
        self._edit(edits.Retire(label))

    def restore_label(self, label: Label) -> None:
        """Predict a retired label again.

        Args:
            label: A label of the model.

        >>> model.restore_label("icing")
        """
        self._edit(edits.Restore(label))

    def _edit(self, edit: edits.LabelEdit) -> None:
        check_names(self._model.labels, edit)
        self._model.edit(edit)

    def load_vocabulary(
        self,
        vocabulary: File | Mapping[Any, Concept | str | None],
        *,
        language: str | None = None,
        teach: bool | None = None,
        retire_dropped: bool = False,
        dry_run: bool = False,
    ) -> Edition:
        """Load a whole vocabulary, or a new edition of it, and say what that changes.

        A concept that is deprecated, or has no name, is retired until an edition names it again.
        One with a single replacement is merged into it, which cannot be undone. An edition that
        lists under 5% of the model's labels is reported as unrelated, and may not retire the rest.

        Args:
            vocabulary: A file that `oplt.formats.read_concepts` reads; or by label a `Concept`, a
                name, or None to retire it.
            language: That of the display names.
            teach: Whether each new label learns its names. Unset, it follows `teach_names`.
            retire_dropped: Retire the labels that the last edition listed and this one does not.
            dry_run: Change nothing.

        >>> pastry = Concept("Puff pastry", synonyms=["millefeuille"])
        >>> model.load_vocabulary({"gnd:17": pastry}).added
        ['gnd:17']
        >>> [label for label, score in model.rank_one("A millefeuille", k=1)]
        ['gnd:17']
        """
        concepts = concepts_from(vocabulary, language)
        edition = self._model.labels.compare(concepts)
        if not dry_run:
            [edit] = edits_to_load(
                embed_concepts(self.settings, concepts),
                edition,
                teach=teach,
                teach_names=self.settings.teach_names,
                retire_dropped=retire_dropped,
            )
            self._model.edit(edit)
        return edition

    @property
    def concepts(self) -> dict[str, Concept]:
        """A copy of the whole vocabulary, which `oplt.formats.write_concepts` can export."""
        labels = self._model.labels
        return {label: labels.concept(label) for label in labels.listed()}

    def concept(self, label: Label) -> Concept:
        """What the vocabulary says of a label, such as its name in another language.

        Args:
            label: As a ranking gives it. One that the vocabulary lacks gets an empty concept.

        >>> _ = model.load_vocabulary({"bread": Concept(names={"en": "Bread", "de": "Brot"})})
        >>> model.concept("bread").name_in("de")
        'Brot'
        """
        return self._model.labels.concept(str(label))

    def load_taxonomy(self, taxonomy: File | Mapping[Any, Any] | edits.Taxonomy) -> dict[str, int]:
        """Say which labels lie beneath which, in the place of any earlier taxonomy.

        Nothing is learned anew. For a label that it lists, it overrules a vocabulary's `broader`.

        Args:
            taxonomy: A file that `oplt.formats.read_taxonomy` reads; or by label its parent, a
                list of them, or None. An empty one removes the taxonomy.

        Returns:
            How many `labels` it has, and `broader` ones; and how many it `matched` of the model's
            `compared` labels.

        >>> model.load_taxonomy({"cake": "sweets", "icing": "sweets"})
        {'labels': 3, 'broader': 1, 'matched': 2, 'compared': 3}
        >>> sorted(label for label, score in model.rank_one("rye sponge", include=["sweets"]))
        ['cake', 'icing']
        """
        self._model.edit(taxonomy_from(taxonomy))
        return self._model.labels.broader.counts()

    @property
    def taxonomy(self) -> dict[str, list[str]]:
        """The parents of each label that has any, by the taxonomy or else the vocabulary."""
        return self._model.labels.broader.links()

    def describe_label(self, label: Label, language: str | None = None) -> dict[str, Any]:
        """What the service says beside a label: any `name`, `notation`, `paths` and `family`.

        A path runs from the top of the taxonomy down to a parent. At most eight are given.

        Args:
            label: As a ranking gives it.
            language: That of the names, where the vocabulary has it.

        >>> _ = model.load_taxonomy({"icing": "cake", "cake": "sweets"})
        >>> model.describe_label("icing")
        {'paths': [[{'label': 'sweets'}, {'label': 'cake'}]]}
        """
        return self._model.labels.describe(label, language)

    def label_info(self, label: Label) -> LabelInfo:
        """What the model knows of a label. Raises `UnknownLabelError` if it has none of this name.

        Args:
            label: Its present name, or a former one.

        >>> model.label_info("bread")
        LabelInfo(label='bread', name=None, examples=1, retired=False)
        """
        labels = self._model.labels
        if (number := labels.number(label, hint=False)) in labels.unused:
            raise UnknownLabelError("label", "is no longer used by any example")
        return labels.info(number)

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int | None = None
    ) -> tuple[int, list[LabelInfo]]:
        """How many labels match, and a page of them.

        Args:
            search: Text that a label or its display name must hold. Those that equal it come
                first, then those that start with it; within each, the most used.
            offset: How many to skip.
            limit: The most to give.

        >>> [info.label for info in model.list_labels("c")[1]]
        ['cake', 'icing']
        """
        return self._model.labels.page(search, offset, limit)

    # The model as a whole

    @property
    def recipe(self) -> Recipe:
        """What the model keeps for life: its settings, and how it makes features."""
        return self._model.recipe

    @property
    def settings(self) -> Settings:
        """The settings as they now are."""
        return self._model.recipe.settings

    @property
    def n_examples(self) -> int:
        """The examples learned, each once however many epochs or corrections it had."""
        return self._model.n_examples

    @property
    def n_labels(self) -> int:
        """The labels that it lists, retired ones included."""
        return self._model.labels.n_in_use

    @property
    def memory_bytes(self) -> int:
        """What counts toward `max_memory`: rows, tables, nodes, labels and text statistics."""
        return self._model.memory_bytes

    @property
    def at_ceiling(self) -> bool:
        """Whether it has filled `max_memory`, and drops old examples or weights to learn more."""
        return self._model.at_ceiling

    @property
    def disagreements(self) -> list[Disagreement]:
        """Where a machine's examples differ systematically from people's, as of the last refit."""
        return self._model.assess().disagreements

    @property
    def shape(self) -> Shape:
        """The size of the trees."""
        return self._model.shape

    def node(self, id: int | None = None) -> Node:
        """A node of the first tree.

        Args:
            id: Its number; by default the root's.

        >>> model.node().leaves
        3
        """
        return self._model.node(id)

    def reconfigure(self, *, accept_loss: bool = False, **changes: Any) -> None:
        """Change settings.

        Args:
            accept_loss: Lower `max_memory` even if that drops examples or weights. Without it,
                `ConflictError` says how many.
            changes: Once anything is learned, any but those marked `live` raise `ConflictError`.

        >>> model.reconfigure(max_memory="500MB")
        """
        changes = pinned(changes, self.settings)
        if not accept_loss:
            check_no_loss(self._model, changes)
        self._wrap(factory.configured(self._model, changes))

    def save(self, file: File) -> None:
        """Write the exact state.

        Args:
            file: An open file, or a path, whose file is replaced only once the new one is whole.

        >>> model.save("kitchen.oplt")
        """
        if isinstance(file, str | os.PathLike):
            replace_file(Path(file), self._model.save)
        else:
            self._model.save(file)

    @classmethod
    def load(cls, file: File, *, mmap: bool = False, check: bool | None = None) -> Self:
        """Read a model. Raises `ModelFileError` for a damaged or newer file.

        Args:
            file: A path, or an open file, which is left just past the model.
            mmap: Share the file's pages with every process that maps it, instead of reading them.
                The model can still learn, which never changes the file. While it is in use,
                replace the file only by renaming, as `save` does.
            check: Verify every byte, which is the default without `mmap`. Unchecked, a damaged
                file may give wrong answers or crash the process; one cut short is still refused.

        >>> model.save("kitchen.oplt")
        >>> OPLT.load("kitchen.oplt").n_examples
        2
        """
        if not isinstance(file, str | os.PathLike):
            check = not mmap if check is None else check
            return cls.__new__(cls)._wrap(factory.load(file, mmap=mmap, check=check))
        with open(file, "rb") as opened:
            try:
                return cls.load(opened, mmap=mmap, check=check)
            except ModelFileError as error:
                raise type(error)(f"{Path(file)}: {error}") from None

    def digest(self) -> str:
        """A checksum that two models share exactly when they are equal, bit for bit.

        >>> OPLT().digest() == OPLT().digest() != model.digest()
        True
        """
        return factory.digest(self._model)

    def __getstate__(self) -> bytes:
        self.save(file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self._wrap(factory.load(io.BytesIO(state)))

    @property
    def _raw_memory_usage(self) -> int:
        return self.memory_bytes
