"""Answers that heed the taxonomy. They are worked out from the plain ranking's scores.

**Feedback with a branch** is learned like any label's, in a leaf that stands for "somewhere in this
branch". That leaf is no answer. If people stop at a branch at random, then

    P(label) = P(its leaf) + P(the branch's leaf) · P(its leaf) / Σ P(leaves beneath the branch)

so the branch's score is passed down in proportion. No label is guessed in learning, and a taxonomy
that is loaded later also mends the examples that came before it.

**Back-off** scores each broader label by the chance that it or any label beneath it applies.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from oplt.data.batch import CheckedInputs, Query
from oplt.data.example import Example, as_labels
from oplt.data.results import Explanation, Label, Ranking
from oplt.errors import InputError
from oplt.model import Model, documents
from oplt.ranking.calibration import SHORTLIST
from oplt.ranking.pooling import best_set

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline

Rank = Callable[[CheckedInputs, Query], list[Ranking]]
Scores = dict[str, float]

# The labels of an input whose scores are combined. More take longer, and hold little probability.
_DEPTH = 32
# A branch that outscores all beneath it this many times stays an answer: none of them fits.
_MOST_PASSED_DOWN = 30
# The ranker cannot tell a branch from a rival, so it spreads its scores. Where a share r of the
# examples have a branch, exclusive labels' scores are raised to the power `1 + _SHARPENING * r`.
_SHARPENING = 1.5
# From this share of examples without labels on, what the scores lack of 1 is taken for "none".
_OFTEN_NONE = 0.1


def rank_in_taxonomy(
    model: "Pipeline", rank: Rank, batch: CheckedInputs, query: Query
) -> list[Ranking]:
    """`rank` is the model's plain ranking."""
    labels, broader = model.labels, model.labels.broader
    if not broader.exists:
        if query.back_off:
            rule = "needs a taxonomy, or a vocabulary with broader labels; load one first"
            raise InputError("back_off", rule)
        return rank(batch, query)
    if query.include is not None:
        query = replace(query, include=broader.with_all_beneath(query.include))
    if query.exclude:
        query = replace(query, exclude=broader.with_all_beneath(query.exclude))
    learned = broader.learned_branches(model.recipe.settings)
    if not (learned or query.back_off):
        return rank(batch, query)
    if query.select and query.select not in model.selector.trees:  # It is "rare", or refused.
        branches = [labels.names[number] for number in learned]
        return rank(batch, replace(query, exclude=[*(query.exclude or ()), *branches]))

    k, threshold = query.k or len(labels.names), query.threshold or 0.0
    is_filtered = query.include is not None or bool(query.exclude)
    # No score may depend on `k` or on a filter, so all are combined from the same list.
    plain = replace(query, k=_DEPTH, threshold=None, select=None, back_off=False)
    tops = rank(batch, replace(plain, include=None, exclude=None))
    is_cut = k > SHORTLIST and any(len(top) == _DEPTH and top[-1][1] >= threshold for top in tops)
    further: list[Ranking] = [[] for _ in tops]
    pooled = {at for at in documents.long_places(batch) if documents.parts_of(model, batch[at])}
    if is_filtered or (is_cut and (pooled or not query.select)):
        least = None if query.back_off and not is_cut else query.threshold
        further = rank(batch, replace(plain, k=k + _DEPTH, threshold=least, served=None))
    answers = {one: _Answers(model, query, learned, one) for one in {False, bool(pooled)}}
    lists = enumerate(zip(tops, further, strict=True))
    return [answers[at in pooled].of(top, more)[: query.k] for at, (top, more) in lists]


def explain_in_taxonomy(
    model: Model, x: str | Example, labels: Iterable[Label]
) -> list[Explanation]:
    """A branch, or a broader label that has had no example, is explained by the best beneath it."""
    known, broader = model.labels, model.labels.broader

    def stand_in(label: Label) -> Label | None:
        if not (known.may_have_links and broader.has_narrower(name := broader.present(label))):
            return label
        if name in known.numbers and name not in broader.branches(model.recipe.settings):
            return label
        [best] = model.rank([x], Query(1, include=[name], alternatives=True))
        return best[0][0] if best else None

    chosen = [*map(stand_in, as_labels("labels", labels))]
    explained = iter(model.explain(x, [label for label in chosen if label is not None]))
    return [Explanation([], []) if label is None else next(explained) for label in chosen]


class _Answers:
    """`is_pooled` marks texts in sections, whose labels are many and never exclude each other."""

    def __init__(
        self, model: "Pipeline", query: Query, learned: list[int], is_pooled: bool
    ) -> None:
        self._labels, self._broader = model.labels, model.labels.broader
        self._query, self._selector = query, model.selector
        self._branches = self._broader.branches(model.recipe.settings)
        self._included = None if query.include is None else set(query.include)
        self._excluded = {*(query.exclude or ()), *map(self._broader.present, query.known or ())}
        without_labels, exclusive = model.completeness.shares()
        self._is_pooled, self._exclusive = is_pooled, 0.0 if is_pooled else exclusive
        self._unlisted = self._exclusive * max(0.0, 1 - without_labels / _OFTEN_NONE)
        coarse = min(1.0, self._labels.counts[learned].sum() / max(1, model.n_examples))
        self._power = 1 + _SHARPENING * self._exclusive * float(coarse)

    def of(self, top: Ranking, further: Ranking) -> Ranking:
        """From an input's `_DEPTH` best labels, and those that the query wants beyond them."""
        query, scores = self._query, {str(label): score for label, score in top}
        more = {str(y): p for y, p in further if not (str(y) in scores or str(y) in self._branches)}
        own = sum(score for label, score in scores.items() if label not in self._branches)
        self._pass_down(scores)
        total, power = sum(scores.values()), self._power
        factor = 1.0
        if power > 1 and (powers := sum(p**power for p in scores.values())):
            # Only what branches add can be counted twice. The input may have several labels.
            total -= self._exclusive * max(0.0, total - max(1.0, own))
            factor = total / powers
        scores = {y: min(1.0, factor * p**power) for y, p in (scores | more).items()}
        scores = {label: score for label, score in scores.items() if self._is_allowed(label)}
        if query.back_off:
            scores = self._backed_off(scores, total)
        ranking = sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))
        if query.select and self._is_pooled:
            ranking = [(str(y), p) for y, p in best_set(query.select, [*ranking])]
        elif query.select:
            kept = self._selector.choose(query.select, [p for _, p in ranking[:SHORTLIST]])
            ranking = [ranking[at] for at in kept]
        return [(self._form(y), p) for y, p in ranking if p >= (query.threshold or 0.0)]

    def _is_allowed(self, label: str) -> bool:
        is_included = self._included is None or label in self._included
        return is_included and label not in self._excluded and label not in self._labels.retired

    def _form(self, label: str) -> Label:
        number = self._labels.numbers.get(label)
        return label if number is None else self._labels.names[number]

    def _either(self, p: float, q: float) -> float:
        """P(either of two labels): the sum if labels exclude each other, noisy-or if not."""
        return min(1.0, p + q - (1 - self._exclusive) * p * q)

    def _pass_down(self, scores: Scores) -> None:
        above = self._broader.above
        branches = [label for label in scores if label in self._branches]
        for branch in sorted(branches, key=lambda label: len(above(label))):
            beneath = [label for label in scores if branch in above(label)]
            total = sum(scores[label] for label in beneath)
            if total * _MOST_PASSED_DOWN > scores[branch]:
                share = scores.pop(branch) / total
                scores |= {y: self._either(scores[y], share * scores[y]) for y in beneath}

    def _backed_off(self, scores: Mapping[str, float], total: float) -> Scores:
        """The most specific labels that reach the threshold. `total` is the sum of all scores."""
        chances: Scores = defaultdict(float)
        best: Scores = defaultdict(float)
        parts = Counter[str]()
        # As far as labels exclude each other, scores that sum to over 1 are too high.
        excess = 1 + self._exclusive * max(0.0, total - 1)
        for label, score in scores.items():
            for one in (label, *self._broader.above(label)):
                chances[one] = self._either(chances[one], score / excess)
                best[one], parts[one] = max(best[one], score), parts[one] + 1
        # An unlisted label, or one that has had no example yet, likely lies where the listed do.
        raised = 1 + self._unlisted * max(0.0, 1 - total)
        for label, chance in chances.items():
            chances[label] = min(1.0, max(best[label], chance * raised * (parts[label] > 1)))
        least = self._query.threshold or 0.0
        sure: Collection[str] = {y for y in chances if chances[y] >= least and self._is_allowed(y)}
        implied = self._broader.implied(sure)
        return {label: chances[label] for label in sure if label not in implied}
