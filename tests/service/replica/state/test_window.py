"""The duplicate window."""

import random

from oplt_service.replica.state import window
from oplt_service.replica.state.window import Window


def test_the_window_agrees_with_a_plain_dict(monkeypatch):
    monkeypatch.setattr(window, "_RECENT", 7)
    chance, compact, plain = random.Random(1), Window(), {}
    identities = [0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(60))]
    for _ in range(3000):
        number, identity = compact.advance(size=40), chance.choice(identities)
        content, at = plain.get(identity, (None, 0))
        assert compact.get(identity) == (content if at >= number - 40 else None)
        plain[identity] = chance.getrandbits(64), number
        compact.put(identity, *plain[identity])
    assert compact.table().shape[1] <= 41
