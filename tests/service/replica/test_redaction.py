import json
import random

import pytest

from oplt_service.events import Entry, Position
from oplt_service.replica.redaction import Redactor
from oplt_service.replica.state.erasure import Erasure, name_hash

REDACTOR = Redactor(
    [Erasure(Position(9, 0), [name_hash("7", "")], [name_hash('é"', "")], False, {})]
)


def logged(body, at=1):
    return Entry(Position(at, 0), [b"json", body, b"key", b"k"])


def test_only_the_named_items_go_whatever_their_texts_hold():
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.choices('[]{}"\\,: é\n', k=6))
        named = [{"id": 7, "text": text}, {"text": {text: text}, "source": 'é"'}, {"id": "7"}]
        others = [{"id": 70, "text": {"id": "7"}}, text, [{"id": 7}], None, {"id": 7.0}, {}]
        items = chance.choices(named + others, k=chance.randrange(6))
        style = {"ensure_ascii": chance.random() < 0.5, "indent": chance.choice([None, 1])}
        entry = logged(json.dumps(items, **style).encode())
        redacted = Entry.unpack(entry.position, REDACTOR.redact(entry).pack())
        expected = [None if any(item is one for one in named) else item for item in items]
        assert json.loads(redacted.fields[b"json"]) == expected
        assert (redacted.size, redacted.digest) == (entry.size, entry.digest)


def test_what_was_logged_after_the_request_stays():
    later = logged(b'{"id": 7}', at=10)
    assert REDACTOR.redact(later) is later


@pytest.mark.parametrize(
    "parts",
    [
        [b"json", b'\xef\xbb\xbf{"id": 7, "text": "secret", "features": {"x": NaN}}'],
        [b"json", b'[{"id" : "7", "text": "secret"}, {"id": 8, "te'],
        [b"json", b'{"id": 7, "text": "secret \xff"}'],
        [b"id", b"7", b"text", b"secret"],
        [b"json", b'{"id": 7, "text": "secret"}', b"note", b"secret"],
    ],
)
def test_what_another_program_logged_wrongly_is_erased_too(parts):
    assert b"secret" not in REDACTOR.redact(Entry(Position(1, 0), parts)).pack()
