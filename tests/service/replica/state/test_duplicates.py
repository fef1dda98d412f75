"""The duplicate window."""

import random

from oplt import Example
from oplt_service.replica.state import duplicates
from oplt_service.replica.state.duplicates import (
    DuplicateWindow,
    Identities,
    content_hash,
    id_hash,
    key_hash,
)


def test_the_window_agrees_with_a_plain_dict(monkeypatch):
    monkeypatch.setattr(duplicates, "_RECENT", 7)
    chance, compact, plain = random.Random(1), DuplicateWindow(), {}
    identities = [0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(60))]
    for _ in range(3000):
        number, identity = compact.advance(size=40), chance.choice(identities)
        content, at = plain.get(identity, (None, 0))
        assert compact.get(identity) == (content if at >= number - 40 else None)
        plain[identity] = chance.getrandbits(64), number
        compact.put(identity, *plain[identity])
    assert compact.table().shape[1] <= 41


def test_the_hashes_that_snapshots_hold_never_change():
    text = {"title": 'Rye "\\/\x00\x1f\x7f\n\u2028 日本 😀', "body": ""}
    example = Example(text, {"b": 0.1, "a": -1e30}, ("é", "7"), True, ("cake",))
    hashes = content_hash(example), id_hash("é"), key_hash(b"\xff", 3, 2**64 - 1)
    assert hashes == (2820550839365006431, 753126961612488455, 1235449179958410677)
    of_row = Identities.of("é", b"send-5e." + b"0" * 16, 3, 7)
    assert of_row == (16954213651346090192, key_hash(b"send-5e", 3, 7), id_hash("é"))
