"""A service's Redis keys as JSON, which any version of Redis can take back."""


def dump(redis, prefix):
    """By name without the prefix. Leases are left out, as they last a minute."""
    keys = {}
    for key in sorted(key.decode() for key in redis.keys(f"{prefix}:*")):
        kind = redis.type(key).decode()
        if not key.endswith(":lease"):
            keys[key.removeprefix(prefix)] = {"type": kind, "value": _text(_read(redis, key, kind))}
    return keys


def restore(redis, prefix, keys):
    for name, stored in keys.items():
        key, value = prefix + name, stored["value"]
        match stored["type"]:
            case "string":
                redis.set(key, value)
            case "set":
                redis.sadd(key, *value)
            case "hash":
                redis.hset(key, mapping=value)
            case "zset":
                redis.zadd(key, dict(value))
            case "stream":
                for id_, fields in value["entries"]:
                    redis.xadd(key, fields, id_)
                redis.execute_command("XSETID", key, id_, "ENTRIESADDED", value["added"])


def _read(redis, key, kind):
    return {
        "string": lambda: redis.get(key),
        "set": lambda: sorted(redis.smembers(key)),
        "hash": lambda: redis.hgetall(key),
        "zset": lambda: redis.zrange(key, 0, -1, withscores=True),
        "stream": lambda: {
            "added": redis.xinfo_stream(key)["entries-added"],
            "entries": redis.xrange(key),
        },
    }[kind]()


def _text(value):
    if isinstance(value, dict):
        return {_text(name): _text(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_text(part) for part in value]
    return value.decode() if isinstance(value, bytes) else value
