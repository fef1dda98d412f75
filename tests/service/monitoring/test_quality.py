import random

import orjson
import pytest
from river.drift import ADWIN

from oplt import OPLT, Example
from oplt.metrics import RankingMetrics
from oplt_service.monitoring import drift
from oplt_service.monitoring.quality import Quality


def stream(count, seed=0, shift=0):
    """Forty noisy topics. A shift gives each topic's words another label."""
    draw = random.Random(seed)
    for _ in range(count):
        topic = draw.randrange(40)
        words = [f"t{topic}w{draw.randrange(30)}", f"common{draw.randrange(50)}"]
        label = (topic + shift) % 40 if draw.random() < 0.8 else draw.randrange(40)
        labels = (f"l{label}", f"group{label % 3}")[: 1 + topic % 2]
        yield Example(" ".join(words), labels=labels, source=f"shift {shift}")


def watch(examples, cuts=(), **settings):
    """The report after a stream. At each cut, the figures go through a snapshot."""
    model, quality, examples = OPLT(**{"sample_every": 8} | settings), Quality(), list(examples)
    for start, stop in zip((0, *cuts), (*cuts, len(examples)), strict=True):
        quality = Quality.from_json(orjson.loads(orjson.dumps(quality.to_json())))
        sources = [example.source for example in examples[start:stop]]
        quality.observe(model.learn_examples(examples[start:stop]), range(start, stop), sources)
    return quality.report()


def test_the_figures_are_those_of_predicting_each_example_before_learning_it():
    examples, model, metrics, scored = (
        list(stream(1300)),
        OPLT(sample_every=1),
        RankingMetrics(),
        [],
    )
    for number, example in enumerate(examples):
        if number >= 300:
            ranking = model.rank_one(example, k=8)
            metrics.update(example.labels, [label for label, _ in ranking])
            scored.append([label in example.labels for label, score in ranking if score >= 0.5])
        model.learn_examples([example])
    report = watch(examples, sample_every=1)
    assert (report["sampled"], report["window"]) == (1300, 1000)
    for name in ("p@1", "p@5", "recall@5"):
        assert report[name] == pytest.approx(metrics.get()[name], abs=1e-4)
    right, true = sum(map(sum, scored)), sum(len(e.labels) for e in examples[300:])
    expected = {
        "threshold": 0.5,
        "precision": right / sum(map(len, scored)),
        "recall": right / true,
        "coverage": sum(map(bool, scored)) / 1000,
    }
    row = report["thresholds"][10]
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert row["accepted"] == sum(map(len, scored))
    assert row["precision_interval"][0] < row["precision"] < row["precision_interval"][1]


def test_a_shift_raises_an_alarm_and_learning_or_a_steady_stream_does_not():
    steady = list(stream(10_000))
    calm = watch(steady, sample_every=2)
    assert (calm["alarms"], calm["drifting"]) == ([], False)
    assert calm["history"][0]["p@1"] < 0.3 < 0.7 < calm["p@1"]
    shifted = watch([*steady, *stream(500, seed=1, shift=7)], sample_every=2)
    first = shifted["alarms"][0]
    assert 10_000 < first["examples"] < 10_250
    assert first["after"] < first["before"]
    assert shifted["drifting"]


def test_the_rate_of_new_labels_is_over_the_latest_examples():
    novel = [Example("x", labels=(f"a{n}", f"b{n}")) for n in range(50)]
    known = [Example("x", labels=("a0",))]
    assert watch(novel + known * 150, sample_every=0)["new_label_rate"] == 0.5
    assert watch(novel + known * 9_975, sample_every=0)["new_label_rate"] == 50 / 10_000


def test_the_report_does_not_depend_on_batches_or_snapshots(monkeypatch):
    monkeypatch.setattr(drift, "_MEMORY", 300)
    examples = [*stream(3000), *stream(3000, seed=1, shift=7)]
    for at in range(0, 6000, 50):  # New labels, which from some point on are refused.
        examples[at] = Example("novel", labels=(f"new{at}",))
    settings = {"sample_every": 2, "max_labels": 100}
    whole = watch(examples, **settings)
    assert whole["alarms"]
    assert "shift 7" in [row["source"] for row in whole["sources"] if row["flagged_at"]]
    assert whole["examples"] < 6000
    assert len({point["new_label_rate"] for point in whole["history"]}) > 50
    cuts = sorted([0, 1, 2, 50, 51, 5950, 5951, *random.Random(0).sample(range(6000), 15)])
    assert watch(examples, cuts, **settings) == whole


def test_the_history_stays_small_and_evenly_spaced():
    history = watch(stream(5000), sample_every=1)["history"]
    assert [point["sampled"] for point in history] == list(range(32, 5000, 32))
    assert history[0]["time"] == 0.031


@pytest.mark.parametrize("seed", range(10))
def test_drift_finds_a_change_about_where_rivers_adwin_does(seed):
    draw, ours, rivers = random.Random(seed), drift.Drift(), ADWIN(delta=drift._DELTA)
    own, other = [], []
    for number in range(4000):
        hit = draw.random() < (0.7 if number < 3000 else 0.4)
        rivers.update(hit)
        own += [number] * bool(ours.update(hit))
        other += [number] * rivers.drift_detected
    assert own[0] > 3000
    assert abs(own[0] - other[0]) <= 32
