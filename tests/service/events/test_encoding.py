import pytest

from oplt import InputError, Recipe
from oplt_service.api.remembered import unpack_input
from oplt_service.errors import NewerFormatError
from oplt_service.events import Clear, Create, Rebuild, Retire, Switch, decode, encode

RECIPE, FILE = Recipe().to_dict(), {"file": "1-a", "checksum": "00"}


@pytest.mark.parametrize(
    "event",
    [
        Create(recipe=RECIPE),
        Clear(recipe=RECIPE),
        Rebuild(token="a", recipe=RECIPE, old_rules=True),
        Switch(**FILE, all_former_names=True, old_rules=True),
    ],
    ids=lambda event: type(event).__name__,
)
def test_an_event_that_version_1_cannot_hold_has_version_2(event):
    """Under version 1, release 0.1.0 would skip it for its unknown field, and learn on."""
    assert encode(event)[b"v"] == b"2"
    assert decode(encode(event)) == event


@pytest.mark.parametrize("event", [Switch(**FILE), Rebuild(token="a"), Retire(label="rye")])
def test_a_kind_whose_effect_changed_has_version_3_and_an_older_one_keeps_its_rules(event):
    assert (encode(event)[b"v"], decode(encode(event))) == (b"3", event)
    older = encode(event) | {b"v": b"1"}
    assert (decode(older).old_rules, encode(decode(older))) == (True, older)


def test_a_change_holds_nothing_that_a_snapshot_could_not():
    with pytest.raises(InputError, match="not the body"):
        decode({b"type": b"rebuild", b"json": rb'{"token": "a", "tree": "\ud800"}'})


def test_a_remembered_input_of_a_later_release_is_not_misread():
    with pytest.raises(NewerFormatError, match="upgrade oplt"):
        unpack_input(b'{"v": 2, "text": "rye"}')
