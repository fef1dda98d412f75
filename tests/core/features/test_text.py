"""What people type, and the right result."""

import math
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oplt import OPLT, InputError, Recipe
from oplt.features import characters, inputs, words
from oplt.features.vectorizer import Vectorizer
from tests.core.streams import names, stream, trained


def taught(pairs):
    model = OPLT()
    for text, label in pairs.items():
        model.learn_one(text, [label])
    return model


def tokens(text, kind=None):
    codes, _ = characters.encode([text])
    found, count = words.tokens_of(Vectorizer(Recipe()).state, characters.TABLE, codes)
    assert count <= words.TOKENS_PER_CHARACTER * len(codes)
    return [
        key
        for key, its in zip(found.keys[:count], found.kinds, strict=False)
        if kind in (None, its)
    ]


@pytest.mark.parametrize("x", ["", "  ", "?!", "words never seen", {}, {"unknown": 1.0}])
def test_nothing_known_gives_no_labels(x):
    assert trained().rank_one(x) == OPLT().rank_one(x) == []


def test_a_single_example_is_predicted():
    assert names(taught({"Sourdough at altitude": "bread"}).rank_one("Sourdough")) == ["bread"]


@pytest.mark.parametrize(
    ("pairs", "query"),
    [
        ({"UK budget": "britain", "US budget": "usa"}, "UK"),
        ({"图书馆的主题标引": "indexing", "今天天气很好": "weather"}, "主题标引"),
        ({"としょかんのけんさく": "search", "きょうはいいてんき": "weather"}, "けんさく"),
        ({"ห้องสมุดประชาชน": "library", "วันนี้อากาศดี": "weather"}, "ห้องสมุด"),
        ({"도서관에서 검색": "library", "오늘 날씨": "weather"}, "도서관"),
        ({"किताब": "book", "कुतुब": "tower"}, "किताब"),
        ({"がっこう": "school", "かっこう": "cuckoo"}, "がっこう"),
        ({"かっこう": "cuckoo", "がっこう": "school"}, "かっこう"),
        ({"great 👍": "praise", "great 👎": "blame"}, "👍"),
    ],
)
def test_words_are_found_in_any_script(pairs, query):
    assert taught(pairs).rank_one(query)[0][0] == next(iter(pairs.values()))


def test_technical_words_are_kept_and_distinct():
    terms = [
        "C++",
        "C#",
        "C",
        "R",
        "10:30",
        "10",
        "30",
        "M8x1.25",
        "M8x1.5",
        "12345678",
        "12345679",
    ]
    assert [len(tokens(term, words.WORD)) for term in terms] == [1] * len(terms)
    model = taught({f"about {term}.": term for term in terms})
    assert [model.rank_one(f"about {term}.")[0][0] for term in terms] == terms
    assert tokens("salt+pepper", words.WORD) == tokens("salt pepper", words.WORD)


def test_marks_stay_in_their_word():
    assert len(tokens("हिन्दी", words.WORD)) == 1


@pytest.mark.parametrize(
    ("plain", "form"),
    [
        ("café", unicodedata.normalize("NFD", "café")),
        ("red shoe", "RED shoe"),
        ("red shoe", "red\r\nshoe\n"),
        ("red shoe", "ｒｅｄ\u00a0shoe"),
        ("red shoe", "red sh\u00adoe"),
        ("strasse", "STRAßE"),
    ],
)
def test_other_forms_score_as_the_plain_one(plain, form):
    model = taught({plain: "wanted", "blue hat": "other"})
    assert model.rank_one(form) == model.rank_one(plain) != []


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0x3100, exclude_categories=["Cs"]), max_size=30))
def test_folding_by_table_agrees_with_folding_the_whole_text(text):
    assert tokens(text) == tokens(characters.fold(text))


def test_labels_come_back_as_sent():
    labels = ["high altitude", "a/b", "a,b", "日本", "<b>x</b>", "=1+1", "http://example.org/1", 7]
    model = OPLT()
    model.learn_one("text", [*labels, "a/b", "7"])
    assert {str(label) for label in names(model.rank_one("text", None))} == set(map(str, labels))
    assert model.label_info("a/b").examples == model.label_info(7).examples == 1


def test_an_old_label_is_not_forgotten():
    model = OPLT()
    model.learn_many(["meow"] * 50, [["cat"]] * 50)
    model.learn_many([f"word{n} other{n % 7}" for n in range(500)], [[n] for n in range(500)])
    assert model.rank_one("meow")[0][0] == "cat"


def test_one_example_puts_a_new_label_in_the_top_five():
    model = trained(3000, 300)
    texts = stream(100, 300, seed=9)[0]
    for index, text in enumerate(texts):
        model.learn_one(text, [f"new {index}"])
        texts[index] = f"new {index}" in names(model.rank_one(text))
    assert sum(texts) >= 95


@pytest.mark.parametrize("learner", ["arow", "adagrad"])
@pytest.mark.parametrize("storage", ["compact", "exact"])
def test_scores_stay_from_zero_to_one(learner, storage):
    model = OPLT(learner=learner, storage=storage)
    extremes = [{"a": 1e30}, {"a": -1e308, "b": 1e308}, {"a": 1e-320}, {"a": 1e30, "text": "same"}]
    model.learn_many(["same"] * 10_000 + extremes * 50, [["x"]] * 10_000 + [["y"], ["z"]] * 100)
    scores = [score for ranking in model.rank_many(["same", *extremes]) for _, score in ranking]
    assert len(scores) == 15
    assert all(0 <= score <= 1 for score in scores)


@pytest.mark.parametrize(
    ("x", "labels", "field"),
    [
        ({"price": math.nan}, ["a"], "price"),
        ({"price": math.inf}, ["a"], "price"),
        ({"price": 10**400}, ["a"], "price"),
        ({"price": [1]}, ["a"], "price"),
        ("bad \ud800", ["a"], "text"),
        ({"title": "\udfff"}, ["a"], "title"),
        (None, ["a"], "x"),
        ("text", [" "], "labels"),
        ("text", ["\ud800"], "labels"),
        ("text", [1.5], "labels"),
        ("text", [True], "labels"),
        ("text", [["a"]], "labels"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(x, labels, field):
    model = taught({"good": "a"})
    before = model.digest()
    with pytest.raises(InputError, match=field):
        model.learn_one(x, labels)
    with pytest.raises(InputError, match=r"\[1\]"):
        model.learn_many(["fine", x], [["new"], labels])
    assert model.digest() == before


def test_a_very_long_text_gets_an_answer():
    text = " ".join(f"w{n % 50_000}" for n in range(200_000))
    assert taught({text: "long", "short": "short"}).rank_one(text)[0][0] == "long"


def test_weights_are_online_tf_idf():
    vectorizer = Vectorizer(Recipe())
    vectorizer.state["detailed_characters"], vectorizer.state["unseen_weight"] = 0, 1
    *_, (_, vectors, _) = vectorizer.count(inputs.pack_list(["a b", "a", "a a a b c"]))
    counts, frequencies = np.array([3, 1, 1]), np.array([3, 2, 1])
    expected = (1 + np.log(counts)) * (1 + np.log(4 / (1 + frequencies)))
    expected *= vectorizer.state["text_scale"] / np.linalg.norm(expected)
    assert vectors.values[vectors.bounds[2] : vectors.bounds[3] - 1] == pytest.approx(expected)


def test_a_short_field_counts_as_much_as_a_long_one_and_shares_its_words():
    abstract = " ".join(f"w{n}" for n in range(12))
    vectors, _ = Vectorizer(Recipe.from_dict({})).weigh(
        inputs.pack_list([inputs.check_input({"a": "rye", "b": abstract})])
    )
    squares = vectors.values[: vectors.bounds[1] - 1] ** 2
    assert squares[0] == pytest.approx(squares[1:].sum(), rel=1e-5)
    model = OPLT()
    model.learn_many([{"title": "rye"}, {"title": "sponge"}], [["bread"], ["cake"]])
    assert model.rank_one({"abstract": "rye"}) == model.rank_one("rye")


@pytest.mark.parametrize(
    "broken",
    ["insur-\nance", "insur-\r\n  ance", "insur\xad\nance", "insur\u200bance", "insur\u2063ance"],
    ids=ascii,
)
def test_a_broken_word_is_whole(broken):
    assert tokens(f"my {broken} claim") == tokens("my insurance claim")


@pytest.mark.parametrize("apart", ["well-known", "well -\nknown", "well-\n\nknown"], ids=ascii)
def test_other_hyphens_part_words(apart):
    assert tokens(apart, words.WORD) == tokens("well known", words.WORD)


def test_a_frequent_word_in_a_long_text_decides_its_label():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(0, 5000, 150)) for _ in range(700)]
    texts = [f"{text} book" if n % 2 else text for n, text in enumerate(texts)]
    labels = [["book" if n % 2 else "none"] for n in range(700)]
    right = []
    for model in (OPLT.from_recipe(Recipe.from_dict({})), OPLT(preset="fast")):
        model.learn_many(texts[:500], labels[:500])
        right.append(
            np.mean(
                [
                    names(r) == y
                    for r, y in zip(model.rank_many(texts[500:], 1), labels[500:], strict=True)
                ]
            )
        )
    assert right[0] < 0.55 < 0.65 < right[1]


def test_the_first_words_of_a_lone_text_count_for_more():
    filler = " ".join(f"w{n}" for n in range(60))
    model = taught({"rye": "bread", "sponge": "cake"})
    assert model.rank_one(f"rye {filler} sponge")[0][0] == "bread"
    assert model.rank_one(f"sponge {filler} rye")[0][0] == "cake"


@pytest.mark.parametrize(("weights", "best"), [("a=3", "bread"), ({"a": 0.3}, "cake")])
def test_a_field_counts_by_its_weight(weights, best):
    model = OPLT(field_weights=weights)
    model.learn_many(["rye loaf", "iced buns"], [["bread"], ["cake"]])
    assert model.rank_one({"a": "rye loaf", "b": "iced buns"})[0][0] == best
    with pytest.raises(InputError, match="field_weights: must be like"):
        OPLT(field_weights="a:3")


def test_html_can_be_stripped():
    model = OPLT(strip_html=True)
    model.learn_many(["<b>my</b> insurance", "a <i>div</i> style"], [["a"], ["b"]])
    html = '<div style="color:red"><p>my&nbsp;insurance</p></div>'
    assert model.rank_one(html) == model.rank_one({"body": html}) == model.rank_one("my insurance")
    for hyphen in "-\n", "-\r\n    ", "&shy;\n":
        assert model.rank_one(f"<p>my insur{hyphen}ance</p>") == model.rank_one(html)
    assert model.rank_one("<p>my-\n\ninsurance</p>") == model.rank_one("my- insurance")
