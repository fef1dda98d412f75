import random

import orjson
import pytest

from oplt_service.monitoring.sources import FAR, HIT, NEAR, UNTOLD, Sources, outcome_of


def send(sources, name, count, rate, near=None, new_labels=0.0, n_labels=100):
    """`near` is the share of near misses among the misses, by default like that of hits."""
    draw, near = random.Random(count), rate if near is None else near
    for _ in range(count):
        miss = UNTOLD if draw.random() < new_labels else NEAR if draw.random() < near else FAR
        sources.count_sample()
        sources.add(name, HIT if draw.random() < rate else miss, n_labels, 5000)
    return sources


def test_a_miss_is_near_within_the_best_tenth_of_the_labels():
    assert [outcome_of(7, n, has_known_labels=True) for n in (70, 80)] == [FAR, NEAR]
    assert [outcome_of(4, n, has_known_labels=True) for n in (24, 25)] == [FAR, NEAR]
    assert [outcome_of(place, 999, has_known_labels=True) for place in (16, None)] == [FAR, FAR]
    assert [outcome_of(place, 10, has_known_labels=False) for place in (0, 1)] == [HIT, UNTOLD]


def test_a_source_is_flagged_only_if_it_is_far_worse_than_the_rest():
    assert send(Sources(), "alone", 500, 0.0).flagged() == []
    sources = send(Sources(), "desk", 300, 0.7)
    send(sources, "harder records", 2000, 0.55)
    send(sources, "corrections", 2000, 0.0, near=0.7)
    send(sources, "new field", 100, 0.05, new_labels=0.5)
    assert not any(row["flagged_at"] for row in sources.report())
    assert send(send(sources, "bot", 40, 0.02), None, 40, 0.02).flagged() == ["bot", None]
    row = sources.report()[0]
    assert (row["sampled"], row["others"]["sampled"], row["flagged_at"]) == (40, 700, 5)
    assert row["interval"][1] < row["others"]["interval"][0]


@pytest.mark.parametrize("n", [4, 10, 24])
def test_random_labels_are_flagged_though_few_labels_make_them_often_near(n):
    sources = send(Sources(), "desk", 300, 0.85, n_labels=n)
    send(sources, "corrections", 2000, 0.0, near=0.85, n_labels=n)
    send(sources, "bot", 200, 1 / n, near=1 / (n - 1), n_labels=n)
    assert [row["source"] for row in sources.report() if row["flagged_at"]] == ["bot"]


def test_a_flag_outlasts_the_models_learning_from_the_source_and_then_ends():
    sources = send(send(Sources(), "desk", 300, 0.7), "bot", 30, 0.0)
    assert send(sources, "bot", 999, 1.0).flagged() == ["bot"]
    assert send(sources, "desk", 1, 1.0).flagged() == []


def test_many_sources_take_bounded_room_and_do_not_push_out_a_flag():
    sources = send(send(Sources(), "desk", 300, 0.7), "bot", 30, 0.0)
    for number in range(500):
        send(sources, f"user {number}", 1, 0.7)
    stored = Sources(orjson.loads(orjson.dumps(sources.to_json())))
    assert (len(stored.report()), stored.flagged()) == (100, ["bot"])
    assert send(stored, "one more", 9, 0.5).report() == send(sources, "one more", 9, 0.5).report()


def test_after_a_rollback_no_name_is_kept_and_a_bad_source_is_flagged_again():
    sources = send(send(Sources(), "desk", 300, 0.7), "bot", 30, 0.0)
    sources.forget_all()
    assert not any(name in str(sources.to_json()) for name in ("desk", "bot"))
    assert send(Sources(sources.to_json()), "bot", 30, 0.0).flagged() == ["bot"]
