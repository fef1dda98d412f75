import orjson
import pytest

from oplt import InputError, Recipe
from oplt_service.api.remembered import unpack_input
from oplt_service.errors import NewerFormatError
from oplt_service.events import Clear, Create, Rebuild, Switch, decode, encode

RECIPE, FILE = Recipe().to_dict(), {"file": "1-a", "checksum": "00"}


@pytest.mark.parametrize(
    "event",
    [
        Create(recipe=RECIPE),
        Clear(recipe=RECIPE),
        Rebuild(token="a", recipe=RECIPE),
        Switch(**FILE, all_former_names=True),
    ],
    ids=lambda event: type(event).__name__,
)
def test_an_event_that_version_1_cannot_hold_has_version_2(event):
    """Under version 1, release 0.1.0 would skip it for its unknown field, and learn on."""
    assert encode(event)[b"v"] == b"2"
    assert decode(encode(event)) == event


def test_the_switch_of_an_import_or_a_recovery_has_only_the_fields_of_version_1():
    entry = encode(Switch(**FILE))
    known = {"file", "checksum", "reaches", "skips", "limits", "rebuild", "counts", "detail"}
    assert (entry[b"v"], orjson.loads(entry[b"json"]).keys()) == (b"1", known)


def test_a_change_holds_nothing_that_a_snapshot_could_not():
    with pytest.raises(InputError, match="not the body"):
        decode({b"type": b"rebuild", b"json": rb'{"token": "a", "tree": "\ud800"}'})


def test_a_remembered_input_of_a_later_release_is_not_misread():
    with pytest.raises(NewerFormatError, match="upgrade oplt"):
        unpack_input(b'{"v": 2, "text": "rye"}')
