"""What the model's scores say of a record: how useful its answer would be, and whether it is sure.

No order is stored. Each choice scores a fresh sample with the model as it is then, so its cost does
not grow with the queue, and it is never out of date.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oplt import Example
from oplt.data.batch import Batch, Query
from oplt.data.families import EXACTLY_ONE, Families
from oplt.data.results import Assessment
from oplt.data.served import ServedScores
from oplt.features.encoder import embed_logged
from oplt.model import Model
from oplt_service.log.queue import Record
from oplt_service.replica.priority import PRIORITY

Scores = dict[str, float]
# A label with at least this score is more likely right than wrong.
_LIKELY = 0.5
# Records ranked before a prediction may go first.
_RUN = 32


class Threshold(NamedTuple):
    score: float
    precision: float
    precision_interval: tuple[float, float]
    labels: int
    """How many of the model's best labels feedback has checked."""
    labelled_by: str
    """Whose feedback that is. With a machine's, the precision is only agreement."""


def as_examples(model: Model, records: Iterable[Record]) -> list[Example]:
    """With the embeddings that the model takes now, which a rebuild may have changed."""
    settings, examples = model.recipe.settings, []
    for record in records:
        examples.append(example := Example.from_dict(record.as_item(), labelled=False))
        if example.embedding and len(example.embedding) != settings.embedding_size:
            example.embedding, example.text = None, example.text or ""
    return embed_logged(settings, examples)


def rank(model: Model, records: Sequence[Record], query: Query) -> list[Scores]:
    """The best labels of each record, best first."""
    rankings = []
    for start in range(0, len(records), _RUN):
        examples = as_examples(model, records[start : start + _RUN])
        rankings += model.rank(Batch.of(examples).inputs, query)
        PRIORITY.yield_to_predictions()
    return [{str(label): float(score) for label, score in ranking} for ranking in rankings]


def likely_labels(model: Model, records: Sequence[Record]) -> list[Scores]:
    return rank(model, records, Query(None, _LIKELY))


def most_useful_first(
    model: Model, records: Sequence[Record], traffic: ServedScores
) -> list[Record]:
    """The records count as traffic, so that quality describes the queue, not its hard part."""
    ranked = rank(model, records, Query(2, served=traffic, alternatives=True))
    leads = [min(map(lead, _by_family(model, scores)), default=0.0) for scores in ranked]
    return [records[at] for at in sorted(range(len(records)), key=leads.__getitem__)]


def best_checks_first(model: Model, records: Sequence[Record]) -> list[Record]:
    """Orders proposed records by how much a person's answer would say about the machine.

    First come those whose proposal the model supports least. They do not count as traffic, as the
    model may have learned their labels.
    """

    def support(record: Record, scores: Scores) -> float:
        """The weakest proposed label's score, less that of the best label that is not proposed."""
        labels = record.proposed or ()
        proposed = {str(info.label) if (info := model.labels.find(y)) else y for y in labels}
        rival = max((score for label, score in scores.items() if label not in proposed), default=0)
        return min((scores.get(label, 0) for label in proposed), default=_LIKELY) - rival

    supports = [*map(support, records, rank(model, records, Query(10, alternatives=True)))]
    return [records[at] for at in sorted(range(len(records)), key=supports.__getitem__)]


def _by_family(model: Model, scores: Scores) -> Iterable[list[float]]:
    families, groups = model.labels.families, defaultdict(list)
    for label, score in scores.items():
        groups[families and families.of(label)].append(score)
    return groups.values()


def lead(scores: Iterable[float]) -> float:
    """How far the best label is ahead of the next. The less it is, the more an answer teaches.

    The next label is a rival only as far as the best may be wrong, since both may apply.

    >>> lead([0.5, 0.5]), lead([0.75, 0.25]), lead([1.0, 1.0]), lead([])
    (0.0, 0.5, 1.0, 0.0)
    """
    first, second, *_ = *scores, 0.0, 0.0
    return first - min(second, 1 - first)


def threshold_for(precision: float, assessment: Assessment) -> Threshold | None:
    """The lowest score from which the whole interval of the labels' precision is that high."""
    for row in assessment.thresholds:
        estimate, interval = row.precision, row.precision_interval
        if row.threshold >= _LIKELY and estimate and interval and interval[0] >= precision:
            return Threshold(
                row.threshold, estimate, interval, assessment.examples, assessment.labelled_by
            )
    return None


def why_no_threshold(precision: float, assessment: Assessment) -> str:
    if assessment.p_at_1 is not None:
        rows = (row for row in assessment.thresholds if row.threshold >= _LIKELY)
        best = max((row.precision_interval or (0, 0))[0] for row in rows)
        advice = f"it can vouch for {math.floor(100 * best) / 100}. Review more, or ask for less"
        if best < _LIKELY:
            advice = "it is sure of too little. Review more records"
    elif assessment.is_selective and not assessment.knows_traffic:
        advice = "its feedback is selective, and so does not show how right it is. Review records"
    else:
        advice = "it has had too little feedback to know how right it is. Review more records"
    return f"The model has yet to show a precision of {precision}: {advice}."


def is_sure(likely: Scores, threshold: Threshold, families: Families | None = None) -> bool:
    """Whether a record has a likely label, one in each family that must, and all are that sure."""
    if families and any(
        f.rule == EXACTLY_ONE for f in {*families.all} - {*map(families.of, likely)}
    ):
        return False
    return min(likely.values(), default=0) >= threshold.score
