"""The part of a recipe that a model with embeddings uses."""

from dataclasses import asdict, dataclass
from typing import Any

from oplt.checked import Checked, checked


def _prior(default: float) -> Any:
    return checked(default, low=-100, high=100)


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
    weight_one: float = _prior(0.0)
    weight_word_odds: float = _prior(0.0)
    weight_word_gap: float = _prior(0.02)
    weight_trusted_gap: float = _prior(1.6)
    weight_mean_odds: float = _prior(0.8)
    weight_mean_share: float = _prior(0.0)
    weight_mean_nearness: float = _prior(0.0)
    weight_example_gap: float = _prior(0.3)
    weight_vote: float = _prior(2.5)
    weight_log_vote: float = _prior(0.5)
    weight_rarity: float = _prior(0.0)


EMBEDDINGS_1 = asdict(EmbeddingRecipe())
