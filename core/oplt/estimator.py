"""`OPLT`, and what all estimators share. They check arguments, and a `Model` does the work."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, ClassVar, Self

from river import base

from oplt import arguments, edits, factory
from oplt.concept import Concept, check_concepts
from oplt.editions import Edition, with_dropped
from oplt.encoder import embed, embed_concepts, pinned
from oplt.errors import InputError, ModelFileError
from oplt.example import Example
from oplt.features.inputs import Input, check_batch, check_input
from oplt.formats.vocabulary import concepts_from
from oplt.mini_batches import RIVER_LABELS, MiniBatches, decide
from oplt.model import Batch, CheckedInputs, Model, Query, rank_each
from oplt.modelfile.contents import replace_file
from oplt.recipe import Recipe
from oplt.results import Explanation, Label, LabelInfo, Learned, Node, Ranking, Shape
from oplt.settings import Settings

Labelling = Iterable[Label] | Mapping[Any, bool]
File = str | os.PathLike[str] | IO[bytes]


class Estimator(MiniBatches):
    """What `OPLT` and the forests share. `oplt.load` gives one, of the class that a file needs.

    >>> isinstance(OPLT(), Estimator)
    True
    """

    _algorithm: ClassVar[str]

    def _wrap(self, model: Model) -> Self:
        algorithm = model.recipe.settings.algorithm
        if algorithm != getattr(self, "_algorithm", algorithm):
            rule = f"is {algorithm}, not {type(self).__name__}; oplt.load opens any model"
            raise InputError("algorithm", rule)
        self._model = model
        # River reads an estimator's arguments from attributes of the same names.
        vars(self).update(model.recipe.settings.to_dict())
        return self

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        """An empty model that learns exactly as another did, whichever release made that.

        Args:
            recipe: The other model's.

        >>> OPLT.from_recipe(model.recipe).n_examples
        0
        """
        return cls.__new__(cls)._wrap(factory.create(recipe))

    # Learning

    def learn_one(
        self, x: Input, y: Labelling, *, partial: bool = False, rejected: Labelling = ()
    ) -> None:
        """Learn one example.

        Args:
            x: The input.
            y: The labels that apply, as a collection or as River's `{label: bool}`.
            partial: Whether other labels may apply too.
            rejected: Labels that a person turned down. Their scores for `x` fall at once.

        >>> model.learn_one({"title": "Sponge that will not rise", "eggs": 4}, {"cake"})
        """
        learned = self._learn(arguments.check_one(x, y, partial, rejected))
        for error in learned.refused.values():
            raise error

    def learn_many(self, X: Any, Y: Any = None, *, epochs: int = 1, y: Any = None) -> None:
        """Learn examples in order. If one is bad, none is learned.

        Args:
            X: A list or Series of inputs, a data frame or a matrix. Missing cells are left out.
            Y: Each example's label or labels, or a matrix or data frame of 0 and 1. An example
                whose labels are missing is left out, with a warning.
            epochs: How many times to go through them.
            y: `Y`, under the name that a River pipeline gives it.

        >>> model.learn_many(["Spelt loaf", "Plum tart"], [["bread"], ["pastry"]], epochs=2)
        """
        if type(epochs) is not int or epochs < 1:
            raise InputError("epochs", "must be an integer of 1 or more")
        batch = arguments.check_many(X, y if Y is None else Y, self._model)
        for epoch in range(epochs):
            for error in self._learn(batch, again=epoch > 0).refused.values():
                raise error  # Another thread has changed the model since the check.

    def learn_examples(self, examples: Iterable[Example], *, again: bool = False) -> Learned:
        """Learn a part of a stream. The model is the same however the stream is cut.

        Args:
            examples: One that the model must refuse is left out, and named in the result.
            again: Marks a later epoch, in which examples are not counted a second time.

        >>> model.learn_examples([Example("Plum tart", labels=("pastry",))]).refused
        {}
        """
        return self._learn(arguments.check_examples(examples), again=again)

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
        self._model.labels.check_example(example.labels, example.partial, self.settings)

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
    ) -> Ranking:
        """Labels with their scores, best first; none if nothing in the input was ever seen.

        Args:
            x: The input.
            k: The most labels to give; None for all.
            threshold: The least score to give.
            include: Choose among these labels only.
            exclude: Never give these.
            select: One of the model's `costs`, for the set that it expects to cost least; or
                "rare", to order labels by score over propensity.
            known: Labels that the input already has. It gets the best of the others.

        >>> [label for label, score in model.rank_one("sponge", k=1, exclude=["icing"])]
        ['cake']
        """
        query = Query(k, threshold, include, exclude, select, known=known)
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
    ) -> list[Ranking]:
        """`rank_one` for many inputs.

        Args:
            X: A list of inputs, a data frame or a matrix.
            k, threshold, include, exclude, select: As for `rank_one`.
            threads: How many to use. By default they follow the cores.
            known: For each input, the labels that it already has, in any form that `Y` takes.

        >>> [len(ranking) for ranking in model.rank_many(["rye", "never seen"], k=2)]
        [2, 0]
        """
        query = Query(k, threshold, include, exclude, select, threads)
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
        ranking = self.rank_one(x, RIVER_LABELS)
        return {label: {False: 1 - score, True: score} for label, score in ranking}

    def predict_one(self, x: Input, **kwargs: Any) -> dict[Any, bool]:
        """Whether each of those labels is likelier than not; with `one_label`, the likeliest.

        Args:
            x: The input.
            kwargs: Ignored; River may pass some.

        >>> model.predict_one("Rye starter")["bread"]
        True
        """
        return decide(self.rank_one(x, RIVER_LABELS), self.settings.one_label)

    def explain_one(self, x: Input, labels: Iterable[Label]) -> list[Explanation]:
        """For each label, the words and features that raised it, and its path.

        Args:
            x: The input.
            labels: Labels of the model.

        >>> [word for word, effect in model.explain_one("rye flour", ["bread"])[0].features]
        ['rye']
        """
        return self._model.explain(check_input(x), labels)

    # Labels

    def rename_label(self, label: Label, to: Label) -> None:
        """Scores stay as they are, and feedback under the old name follows the label.

        Args:
            label: Its present name, or a former one.
            to: A name that no other label has had.

        >>> model.rename_label("icing", "frosting")
        """
        self._model.edit(edits.Rename(label, to))

    def merge_labels(self, labels: Iterable[Label], into: Label) -> None:
        """Make one label of several. It is predicted wherever any of them was.

        Args:
            labels: The labels to merge.
            into: One of them, another label, or a new name.

        >>> model.merge_labels(["cake", "icing"], into="baking")
        """
        self._model.edit(edits.Merge(labels, into))

    def retire_label(self, label: Label) -> None:
        """Stop predicting a label. It goes on learning, so that it can be restored.

        Args:
            label: A label of the model.

        >>> model.retire_label("icing")
        """
        self._model.edit(edits.Retire(label))

    def restore_label(self, label: Label) -> None:
        """Predict a retired label again.

        Args:
            label: A label of the model.

        >>> model.restore_label("icing")
        """
        self._model.edit(edits.Restore(label))

    def import_vocabulary(
        self, names: Mapping[Any, Concept | str | None], *, teach: bool = False
    ) -> None:
        """Give labels their display names.

        Args:
            names: By label. None retires one, until it is given a name again.
            teach: Whether each new label learns its name, to be suggested before its first example.

        >>> model.import_vocabulary({"gnd:17": "Puff pastry"}, teach=True)
        """
        self._import(check_concepts(names), teach)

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
            concepts = with_dropped(concepts, edition) if retire_dropped else concepts
            self._import(concepts, self.settings.teach_names if teach is None else teach)
        return edition

    def _import(self, concepts: Mapping[str, Concept], teach: bool) -> None:
        self._model.edit(edits.Vocabulary.of(embed_concepts(self.settings, concepts), teach))

    @property
    def concepts(self) -> dict[str, Concept]:
        """A copy of the whole vocabulary, which `oplt.formats.write_concepts` can export."""
        labels = self._model.labels
        return {label: labels.concept(label) for label in labels.listed()}

    def concept(self, label: Label) -> Concept:
        """What the vocabulary says of a label, such as its name in another language.

        Args:
            label: As a ranking gives it. One that the vocabulary lacks gets an empty concept.

        >>> model.import_vocabulary({"bread": Concept(names={"en": "Bread", "de": "Brot"})})
        >>> model.concept("bread").name_in("de")
        'Brot'
        """
        return self._model.labels.concept(str(label))

    @property
    def vocabulary(self) -> dict[str, str | None]:
        """A copy of the display names, with None for each label that a vocabulary retired."""
        return self._model.labels.display_names()

    def label_info(self, label: Label) -> LabelInfo:
        """What the model knows of a label. Raises `UnknownLabelError` if it has none of this name.

        Args:
            label: Its present name, or a former one.

        >>> model.label_info("bread")
        LabelInfo(label='bread', name=None, examples=1, retired=False)
        """
        return self._model.labels.info(self._model.labels.number(label, hint=False))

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
        """The settings, and the constants that the model was made with and keeps."""
        return self._model.recipe

    @property
    def settings(self) -> Settings:
        """The settings as they now are."""
        return self._model.recipe.settings

    @property
    def n_examples(self) -> int:
        """The examples learned, each once however many epochs it had."""
        return self._model.n_examples

    @property
    def n_labels(self) -> int:
        """The labels that have a leaf, retired ones included."""
        return len(self._model.labels)

    @property
    def memory_bytes(self) -> int:
        """What counts toward `max_memory`: rows, tables, nodes, labels and text statistics."""
        return self._model.memory_bytes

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

    def reconfigure(self, **changes: Any) -> None:
        """Change settings.

        Args:
            changes: Once anything is learned, any but those marked `live` raise `ConflictError`.

        >>> model.reconfigure(max_memory="500MB")
        """
        self._model.edit(edits.Configure(pinned(changes)))
        self._wrap(self._model)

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


class OPLT(Estimator, base.MultiLabelClassifier):
    """An online probabilistic label tree. It starts with no labels, and grows as they appear.

    An input is a text, or a dict in which strings are text fields and numbers are features.
    Labels are strings or integers. Any thread may rank while another learns. A method that raises
    `InputError` has changed nothing.

    Args:
        preset: "accurate" adds a memory of examples and a learned ranker; "fast" is the tree alone.
        growth, arity: Where the tree puts a new label, and the most children of a node.
        learner, regularization, learning_rate: The node learner, and its rates.
        storage: "compact" for 16-bit weights, or "exact" for 32-bit ones.
        one_label: Whether each example has exactly one label, so that scores sum to 1.
        trees: How many differently grown trees to average.
        max_memory, max_labels: The ceilings: in bytes or as a size such as "500MB", and in labels.
        seed: That of every random choice.
        search_limit: The nodes that a search opens before it settles.
        sample_every: One example in this many is predicted before it is learned, to calibrate.
        costs: Those for which it learns to choose sets, split by commas.
        closed_vocabulary: Refuse labels that are neither known nor in the vocabulary.
        field_weights: How much fields and features count, as in `{"title": 2}`.
        strip_html: Read texts as HTML.
        teach_names: Whether `load_vocabulary` teaches new labels their names.
        names_as_labels: What a label's name in feedback means: "resolve", "refuse" or "new".
        encoder, encoder_checksum: A sentence encoder's name or folder, and its files' checksum.
        embedding_size: The length of the embeddings that callers send.
        algorithm, forest_trees: For the forests, which have classes of their own.

    The methods' examples go on from this one:

    >>> model = OPLT()
    >>> model.learn_many(["Rye starter", "Icing a sponge"], [["bread"], ["cake", "icing"]])
    >>> [label for label, score in model.rank_one("rye sourdough", k=1)]
    ['bread']
    """

    _algorithm = "oplt"

    def __init__(
        self,
        *,
        preset: str = Settings.preset,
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
        field_weights: str | Mapping[str, float] = Settings.field_weights,
        strip_html: bool = Settings.strip_html,
        teach_names: bool = Settings.teach_names,
        names_as_labels: str = Settings.names_as_labels,
        encoder: str | None = Settings.encoder,
        encoder_checksum: str | None = Settings.encoder_checksum,
        embedding_size: int | None = Settings.embedding_size,
        algorithm: str = Settings.algorithm,
        forest_trees: int = Settings.forest_trees,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._wrap(factory.create(Recipe(settings=Settings(**pinned(given)))))

    def plan(self, X: Any, Y: Any = None, *, tree: str = "parabel", **options: Any) -> None:
        """Give a model that has no labels yet a tree planned from past examples.

        Planning teaches nothing: learn them next. The tree goes on growing as new labels appear.

        Args:
            X: As for `learn_many`, or an iterable of `Example`.
            Y: As for `learn_many`; None with examples.
            tree: The planner, one of `oplt.planning.PLANNERS`.
            options: The planner's options.

        >>> OPLT().plan(["Rye", "Sponge"], [["bread"], ["cake"]], tree="bonsai", width=50)
        """
        self._model.plan(arguments.check_history(X, Y, self._model), tree, options)
