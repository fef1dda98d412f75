"""`OPLT`, the online probabilistic label tree as users see it."""

from collections.abc import Mapping
from typing import Any

from river import base

from oplt.estimators import arguments
from oplt.estimators.estimator import Estimator
from oplt.features.encoder import pinned
from oplt.model import factory
from oplt.recipe import Recipe
from oplt.settings import Settings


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
        one_label: Whether each example has one label or none, so that scores sum to at most 1.
        families: A rule for each family of labels, as in `{"queue": "exactly_one"}`: that, or
            "at_most_one" or "any". The label "queue:billing" is of the family "queue".
        trees: How many differently grown trees to average.
        max_memory, max_labels: The ceilings: in bytes or as a size such as "500MB", and in labels.
        seed: That of every random choice.
        search_limit: The nodes that a search opens before it settles.
        sample_every: One example in this many is predicted before it is learned, to calibrate.
        costs: Those for which it learns to choose sets, split by commas.
        closed_vocabulary: Refuse labels that are neither known nor in the vocabulary.
        field_weights: How much fields and features count, as in `{"title": 2}`.
        strip_html: Read texts as HTML.
        table_layout: The flags by which the command and the service read its tables.
        teach_names: Whether `load_vocabulary` teaches new labels their names.
        names_as_labels: What a label's name in feedback means: "resolve", "refuse" or "new".
        broader_labels: What a label with others beneath it is: "branch", "own" or "auto".
        encoder, encoder_checksum: A sentence encoder's name or folder, and its files' checksum.
        encoder_revision, encoder_pooling, encoder_prompt, encoder_languages: Its commit, and how it
            is used. Unset, they are read from its files.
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
        families: str | Mapping[str, str] = Settings.families,
        trees: int = Settings.trees,
        max_memory: int | str = Settings.max_memory,
        max_labels: int = Settings.max_labels,
        seed: int = Settings.seed,
        regularization: float | None = Settings.regularization,
        learning_rate: float | None = Settings.learning_rate,
        search_limit: int | None = Settings.search_limit,
        sample_every: int = Settings.sample_every,
        costs: str = Settings.costs,
        closed_vocabulary: bool = Settings.closed_vocabulary,
        field_weights: str | Mapping[str, float] = Settings.field_weights,
        strip_html: bool = Settings.strip_html,
        table_layout: str = Settings.table_layout,
        teach_names: bool = Settings.teach_names,
        names_as_labels: str = Settings.names_as_labels,
        broader_labels: str = Settings.broader_labels,
        encoder: str | None = Settings.encoder,
        encoder_revision: str | None = Settings.encoder_revision,
        encoder_pooling: str | None = Settings.encoder_pooling,
        encoder_prompt: str | None = Settings.encoder_prompt,
        encoder_languages: str | None = Settings.encoder_languages,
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

        `growth` must be "greedy" or "random". The examples' labels are held in memory, and for some
        planners their features too, which `max_memory` does not cover. The same examples and `seed`
        give the same tree. With several `trees`, each is planned from a seed of its own, so "flat"
        and an unpruned "taxonomy" gain nothing from more than one.

        Args:
            X: As for `learn_many`, or an iterable of `Example`.
            Y: As for `learn_many`; None with examples.
            tree: The planner, one of `oplt.planning.PLANNERS`.
            options: The planner's options.

        >>> OPLT().plan(["Rye", "Sponge"], [["bread"], ["cake"]], tree="bonsai", width=50)
        """
        self._model.plan(arguments.check_history(X, Y, None, self._model), tree, options)
