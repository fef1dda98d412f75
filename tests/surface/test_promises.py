"""Every surface keeps its promises, and the check of that can fail."""

import pytest

from tests.surface.promises import check, compare, current, record, recorded, surfaces

OLD = {"rank", "rank takes k", "rank takes k, but at most 10", "rank, but requires text"}


@pytest.mark.parametrize("name", surfaces())
def test_the_surface_is_as_recorded(name):
    check(name, current(name))


@pytest.mark.parametrize(
    ("gone", "come", "broken"),
    [
        ("rank takes k", None, "gone: rank takes k"),
        (None, "rank, but requires k", "new: rank, but requires k"),
        (None, "rank takes k, but at least 1", "new: rank takes k, but at least 1"),
        (
            "rank takes k, but at most 10",
            "rank takes k, but at most 9",
            "new: rank takes k, but at most 9",
        ),
    ],
)
def test_a_break_is_named_and_cannot_be_recorded(tmp_path, gone, come, broken):
    record("toy", OLD, tmp_path)
    new = (OLD | {come}) - {gone, None}
    assert compare(OLD, new).broken == [broken]
    with pytest.raises(AssertionError, match=broken):
        check("toy", new, tmp_path)
    with pytest.raises(ValueError, match=broken):
        record("toy", new, tmp_path)
    assert recorded("toy", tmp_path) == OLD


@pytest.mark.parametrize(
    "new",
    [
        OLD | {"learn", "learn, but requires labels"},
        OLD - {"rank, but requires text"},
        OLD - {"rank takes k, but at most 10"} | {"rank takes k, but at most 1e+03"},
    ],
)
def test_a_harmless_change_only_asks_to_be_recorded(tmp_path, new):
    record("toy", OLD, tmp_path)
    with pytest.raises(AssertionError, match=r"python -m tests\.surface"):
        check("toy", new, tmp_path)
    record("toy", new, tmp_path)
    check("toy", new, tmp_path)
