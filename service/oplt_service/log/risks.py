"""What a replica asks of a Redis before it trusts it with the log."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from redis import exceptions

from oplt_service.errors import SetupError


def inspect_server(redis: Any) -> list[str]:
    """The settings that can lose events. Raises `SetupError` if the server will not do at all."""
    try:
        redis.ping()
    except exceptions.AuthenticationError:
        raise SetupError("Redis refused the user name or password in the URL.") from None
    except exceptions.ResponseError:
        pass  # Managed services may withhold this command, and any below.
    with suppress(exceptions.ResponseError):
        version = str(redis.info("server").get("redis_version", "7"))
        if int(version.partition(".")[0]) < 7:
            raise SetupError(f"oplt needs Redis 7.0 or newer, and this is {version}.")
    try:
        return list(_risks(redis.config_get("append*", "maxmemory-policy", "no-appendfsync-*")))
    except exceptions.ResponseError:
        return [
            "Redis refuses CONFIG GET, so check by hand that appendonly is yes, "
            "appendfsync is always and maxmemory-policy is noeviction."
        ]


def _risks(config: Mapping[str, str]) -> Iterator[str]:
    if config.get("appendonly") == "no":
        yield "Redis has appendonly no: a restart loses acknowledged events. Set it to yes."
    elif config.get("appendfsync", "always") != "always":
        yield (
            f"Redis has appendfsync {config['appendfsync']}: a power cut loses the latest "
            "acknowledged events. Set it to always."
        )
    elif config.get("no-appendfsync-on-rewrite") == "yes":
        yield (
            "Redis has no-appendfsync-on-rewrite yes: a power cut during a rewrite loses "
            "acknowledged events. Set it to no."
        )
    if config.get("maxmemory-policy", "").startswith("allkeys"):
        yield (
            f"Redis has maxmemory-policy {config['maxmemory-policy']}: when full, it drops whole "
            "streams. Set it to noeviction."
        )
