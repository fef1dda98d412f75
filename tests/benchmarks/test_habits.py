"""The habits, their closed loop, its measures and its targets."""

from collections import Counter
from types import SimpleNamespace

import pytest

from benchmarks import closed_loop, habit_peers, habit_service, habit_tables, habits
from benchmarks.closed_loop import Scenario
from benchmarks.feedback_habits import HABITS, Feedback
from oplt import Example

SHOWN = [("a", 0.8), ("b", 0.5), ("c", 0.2), ("d", 0.1)]


def partial(labels, rejected=""):
    return Feedback(tuple(labels), tuple(rejected), partial=True)


def scenario(stream=10, delay=0):
    rows = [Example(f"text {row}", labels=("ab"[row % 2],)) for row in range(stream + 6)]
    end = stream + 2
    parts = range(2), range(2, end), range(end, end + 2), range(end + 2, end + 4)
    return Scenario(rows, *parts, delay)


class Recorder:
    """Always shows the same ranking."""

    def __init__(self):
        self.calls = []

    def rank(self, rows):
        self.calls.append(("rank", list(rows)))
        return [SHOWN] * len(rows)

    def learn(self, lessons):
        self.calls.append(("learn", [row for row, _ in lessons]))


@pytest.mark.parametrize(
    ("habit", "true", "sent"),
    [
        ("none", "b", None),
        ("complete", "ad", Feedback(("a", "d"))),
        ("unsure", "b", None),
        ("corrections", "da", None),
        ("corrections", "bd", Feedback(("b", "d"))),
        ("judged", "bd", partial("b", "ac")),
        ("judged", "d", partial("", "abc")),
        ("judged and added", "bd", partial("b", "ac")),
        ("judged and added", "d", partial("d", "abc")),
        ("thumbs", "ab", partial("a")),
        ("thumbs", "b", partial("", "a")),
        ("confirmations", "bcd", partial("bc")),
        ("confirmations", "d", partial("d")),
        ("confirmations", "", None),
        ("rejections", "a", None),
        ("rejections", "b", partial("", "a")),
    ],
)
def test_what_a_habit_sends(habit, true, sent):
    assert HABITS[habit](SHOWN, tuple(true), 0) == sent


def test_an_empty_ranking_is_unsure_and_wrong_and_has_nothing_to_judge():
    sent = {name: habit([], ("a",), 0) for name, habit in HABITS.items()}
    assert sent["unsure"] == sent["corrections"] == Feedback(("a",))
    assert sent["judged and added"] == sent["confirmations"] == partial("a")
    assert sent["judged"] is sent["thumbs"] is sent["rejections"] is None


def test_chance_depends_on_the_record_alone():
    def sent(habit):
        return [HABITS[habit](SHOWN, ("d",), number) for number in range(1000)]

    assert sent("mixed") == sent("mixed")
    assert len(Counter(sent("mixed"))) == 6
    assert 260 < sum(map(bool, sent("some corrections"))) < 340


def test_the_changing_habit_changes_after_1500_records():
    before, after = (HABITS["changing"](SHOWN, ("b",), number) for number in (1499, 1500))
    assert (before, after) == (partial("", "a"), Feedback(("b",)))


def test_records_are_predicted_first_and_late_feedback_waits():
    learner = Recorder()
    assert closed_loop.run(learner, scenario(8, delay=4), HABITS["corrections"], batch=4) == 2
    assert learner.calls == [
        ("learn", [0, 1]),
        ("rank", [2, 3, 4, 5]),
        ("rank", [6, 7, 8, 9]),
        ("learn", [3, 5]),
    ]


def test_a_permutation_changes_every_label_in_its_part_and_no_other():
    rows = scenario().permuted(range(2, 4)).rows
    assert "".join(row.labels[0] for row in rows[:6]) == "abbaab"


def test_errors_cancel_within_a_bin_but_not_between_bins():
    assert closed_loop.calibration_error([0.5, 0.5], [True, False]) == 0
    assert closed_loop.calibration_error([0.0, 1.0], [True, False]) == 1


def test_measures():
    found = closed_loop.measures(Recorder(), scenario(), range(4))
    assert found == pytest.approx({"p@1": 50, "p@5": 20, "score": 80, "sure": 100, "ece": 0.3})


def test_a_collapse_counts_only_its_own_feedback_and_alarms(monkeypatch):
    monkeypatch.setattr(habit_service, "BEFORE_COLLAPSE", 50)

    def collapse(alarms):
        model = Recorder()
        model.alarms = iter(alarms).__next__
        return habit_service.collapse(model, scenario(125), "complete")

    assert collapse([0, 1, 1, 2]) == {"alarmed": True, "sent": 50}
    assert collapse([0, 1, 1, 1, 1]) == {"alarmed": False, "sent": 75}


def test_only_the_stream_counts_as_traffic():
    asked, run = [], scenario()
    client = SimpleNamespace(
        predict_batch=lambda texts, k, reviewed: (
            asked.append((len(texts), reviewed)) or [SimpleNamespace(labels=[])] * len(texts)
        ),
        feedback=lambda examples, wait: None,
        quality=lambda: {"p@1": 0.25, "total_alarms": 0},
    )
    assert habit_service.loop(habit_service.Served(client, run), run, "none")["shown"] == 25
    assert asked == [(len(run.stream), True), (len(run.test), False)]


def test_a_form_changes_only_partial_feedback():
    whole, some, no = Feedback(("a",)), partial("a", "b"), partial("", "b")
    lessons = list(enumerate([whole, some, no]))
    assert {form: habit_peers.in_form(lessons, form) for form in habit_peers.FORMS} == {
        "passed over": [(0, whole)],
        "positives": [(0, whole), (1, whole)],
        "positives and rejections": [(0, whole), (1, whole), (2, no)],
        "as judged": lessons,
    }


def test_each_missed_target_is_named():
    good = {"p@1": 80.0, "shown": 80.0, "ece": 0.02, "alarms": 0}
    loops = dict.fromkeys(HABITS, good) | {
        "complete": good | {"ece": 0.04, "shown": 76.0},
        "corrections": good | {"p@1": 77.0, "ece": 0.4},
        "judged and added": good | {"p@1": 79.5},
        "changing": good | {"alarms": 1},
    }
    collapses = {"thumbs": {"alarmed": False, "sent": 10}, "mixed": {"alarmed": True, "sent": 300}}
    trials = {"loop": loops, "undo": {"mixed": good | {"shown": None}}, "collapse": collapses}
    peers = {"x": {"thumbs": {"p@1": 70.0}, "none": {"p@1": 80.0}}, "y": {"thumbs": {"p@1": 81.0}}}
    misses = [(c.case, c.figure) for c in habit_tables.checks("NAICS", trials, peers) if not c.met]
    assert misses == [
        ("all habits", "0.053"),
        ("complete", "0.040"),
        ("corrections", "0.400"),
        ("corrections", "3.0"),
        ("thumbs", "1.0"),
        ("corrections", "3.0"),
        ("complete", "4.0"),
        ("mixed, undo", "not shown"),
        ("thumbs", "none in 10"),
        ("changing", "1"),
    ]


def test_saved_runs_are_skipped_only_on_resuming(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    monkeypatch.setattr(habits.fair, "CACHE", tmp_path)
    monkeypatch.setattr(closed_loop, "scenario", lambda *_: None)
    monkeypatch.setattr(habit_service, "results", lambda _, runs: [(*r, {"new": 1}) for r in runs])
    habits.save(path, "YSO", "loop", "none", {"old": 1})
    for resume, none in ((True, {"old": 1}), (False, {"new": 1})):
        habits.run_oplt(tmp_path, "YSO", ["none", "thumbs"], ["loop"], path, resume)
        assert habits.load(path) == {"YSO": {"loop": {"none": none, "thumbs": {"new": 1}}}}
