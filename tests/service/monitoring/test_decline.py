from oplt_service.monitoring.decline import Decline


def alarms(*readings):
    """Each is P@1, the new samples, and whether the traffic is known."""
    decline, samples, found = Decline(), 0, []
    for p_at_1, new, is_served in readings:
        basis = {
            "examples": (samples := samples + new),
            "knows_traffic": is_served,
            "labelled_by": "person",
        }
        found.append(decline.read({"p@1": p_at_1, "basis": basis}, 64, 16))
    return any(found)


def stretch(p_at_1, count=30, new=64, is_served=False):
    return [(p_at_1, new, is_served)] * count


def test_only_a_deep_and_lasting_fall_counts():
    assert alarms(*stretch(0.8), *stretch(0.65))
    assert not alarms(*stretch(0.8), *stretch(0.7))
    assert not alarms(*stretch(0.8), *stretch(0.5, count=1), *stretch(0.8))


def test_a_young_or_outdated_figure_is_no_peak():
    assert not alarms(*stretch(1.0, count=7), *stretch(0.6))
    assert not alarms(*stretch(1.0), *stretch(1.0, new=0), *stretch(0.6))


def test_the_first_traffic_is_not_set_against_the_first_load_but_later_traffic_is():
    live = *stretch(0.9), *stretch(0.7, is_served=True)
    assert not alarms(*live)
    assert alarms(*live, *stretch(0.7), *stretch(0.5, is_served=True))
