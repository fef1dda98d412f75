"""Ranking, explaining and learning a long text by its sections.

One vector of a text on many topics is like none of them. So a field of over 2,000 characters is cut
where its words change. If that gives several sections, each is ranked with the input's numbers and
without its other fields, and their scores are pooled with those of the whole input. In a text of up
to 8,000 characters that seems to have one topic, only the sections that stray from it are pooled. A
`one_label` model takes every text whole, and uses sections only to explain.

An example is learned whole, and is counted once. Where long texts are common, one of over 4,000
characters also calibrates the pooling. Where they are rare, the model knows its labels from shorter
texts, and a label tree also learns the sections of one of over 8,000: each label and each rejection
goes to the sections that score it best. A model that knows only long texts guesses those too badly,
and is more accurate without. Sections are stored under ids made from the example's, so that a
correction or a withdrawal finds them.
"""

import html
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oplt.candidates.main_source import Search
from oplt.candidates.trees import Trees
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Vectors, bounds_from
from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.example import Example
from oplt.data.results import Explanation, Label, Learned, Ranking, Section
from oplt.features.markup import strip_html
from oplt.features.sections import split
from oplt.memory.rehearsal import recall
from oplt.memory.store import unit_vectors
from oplt.ranking.pooling import Found, agreement, best_set

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline

# About a page. With less, many abstracts would pay for sections that add nothing.
LONG = 2000
# A text that is little longer, and has only two sections, is better taken whole.
_LEAST_SECTIONS_TIMES_LENGTH = 3 * LONG
# How many labels are pooled of each section, and how many sections an explanation lists.
_POOLED, _LISTED, _EXCERPT = 12, 3, 160
# A section has a label if it scores it at least this share as high as the best section does.
_SHARE = 0.5
# A book must not outweigh hundreds of examples, so only so many of its sections are learned.
_MOST_LEARNED = 32
# A shorter text is likely to be an abstract on one topic, whose sections add nothing to learn.
_DOCUMENT = 4 * LONG
# It has one topic if its sections' scores agree so well with the whole's. A section then strays
# only by a lower cosine than these, of its words to the others' or of its scores to the whole's.
# Less of any misses more second topics, and more overrates what a fragment mentions.
_AGREED, _ON_TOPIC, _DIFFERS = 0.6, 0.1, 0.2
# A stored input with this cosine is the same text, though the weights of words have since moved.
_SAME = 0.9
# It parts an example's id from a section's number. The first is a noncharacter.
_MARK = "\uffff§"
_FAMILIAR = np.ones(1, np.bool_)


class Part(NamedTuple):
    """A section: where it is, and the input that stands for it."""

    field: str | None
    text: str
    """That of its whole field."""
    start: int
    end: int
    input: str | Example


class Lesson(NamedTuple):
    """What is noted of an example's sections before the whole is learned."""

    vectors: Vectors | None
    found: Found | None


def long_places(batch: CheckedInputs) -> list[int]:
    """Which inputs have a long text. Every prediction pays for this."""
    if type(batch) is not list:
        return []
    return [at for at, x in enumerate(batch) if (len(x) if type(x) is str else _longest(x)) > LONG]


def places_to_learn(batch: CheckedInputs) -> list[int]:
    """Which examples may be learned by sections. Each breaks a run, which takes time."""
    return [at for at in long_places(batch) if _longest(batch[at]) > 2 * LONG]


def _longest(x: str | Example) -> int:
    text = x if isinstance(x, str) else x.text or ""
    return len(text) if isinstance(text, str) else max(map(len, text.values()))


def parts_of(model: "Pipeline", x: str | Example) -> list[Part]:
    """Empty if the input is to be taken whole."""
    return [] if model.recipe.settings.one_label else _cut(model, x)


def _cohesions(model: "Pipeline", parts: Sequence[Part]) -> Array:
    """Each section's mean cosine with the others, weighted by their lengths."""
    lengths = np.array([part.end - part.start for part in parts])
    texts = [part.text[part.start : part.end] for part in parts]
    rows, keys, values = unit_vectors(model.inputs(texts, range(len(texts))).vectors)
    columns = np.unique(keys, return_inverse=True)[1]
    others = np.bincount(columns, lengths[rows] * values)[columns] - lengths[rows] * values
    return np.bincount(rows, others * values) / (lengths.sum() - lengths)  # type: ignore[no-any-return]


def _cut(model: "Pipeline", x: str | Example) -> list[Part]:
    settings, vectorizer = model.recipe.settings, model.vectorizer
    if _longest(x) <= LONG:
        return []
    text, features = (x, None) if isinstance(x, str) else (x.text, x.features)
    fields = sorted(text.items()) if isinstance(text, dict) else [(None, text or "")]
    shown = ((name, strip_html(one) if settings.strip_html else one) for name, one in fields)
    if not (long := [(name, one) for name, one in shown if len(one) > LONG]):
        return []
    texts = [one for _, one in long]
    spans = split(vectorizer.state, vectorizer.counts, texts)
    if len(spans) < 2 or len(spans) * sum(map(len, texts)) < _LEAST_SECTIONS_TIMES_LENGTH:
        return []
    parts = []
    for at, start, end in spans:
        name, own = long[at][0], texts[at][start:end]
        own = html.escape(own) if settings.strip_html else own
        given = own if name is None and not features else Example({name or "text": own}, features)
        parts.append(Part(name, texts[at], start, end, given))
    return parts


# Ranking


def rank(model: "Pipeline", batch: CheckedInputs, query: Query, long: list[int]) -> list[Ranking]:
    """`long` is the result of `long_places`."""
    is_set = query.select not in (None, "rare")
    rankings = model.predictor.rank(model, batch, query)
    for at in long:
        if not (found := _find(model, batch[at], query)):
            continue
        pooled = sorted(model.pooling.scores(found), key=_falling)
        if is_set:
            pooled = best_set(str(query.select), pooled)
        else:
            # A long list ends in the labels that only the whole ranks, below all the others.
            listed, least = dict(pooled), pooled[-1][1] if pooled else 1.0
            pooled += [(y, min(p, least)) for y, p in rankings[at] if y not in listed]
        if query.select == "rare":
            penalties = model.predictor.rarity.penalties(model.n_examples, model.age)
            numbers = model.labels.numbers
            penalty = {y: penalties[numbers[y] : numbers[y] + 1].sum() for y, _ in pooled}
            pooled.sort(key=lambda one: -one[1] * math.exp(-penalty[one[0]]))
        rankings[at] = [one for one in pooled if one[1] >= (query.threshold or 0)][: query.k]
    return rankings


def _falling(one: tuple[Label, float]) -> float:
    return -one[1]


def _find(model: "Pipeline", x: str | Example, query: Query) -> Found | None:
    """None if the whole says all. No score depends on how many labels the query wants."""
    if not (parts := parts_of(model, x)):
        return None
    query = replace(query, k=_POOLED, threshold=None, select=None, served=None)
    whole, *sections = model.predictor.rank(model, [x, *(part.input for part in parts)], query)
    lengths = [part.end - part.start for part in parts]
    if _longest(x) <= _DOCUMENT and agreement(whole, sections, lengths) >= _AGREED:
        differs = [agreement(whole, [own], [1]) < _DIFFERS for own in sections]
        strays = (_cohesions(model, parts) < _ON_TOPIC) | differs
        if not strays.any():
            return None
        sections, lengths = [*compress(sections, strays)], [*compress(lengths, strays)]
    if rejected := _rejected(model, x):
        sections = [[one for one in own if one[0] not in rejected] for own in sections]
    return Found.of(whole, sections, lengths)


def _rejected(model: "Pipeline", x: str | Example) -> set[Label]:
    """The labels that stand rejected for this very text. No section may bring them back."""
    if not model.store:
        return set()
    held, entries, cosines = model.store.find(model.inputs([x], range(1)).vectors, _FAMILIAR)
    rejected: set[int] = set()
    for entry in held.entries[np.sort(entries[cosines >= _SAME])]:
        cells, given = held.cells[entry["start"] + entry["features"] :], entry["labels"]
        rejected -= {*cells[:given].tolist()}
        rejected |= {*cells[given : given + entry["rejected"]].tolist()}
    return {model.labels.names[number] for number in rejected}


def explain(model: "Pipeline", x: str | Example, labels: list[int]) -> list[Explanation]:
    """A label that a section has among its best is explained by the best such section.

    With `one_label` its reasons are those of the whole, which alone gave its score.
    """
    if not (parts := _cut(model, x)):
        return model.explain_whole(x, labels)
    inputs = [part.input for part in parts]
    rankings = [*map(dict, model.predictor.rank(model, inputs, Query(_POOLED)))]
    explained = []
    for label in labels:
        name = model.labels.names[label]
        scores = [(own[name], at) for at, own in enumerate(rankings) if name in own]
        best = sorted(scores, key=lambda one: -one[0])[:_LISTED]
        is_whole = not best or model.recipe.settings.one_label
        (one,) = model.explain_whole(x if is_whole else inputs[best[0][1]], [label])
        places = [_section(parts[at], score) for score, at in best if score >= _SHARE * best[0][0]]
        explained.append(replace(one, sections=places))
    return explained


def _section(part: Part, score: float) -> Section:
    field, text, start, end, _ = part
    # It may begin with the last few words of the page before.
    page = (
        1 + text.count("\f", 0, start + min(end - start, _EXCERPT) // 2) if "\f" in text else None
    )
    excerpt = " ".join(text[start:end].split())[:_EXCERPT]
    return Section(field, start, end, page, score, excerpt)


def examples_among(near: list[tuple[str, float, list[int]]], label: int) -> list[tuple[str, float]]:
    """The neighbours that have a label. A section stands for its example, which is listed once."""
    nearest: dict[str, float] = {}
    for id, cosine, labels in near:
        if label in labels:
            nearest.setdefault(id.partition(_MARK)[0], cosine)
    return [*nearest.items()]


# Learning


def prepare(model: "Pipeline", batch: Batch, place: int) -> Lesson | None:
    """Call it just before an example that is long, or gives only an id, is learned."""
    id, store = batch.ids[place] if batch.ids else None, model.store
    if place in batch.by_id:
        if batch.by_id[place] or not (store and id and model.pooling.sections):
            return None
        # Entries from before the whole are of a text that it has replaced.
        numbers = np.array([*map(store.entry_of, _section_ids(id))])
        numbers = numbers[numbers > store.entry_of(id)]
        return Lesson(recall(store.held, numbers)[0], None) if len(numbers) else None
    x = batch.inputs[place]
    if not places_to_learn([x]):
        return None
    is_common = model.pooling.count(_longest(x), model.age)
    if is_common:
        # A text that it has learned before is no test.
        is_test = not (batch.partial[place] or (id and store and store.knows(id)[0]))
        if is_test and model.recipe.settings.sample_every and model.main.can_sample:
            return Lesson(None, _find(model, x, Query(threads=1)))
    elif isinstance(model.main, Trees) and _longest(x) > _DOCUMENT:
        inputs = [part.input for part in parts_of(model, x)]
        return Lesson(model.inputs(inputs, range(len(inputs))).vectors, None) if inputs else None
    return None


def learn(model: "Pipeline", batch: Batch, place: int, lesson: Lesson) -> None:
    """Learn from the sections of an example that has just been learned whole."""
    id, store = batch.ids[place] if batch.ids else None, model.store
    settings, unused = model.recipe.settings, Learned({}, [], [])
    _, given = model.labels.resolve(batch, place, place + 1, settings, unused)
    labels, rejected, partial = given.labels_at(0), given.rejected_at(0), given.partial
    if id and store and (whole := store.entry_of(id)) != NONE:
        *amended, partial[0] = store.answer(whole)
        labels, rejected = (np.unique(np.array(one, np.int64)) for one in amended)
    by_machine = place in batch.by_machine
    if lesson.found and model.labellers.trains_ranker(by_machine):
        model.pooling.learn(lesson.found, {model.labels.names[number] for number in labels})
    if not lesson.vectors:
        return

    scores = _tree_scores(model, lesson.vectors, np.concatenate([labels, rejected]))
    # A label that no section scores, such as a new one, goes to all of them.
    is_its = scores >= _SHARE * scores.max(axis=0)
    # Each label's best section comes first, then each label's second best, and so on.
    places = (-scores).argsort(axis=0, kind="stable").argsort(axis=0)
    turns = np.where(is_its, places, len(scores)).min(axis=1, initial=len(scores))
    chosen = np.sort(turns.argsort(kind="stable")[:_MOST_LEARNED]).tolist()
    for at, own_id in zip(chosen, _section_ids(id or ""), strict=False):
        own, wrong = labels[is_its[at, : len(labels)]], rejected[is_its[at, len(labels) :]]
        answers = Answers.of(own, bounds_from([len(own)]), partial)._replace(
            rejected=wrong, rejected_bounds=bounds_from([len(wrong)]), weights=given.weights
        )
        model.learn_section(lesson.vectors.part(at, at + 1), answers, id and own_id, by_machine)


def _tree_scores(model: "Pipeline", vectors: Vectors, labels: Array) -> Array:
    """A row for each section, and a column for each label."""
    total, shown = len(vectors.bounds) - 1, labels[model.labels.shown[labels] != NONE]
    scores = np.zeros((total, len(labels)))
    if len(shown):
        wanted = Search(len(shown), among=np.sort(shown), age=model.age)
        found = model.main.search(model.stored_inputs(vectors), wanted)
        rows = np.repeat(np.arange(total), np.diff(found.bounds))
        for column, label in enumerate(labels.tolist()):
            is_own = (found.labels == label) & (found.costs < np.inf)
            scores[rows[is_own], column] = np.exp(-found.costs[is_own])
    return scores


def forget(model: "Pipeline", id: str) -> None:
    """Take out the sections of an example that has been replaced or withdrawn."""
    if (store := model.store) and model.pooling.sections:
        for own_id in _section_ids(id):
            if store.knows(own_id)[1]:
                model.unlearn(own_id)


def _section_ids(id: str) -> list[str]:
    return [f"{id}{_MARK}{number}" for number in range(_MOST_LEARNED)]
