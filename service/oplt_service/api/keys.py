"""API keys: what each may do, on which models, and how their file is read again."""

import hashlib
import hmac
import logging
import re
import threading
import time
from pathlib import Path
from typing import NamedTuple

from oplt_service.config import Config
from oplt_service.errors import SetupError
from oplt_service.events import is_model_name

logger = logging.getLogger("oplt.keys")
# Each scope includes the ones before it.
LEVELS = {None: 0, "read": 1, "write": 2, "admin": 3}
_SHORTEST_KEY = 16
_MALFORMED = (
    "API key number {} must have the form SCOPE:KEY or SCOPE@MODEL+MODEL:KEY, with read, write or "
    f"admin, and a key of at least {_SHORTEST_KEY} ASCII characters (try: openssl rand -hex 16)."
)
# The file is read this often, and counts once it is the same twice.
_RELOAD_SECONDS = 0.5


class Rights(NamedTuple):
    level: int
    """On every model."""
    models: dict[str, int]
    """The level on each model that a key names."""

    def on(self, model: str) -> int:
        return max(self.level, self.models.get(model, 0))


class Keys:
    """
    >>> keys = Keys(Config(api_keys="read:0123456789abcdef,write@books+films:0123456789abcdef"))
    >>> keys.rights(b"Bearer 0123456789abcdef")
    Rights(level=1, models={'books': 2, 'films': 2})
    """

    def __init__(self, config: Config) -> None:
        """Raises `SetupError` for keys that are malformed, or missing on an exposed address."""
        self._fixed = config.api_keys.get_secret_value() if config.api_keys else ""
        self._file = config.api_keys_file
        try:
            self._taken = self._last_read = _read(self._file) if self._file else ""
        except OSError as error:
            raise SetupError(f"OPLT_API_KEYS_FILE cannot be read: {error.strerror}.") from None
        self._problem: str | None = None
        if not (self or config.on_loopback or config.no_auth):
            raise SetupError(
                f"Refusing to listen on {config.host} without API keys, as anyone who reaches it "
                "could change or delete the models. Set OPLT_API_KEYS, or pass --no-auth."
            )
        self.anonymous = LEVELS[config.anonymous_scope or (None if self else "admin")]
        self._rights, malformed = self._parse(self._taken)
        if malformed:
            raise SetupError(_MALFORMED.format(malformed[0]))
        if self._fixed and not _items(self._fixed):
            raise SetupError("OPLT_API_KEYS is set, but lists no key.")
        if self and not self._rights:
            logger.warning("OPLT_API_KEYS_FILE lists no key, so none is accepted until it does.")

    def __bool__(self) -> bool:
        """Whether the service asks for keys. It still does once all are revoked."""
        return bool(self._fixed or self._file)

    def rights(self, authorization: bytes) -> Rights | None:
        """None for a wrong key, and never less than without one. It takes constant time."""
        scheme, _, key = authorization.partition(b" ")
        digest = hashlib.sha256(key.strip()).digest()
        found = [own for known, own in self._rights.items() if hmac.compare_digest(known, digest)]
        return found[0] if found and scheme.lower() == b"bearer" else None

    def names(self, model: str) -> bool:
        """Whether a key is limited to this model, among others."""
        return any(model in rights.models for rights in self._rights.values())

    def watch(self) -> None:
        """Keep this process up to date with the file."""

        def repeat() -> None:
            while True:
                time.sleep(_RELOAD_SECONDS)
                self.reload()

        if self._file:
            threading.Thread(target=repeat, name="keys", daemon=True).start()

    def reload(self) -> None:
        """Once the file has changed and stands still, its keys are just the sound ones in it."""
        if self._file is None or self._file.is_fifo():
            return
        try:
            text, self._problem = _read(self._file), None
        except OSError as error:
            if self._problem != error.strerror:
                logger.error("OPLT_API_KEYS_FILE cannot be read: %s.", error.strerror)
            self._problem, text = error.strerror, ""
            if not isinstance(error, FileNotFoundError | PermissionError):
                return  # Such as too many open files, which says nothing of the operator's wish.
        before, self._last_read = self._last_read, text
        if self._taken != text == before:
            (self._rights, malformed), self._taken = self._parse(text), text
            for number in malformed:
                logger.error("%s It is not accepted.", _MALFORMED.format(number))
            logger.info("The API keys were read again; there are %d.", len(self._rights))

    def _parse(self, from_file: str) -> tuple[dict[bytes, Rights], list[int]]:
        """The rights by each key's digest, and the numbers of the malformed keys.

        A key that is listed twice has the rights of both.
        """
        parsed: dict[bytes, Rights] = {}
        malformed = []
        for number, item in enumerate(_items(f"{self._fixed}\n{from_file}"), 1):
            if (parts := _parse_item(item)) is None:
                malformed.append(number)
                continue
            key, level, models = parts
            digest = hashlib.sha256(key.encode()).digest()
            rights = parsed.get(digest, Rights(self.anonymous, {}))
            rights.models.update({name: max(level, rights.on(name)) for name in models})
            parsed[digest] = rights if models else rights._replace(level=max(level, rights.level))
        return parsed, malformed


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")


def _items(text: str) -> list[str]:
    return re.sub(r"(?m)(^|\s)#.*", "", text).replace(",", " ").split()


def _parse_item(item: str) -> tuple[str, int, list[str]] | None:
    """The models come before the key, so that no line which is cut short gives more rights."""
    rights, _, key = item.partition(":")
    scope, is_limited, listed = rights.partition("@")
    models = listed.split("+") if is_limited else []
    is_key = len(key) >= _SHORTEST_KEY and key.isascii()
    if scope not in LEVELS or not is_key or not all(map(is_model_name, models)):
        return None
    return key, LEVELS[scope], models
