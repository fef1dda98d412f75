"""The tuned constants of each stage, with what each one trades."""

from dataclasses import dataclass
from typing import Any

from oplt.checked import Checked, checked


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
class EmbeddingRecipe(Checked):
    """How embeddings are kept, searched and weighed."""

    # The parts of a model's memory that labels' means and examples may take.
    labels_share: float = checked(3 / 32, low=0.001, high=0.1)
    examples_share: float = checked(1 / 32, low=0.001, high=0.05)
    # Every prediction reads all the examples, so more of them cost time.
    most_examples: int = checked(32_768, low=1, high=10**7)
    # A label's mean counts its name as so many examples, and follows about its last so many.
    name_examples: float = checked(2.0, low=0.01, high=1000)
    mean_memory: float = checked(200.0, low=1, high=10**4)
    # How many of the nearest labels, and of the nearest examples, propose candidates.
    near_labels: int = checked(12, low=1, high=100)
    near_examples: int = checked(16, low=1, high=100)
    # How fast a label's share, and an example's vote, fall with the distance from the nearest.
    label_sharpness: float = checked(15.0, low=0.1, high=100)
    example_sharpness: float = checked(15.0, low=0.1, high=100)
    # What a rejection for the very same input takes from a label's log odds.
    rejection_odds: float = checked(6.0, low=0, high=100)
    # Nothing is weighed in a run of one label that is this unlikely by chance, in nats.
    run_surprise: float = checked(3.0, low=0, high=10**6)
    # The characters up to which a text counts as short, and from which as long.
    short_text: int = checked(150, low=0, high=10**6)
    long_text: int = checked(500, low=0, high=10**6)
    # The trust in a short text's words rises to this share of a long one's, half of it by then.
    aged_trust: float = checked(0.4, low=0, high=1)
    trust_examples: float = checked(200.0, low=1, high=10**9)
    # How far a weight may be from its prior, and how much it may drift with each example.
    prior_variance: float = checked(0.01, low=0, high=100)
    drift_variance: float = checked(1e-6, low=0, high=1)
    # The weight of each column of `oplt.embeddings.scoring`, before anything is learned.
    weight_one: float = _weight(0.0, low=-100, high=100)
    weight_word_odds: float = _weight(0.0, low=-100, high=100)
    weight_word_gap: float = _weight(0.02, low=-100, high=100)
    weight_trusted_gap: float = _weight(1.6, low=-100, high=100)
    weight_mean_odds: float = _weight(0.8, low=-100, high=100)
    weight_mean_share: float = _weight(0.0, low=-100, high=100)
    weight_mean_nearness: float = _weight(0.0, low=-100, high=100)
    weight_example_gap: float = _weight(0.3, low=-100, high=100)
    weight_vote: float = _weight(2.5, low=-100, high=100)
    weight_log_vote: float = _weight(0.5, low=-100, high=100)
    weight_rarity: float = _weight(0.0, low=-100, high=100)


@dataclass(frozen=True, kw_only=True)
class ForestRecipe(Checked):
    """How forests are grown, and how they score."""

    # A node with no more examples than this is a leaf. Smaller leaves are sharper, but noisier.
    leaf_size: int = _count(10, low=1)
    # A leaf keeps its most frequent labels, and room for new ones. Memory follows both.
    leaf_labels: int = _count(100, low=1)
    spare_labels: int = _count(4, low=1)
    # What a rejection leaves of a label's count in each leaf.
    rejected_share: float = checked(0.5, low=0, high=1)
    # The most rounds of ranking labels and moving examples. Few nodes need more.
    ndcg_rounds: int = _count(10, low=1)
    # C of the separators, on inputs of length 1. More keeps more weights; with less, small nodes
    # get none and stay whole.
    loss_weight: float = checked(5.0, low=1e-3, high=1e3)
    # A rough separator is quick, and the other trees make up for its errors.
    solver_rounds: int = _count(3, low=1)
    solver_passes: int = _count(4, low=1)
    # PfastreXML's α and γ: the forest's part in a score, and how fast distance lowers the rest.
    forest_share: float = checked(0.8, low=0.01, high=1)
    distance_weight: float = checked(30.0, low=0, high=100)
    # A label's vector keeps its largest features; as a known label, fewer.
    vector_features: int = _count(256, low=1)
    known_features: int = _count(16, low=0)
    # The weight of SwiftXML's second separator. It has learned from all of an example's labels and
    # is too sure of itself. More helps where inputs say little, and hurts on text.
    known_weight: float = checked(0.35, low=0, high=1e3)
    # CraftML, as published: k, the rounds of k-means, its sample, and the size of the projections.
    clusters: int = _count(10, low=2, high=16)
    cluster_rounds: int = _count(2, low=1)
    sample_size: int = _count(20_000, low=100)
    dimensions: int = _count(10_000, low=1, high=10**6)
