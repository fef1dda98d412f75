"""What a Redis server shows of how it keeps data, and the rewriting of its files.

The service does not start on a Redis that has a risk which `OPLT_REDIS_ACCEPT_RISKS` does not name,
and refuses feedback if a running one is changed so.

| Redis with | Loses acknowledged data when | The service |
|---|---|---|
| `appendfsync always` | the disk is lost | runs |
| `appendonly no` | it restarts | needs the risk `restart`, or `OPLT_REDIS_WAIT_REPLICAS` |
| `maxmemory` and an `allkeys-*` policy | it is full | needs the risk `eviction` |
| a `volatile-*` policy | it is full, and drops remembered predictions | warns |
| `appendfsync everysec` | the power fails, which loses up to two seconds | warns |
| replicas | a failover promotes one that is behind | waits for those that follow, or else warns |

Managed services and ACLs withhold commands. Without INFO the service cannot keep room for feedback,
without CONFIG GET it cannot check every setting, and without WAIT it cannot wait for replicas, so
it warns of each. An erasure also needs BGREWRITEAOF and BGSAVE.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from redis.exceptions import AuthenticationError, NoPermissionError, ResponseError

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.log import Risk

_WRITING = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
# As Redis words a renamed command, and a forbidden one inside a script, in its several versions.
_REFUSAL = re.compile("unknown (redis )?(sub)?command|ACL failure|can't run this command", re.I)
# A replica that has been silent for longer is not waited for, unless a setting asks for it.
_SILENT_SECONDS = 5


def is_refusal(error: Exception) -> bool:
    """Whether Redis withholds the command from this user, so that no retry can help."""
    return isinstance(error, NoPermissionError) or bool(_REFUSAL.search(str(error)))


def inspect_server(redis: Any, *, is_confirmed: bool, is_waited_for: bool) -> list[Risk]:
    """The settings that can lose data. Raises `SetupError` if the server will not do at all.

    `is_confirmed`: every write needs a replica. `is_waited_for`: it waits for those there are.
    """
    info, config = {}, {}
    try:
        with suppress(ResponseError):
            info = redis.info()
        with suppress(ResponseError):
            config = redis.config_get("append*", "maxmemory*", "no-appendfsync-*")
    except AuthenticationError:
        raise SetupError("Redis refused the user name or password in the URL.") from None
    if info.get("loading"):  # Meanwhile it shows its append-only file as off.
        raise UnavailableError("Redis is loading its data.")
    version = str(info.get("redis_version", "7"))
    if int(version.partition(".")[0]) < 7:
        raise SetupError(f"oplt needs Redis 7.0 or newer, and this is {version}.")
    shown = {
        "appendonly": {0: "no", 1: "yes"}.get(info.get("aof_enabled", -1)),
        "maxmemory": info.get("maxmemory"),
        "maxmemory-policy": info.get("maxmemory_policy"),
    }
    settings = {name: str(value) for name, value in shown.items() if value is not None} | config
    risks = [*_restart_risks(settings, is_confirmed), *_eviction_risks(settings)]
    if info.get("connected_slaves") and not (is_waited_for and _allows_wait(redis)):
        advice = "Allow the command WAIT, and do not set OPLT_REDIS_WAIT_REPLICAS to 0."
        risks.append(Risk(f"A failover to a Redis replica loses the latest events. {advice}"))
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    if unseen := [f"{name} is {value}" for name, value in wanted.items() if name not in settings]:
        risks.append(Risk(f"Redis refuses CONFIG GET, so check by hand that {', '.join(unseen)}."))
    if not info:
        lack = "so the review queue cannot be kept from filling it"
        risks.append(Risk(f"Redis refuses INFO, {lack}. Grant this user +info."))
    return risks


def count_replicas(redis: Any) -> int:
    """How many of a master's replicas are following it now, and can be waited for."""
    with suppress(ResponseError):
        replicas = [one for one in redis.info("replication").values() if isinstance(one, dict)]
        lags = [one.get("lag", 0) for one in replicas if one.get("state") == "online"]
        if lags and _allows_wait(redis):
            return sum(lag <= _SILENT_SECONDS for lag in lags)
    return 0


def _allows_wait(redis: Any) -> bool:
    try:
        redis.wait(0, 1)
    except ResponseError:
        return False
    return True


def rewrite_files(redis: Any, pause: Callable[[], None]) -> None:
    """Have a master write its append-only file and its dump anew, if it keeps them."""

    def when_idle() -> dict[str, Any]:
        while any(map((info := redis.info()).get, _WRITING)):
            pause()
        return dict(info)

    def run(command: str, status: str) -> None:
        before = when_idle()
        redis.execute_command(command)
        after = when_idle()
        if (after.get("run_id"), after.get(status)) != (before.get("run_id"), "ok"):
            raise UnavailableError(f"Redis has failed at {command}. Its own log has the cause.")

    if when_idle().get("aof_enabled"):
        run("BGREWRITEAOF", "aof_last_bgrewrite_status")
    if redis.config_get("save").get("save"):
        run("BGSAVE", "rdb_last_bgsave_status")


def _restart_risks(settings: Mapping[str, str], is_confirmed: bool) -> Iterator[Risk]:
    if settings.get("appendonly") == "no":
        when = "a restart before a failover" if is_confirmed else "a restart"
        detail = f"Redis has appendonly no: {when} loses acknowledged events. Set it to yes."
        yield Risk(detail, None if is_confirmed else "restart")
        return
    for name, safe in ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no"):
        if settings.get(name, safe) != safe:
            loss = "a power cut loses the latest acknowledged events"
            yield Risk(f"Redis has {name} {settings[name]}: {loss}. Set it to {safe}.")


def _eviction_risks(settings: Mapping[str, str]) -> Iterator[Risk]:
    policy = settings.get("maxmemory-policy", "")
    detail = f"Redis has maxmemory-policy {policy}: when full, it drops %s. Set it to noeviction."
    if policy.startswith("allkeys"):
        has_limit = settings.get("maxmemory") != "0"
        yield Risk(detail % "acknowledged events", "eviction" if has_limit else None)
    elif policy.startswith("volatile"):
        yield Risk(detail % "remembered predictions")
