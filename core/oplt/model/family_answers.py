"""One answer for all of a model's families, by their rules, and one assessment.

A family that allows one label gives only its answer, unless `alternatives` is asked for. Only a
threshold or a filter leaves an `exactly_one` family unanswered: for an input with no known word, it
gives its most used label, with a score of 0. A served model's quality is the families' mean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from oplt.data.batch import CheckedInputs, Query
from oplt.data.example import MACHINE, PERSON
from oplt.data.families import EXACTLY_ONE, Family
from oplt.data.results import Assessment, AtThreshold, Label, Ranking
from oplt.data.served import SHAPE, ServedScores
from oplt.features.inputs import count
from oplt.labels.registry import Labels
from oplt.model import Model
from oplt.ranking.calibration import SHORTLIST


def rank(
    labels: Labels, members: Mapping[Family, Model], batch: CheckedInputs, query: Query
) -> list[Ranking]:
    """Family after family. `labels` is the registry of them all."""
    by_family: list[list[Ranking]] = []
    served: list[Any] = []
    for family, member in members.items():
        own = _query_for(family, labels, query)
        if own.back_off and labels.broader.exists and not member.labels.broader.exists:
            own.back_off = False
        if family.is_exclusive and not query.alternatives:
            own = _beneath_known(family, labels, own)
        if not _is_asked(member.labels, own):
            by_family.append([[] for _ in range(count(batch))])
        elif family.is_exclusive and not query.alternatives:
            by_family.append(_at_most_one(family, member, batch, own))
        else:
            by_family.append(member.rank(batch, own))
        served.append((own.served and own.served.take()) or np.zeros(SHAPE, np.int64))
    if query.served and np.any(served):
        query.served.add(np.concatenate(served))
    return [list(chain.from_iterable(parts)) for parts in zip(*by_family, strict=True)]


def _query_for(family: Family, labels: Labels, query: Query) -> Query:
    """In `include` and `exclude`, a family's mark stands for all its labels."""
    include, exclude = (
        None if names is None else labels.broader.with_all_beneath(names)
        for names in (query.include, query.exclude)
    )
    if include and family.mark in include:
        include = None
    if exclude and family.mark in exclude:
        include = set()
    served = ServedScores() if query.served else None
    return replace(query, include=include, exclude=exclude, served=served)


def _beneath_known(family: Family, labels: Labels, query: Query) -> Query:
    """A known label of the family, even a new one, leaves only the labels beneath it to give."""
    assert labels.families is not None
    for label in map(labels.broader.present, query.known or ()):
        if labels.families.of(label) == family:
            beneath = labels.broader.with_all_beneath([label]) - {label}
            included = beneath if query.include is None else beneath.intersection(query.include)
            query = replace(query, include=included, known=None)
    return query


def _is_asked(labels: Labels, query: Query) -> bool:
    return query.include is None or bool(labels.known(query.include))


def _at_most_one(
    family: Family, member: Model, batch: CheckedInputs, query: Query
) -> list[Ranking]:
    """The best label. With a threshold it must reach that, and else be likelier than none."""
    rankings = member.rank(batch, replace(query, k=SHORTLIST, select=None))
    if query.threshold:
        return [ranking[:1] for ranking in rankings]
    if family.rule == EXACTLY_ONE:
        default = [] if all(rankings) else _most_used(member.labels, query)
        return [ranking[:1] or default for ranking in rankings]
    return [one[:1] if one and one[0][1] > 1 - sum(p for _, p in one) else [] for one in rankings]


def _most_used(labels: Labels, query: Query) -> list[tuple[Label, float]]:
    """For an input of which nothing is known. Its score says that it is only a default."""
    excluded = set(query.exclude or ())
    included = None if query.include is None else set(query.include)
    for info in labels.page()[1]:
        name = str(info.label)
        if not (info.retired or name in excluded) and (included is None or name in included):
            return [(info.label, 0.0)]
    return []


def combined(assessments: Sequence[Assessment]) -> Assessment:
    """The means over the families that have figures. A precision is that of the worst family."""
    known = [one for one in assessments if one.p_at_1 is not None]
    pairs = (pair for one in assessments for pair in one.disagreements)
    basis = Assessment(
        max(one.examples for one in assessments),
        max(one.fair_examples for one in assessments),
        any(one.knows_traffic for one in assessments),
        any(one.is_selective for one in assessments),
        is_unchecked=any(one.is_unchecked for one in assessments),
        labelled_by=MACHINE if any(one.labelled_by == MACHINE for one in assessments) else PERSON,
        disagreements=sorted(pairs, key=lambda pair: -pair.examples),
    )
    if basis.is_unchecked or not known:
        return basis
    names = "p_at_1", "p_at_1_interval", "p_at_5", "recall_at_5", "feedback_rates"
    means = {name: _mean([getattr(one, name) for one in known]) for name in names}
    by_threshold = zip(*(one.thresholds for one in known), strict=True)
    is_whole = len(known) == len(assessments)
    return replace(basis, **means, thresholds=[_worst(rows, is_whole) for rows in by_threshold])


def _mean(values: list[Any]) -> Any:
    """Of numbers or of pairs, without those that are None."""
    if not (given := [value for value in values if value is not None]):
        return None
    return tuple(map(fmean, zip(*given, strict=True))) if type(given[0]) is tuple else fmean(given)


def _worst(rows: Sequence[AtThreshold], is_whole: bool) -> AtThreshold:
    """No precision can be promised while a family has no figures."""
    worst = min(rows, key=lambda row: row.precision_interval or (2.0, 2.0))
    if not is_whole:
        worst = replace(worst, precision=None, precision_interval=None)
    recall, coverage = _mean([row.recall for row in rows]), _mean([row.coverage for row in rows])
    return replace(worst, recall=recall, coverage=coverage)
