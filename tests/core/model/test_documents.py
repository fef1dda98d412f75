"""Long texts, which are ranked, explained and learned by their sections."""

import io
import random

import pytest

import oplt
from oplt import OPLT, Example
from oplt.data.batch import Query
from oplt.features.sections import split
from oplt.model import documents
from oplt.model.factory import digest

TOPICS = [f"topic {number}" for number in range(14)]


def story(topic, rng, sentences=6):
    number = TOPICS.index(topic)

    def word():
        return rng.choice(["the", "of", f"t{number}w{rng.randrange(20)}xx", f"t{number}wordxx"])

    return " ".join(" ".join(word() for _ in range(12)) + "." for _ in range(sentences))


def document(topics, seed=0, between=" ", sentences=6):
    rng = random.Random(seed)
    return between.join(story(topic, rng, sentences) for topic in topics)


def labelled(topics, seed=0, **fields):
    return Example(document(topics, seed, sentences=10), labels=tuple(topics), **fields)


def stories(count=280):
    rng = random.Random(1)
    topics = rng.choices(TOPICS, k=count)
    return [Example(story(topic, rng), labels=(topic,)) for topic in topics]


def taught(examples, **settings):
    model = oplt.create(**settings)
    assert not model.learn_examples(examples).refused
    return model


def likely(model, x, **options):
    return {label for label, _ in model.rank_one(x, None, threshold=0.5, **options)}


def live_entries(model):
    return model._model.holdings()["remembered examples"]


@pytest.fixture(scope="module")
def model():
    return taught(stories())


@pytest.mark.parametrize("between", [" ", "\n\n"])
def test_every_topic_of_a_long_text_is_found(model, between):
    text = document(TOPICS[:10], between=between)
    assert likely(model, text) == {*TOPICS[:10]}
    assert likely(model, {"title": "Report", "body": text, "year": 1.0}) == {*TOPICS[:10]}
    assert {label for label, _ in model.rank_one(text, None, select="f1")} == {*TOPICS[:10]}


def test_a_few_pages_on_one_topic_are_taken_whole_but_a_digression_is_not(model):
    text = document(TOPICS[:1] * 10, between="\n\n")
    assert documents.parts_of(model._model, text)
    assert model.rank_one(text) == model._model.predictor.rank(model._model, [text], Query())[0]
    assert likely(model, f"{text}\n\n{document(TOPICS[1:2])}") == {*TOPICS[:2]}


def test_the_fast_preset_and_html_find_them_too():
    text = "<p>" + document(TOPICS[:6], between="</p><p>")
    assert likely(taught(stories(), preset="fast", strip_html=True), text) == {*TOPICS[:6]}


def test_options_choose_among_the_same_scores(model):
    text, short = document(TOPICS[:6]), document(TOPICS[:1])
    ranking = model.rank_one(text, None)
    assert len(ranking) == len(TOPICS)
    assert ranking == sorted(ranking, key=lambda one: -one[1])
    assert model.rank_many([short, text, short], 3)[1:] == [ranking[:3], model.rank_one(short, 3)]
    assert sorted(model.rank_one(text, None, select="rare")) == sorted(ranking)
    assert likely(model, text, exclude=TOPICS[:1], known=TOPICS[1:2]) == {*TOPICS[2:6]}
    assert likely(model, text, include=TOPICS[5:7]) == {TOPICS[5]}


def test_a_set_has_every_topic_in_a_model_that_has_learned_a_branch():
    model = taught([*stories(), Example("Something broad", labels=("all",))])
    model.load_taxonomy(dict.fromkeys(TOPICS, "all"))
    text = document(TOPICS[:10])
    assert likely(model, text) == {*TOPICS[:10]}
    assert {label for label, _ in model.rank_one(text, None, select="f1")} == {*TOPICS[:10]}


def test_an_explanation_gives_the_page(model):
    text = document([TOPICS[0]] * 29 + [TOPICS[1]] + [TOPICS[0]] * 10, between="\n\f")
    assert likely(model, text) == {*TOPICS[:2]}
    (explanation,) = model.explain_one({"body": text}, [TOPICS[1]])
    (section,) = explanation.sections
    assert (section.field, section.page) == ("body", 30)
    assert text[section.start : section.end].strip() == text.split("\f")[29].strip()
    assert text[section.start :].startswith(section.excerpt)
    assert explanation.features[0][0].startswith("t1w")


@pytest.mark.parametrize("between", [" ", ". "])
def test_a_section_starts_at_its_heading_though_no_stop_comes_before(model, between):
    parts = [f"Heading {story(topic, random.Random(0))[:-1]}" for topic in TOPICS[:6]]
    text, vectorizer = between.join(parts), model._model.vectorizer
    spans = split(vectorizer.state, vectorizer.counts, [text])
    assert [span.start for span in spans] == [*map(text.index, parts)]


def test_a_one_label_model_scores_the_whole_and_says_where(monkeypatch):
    model = taught(stories(), one_label=True)
    text = document([*TOPICS[:3], TOPICS[4], *TOPICS[5:8]], between="\n\f")
    ranking, (explanation,) = model.rank_one(text), model.explain_one(text, [TOPICS[4]])
    assert [section.page for section in explanation.sections] == [4]
    monkeypatch.setattr(documents, "LONG", 2**62)
    assert model.rank_one(text) == ranking
    assert model.explain_one(text, [TOPICS[4]])[0].features == explanation.features


def test_short_texts_and_long_ones_on_one_topic_are_taken_whole(model, monkeypatch):
    texts = [document(TOPICS[:4]), story(TOPICS[0], random.Random(0), 35)]
    assert len(texts[0]) <= documents.LONG < len(texts[1])
    rankings = model.rank_many(texts)
    assert not any(model.explain_one(text, TOPICS[:1])[0].sections for text in texts)
    monkeypatch.setattr(documents, "LONG", 2**62)
    assert model.rank_many(texts) == rankings


@pytest.mark.parametrize(
    "text",
    [" " * 5000, "x" * 5000, "\n\f" * 3000, "麺包を焼く。" * 900, "ﬃ ㍿. " * 900, "a." * 4000],
    ids=["blank", "word", "pages", "unspaced", "folded", "stops"],
)
def test_sections_cover_any_text_and_are_of_bounded_length(model, text):
    vectorizer, text = model._model.vectorizer, text + document(TOPICS) + text
    spans = split(vectorizer.state, vectorizer.counts, [text])
    assert "".join(text[start:end] for _, start, end in spans) == text
    assert likely(model, text) >= {*TOPICS[1:-1]}
    assert taught([Example(text, labels=("a",))]).n_examples == 1


def mixed(count):
    rng = random.Random(2)
    return [labelled(rng.sample(TOPICS, 6), seed, id=str(seed)) for seed in range(count)]


def test_scores_follow_documents_that_have_only_their_main_topic():
    rng, model = random.Random(3), taught(stories(100))

    def thesis(seed):
        main, *others = rng.sample(TOPICS, 4)
        topics = [main, others[0], main, others[1], main, others[2], main]
        return Example(document(topics, seed, sentences=10), labels=(main,))

    test = thesis(0)
    assert len(likely(model, test.text)) == 4
    model.learn_examples(map(thesis, range(1, 60)))
    assert likely(model, test.text) == {*test.labels}


def test_the_model_is_the_same_however_the_stream_is_cut_or_stored():
    fixes = [Example(labels=("topic 0",), id="3"), Example(id="4", withdrawn=True)]
    stream = [*mixed(20), *stories(130), labelled(TOPICS, id="3"), *fixes, *mixed(8)]
    whole, model = taught(stream), OPLT()
    for start in range(0, len(stream), 23):
        for one in stream[start : start + 23]:
            model.learn_examples([one])
        model.save(file := io.BytesIO())
        model = oplt.load(io.BytesIO(file.getvalue()))
    assert digest(model._model) == digest(whole._model)


def test_a_document_is_corrected_and_withdrawn_as_one_example():
    model, text = taught(stories(140)), document(TOPICS[:6] * 4)
    counts = {one.label: one.examples for one in model.list_labels()[1]}

    def neighbours(label):
        return [id for id, _ in model.explain_one(text, [label])[0].neighbours]

    model.learn_examples([Example(text, labels=(*TOPICS[:5], "wrong"), id="a")])
    assert (model.n_examples, neighbours(TOPICS[0]), neighbours(TOPICS[5])) == (141, ["a"], [])
    entries = live_entries(model)
    assert entries > 150

    model.learn_examples([Example(labels=tuple(TOPICS[:6]), id="a")])
    assert (model.n_examples, live_entries(model), neighbours(TOPICS[5])) == (141, entries, ["a"])
    assert likely(model, text) == {*TOPICS[:6]}
    assert "wrong" not in {one.label for one in model.list_labels()[1]}

    model.withdraw("a")
    assert (model.n_examples, live_entries(model), neighbours(TOPICS[0])) == (140, 140, [])
    assert {one.label: one.examples for one in model.list_labels()[1]} == counts

    model.learn_examples([Example(text, labels=tuple(TOPICS[:6]), id="a")])
    model.learn_examples([Example("Short now", labels=("other",), id="a")])
    model.learn_examples([Example(labels=("another",), id="a")])
    assert (model.n_examples, live_entries(model)) == (141, 141)


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("repeats", [1, 30])
def test_a_rejection_lowers_its_label_at_once_for_that_document(repeats, by_id):
    model, text = taught(stories(140)), document(TOPICS[:6] * repeats)
    if by_id:
        model.learn_examples([Example(text, labels=tuple(TOPICS[:6]), id="a")])
    rejection = Example(None if by_id else text, partial=True, rejected=(TOPICS[3],), id="a")
    model.learn_examples([rejection])
    assert likely(model, text) == {*TOPICS[:6]} - {TOPICS[3]}
    # The sections of a book are so many examples that they outweigh those of the label.
    if repeats == 1:
        assert TOPICS[3] in likely(model, document([TOPICS[3], *TOPICS[8:]], seed=1))
