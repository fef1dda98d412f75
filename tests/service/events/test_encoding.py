from dataclasses import asdict

import pytest

from oplt import InputError, Settings
from oplt_service.api.remembered import unpack_input
from oplt_service.errors import NewerFormatError
from oplt_service.events import Create, Limits, Switch, decode, encode

SETTINGS, LIMITS = Settings().to_dict(), asdict(Limits())


@pytest.mark.parametrize(
    ("event", "field"),
    [
        (Create(settings={"arity": 4}, limits=LIMITS), "json.settings"),
        (Create(settings=SETTINGS, limits={}), "json.limits"),
        (Switch(file="1-a", checksum="00"), "json.limits"),
    ],
)
def test_no_model_is_made_that_would_rest_on_this_releases_defaults(event, field):
    with pytest.raises(InputError, match=f"{field}: must have all"):
        decode(encode(event))


def test_a_change_holds_nothing_that_a_snapshot_could_not():
    with pytest.raises(InputError, match="not the body"):
        decode({b"type": b"rebuild", b"json": rb'{"token": "a", "tree": "\ud800"}'})


def test_a_remembered_input_of_a_later_release_is_not_misread():
    with pytest.raises(NewerFormatError, match="upgrade oplt"):
        unpack_input(b'{"v": 2, "text": "rye"}')
