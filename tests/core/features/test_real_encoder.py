"""These download an encoder, so they run only if OPLT_TEST_ENCODER names one."""

import os

import pytest

from oplt import OPLT
from oplt.features.encoder import load

NAME = os.environ.get("OPLT_TEST_ENCODER")
pytestmark = pytest.mark.skipif(not NAME, reason="OPLT_TEST_ENCODER is not set")


def test_one_example_teaches_its_paraphrase():
    model = OPLT(encoder=NAME)
    texts = ["my card was stolen", "my bread will not rise", "someone is at my door"]
    model.learn_many(texts, [["a"], ["b"], ["c"]])
    assert model.rank_one("a thief took my Visa")[0][0] == "a"


def test_names_alone_make_a_tagger():
    model = OPLT(encoder=NAME)
    model.load_vocabulary({"1": "Weather", "2": "Football", "3": "Cooking"})
    rankings = model.rank_many(["Heavy rain tomorrow", "A late goal", "Simmer the onions"])
    assert [ranking[0][0] for ranking in rankings] == ["1", "2", "3"]


def test_a_vector_does_not_depend_on_its_batch():
    encode = load(OPLT(encoder=NAME).settings)
    texts = ["rye bread", "green tea", "word " * 5000, "日本語", "\0"]
    assert encode(texts) == [encode([text])[0] for text in texts]
