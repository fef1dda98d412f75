"""The recipe: everything that decides what a model learns and answers, as one versioned record.

A new model gets the defaults of the classes here, and keeps them for life: its log and its file
hold the whole recipe. So a default may change freely, if `VERSION` rises with it. A new field also
takes an entry in `RECIPE_1`, with the value that leaves earlier models as they were.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from oplt.checked import Checked, checked
from oplt.embedding_recipe import EMBEDDINGS_1, EmbeddingRecipe
from oplt.errors import InputError, NewerModelFileError, check_version
from oplt.forest_recipe import FOREST_1, ForestRecipe
from oplt.settings import Settings

VERSION = 2


def _count(default: int, low: int = 0, high: int = 10**9) -> Any:
    return checked(default, low=low, high=high)


def _weight(default: float, low: float = 1e-6, high: float = 1e6) -> Any:
    return checked(default, low=low, high=high)


def _share(default: float, low: float = 0) -> Any:
    return checked(default, low=low, high=1)


@dataclass(frozen=True, kw_only=True)
class FeatureRecipe(Checked):
    """How inputs become weighted features."""

    # Shorter stems and words join more forms of a word, and more words that are unrelated.
    stem_length: int = _count(4, low=3)
    word_length: int = _count(7, low=3)
    # How far into a field whole words, stems and pairs are taken. They help, but double the rows.
    detailed_characters: int = _count(200)
    whole_weight: float = _weight(0.7)
    stem_weight: float = _weight(1.0)
    pair_weight: float = _weight(0.6)
    # 1 joins a word across a hyphen at a line's end, and across an invisible character.
    joins_broken_words: int = _count(1, high=1)
    # In the accurate preset a field's first characters, this many less the length of the whole
    # text, also give runs of letters, and punctuation. They find compounds and inflected forms in
    # short texts, for three times the time and memory.
    gram_characters: int = _count(320)
    gram_weight: float = _weight(0.4)
    # In a text of one field, a word past so many characters counts ever less, down to the floor.
    lead_characters: int = _count(80, low=1)
    lead_floor: float = _share(0.5, low=0.01)
    # Beside other fields, one that weighs less than so many unseen words is not lengthened. Beside
    # text, a feature of value 1 has this weight. Both keep useless categories cheap.
    least_field_length: float = _weight(2.5, low=0)
    category_weight: float = _weight(0.25)
    # A word in this share of the texts is always kept, and has a floor of its own.
    frequent_share: float = _share(0.03)
    frequent_floor: float = _share(0.75)
    # A text keeps its heaviest features: this many, and this share of all. Time and memory follow.
    kept_features: int = _count(48, low=1)
    kept_share: float = _share(1 / 8)
    # Most features that are met for the first time are never met again. Less weight leaves more
    # for the known ones to learn, but a new label is then remembered less by its own words.
    unseen_weight: float = _weight(0.7)
    unseen_priority: float = _weight(0.5)
    # The lengths of the vectors. A longer one learns in larger steps, which suits rare labels;
    # numbers are more often dense and noisy than text is.
    text_scale: float = _weight(1.3)
    number_scale: float = _weight(0.85)
    text_bias: float = _weight(0.4)
    number_bias: float = _weight(0.3)
    length_weight: float = _weight(0.3)
    # The part of a model's memory that counts may take. Past it, the rarest are forgotten.
    memory_share: float = checked(1 / 16, low=0.01, high=0.25)


@dataclass(frozen=True, kw_only=True)
class TreeRecipe(Checked):
    """How the label trees grow, learn, search and forget."""

    # The most children that one compact block holds beside its spare lane and its accumulator.
    arity: int = _count(14, low=2, high=10_000)
    # A wide root saves a level, and with it a classifier that can err, but sees every example.
    root_blocks: int = _count(4, low=1, high=100)
    # How much an even tree counts against putting a label where its input scores best. Less gives
    # truer clusters, but a deeper and larger tree.
    balance: float = _share(0.35)
    binary_balance: float = _share(0.5)
    # For each learner: what unset settings stand for; the unit of a compact weight, which reaches
    # 32,767 units; and the loss below which a typical feature gets no row, which saves memory.
    arow_regularization: float = _weight(0.6)
    arow_rate: float = _weight(0.55)
    arow_unit: float = _weight(2**-12)
    arow_least_loss: float = _weight(0.9, low=0)
    adagrad_regularization: float = _weight(0.01)
    adagrad_rate: float = _weight(1.0)
    adagrad_unit: float = _weight(2**-10)
    adagrad_least_loss: float = _weight(0.05, low=0)
    # The part of the steepest lane's squared gradient that a shared accumulator takes. More slows
    # the other lanes down; less makes the steepest one overshoot.
    adagrad_share: float = _weight(0.3)
    # With many updates for each label, arow trusts each less: its regularization grows by this
    # share for each, up to the most. That helps frequent labels, and leaves rare ones alone.
    noise: float = _weight(0.005, low=0)
    most_noise: float = _weight(3.0, low=0)
    # How far arow's score is rounded off where its margin is met.
    smoothing: float = _weight(0.01)
    # The power to which arow raises an inner node's score. Such a node stands for many labels and
    # is the less sure; trusting it less finds more of an input's labels, for a longer search.
    inner_weight: float = _weight(0.8)
    # How far past 1 arow asks a leaf's first example to reach. More lifts rare labels over frequent
    # ones on inputs that are less and less like their own.
    head_start: float = _weight(2.0, low=0)
    # A rejected label's cost rises by this much, from this much at least, in up to so many steps.
    # 0.7 halves its raw score.
    rejection_cost: float = _weight(0.7)
    rejection_steps: int = _count(12, high=1000)
    # Nodes opened for a sampled prediction. A full search of a large tree finds labels that are
    # right no more often, and would cost a third of the learning rate.
    sample_search_limit: int = _count(64, low=1)
    # With several trees, each proposes this many labels more than were asked for.
    extra_candidates: int = _count(3)
    # Gaps between tables are closed at this share of them, and rows leave this share of the budget
    # to tables and labels. Less of either saves memory, for time.
    table_gaps: float = _share(0.25)
    headroom_share: float = checked(1 / 32, low=0.001, high=0.5)
    # Eviction frees this share of the rows that it passes, judged by a sample of this size, until
    # this share of all rows is free. Larger shares are quicker, and less exact.
    evicted_share: float = checked(0.1, low=0.001, high=0.9)
    eviction_sample: int = _count(2048, low=1)
    eviction_batch: float = _share(1 / 512)


@dataclass(frozen=True, kw_only=True)
class MemoryRecipe(Checked):
    """How the accurate preset keeps, finds and rehearses past examples, and indexes names."""

    # The parts of a model's memory that examples and labels' names may take.
    examples_share: float = checked(1 / 8, low=0.01, high=0.2)
    names_share: float = checked(1 / 16, low=0.005, high=0.07)
    # In a full memory, the examples of a label with fewer than this are the likelier to stay.
    rare_examples: float = _weight(4.0)
    # A feature lists the entries in which it weighs most: 16 for each step of depth, and none in
    # which it weighs less than the least. So many proposals are compared in full, and so many kept.
    # More of each finds truer neighbours, more slowly.
    index_depth: int = _count(4, low=1, high=64)
    index_least: float = _share(0.08)
    proposals: int = _count(32, low=1, high=1000)
    neighbours: int = _count(16, low=1, high=100)
    # A run of one label is one that is this unlikely by chance, in nats. A stream is taken for
    # sorted while this share of its last few dozen examples is in runs.
    run_surprise: float = _weight(6.0)
    sorted_share: float = _share(0.25)
    # Then so many past examples are learned again for each new one. Past a long run, the trees
    # learn ever fewer of its examples, and rehearse less.
    rehearsals: int = _count(4, high=60)
    long_run: float = _weight(200.0)
    # A label's meaning has changed once neighbours who give it this share of their votes have been
    # wrong so often that it is this unlikely by chance, in nats. Its examples are then forgotten.
    change_share: float = _share(0.6)
    change_evidence: float = _weight(12.0)
    # Beside a name's runs of four letters: the weight of one that ends a word, which inflection
    # changes; of a word's first six letters; and of two of those in a row.
    name_ending: float = _weight(0.4)
    name_word: float = _weight(1.0)
    name_pair: float = _weight(1.0)
    # A name is listed under this many of its runs. More find more names that are half there.
    name_postings: int = _count(3, low=2, high=100)
    # How far into a field names are looked for, and twice that in all. Time follows.
    name_characters: int = _count(3000, low=1, high=30_000)
    # New labels' names are indexed once in so many examples.
    names_every: int = _count(128, low=1)


@dataclass(frozen=True, kw_only=True)
class ClassifierRecipe(Checked):
    """How the accurate preset trains each label's own classifier."""

    memory_share: float = checked(1 / 32, low=0.005, high=0.1)
    # The wrong labels that an example is set against, and how many of them its ranking gives.
    negatives: int = _count(12, high=100)
    ranked_negatives: int = _count(6, high=100)
    # Neighbours learned again for each example. That helps where labels have few examples.
    rehearsals: int = _count(3, high=60)
    # AdaGrad's rate, and what it adds to the sum of squares.
    rate: float = _weight(0.7)
    floor: float = _weight(0.01)
    # A smaller error moves nothing, and a smaller gradient adds no weight. Both save memory.
    least_error: float = _weight(0.02, low=0)
    least_slope: float = _weight(0.01, low=0)
    # An example's errors are divided by its number of labels to this power.
    label_power: float = _weight(0.5, low=0)


@dataclass(frozen=True, kw_only=True)
class RankerRecipe(Checked):
    """How the accurate preset orders the candidates."""

    # The candidates that the trees, the names and the neighbours may each propose.
    tree_candidates: int = _count(16, low=1, high=200)
    name_matches: int = _count(8, low=1, high=200)
    other_candidates: int = _count(12, high=200)
    # How much of a name a text must hold to propose its label.
    least_coverage: float = _share(0.45)
    # A label with no example yet is judged by its name: its log odds start from this much of the
    # tree's, this much of the log of its mention's strength, and this offset.
    untaught_tree: float = _share(0.1)
    untaught_mention: float = _weight(1.5, low=0)
    untaught_offset: float = _weight(-4.7, low=-100)
    # Or, if that is more, from the tree's, less this much of how far its mention trails the best.
    untaught_doubt: float = _weight(20.0, low=0)
    # A neighbour's vote is its cosine to this power.
    vote_power: int = _count(4, low=1, high=16)
    # How much the labels that an input is known to have count, and the share of their examples
    # below which going with them says little.
    known_weight: float = _weight(1.0, low=0)
    known_floor: float = _weight(0.02)
    # A rejection for the very same input leaves a label's log odds this far under 0, at least.
    rejection_odds: float = _weight(7.0, low=0)
    # It learns from each of the first examples, and then from one in so many. That costs a search.
    always_sampled: int = _count(8192)
    sample_every: int = _count(4, low=1)
    # AdaGrad's rates for the network and for each label's own weights; what is added to the
    # network's squared gradients, and what is kept of them at each step.
    rate: float = _weight(0.1, low=0)
    label_rate: float = _weight(0.1, low=0)
    floor: float = _weight(100.0)
    fading: float = _share(0.9999)
    # An example for which no candidate is right counts half after so many examples.
    miss_examples: float = _weight(1000.0)
    # Before it has learned, it adds this much of each column of `oplt.ranking.evidence` to the
    # tree's log odds. Half of that applies after so many examples.
    weight_same_input: float = _weight(2.0, low=-100)
    weight_one: float = _weight(-1.5, low=-100)
    weight_tree_odds: float = _weight(-0.8, low=-100)
    weight_log_vote: float = _weight(0.7, low=-100)
    weight_margin_gap: float = _weight(0.3, low=-100)
    weight_margin_share: float = _weight(1.0, low=-100)
    weight_name_strength: float = _weight(2.2, low=-100)
    prior_examples: float = _weight(100.0)


@dataclass(frozen=True, kw_only=True)
class DecisionRecipe(Checked):
    """How scores are calibrated, sets are chosen and rare labels are weighted."""

    # How many labels are kept of a sampled prediction. Longer lists cost learning speed.
    shortlist: int = _count(8, low=1, high=64)
    # A young model is sampled at every example, so that it is soon calibrated.
    always_sampled: int = _count(256)
    # How many of an example's best labels are counted.
    calibration_top: int = _count(5, low=1)
    # Each knot starts with this many imagined labels, for which the raw score was right.
    calibration_prior: float = _weight(2.0)
    # The part of the raw score that is mixed in, so that the map is strictly increasing.
    calibration_slope: float = _share(0.01, low=1e-4)
    # Counts fade over start + samples / age, and over `memory` at most. A longer memory is less
    # noisy, but lags behind a model that is still improving.
    calibration_start: int = _count(50, low=2)
    calibration_age: float = _weight(3.0)
    calibration_memory: int = _count(4000, low=2)
    # How much a new set selector trusts the scores as probabilities. More is slower to unlearn.
    set_prior: float = _weight(3.0)
    # A higher rate leaves the prior sooner, but is noisier. Gradients fade over `set_memory`.
    set_rate: float = _weight(0.3)
    set_memory: int = _count(4000, low=2)
    # On the true path a label taken was right, which no prediction can know. At full weight that
    # path teaches the selector to stop too early, and costs up to a point of F1.
    set_true_path: float = _share(0.25)
    # The propensity model of Jain et al. (2016), at its published defaults.
    propensity_a: float = _weight(0.55, high=10)
    propensity_b: float = _weight(1.5)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A model's settings and every tuned constant. Made without arguments, it is the newest.

    Args:
        version: Which release's constants these are. 1 is that of oplt 0.1.0.
        settings: What the user chose.
        features: The constants by which inputs become features.
        tree: Those of the label trees.
        memory: Those of the memory of examples.
        classifiers: Those of the labels' own classifiers.
        ranker: Those of the learned ranker.
        decisions: Those of calibration, sets and rare labels.
        embeddings: Those of a model that has an `embedding_size`.
        forest: Those of the forests.

    The constants' names are no part of the promised interface.

    >>> Recipe(settings=Settings(trees=3)).settings.trees
    3
    """

    version: int = field(default_factory=lambda: VERSION)
    settings: Settings = field(default_factory=Settings)
    features: FeatureRecipe = field(default_factory=FeatureRecipe)
    tree: TreeRecipe = field(default_factory=TreeRecipe)
    memory: MemoryRecipe = field(default_factory=MemoryRecipe)
    classifiers: ClassifierRecipe = field(default_factory=ClassifierRecipe)
    ranker: RankerRecipe = field(default_factory=RankerRecipe)
    decisions: DecisionRecipe = field(default_factory=DecisionRecipe)
    embeddings: EmbeddingRecipe = field(default_factory=EmbeddingRecipe)
    forest: ForestRecipe = field(default_factory=ForestRecipe)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recipe":
        """Check a stored recipe. What it lacks did not exist yet, and has its value in recipe 1.

        Args:
            data: As `to_dict` gives it.

        Raises:
            NewerModelFileError: A later release wrote it.

        >>> Recipe.from_dict({"settings": {"trees": 3}}).version
        1
        """
        version = data.get("version", 1)
        if type(version) is not int or version < 1:
            raise InputError("version", "must be an integer of 1 or more")
        check_version("the recipe", version, VERSION)
        kinds: dict[str, Any] = {one.name: one.type for one in fields(cls)[1:]}
        unknown, parts = data.keys() - kinds.keys() - {"version"}, {}
        for name, kind in kinds.items():
            if not isinstance(given := data.get(name, {}), Mapping):
                raise InputError(name, "must be an object")
            unknown |= given.keys() - {one.name for one in fields(kind)}
            parts[name] = RECIPE_1.get(name, {}) | dict(given)
        if unknown:
            name = ascii(min(map(str, unknown))[:40])
            raise NewerModelFileError(f"the recipe has {name}, which is new to this oplt; upgrade")
        return cls(version=version, **{name: kinds[name](**part) for name, part in parts.items()})

    def to_dict(self) -> dict[str, Any]:
        """The whole recipe, as JSON.

        >>> Recipe.from_dict(Recipe().to_dict()) == Recipe()
        True
        """
        return asdict(self)

    def with_settings(self, changes: Mapping[str, Any]) -> "Recipe":
        """The same recipe, with some settings changed.

        Args:
            changes: Settings by name.

        >>> Recipe().with_settings({"seed": 7}).settings.seed
        7
        """
        return replace(self, settings=Settings.from_dict({**self.settings.to_dict(), **changes}))


# What every model of release 0.1.0 has. No value here may ever change.
# ruff: noqa: C408
# fmt: off
RECIPE_1: dict[str, dict[str, Any]] = {
    "settings": dict(
        growth="greedy", arity=None, learner="arow", storage="compact", one_label=False, trees=1,
        max_memory=2 * 10**9, max_labels=2_000_000, seed=0, regularization=None,
        learning_rate=None, search_limit=300, sample_every=16, costs="f1", closed_vocabulary=False,
        preset="fast", algorithm="oplt", forest_trees=50, teach_names=False,
        names_as_labels="new", encoder=None, encoder_checksum=None, embedding_size=None,
        field_weights="", strip_html=False,
    ),
    "features": dict(
        stem_length=4, word_length=7, detailed_characters=200, whole_weight=0.7, stem_weight=1.0,
        pair_weight=0.6, kept_features=48, kept_share=1 / 8, unseen_weight=0.7,
        unseen_priority=0.5, text_scale=1.3, number_scale=0.85, text_bias=0.4, number_bias=0.3,
        length_weight=0.3, memory_share=1 / 16, gram_characters=0,
        joins_broken_words=0, least_field_length=0.0, category_weight=1.0, frequent_floor=1.0,
        gram_weight=0.5, lead_characters=80, lead_floor=1.0, frequent_share=1.0,
    ),
    "tree": dict(
        arity=14, root_blocks=4, balance=0.35, binary_balance=0.5, arow_regularization=0.6,
        arow_rate=0.55, arow_unit=2**-12, arow_least_loss=0.75, adagrad_regularization=0.01,
        adagrad_rate=1.0, adagrad_unit=2**-10, adagrad_least_loss=0.05, adagrad_share=0.3,
        smoothing=0.01, inner_weight=0.8, head_start=2.0, rejection_cost=0.7, rejection_steps=12,
        sample_search_limit=64, extra_candidates=3, table_gaps=0.25, headroom_share=1 / 32,
        evicted_share=0.1, eviction_sample=2048, eviction_batch=1 / 512, noise=0.0,
        most_noise=0.0,
    ),
    "decisions": dict(
        shortlist=8, always_sampled=256, calibration_top=5, calibration_prior=2.0,
        calibration_slope=0.01, calibration_start=50, calibration_age=3.0, calibration_memory=4000,
        set_prior=3.0, set_rate=0.3, set_memory=4000, set_true_path=0.25, propensity_a=0.55,
        propensity_b=1.5,
    ),
    "memory": dict(
        examples_share=1 / 8, names_share=1 / 16, rare_examples=4.0, index_depth=4,
        index_least=0.08, proposals=32, neighbours=16, run_surprise=6.0, sorted_share=0.25,
        rehearsals=4, long_run=200.0, change_share=0.6, change_evidence=12.0, name_ending=0.4,
        name_word=1.0, name_pair=1.0, name_postings=3, name_characters=3000, names_every=128,
    ),
    "ranker": dict(
        tree_candidates=16, name_matches=8, other_candidates=12, least_coverage=0.45,
        untaught_tree=0.1, untaught_mention=1.5, untaught_offset=-4.7, untaught_doubt=20.0,
        vote_power=4, known_weight=1.0, known_floor=0.02, rejection_odds=7.0, always_sampled=8192,
        sample_every=4, rate=0.1, label_rate=0.1, floor=100.0, fading=0.9999, miss_examples=1000.0,
        weight_same_input=2.0, weight_one=-1.5, weight_tree_odds=-0.8, weight_log_vote=0.7,
        weight_margin_gap=0.3, weight_margin_share=1.0, weight_name_strength=2.2,
        prior_examples=100.0,
    ),
    "embeddings": EMBEDDINGS_1,
    "classifiers": dict(
        memory_share=1 / 32, negatives=12, ranked_negatives=6, rehearsals=3, rate=0.7, floor=0.01,
        least_error=0.02, least_slope=0.01, label_power=0.5,
    ),
    "forest": FOREST_1,
}
# fmt: on
