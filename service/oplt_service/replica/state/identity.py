"""The hashes by which an example is known again. Snapshots hold them, so they must not change."""

import struct

import orjson
from xxhash import xxh3_64_intdigest

from oplt import Example


def content_hash(example: Example) -> int:
    """Covers what an example teaches, whatever the order of its fields and labels.

    >>> content_hash(Example("rye", labels=("a", "b"))) == content_hash(
    ...     Example("rye", labels=("b", "a"), source="other")
    ... )
    True
    """
    names = sorted(example.features or ())
    taught = [
        example.text,
        names,
        sorted(example.labels),
        example.partial,
        sorted(example.rejected),
    ]
    data = orjson.dumps(taught, option=orjson.OPT_SORT_KEYS)
    if example.features:
        data += struct.pack(f"<{len(names)}d", *(example.features[name] for name in names))
    return xxh3_64_intdigest(data)


def id_hash(id_: str) -> int:
    return xxh3_64_intdigest(b"id " + id_.encode())


def key_hash(key: bytes, index: int, content: int) -> int:
    """One example of a keyed event. A key used again for other content hides nothing."""
    return xxh3_64_intdigest(b"key %d %d %b" % (index, content, key))
