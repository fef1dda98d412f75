"""The forests as users see them, and `load`, which opens a model of any kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from oplt.data import edits
from oplt.data.batch import Query
from oplt.data.results import Progress
from oplt.errors import InputError
from oplt.estimators import arguments
from oplt.estimators.estimator import Estimator, File
from oplt.estimators.label_tree import OPLT
from oplt.features.encoder import pinned
from oplt.model import factory
from oplt.recipe import ForestOptions, Recipe
from oplt.settings import Settings


class ForestEstimator(Estimator):
    """What the four forests share. They take the inputs and labels that `OPLT` takes.

    `fit` grows the trees. After that `learn_one` and the like teach their leaves, new labels
    included, and leave the splits as they are.

    Labels are ranked by their mean share of the examples in the leaves that an input reaches, and
    one that is in none of those is never given. Scores are calibrated on up to 1,000 examples, a
    twentieth at most, which `fit` keeps from the splits and then teaches to the leaves. A leaf has
    room for a few new labels, and after that a new one takes the place of the rarest. A forest that
    was never grown is one leaf, which ranks labels by frequency.

    The trees must fit in a little under half of `max_memory`. CraftML drops its smallest weights to
    fit, and the others say how much they need. Training also holds the examples in memory. A forest
    refuses the settings of label trees. Only `trees` is a setting: the other arguments are for
    Python alone, and a rebuild gives them their defaults.

    Args:
        trees: How many to grow. It is the setting `forest_trees`.
        leaf_size: A node with no more examples than this is not split.
        options: Other fields of `Settings`, such as `seed`; or the constants that each class names.

    >>> ForestEstimator.__subclasses__()[0](trees=5, seed=7).settings.algorithm
    'fastxml'
    """

    _SETTING_OF: ClassVar[dict[str, str]] = {"trees": "forest_trees"}
    _constants: ClassVar[tuple[str, ...]] = ()
    """The fields of `ForestOptions` that it reads, beside `leaf_size`."""

    def __init__(
        self,
        *,
        trees: int = Settings.forest_trees,
        leaf_size: int = ForestOptions.leaf_size,
        **options: Any,
    ) -> None:
        own = {name: options.pop(name) for name in [*options] if hasattr(ForestOptions, name)}
        for name in sorted(own.keys() - {*self._constants}):
            raise InputError(name, f"is not an argument of {type(self).__name__}")
        settings = {"algorithm": self._algorithm, "forest_trees": trees} | options
        forest = ForestOptions(leaf_size=leaf_size, **own)
        self._wrap(factory.create(Recipe(settings=Settings.from_dict(settings), forest=forest)))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"trees": self.settings.forest_trees}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("leaf_size", *self._constants):
            raise InputError(name, "cannot be assigned; give it to a new forest")
        super().__setattr__(name, value)

    def fit(
        self,
        X: Any,
        Y: Any = None,
        *,
        weights: Any = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Grow new trees from these examples, and forget all but the vocabulary and the taxonomy.

        The same examples and seed give the same model, on any number of threads. If this fails
        or is interrupted, the model stays as it was.

        Args:
            X: A list of inputs, a data frame or a matrix; or an iterable of `Example`.
            Y: Each example's labels, or a sparse matrix of 0 and 1; None with examples.
            weights: As how many examples each counts in its leaves, from 0.001 to 100.
            threads: How many to use. By default they follow the cores.
            progress: Called with the trees that are done and their total, from 0 on.

        >>> FastXML().fit(["Rye starter", "Sponge"], [["bread"], ["cake"]]).n_examples
        2
        """
        # Other threads rank with the old trees until the new ones are whole.
        new = type(self).__new__(type(self))._wrap(self._model)
        with new.fitting(threads=threads, progress=progress):
            for batch in arguments.check_history(X, Y, weights, new._model):
                for error in new._model.learn(batch).refused.values():
                    raise error
            if not new.n_labels:
                raise InputError("Y", "has no label, so there is nothing to grow trees from")
        return self._wrap(new._model)

    @contextmanager
    def fitting(
        self, *, threads: int | None = None, progress: Progress | None = None
    ) -> Iterator[None]:
        """`fit` in steps: the trees grow at the end of the block, from all that it has taught.

        Args:
            threads, progress: As for `fit`.

        >>> forest = FastXML()
        >>> with forest.fitting():
        ...     _ = forest.load_vocabulary({"gnd:17": "Puff pastry"})
        ...     forest.learn_one("Rye starter", ["bread"])
        >>> forest.n_labels
        2
        """
        Query(threads=threads)  # Checks the argument before the work is done.
        concepts = self.concepts
        old, self._model = self._model, (new := factory.create(self.recipe))
        try:
            new.edit(edits.Vocabulary.of(concepts, teach=False))
            new.edit(old.labels.taxonomy)
            with new.first_training(threads, progress):
                yield
        except BaseException:
            self._wrap(old)
            raise


class FastXML(ForestEstimator):
    """Each node parts its examples so that both sides rank labels well (Prabhu and Varma, 2014).

    Beside the arguments of `ForestEstimator` it takes `loss_weight`, the C of its separators.

    >>> texts, labels = ["Rye starter", "Icing a sponge"] * 20, [["bread"], ["cake"]] * 20
    >>> FastXML(trees=5).fit(texts, labels).rank_one("rye")
    [('bread', 1.0)]
    """

    _algorithm = "fastxml"
    _constants = ("loss_weight",)


class PfastreXML(ForestEstimator):
    """FastXML that favours rare labels (Jain, Prabhu and Varma, 2016).

    Beside the arguments of `FastXML` it takes `forest_share` and `distance_weight`, its α and γ.

    >>> texts, labels = ["Rye starter", "Spelt starter"], [["bread", "rye"], ["bread"]]
    >>> [label for label, score in PfastreXML().fit(texts, labels).rank_one("rye starter")]
    ['rye', 'bread']
    """

    _algorithm = "pfastrexml"
    _constants = (*FastXML._constants, "forest_share", "distance_weight")


class SwiftXML(ForestEstimator):
    """PfastreXML whose splits also read the labels that an input has (Prabhu et al., 2018).

    Beside the arguments of `PfastreXML` it takes `known_weight`: how much those labels count.

    >>> labels = [["bread", "yeast"], ["cake", "sugar"]] * 50
    >>> forest = SwiftXML().fit(["What went wrong?"] * 100, labels)
    >>> [label for label, score in forest.rank_one("what is wrong", k=1, known=["cake"])]
    ['sugar']
    """

    _algorithm = "swiftxml"
    _constants = (*PfastreXML._constants, "known_weight")


class CraftML(ForestEstimator):
    """Each node clusters its examples by their hashed labels (Siblini, Kuntz and Meyer, 2018).

    Beside the arguments of `ForestEstimator` it takes `clusters`, the most children of a node, and
    `dimensions`, the most that features and labels are hashed to.

    >>> texts, labels = ["Rye starter", "Icing a sponge"] * 20, [["bread"], ["cake"]] * 20
    >>> [label for label, score in CraftML().fit(texts, labels).rank_one("rye", k=1)]
    ['bread']
    """

    _algorithm = "craftml"
    _constants = ("clusters", "dimensions")


_CLASSES = {kind._algorithm: kind for kind in (OPLT, FastXML, PfastreXML, SwiftXML, CraftML)}


def create(**settings: Any) -> Estimator:
    """An empty model, of the class that the setting `algorithm` names.

    Args:
        settings: Fields of `Settings`.

    >>> type(create(algorithm="craftml", forest_trees=20)).__name__
    'CraftML'
    """
    recipe = Recipe(settings=Settings.from_dict(pinned(settings)))
    return _CLASSES[recipe.settings.algorithm].from_recipe(recipe)


def load(file: File, *, mmap: bool = False, check: bool | None = None) -> Estimator:
    """Read a model of any kind. Raises `ModelFileError` for a damaged or newer file.

    Args:
        file: A path, or an open file, which is left just past the model.
        mmap, check: As for `Estimator.load`.

    >>> CraftML().fit(["Rye starter"], [["bread"]]).save("forest.oplt")
    >>> type(load("forest.oplt")).__name__
    'CraftML'
    """
    model = Estimator.load(file, mmap=mmap, check=check)._model
    kind = _CLASSES[model.recipe.settings.algorithm]
    return kind.__new__(kind)._wrap(model)
