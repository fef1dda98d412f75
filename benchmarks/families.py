"""Three families in one model, beside a model for each and one model that knows no families.

They are made from the labels of Reuters. `desk` is a story's first topic, `country` is its first
place other than the USA, if it has one, and `tags` are all its other labels. The figures are the
share of right answers for the first two, and micro-F1 for the tags. Under "one family each", every
training story has the labels of one family only, in turn.
"""

import time
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import OPLT, Example
from oplt.metrics import SetMetrics

FAMILIES = {"desk": "exactly_one", "country": "at_most_one", "tags": "any"}
Story = dict[str, list[str]]


def by_family(example: Example) -> Story:
    places = [label for label in example.labels if label.startswith("place:")]
    desk = [label for label in example.labels if label not in places][:1]
    country = [place for place in places if place != "place:usa"][:1]
    tags = [label for label in example.labels if label not in desk + country]
    parts = zip(FAMILIES, (desk, country, tags), strict=True)
    return {name: [f"{name}:{y.removeprefix('place:')}" for y in own] for name, own in parts}


def main(folder: Path) -> None:
    train, test = data.examples(folder, "Reuters")
    train, test = ([one for one in part if by_family(one)["desk"]] for part in (train, test))
    columns = *FAMILIES, "Break a rule", "Learning, s", "Predicting, s"
    heading("Families on Reuters", "Feedback", "Model", *columns)
    whole = [by_family(example) for example in train]
    in_turn = [dict([[*story.items()][at % len(story)]]) for at, story in enumerate(whole)]
    for feedback, stories in ("all families", whole), ("one family each", in_turn):
        for kind in (with_families, a_model_each, without_families):
            pairs = [(one.text, story) for one, story in zip(train, stories, strict=True)]
            started = time.process_time()
            answer = kind(pairs)
            learned = time.process_time()
            answers = answer([one.text for one in test])
            seconds = f"{learned - started:.1f}", f"{time.process_time() - learned:.1f}"
            row(feedback, kind.__name__.replace("_", " "), *_figures(test, answers), *seconds)


def _trained(pairs: list[tuple[Any, list[str]]], **settings: Any) -> OPLT:
    model = OPLT(**settings)
    model.learn_many([text for text, _ in pairs], [labels for _, labels in pairs])
    return model


def _sets(model: OPLT, texts: list[Any]) -> list[list[str]]:
    return [
        [str(y) for y, _ in one] for one in model.rank_many(texts, None, select="f1", threads=1)
    ]


def with_families(pairs: list[tuple[Any, Story]]) -> Any:
    marked = [(x, [y for f in story for y in story[f] or [f"{f}:"]]) for x, story in pairs]
    model = _trained(marked, families=FAMILIES)
    return lambda texts: _sets(model, texts)


def without_families(pairs: list[tuple[Any, Story]]) -> Any:
    model = _trained([(x, [y for own in story.values() for y in own]) for x, story in pairs])
    return lambda texts: _sets(model, texts)


def a_model_each(pairs: list[tuple[Any, Story]]) -> Any:
    desk, country, tags = (
        _trained([(x, story[name]) for x, story in pairs if name in story], one_label=rule != "any")
        for name, rule in FAMILIES.items()
    )

    def answer(texts: list[Any]) -> list[list[str]]:
        desks, countries = (model.rank_many(texts, 8, threads=1) for model in (desk, country))
        answers = _sets(tags, texts)
        for labels, first, second in zip(answers, desks, countries, strict=True):
            has_country = bool(second) and second[0][1] > 1 - sum(score for _, score in second)
            labels += [str(label) for label, _ in first[:1] + second[:has_country]]
        return answers

    return answer


def _figures(test: list[Example], answers: list[list[str]]) -> list[str]:
    tags, outcomes = SetMetrics(), []
    for true, labels in zip(map(by_family, test), answers, strict=True):
        desk, country, own = ([y for y in labels if y.startswith(f"{f}:")] for f in FAMILIES)
        tags.update(true["tags"], own)
        breaks = len(desk) != 1 or len(country) > 1
        outcomes.append((desk == true["desk"], country == true["country"], breaks))
    desks, countries, broken = map(fmean, zip(*outcomes, strict=True))
    return [f"{100 * one:.1f}" for one in (desks, countries, tags.get()["micro_f1"], broken)]
