from oplt import Example
from oplt_service.replica.state import content_hash, id_hash, key_hash


def test_the_hashes_that_snapshots_hold_never_change():
    text = {"title": 'Rye "\\/\x00\x1f\x7f\n\u2028 日本 😀', "body": ""}
    example = Example(text, {"b": 0.1, "a": -1e30}, ("é", "7"), True, ("cake",))
    hashes = content_hash(example), id_hash("é"), key_hash(b"\xff", 3, 2**64 - 1)
    assert hashes == (2820550839365006431, 753126961612488455, 1235449179958410677)
