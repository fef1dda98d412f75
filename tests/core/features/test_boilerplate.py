"""A passage that says nothing about the label costs little, wherever it stands."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oplt import Example
from tests.core.features.cases import FOOTER, accuracy
from tests.core.features.test_tables import counted, features
from tests.core.streams import taught

# Some of the footer's words mean something elsewhere.
WORDS = [f"w{n}" for n in range(150)] + ["error", "delete", "email", "message", "system", "company"]
PLACES = {"footer": f"{{}} {FOOTER}", "header": f"{FOOTER}\n{{}}"}


def requests(count, seed, form="{}", every=1):
    rng, examples = random.Random(seed), []
    for index in range(count):
        topic = rng.randrange(26)
        words = rng.choices(WORDS[topic::26], k=3) + rng.choices(WORDS, k=4)
        text = " ".join(rng.sample(words, 7)) + "?"
        examples.append(Example(text if index % every else form.format(text), None, (topic,)))
    return examples


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("is_taught", [True, False])
def test_boilerplate_costs_little(place, is_taught):
    model = taught(requests(1500, 0, PLACES[place] if is_taught else "{}", every=5))
    plain = accuracy(model, requests(500, 1))
    assert accuracy(model, requests(500, 1, PLACES[place])) > plain - 3 > 80


def test_a_text_keeps_its_own_features_beside_a_shared_passage():
    vectorizer = counted(requests(100, 0, PLACES["header"], every=5))
    alone, both = (features(vectorizer, text + "w1 w2 w3?") for text in ("", FOOTER + " "))
    assert alone.keys() < both.keys()
    assert sum(both[key] ** 2 for key in alone) > 0.8 * sum(x**2 for x in both.values())


def test_a_text_that_is_sent_often_is_no_boilerplate():
    seldom, often = counted([FOOTER] * 4), counted([FOOTER] * 20)
    assert features(often, FOOTER).keys() == features(seldom, FOOTER).keys()


def test_a_text_does_not_become_boilerplate_by_repeating_itself():
    vectorizer = counted([f"{FOOTER} " * 20])
    assert (vectorizer.shingles & 0xFFFF).max() == 1


def test_the_words_beside_a_passage_are_explained():
    model = taught(requests(500, 0, PLACES["header"], every=5))
    (explanation,) = model.explain_one(f"{FOOTER} w3 w29", [3])
    assert {name for name, _ in explanation.features[:2]} == {"w3", "w29"}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(*[st.text("ab .\n图书館とA", min_size=size, max_size=80) for size in (40, 0, 0)])
def test_any_text_around_any_passage_gives_sound_features(passage, before, after):
    vectorizer = counted([f"n{n} {passage}" for n in range(6)])
    for x in before + passage + after, {"a": before + passage, "b": passage + after}:
        assert all(0 < value <= 1.31 for value in features(vectorizer, x).values())
