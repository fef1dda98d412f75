"""How good a model now is on all traffic: its own assessment, in figures and in words."""

from typing import Any

from oplt.data.example import MACHINE
from oplt.data.results import Assessment, AtThreshold, Label
from oplt.metrics import wilson_interval
from oplt.model import Model
from oplt.model.labellers import ENOUGH

_CANNOT_KNOW = {
    "sampling_off": "Its quality is not measured, because its sample_every is 0.",
    "few_examples": "Its quality is not known yet: too few examples have been predicted before "
    "they were learned.",
    "selective_feedback": "Its quality cannot be known: its feedback has far more errors, or far "
    "fewer, than its scores expect. It has served too few predictions to tell selective feedback "
    "from a real change.",
    "unchecked_feedback": "Its quality cannot be known: its latest examples check no score. They "
    "are partial ones with labels that it ranks low, or they are soon corrected by id. If they "
    "are wrong, undo them.",
}
_ONLY_AGREEMENT = (
    " They were a machine's, so the figures are only agreement with it until people have given "
    f"{ENOUGH} answers."
)


def estimate(model: Model) -> dict[str, Any]:
    """The figures of `/quality` that come from the model alone."""
    return _figures(model.assess(), model.recipe.settings.sample_every)


def _figures(found: Assessment, sample_every: int) -> dict[str, Any]:
    basis = {
        "examples": found.examples,
        "fair_examples": found.fair_examples,
        "knows_traffic": found.knows_traffic,
        "selective": found.is_selective,
        "labelled_by": found.labelled_by,
    }
    unknown = _why_unknown(found, sample_every)
    if unknown:  # With sampling off, the figures would be those of the day when it ended.
        found = Assessment(0, 0, False, False)
    figures = {"p@1": found.p_at_1, "p@5": found.p_at_5, "recall@5": found.recall_at_5}
    worth = _worth(found.p_at_1, found.p_at_1_interval)
    intervals = {name: interval(value, worth) for name, value in figures.items()}
    rates = _rounded_pair(found.feedback_rates)
    return {
        **{name: _rounded(value) for name, value in figures.items()},
        "window": worth,
        "counts": {name: 0 if value is None else worth for name, value in figures.items()},
        "intervals": intervals | {"p@1": _rounded_pair(found.p_at_1_interval)},
        "thresholds": [_at_threshold(row, worth) for row in found.thresholds],
        "basis": basis,
        "feedback_rates": rates and {"right": rates[0], "wrong": rates[1]},
        "unknown": unknown,
        "explanation": _CANNOT_KNOW[unknown] if unknown else _explain(found),
    }


def headline(model: Model) -> dict[str, Any]:
    """What a model's description has of its quality."""
    found = estimate(model)
    shown = {name: found[name] for name in ("p@1", "unknown", "explanation")}
    return shown | {
        "interval": found["intervals"]["p@1"],
        "labelled_by": found["basis"]["labelled_by"],
    }


def with_disagreements(model: Model) -> dict[str, Any]:
    """`estimate`, and the pairs of labels on which a machine and people differ."""

    def named(label: Label) -> dict[str, Any]:
        return {"label": str(label), **model.labels.describe(label)}

    found = model.assess()
    pairs = [
        {"machine": named(pair.machine), "people": named(pair.people), "examples": pair.examples}
        for pair in found.disagreements
    ]
    return _figures(found, model.recipe.settings.sample_every) | {"disagreements": pairs}


def interval(share: float | None, count: int) -> list[float] | None:
    return None if share is None else list(wilson_interval(share, count))


def _why_unknown(found: Assessment, sample_every: int) -> str | None:
    if not sample_every:
        return "sampling_off"
    if found.p_at_1 is not None:
        return None
    if found.is_unchecked:
        return "unchecked_feedback"
    is_blind = found.is_selective and not found.knows_traffic
    return "selective_feedback" if is_blind else "few_examples"


def _explain(found: Assessment) -> str:
    inputs = "it has lately served" if found.knows_traffic else "have lately got feedback"
    words = (
        f"Quality is estimated from its scores for the inputs that {inputs}. "
        f"Those scores have had {found.examples:,} checks"
    )
    if found.is_selective:
        words += f"; feedback is selective, so they count as {found.fair_examples:,} fair ones"
    if found.feedback_rates:
        right, wrong = found.feedback_rates
        words += f". About {right:.0%} of right answers and {wrong:.0%} of wrong ones get feedback"
    return f"{words}.{_ONLY_AGREEMENT * (found.labelled_by == MACHINE)}"


def _at_threshold(row: AtThreshold, worth: int) -> dict[str, Any]:
    return {
        "threshold": row.threshold,
        "precision": _rounded(row.precision),
        "recall": _rounded(row.recall),
        "coverage": _rounded(row.coverage),
        "accepted": _worth(row.precision, row.precision_interval),
        "precision_interval": _rounded_pair(row.precision_interval),
        "recall_interval": interval(row.recall, worth),
        "coverage_interval": interval(min(1.0, row.coverage), worth),
    }


def _worth(share: float | None, ends: tuple[float, float] | None) -> int:
    """The size of a fair sample that would be as sure: `n = 1.96² p (1 - p) / half_width²`.

    >>> _worth(0.5, (0.402, 0.598)), _worth(None, None)
    (100, 0)
    """
    if share is None or ends is None:
        return 0
    half_width = max(share - ends[0], ends[1] - share, 1e-9)
    return max(1, round(1.96**2 * share * (1 - share) / half_width**2))


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)


def _rounded_pair(pair: tuple[float, float] | None) -> list[float] | None:
    return None if pair is None else [round(share, 4) for share in pair]
