import random
from dataclasses import replace

import orjson
import pytest

from oplt import OPLT, Example
from oplt.data.batch import Batch, Query
from oplt.data.edits import Configure, Served
from oplt.data.served import ServedScores
from oplt_service.monitoring.quality import Quality
from tests.marks import slow


def stream(count, seed=0, shift=0, noise=lambda at: 0):
    """Forty topics, each at times confused with another. A shift gives each another label."""
    draw = random.Random(seed)
    for at in range(count):
        topic = draw.randrange(40)
        words = [f"t{topic}w{draw.randrange(30)}", f"common{draw.randrange(50)}"]
        label = (topic + shift + 3 * (draw.random() < 0.2)) % 40
        if noise(at) and draw.random() < noise(at):
            label = draw.randrange(40)
        labels = (f"l{label}", f"group{label % 3}")[: 1 + topic % 2]
        yield Example(" ".join(words), labels=labels, source=f"shift {shift}")


def watch(examples, cuts=(), **settings):
    """The report after a stream. At each cut, the figures go through a snapshot."""
    model, quality, examples = OPLT(**settings)._model, Quality(), list(examples)
    for start, stop in zip((0, *cuts), (*cuts, len(examples)), strict=True):
        quality = Quality.from_json(orjson.loads(orjson.dumps(quality.to_json())))
        quality.teach(model, examples[start:stop], range(start, stop))
    return quality.report(model)


class Desk:
    """A model that has learned a first load, and then serves before it gets feedback."""

    def __init__(self):
        self.model, self.quality = OPLT()._model, Quality()
        self.teach(list(stream(3000)))

    def teach(self, examples):
        self.quality.teach(self.model, examples, [0] * len(examples))

    def best(self, examples, served=None):
        rankings = self.model.rank(Batch.of(examples).inputs, Query(1, served=served))
        return [ranking[0] if ranking else (None, 0.0) for ranking in rankings]

    def work(self, examples, sends):
        examples, served = list(examples), ServedScores()
        for start in range(0, len(examples), 25):
            batch = examples[start : start + 25]
            pairs = zip(batch, self.best(batch, served), strict=True)
            self.model.edit(Served(served.take()))
            self.teach([one for one, (label, _) in pairs if sends(label in one.labels)])

    def report(self):
        return self.quality.report(self.model)

    def measured(self):
        test = list(stream(2000, seed=9))
        pairs = zip(test, self.best(test), strict=True)
        return [(score, label in one.labels) for one, (label, score) in pairs]


def test_after_a_first_load_the_figures_are_those_of_the_model_now():
    desk = Desk()
    report, measured = desk.report(), desk.measured()
    low, high = report["intervals"]["p@1"]
    assert low < sum(hit for _, hit in measured) / len(measured) < high < low + 0.3
    assert (report["unknown"], report["feedback_rates"]) == (None, None)
    assert "have lately got feedback" in report["explanation"]
    row = report["thresholds"][10]
    assert row["coverage"] == pytest.approx(sum(s >= 0.5 for s, _ in measured) / 2000, abs=0.1)
    assert row["precision_interval"][0] < row["precision"] < row["precision_interval"][1]


@pytest.mark.slow
def test_a_change_to_corrections_alone_is_named_and_raises_no_alarm_and_no_flag():
    desk = Desk()
    desk.work(stream(500, seed=1), lambda is_right: True)
    corrections = [replace(one, source="corrector") for one in stream(2000, seed=2)]
    desk.work(corrections, lambda is_right: not is_right)
    report, measured = desk.report(), desk.measured()
    assert (report["total_alarms"], desk.quality.warnings()) == (0, [])
    assert report["p@1"] == pytest.approx(sum(hit for _, hit in measured) / 2000, abs=0.08)
    assert report["feedback_rates"]["right"] < 0.1 < 0.6 < report["feedback_rates"]["wrong"]
    assert "feedback is selective" in report["explanation"]


@pytest.mark.parametrize("partial", [False, slow(True)])
def test_a_shift_raises_an_alarm_and_learning_does_not(partial):
    desk = Desk()
    calm = desk.report()
    assert (calm["alarms"], calm["drifting"]) == ([], False)
    desk.teach([replace(one, partial=partial) for one in stream(300, seed=1, shift=7)])
    shifted = desk.report()
    [alarm] = shifted["alarms"]
    assert alarm["before"] == pytest.approx(calm["p@1"], abs=0.05)
    following = next(one for one in shifted["history"] if one["examples"] >= alarm["examples"])
    assert alarm["after"] == following["p@1"]
    assert shifted["drifting"]


@pytest.mark.parametrize(
    "sends",
    [None, slow(lambda is_right: not is_right)],
    ids=["complete", "corrections"],
)
def test_a_slow_decline_raises_an_alarm(sends):
    desk, sliding = Desk(), list(stream(4000, seed=1, noise=lambda at: at / 12_000))
    calm = desk.report()
    desk.work(sliding, sends) if sends else desk.teach(sliding)
    [alarm] = desk.report()["alarms"]
    assert alarm["before"] == pytest.approx(calm["p@1"], abs=0.06)
    assert alarm["after"] < alarm["before"] - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["accurate", "fast"])
def test_a_first_load_that_is_sorted_by_label_raises_no_alarm_then_or_later(preset):
    first = [Example(f"t0w{n % 30}", labels=("l0",)) for n in range(700)]
    rest = sorted(stream(2500), key=lambda one: one.labels)
    assert watch([*first, *rest, *stream(1500, seed=1)], preset=preset)["alarms"] == []


@pytest.mark.parametrize("partial", [False, slow(True)])
def test_a_source_that_swaps_labels_is_flagged_before_the_model_has_learned_them(partial):
    desk, swapped = Desk(), stream(60, seed=1, shift=7)
    desk.teach([replace(one, labels=one.labels[:1], partial=partial) for one in swapped])
    [warning] = (one for one in desk.quality.warnings() if "source" in one)
    assert "'shift 7'" in warning


@pytest.mark.slow
def test_a_source_that_only_rejects_wrong_labels_or_adds_missing_ones_is_not_flagged():
    desk, examples = Desk(), list(stream(1500, seed=1))
    for one, (label, _) in zip(examples, desk.best(examples), strict=True):
        if label not in one.labels:
            rejection = Example(one.text, rejected=(label,), partial=True, source="rejects")
            desk.teach([replace(one, partial=True, source="adds"), rejection])
    rows = {row["source"]: row for row in desk.report()["sources"]}
    assert min(rows[name]["sampled"] for name in ("adds", "rejects")) > 50
    assert not any(row["flagged_at"] for row in rows.values())


def test_it_says_why_it_cannot_know():
    young = watch(stream(20))
    assert (young["p@1"], young["thresholds"], young["unknown"]) == (None, [], "few_examples")
    desk = Desk()
    desk.model.edit(Configure({"sample_every": 0}))
    assert (desk.report()["p@1"], desk.report()["unknown"]) == (None, "sampling_off")


def test_the_rate_of_new_labels_is_over_the_latest_examples():
    novel = [Example("x", labels=(f"a{n}", f"b{n}")) for n in range(50)]
    known = [Example("x", labels=("a0",))]
    assert watch(novel + known * 150, sample_every=0)["new_label_rate"] == 0.5
    assert watch(novel + known * 9_975, sample_every=0)["new_label_rate"] == 50 / 10_000


@pytest.mark.slow
def test_the_report_does_not_depend_on_batches_or_snapshots():
    examples = [*stream(3000), *stream(1500, seed=1, shift=7)]
    for at in range(2001, 2400, 4):
        examples[at] = replace(examples[at], labels=(f"l{at * at % 37}",), source="bot")
    for at in range(0, 4500, 50):  # New labels, which from some point on are refused.
        examples[at] = Example("novel", labels=(f"new{at}",))
    settings = {"sample_every": 2, "max_labels": 80}
    whole = watch(examples, **settings)
    assert whole["alarms"]
    assert "bot" in [row["source"] for row in whole["sources"] if row["flagged_at"]]
    assert whole["examples"] < 4500
    assert len({point["new_label_rate"] for point in whole["history"]}) > 30
    cuts = sorted([0, 1, 2, 50, 51, 4450, 4451, *random.Random(0).sample(range(4500), 15)])
    assert watch(examples, cuts, **settings) == whole


def test_the_history_stays_small_and_evenly_spaced():
    history = watch(stream(5000), preset="fast")["history"]
    assert [point["examples"] for point in history] == list(range(64, 5000, 64))
    assert history[0]["time"] == 0.063


@pytest.mark.slow
@pytest.mark.parametrize("is_logged", [True, False])
def test_a_figure_that_a_refit_has_lowered_raises_no_alarm(is_logged):
    """A refit that did not pass through `Quality` shows that the fall is deep enough for one."""
    model, quality = OPLT(sample_every=1)._model, Quality()
    examples, assess, flattery = list(stream(2000)), model.assess, [0.2]

    def flattered():
        found = assess()
        return (found.p_at_1 and replace(found, p_at_1=found.p_at_1 - 0.2 + sum(flattery))) or found

    model.assess, model.edit = flattered, lambda _: flattery.clear()
    quality.teach(model, examples[:1400], range(1400))
    quality.refit(model) if is_logged else model.edit(None)
    quality.teach(model, examples[1400:], range(600))
    assert quality.n_alarms == (not is_logged)
