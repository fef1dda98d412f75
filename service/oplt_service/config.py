"""The service's own settings. Each is also the environment variable OPLT_<NAME>."""

import difflib
import ipaddress
import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from oplt_service.errors import SetupError
from oplt_service.events import Limits, check_model_name
from oplt_service.log import RiskName


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_origin(text: str) -> str:
    """As a browser spells it, or it would never match."""
    match = re.fullmatch(r"(https?://[\w.:\[\]-]+)/?", text.lower(), re.ASCII)
    if not match:
        raise ValueError("each must be an origin, such as https://oplt.example.org")
    return match[1].removesuffix(":443" if match[1].startswith("https") else ":80")


def _as_host(text: str) -> str:
    if not re.fullmatch(r"\*|(\*\.)?[\w-]+(\.[\w-]+)*", text, re.ASCII):
        raise ValueError("each must be a name without a port, such as oplt.example.org")
    return text.lower()


def _setting(default: Any, description: str) -> Any:
    return Field(default, description=description)


def _model_limit(default: Any, description: str) -> Any:
    """It decides what is learned, so it is logged with each model."""
    return _setting(default, f"{description} {_LOGGED}")


_LOGGED = (
    "Logged with each model, for all replicas: starting with it set changes every served model, "
    "and unsetting it changes nothing."
)
# The command's own variables, with which it reaches a service.
_OF_THE_COMMAND = frozenset({"URL", "MODEL", "KEY", "PATIENCE"})
Count = Annotated[int, Field(ge=1, le=2**53)]
Size = Annotated[ByteSize, Field(ge=1, le=2**53)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Risks = Annotated[list[RiskName], NoDecode, BeforeValidator(_split)]
Hosts = Annotated[Words, AfterValidator(lambda words: [*map(_as_host, words)])]
Origins = Annotated[Words, AfterValidator(lambda words: [*map(_as_origin, words)])]


class Config(BaseSettings):
    """docs/reference/service-settings.md is made from these descriptions."""

    model_config = SettingsConfigDict(env_prefix="OPLT_", env_ignore_empty=True, frozen=True)

    host: str = _setting("127.0.0.1", "The address to listen on.")
    port: Annotated[int, Field(ge=0, le=65535)] = _setting(8000, "The port. 0 takes a free one.")
    data_dir: Path = _setting(Path("oplt-data"), "The store, the SQLite log, and scratch files.")
    models: Words = _setting(
        [], "The models that this replica serves, with commas between. Unset, all."
    )
    demo: bool = _setting(
        False,
        "If `default` is empty, teach it a few model-labelled examples, and set its "
        "`sample_every` to 1.",
    )
    memory: Size | None = _setting(
        None, "Load models on demand, and keep this much of them. Unset, all are loaded at once."
    )
    workers: Annotated[int, Field(ge=0, le=1024)] = _setting(
        0, "Processes that answer predictions, beside one that learns. With 0, one does both."
    )

    log_format: Literal["auto", "json", "text"] = _setting(
        "auto", "Of the process's log. `auto` is text on a terminal, and JSON elsewhere."
    )
    log_level: Literal["debug", "info", "warning", "error"] = _setting(
        "info", "The least that the process logs."
    )
    access_log: bool = _setting(
        False, "Log each request, with `method`, `path`, `status` and `seconds`."
    )

    redis_url: SecretStr | None = _setting(
        None, "Keep the log in Redis or Valkey, for replicas to share. Unset, it is in SQLite."
    )
    redis_prefix: Annotated[str, Field(pattern=r"^[^{}\s]+$")] = _setting(
        "oplt", "The start of every key, so that services can share a Redis."
    )
    redis_timeout: Seconds = _setting(
        2, "Seconds before Redis counts as away. The URL cannot change it."
    )
    redis_wait_replicas: Annotated[int, Field(ge=0)] | None = _setting(
        None,
        "Redis replicas that must confirm an event before it is acknowledged. Unset, it is all "
        "that are following the master.",
    )
    redis_accept_risks: Risks = _setting(
        [],
        "Losses of acknowledged events to accept, with commas between. `restart`: Redis has no "
        "append-only file, and `OPLT_REDIS_WAIT_REPLICAS` is not set. `eviction`: it has a "
        "`maxmemory` and an `allkeys-*` policy. Otherwise such a Redis is refused.",
    )
    startup_timeout: Seconds = _setting(
        30, "Seconds to wait for the store, and at the first start for the log, before exiting."
    )

    store_url: str | None = _setting(
        None,
        "Keep the store in `s3://bucket/prefix`. It needs the extra `s3`, and reads the usual "
        "`AWS_*` variables, such as `AWS_ENDPOINT_URL`.",
    )
    adopt: bool = _setting(
        False, "Pair this store with a new log if its own is lost, and accept the gaps."
    )
    snapshot_seconds: Seconds = _setting(
        300, "A snapshot is due after this long, or after five seconds' work of learning."
    )
    snapshot_bytes: Size = _setting(
        ByteSize(128_000_000), "A snapshot is due once this much was logged."
    )
    refit_seconds: Seconds = _setting(1, "A model is refitted once feedback has paused so long.")
    lease_seconds: Seconds = _setting(
        60, "How long a replica that dies in a snapshot holds up the others'."
    )
    archive_days: Annotated[float, Field(ge=0, le=10**6)] | None = _setting(
        None, "How long events are kept, once two snapshots lie past them. Unset, for ever."
    )

    remember_seconds: Seconds = _setting(7 * 86_400, "How long a `prediction_id` is good.")
    remember_bytes: Size = _setting(
        ByteSize(128_000_000),
        "Of one model's remembered inputs, each counted with 200 bytes more. Past it, 409.",
    )
    queue_bytes: Size = _setting(
        ByteSize(256_000_000),
        "The most that one model's review queue holds, finished records included. "
        "A record takes its own size and about 400 bytes.",
    )

    api_keys: SecretStr | None = _setting(
        None,
        "`SCOPE:KEY`, with commas between. The scope is `read`, `write` or `admin`, and a key has "
        "16 characters or more. `write@books+films:KEY` limits a key to those models. "
        "With no keys, every caller is `admin`.",
    )
    api_keys_file: Path | None = _setting(
        None,
        "A file of more keys, one a line; `#` starts a comment. A change holds within two seconds. "
        "Emptying or removing the file revokes its keys, and the service stays closed. A malformed "
        "line is no key, and an error is logged.",
    )
    max_model_memory: Size = _setting(
        ByteSize(2_000_000_000),
        "The highest `max_memory` that a key limited to some models may give one. Past it, 403. "
        "It may always keep or lower what a model has.",
    )
    allowed_encoders: Words = _setting(
        [],
        "The values of `encoder` that a key limited to some models may set, with commas between. "
        "Any other gets 403, since an encoder is a folder on this machine or a download.",
    )
    anonymous_scope: Literal["read", "write", "admin"] | None = _setting(
        None,
        "What callers without a key, such as Annif's client, may do on every model. "
        "A key never gets less, even one that is limited to models.",
    )
    no_auth: bool = _setting(
        False, "Allow an address other than loopback without any key. Keys that are set still hold."
    )
    allowed_hosts: Hosts = _setting(
        [],
        "Names under which callers without a key are answered, such as `oplt.data.example.org`, "
        "`*.example.org`, or `*` for any. These need no listing: IP addresses, names without a "
        "dot, names that end in `.localhost`, `.local`, `.internal`, `.svc` or `.home.arpa`, and "
        "the hosts of allowed origins. Any other gets 403.",
    )
    allowed_origins: Origins = _setting(
        [],
        "Origins whose pages may call the service, such as `https://catalogue.example.org`. They "
        "get CORS headers, and without a key may do all that any caller without one may.",
    )

    max_lag: Count = _setting(10_000, "Events that are not yet applied. Past it, 429.")
    max_lag_bytes: Size = _setting(
        ByteSize(128_000_000), "Logged by this replica and not yet applied. Past it, 429."
    )
    max_pending_bytes: Size = _setting(
        ByteSize(64_000_000), "Of the requests in hand, in each process. Past it, 503."
    )
    request_timeout: Annotated[float, Field(gt=0, le=10**5)] = _setting(
        10, "Seconds for which a request may stall. Past it, 408."
    )
    max_models: Count = _setting(
        100, "On all replicas together. Past it, 422, unless a key names the new model."
    )
    max_k: Count = _setting(10_000, "Labels that a prediction may ask for. Past it, 422.")
    max_file_size: Size = _setting(ByteSize(8_000_000_000), "Of an uploaded file. Past it, 413.")
    max_body_size: Size = _model_limit(
        ByteSize(32_000_000), "Of a request or a stream entry. Past it, 413."
    )
    max_batch_size: Count = _model_limit(10_000, "Examples or inputs in one request. Past it, 413.")
    max_text_length: Count = _model_limit(2_000_000, "Characters of an example. Past it, 413.")
    max_example_features: Count = _model_limit(
        100_000, "Features or text fields of an example. Past it, 413."
    )
    max_example_labels: Count = _model_limit(10_000, "Labels of an example. Past it, 413.")
    max_label_length: Count = _model_limit(
        1_000, "Characters of a label, display name, id or source. Past it, 422."
    )
    duplicate_window: Count = _model_limit(
        1_000_000, "Examples whose ids and keys are remembered. A later retry is learned again."
    )

    @field_validator("models")
    @classmethod
    def _are_names(cls, names: list[str]) -> list[str]:
        return [check_model_name(name) for name in names]

    @classmethod
    def load(cls, **flags: Any) -> "Config":
        """Read the environment, under the flags that were given. Errors show no value."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            problems = (
                f"OPLT_{str(e['loc'][0]).upper()}: {e.get('ctx', {}).get('error', e['msg'])}"
                for e in error.errors()
            )
            raise SetupError("; ".join(problems)) from None

    @classmethod
    def misspelt(cls) -> dict[str, str]:
        """Each variable that is no setting but looks like one, and the one that it looks like."""
        known = [name.upper() for name in cls.model_fields]
        given = {name[5:].upper() for name in os.environ if name.upper().startswith("OPLT_")}
        return {
            f"OPLT_{name}": f"OPLT_{near[0]}"
            for name in sorted(given - {*known, *_OF_THE_COMMAND})
            if (near := difflib.get_close_matches(name, known, n=1, cutoff=0.8))
        }

    @property
    def limits(self) -> dict[str, int]:
        """The limits that a new model gets."""
        return {limit.name: int(getattr(self, limit.name)) for limit in fields(Limits)}

    @property
    def chosen_limits(self) -> dict[str, int]:
        """The limits that the operator set, which existing models get too."""
        return {name: n for name, n in self.limits.items() if name in self.model_fields_set}

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
