"""Export and import of the library's model file."""

import io
import random

from oplt import OPLT, Example
from tests.service.api.baking import BAKING, labels


def test_a_model_goes_in_learns_on_and_comes_out(call):
    offline, file = OPLT(arity=4), io.BytesIO()
    offline.learn_one("rye", [7])
    offline.save(file)
    assert call("PUT", "/file", content=file.getvalue())["settings"]["arity"] == 4
    assert labels(call("POST", "/predict", json={"text": "rye", "reviewed": False})) == ["7"]
    call("POST", "/feedback?wait=true", json=BAKING)
    offline.learn_examples(list(map(Example.from_dict, BAKING)))
    assert OPLT.load(io.BytesIO(call("GET", "/file"))).digest() == offline.digest()


def test_a_damaged_model_file_changes_nothing(call):
    call("POST", "/feedback?wait=true", json=BAKING)
    before, good, chance = call("GET", "/digest"), call("GET", "/file"), random.Random(3)
    files = [b"", b"not a model", good + b"more"]
    for _ in range(60):
        at = chance.randrange(len(good))
        files += [good[:at], good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]]
    for file in files:
        call("PUT", "/file", 422, content=file)
    assert call("GET", "/digest") == before
