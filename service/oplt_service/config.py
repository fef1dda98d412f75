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


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_origin(text: str) -> str:
    """As a browser spells it, or it would never match."""
    match = re.fullmatch(r"(https?://[\w.:\[\]-]+)/?", text.lower(), re.ASCII)
    if not match:
        raise ValueError("each must be an origin, such as https://oplt.example.org")
    return match[1].removesuffix(":443" if match[1].startswith("https") else ":80")


# The command's own variables, with which it reaches a service.
_OF_THE_COMMAND = frozenset({"URL", "MODEL", "KEY", "PATIENCE"})
Count = Annotated[int, Field(ge=1, le=2**53)]
Size = Annotated[ByteSize, Field(ge=1, le=2**53)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Config(BaseSettings):
    """docs/operations.md says what each setting does."""

    model_config = SettingsConfigDict(env_prefix="OPLT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    data_dir: Path = Path("oplt-data")
    models: Words = []
    demo: bool = False
    memory: Size | None = None
    workers: Annotated[int, Field(ge=0, le=1024)] = 0

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = False

    redis_url: SecretStr | None = None
    redis_prefix: Annotated[str, Field(pattern=r"^[^{}\s]+$")] = "oplt"
    redis_timeout: Seconds = 2
    redis_wait_replicas: Annotated[int, Field(ge=0)] = 0
    startup_timeout: Seconds = 30

    store_url: str | None = None
    adopt: bool = False
    snapshot_seconds: Seconds = 300
    snapshot_bytes: Size = ByteSize(128_000_000)
    lease_seconds: Seconds = 60
    archive_days: Annotated[float, Field(ge=0, le=10**6)] | None = None

    remember_seconds: Seconds = 7 * 86_400
    remember_bytes: Size = ByteSize(128_000_000)
    queue_bytes: Size = ByteSize(256_000_000)

    api_keys: SecretStr | None = None
    api_keys_file: Path | None = None
    anonymous_scope: Literal["read", "write", "admin"] | None = None
    no_auth: bool = False
    allowed_origins: Annotated[Words, AfterValidator(lambda all_: [*map(_as_origin, all_)])] = []

    max_lag: Count = 10_000
    max_lag_bytes: Size = ByteSize(128_000_000)
    max_pending_bytes: Size = ByteSize(64_000_000)
    request_timeout: Annotated[float, Field(gt=0, le=10**5)] = 10
    max_models: Count = 100
    max_k: Count = 10_000
    max_file_size: Size = ByteSize(8_000_000_000)
    max_body_size: Size = ByteSize(32_000_000)
    max_batch_size: Count = 10_000
    max_text_length: Count = 2_000_000
    max_example_features: Count = 100_000
    max_example_labels: Count = 10_000
    max_label_length: Count = 1_000
    duplicate_window: Count = 1_000_000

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
