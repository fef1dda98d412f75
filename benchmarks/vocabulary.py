"""What names and a sentence encoder are worth, and what they cost.

The encoder is Xenova/all-MiniLM-L6-v2. The peer is logistic regression on the same embeddings or,
with no examples, the nearest name. The table of all sets uses the encoder's quantised file and at
most 4,000 test rows. Labels are their own names there, except in YSO and TIB-SID, which have
vocabularies, and in NAICS, whose labels are codes.
"""

import tempfile
import threading
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

from benchmarks import data
from benchmarks.measuring import heading, labels_only, precision, resident, row, timed
from oplt import OPLT, Concept, Example, Settings
from oplt.features.encoder import embed, embed_concepts, load, pinned
from oplt.formats import read_concepts

ENCODER = "Xenova/all-MiniLM-L6-v2"
# It is nearly three times as fast, which the larger sets need.
QUANTISED = f"{ENCODER}/onnx/model_quantized.onnx"
# Embedding takes most of the time, so the largest sets are cut.
_LEARNED, _TESTED = {"GoEmotions": 15_000, "TIB-SID": 8000}, 4000


def _vocabulary(folder: Path, name: str) -> dict[str, Concept]:
    """The set's own. Where it has none, each label names itself; NAICS's are only codes."""
    if name == "TIB-SID":
        return read_concepts(folder / "tib-sid/vocabulary.tsv")
    if name == "YSO":
        return read_concepts(folder / "yso/yso-archaeology.ttl", language="fi")
    labels = {label for example in data.examples(folder, name)[0] for label in example.labels}
    names = {label: label.removeprefix("place:").replace("_", " ") for label in sorted(labels)}
    return {} if name == "NAICS" else {label: Concept(name) for label, name in names.items()}


@cache
def _embedded(folder: Path, name: str) -> tuple[dict[str, Concept], list[Example], list[Example]]:
    """Each text is embedded once, by the calls that a model with this encoder makes."""
    encoder = ENCODER if name == "banking77" else QUANTISED
    settings = Settings(**pinned({"encoder": encoder, "encoder_languages": "any"}))
    train, test = data.examples(folder, name)
    concepts = embed_concepts(settings, _vocabulary(folder, name))
    return concepts, embed(settings, train[: _LEARNED.get(name)]), embed(settings, test[:_TESTED])


def _trained(concepts: dict[str, Concept], train: list[Example], embeds: bool) -> OPLT:
    model = OPLT(embedding_size=384 if embeds else None)
    model.load_vocabulary(dict(zip(concepts, _given(concepts.values(), embeds), strict=True)))
    with model.loading():
        model.learn_examples(_given(train, embeds))
    return model


def _given(records, embeds: bool) -> list:
    return [record if embeds else replace(record, embedding=None) for record in records]


def _precision(concepts, train, test, embeds: bool) -> tuple[float, float, float]:
    rankings = _trained(concepts, train, embeds).rank_many(_given(test, embeds))
    return precision([example.labels for example in test], labels_only(rankings))


def _few(train: list[Example], each: int, seed: int) -> list[Example]:
    counts, chosen = Counter(), []
    for example in data.shuffled(train, seed):
        counts[example.labels] += 1
        chosen += [example] * (counts[example.labels] <= each)
    return data.shuffled(chosen, seed)


def _peer(concepts, train, test) -> float:
    """Logistic regression on the same embeddings or, with no examples, the nearest name."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    def matrix(records):
        return normalize(np.array([np.frombuffer(r.embedding, np.int8) for r in records], float))

    if train:
        peer = LogisticRegression(C=20, max_iter=1000)
        best = peer.fit(matrix(train), [one.labels[0] for one in train]).predict(matrix(test))
    else:
        best = np.array([*concepts])[(matrix(test) @ matrix(concepts.values()).T).argmax(axis=1)]
    return 100 * np.mean(best == [one.labels[0] for one in test])


def banking(folder: Path) -> None:
    concepts, train, test = _embedded(folder, "banking77")
    heading("banking77, P@1", "Examples", "Words", "With the encoder", "Peer, same embeddings")
    for title, samples in (
        ("none", [[]]),
        ("5 a label, mean of 5 draws", [_few(train, 5, seed) for seed in range(5)]),
        ("all, shuffled", [data.shuffled(train)]),
        ("all, sorted by label", [train]),
    ):
        ours = [[_precision(concepts, one, test, e)[0] for one in samples] for e in (False, True)]
        peer = [_peer(concepts, one, test) for one in samples]
        row(title, *(f"{np.mean(figures):.1f}" for figures in (*ours, peer)))


def names(folder: Path) -> None:
    train, test = data.examples(folder, "TIB-SID")
    true = [example.labels for example in test]
    heading("TIB-SID, no encoder", "Examples", "P@1 / 3 / 5", "Unseen labels in the top 5")
    model, done = _trained(_vocabulary(folder, "TIB-SID"), [], False), 0
    for count in (0, 1000, len(train)):
        model.learn_examples(train[done:count])
        done, seen = count, {label for example in train[:count] for label in example.labels}
        ranked = labels_only(model.rank_many(test))
        unseen = [n in top for y, top in zip(true, ranked, strict=True) for n in set(y) - seen]
        figures = " / ".join(f"{value:.1f}" for value in precision(true, ranked))
        row(f"{count:,}", figures, f"{np.mean(unseen):.1%}")


def sets(folder: Path) -> None:
    heading("With examples, P@1 / P@5", "Set", "Neither", "Vocabulary", "Encoder", "Both")
    for name in data.TEXT_SETS:
        concepts, train, test = _embedded(folder, name)
        train = data.shuffled(train)
        runs = (_precision(c, train, test, e) for e in (False, True) for c in ({}, concepts))
        row(name, *(f"{first:.1f} / {fifth:.1f}" for first, _, fifth in runs))


def languages(folder: Path) -> None:
    """The encoder knows only English, and YSO's records are Finnish."""
    train, test = data.examples(folder, "YSO")
    train, test, counts = data.shuffled(train), test[:600], (0, 30, 100, 1000)
    heading("YSO with its vocabulary, P@1 by examples", "Encoder", *map(str, counts))
    for title, given in (
        ("none", {}),
        ("English", {"encoder": QUANTISED}),
        ("English, for any text", {"encoder": QUANTISED, "encoder_languages": "any"}),
    ):
        model, figures = OPLT(**given), []
        model.load_vocabulary(_vocabulary(folder, "YSO"))
        inputs = embed(model.settings, test)
        for start, stop in pairwise((0, *counts)):
            model.learn_examples(train[start:stop])
            ranked = labels_only(model.rank_many(inputs))
            figures.append(f"{precision([one.labels for one in test], ranked)[0]:.1f}")
        row(title, *figures)


def speed(folder: Path) -> None:
    concepts, train, test = _embedded(folder, "banking77")
    model = OPLT(encoder=ENCODER)
    encode = load(model.settings)
    model.load_vocabulary(concepts)
    model.learn_examples(data.shuffled(train))
    texts, labels = [one.text for one in test[::10]], [one.labels for one in test[::10]]
    heading("banking77, CPU time", "Work", "The encoder, ms a text", "With oplt, times that")
    for title, alone, whole in (
        (
            "one text",
            lambda: [encode([t]) for t in texts],
            lambda: [*map(model.rank_one, texts)],
        ),
        ("a batch", lambda: encode(texts), lambda: model.rank_many(texts)),
        (
            "learning a batch",
            lambda: encode(texts),
            lambda: model.learn_many(texts, labels),
        ),
    ):
        # In turns, so that both meet the same load.
        pairs = np.array([[timed(work, budget=0)[0] for work in (alone, whole)] for _ in range(5)])
        ratio = np.median(pairs[:, 1] / pairs[:, 0])
        row(title, f"{1000 * np.median(pairs[:, 0]) / len(texts):.1f}", f"{ratio:.2f}")


def _write_skos(path: Path, words: list[str], count: int) -> None:
    random = Random(0)
    with path.open("w") as file:
        file.write("@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n")
        for number in range(count):
            name, synonym = (" ".join(random.sample(words, 2)) for _ in range(2))
            file.write(
                f'<urn:x:{number}> a s:Concept ; s:prefLabel "{name}"@de ;'
                f' s:altLabel "{synonym}"@de ; s:broader <urn:x:{number // 10}> .\n'
            )


def million(folder: Path, count: int = 1_000_000) -> None:
    """Made-up concepts, each with a name and a synonym of two words from TIB-SID's names."""
    listed = _vocabulary(folder, "TIB-SID").values()
    words = sorted({word for one in listed for word in (one.name or "").split() if word.isalpha()})
    model, waits, done = OPLT(max_memory="8GB"), [], threading.Event()
    model.learn_many(["Rye starter"], [["bread"]])
    model.rank_one("rye")

    def predict() -> None:
        due = time.perf_counter()
        while not done.wait(0.01):
            model.rank_one("Rye starter")
            waits.append(time.perf_counter() - due - 0.01)
            due = time.perf_counter()

    with tempfile.TemporaryDirectory() as scratch:
        _write_skos(path := Path(scratch, "concepts.ttl"), words, count)
        reading, concepts = timed(lambda: read_concepts(path), budget=0)
    (thread := threading.Thread(target=predict)).start()
    loading, _ = timed(lambda: model.load_vocabulary(concepts), budget=0)
    done.set()
    thread.join()
    probes = [*concepts][:: count // 1000]
    ranked = labels_only(model.rank_many([concepts[label].synonyms[0] for label in probes], k=1))
    found = np.mean([[label] == best for label, best in zip(probes, ranked, strict=True)])
    columns = "Reading, CPU s", "Loading, CPU s", "Wait of a prediction, ms: median / 99% / longest"
    heading(f"{count:,} concepts", *columns, "Found by synonym", "Model / process, MB")
    delays = " / ".join(f"{1000 * wait:.0f}" for wait in np.percentile(waits, (50, 99, 100)))
    memory = f"{model.memory_bytes / 1e6:.0f} / {resident('VmHWM') / 1e6:.0f}"
    row(f"{reading:.0f}", f"{loading:.0f}", delays, f"{found:.1%}", memory)


def main(folder: Path) -> None:
    for part in (million, banking, names, sets, languages, speed):
        part(folder)
