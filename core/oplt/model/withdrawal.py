"""Which models can unlearn an example, and what the users of the others are told."""

from oplt.settings import Settings

STAYS_LEARNED = (
    "A withdrawn example is no longer counted. But the preset fast and the forests keep no "
    "examples, so their weights keep what they learned from it until they are {}."
)


def keeps_examples(settings: Settings) -> bool:
    """Whether a model has a store, and so can learn an example again or unlearn it."""
    return settings.algorithm == "oplt" and settings.preset != "fast"
