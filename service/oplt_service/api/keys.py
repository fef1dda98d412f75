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
        self._taken = self._last_read = _read(self._file) if self._file else ""
        self._problem: str | None = None
        has_keys = bool(self._fixed or self._file)
        if not (has_keys or config.on_loopback or config.no_auth):
            raise SetupError(
                f"Refusing to listen on {config.host} without API keys, as anyone who reaches it "
                "could change or delete the models. Set OPLT_API_KEYS, or pass --no-auth."
            )
        self.anonymous = LEVELS[config.anonymous_scope or (None if has_keys else "admin")]
        self._rights = self._parse(self._taken) if has_keys else {}

    def __bool__(self) -> bool:
        return bool(self._rights)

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
        """Take the file's keys if it has changed, stands still, and is whole."""
        if self._file is None or self._file.is_fifo():
            return
        try:
            before, self._last_read = self._last_read, _read(self._file)
            if self._taken != self._last_read == before:
                _check_whole(before, self._taken)
                self._rights, self._taken = self._parse(before), before
                logger.info("The API keys were read again; there are %d.", len(self._rights))
            self._problem = None
        except SetupError as error:
            if self._problem != str(error):
                logger.error("The earlier API keys stay in force. %s", error)
            self._problem = str(error)

    def _parse(self, from_file: str) -> dict[bytes, Rights]:
        """By the digest of the key. One that is listed twice has the rights of both."""
        parsed: dict[bytes, Rights] = {}
        for number, item in enumerate(_items(f"{self._fixed}\n{from_file}"), 1):
            key, level, models = _parse_item(number, item)
            digest = hashlib.sha256(key.encode()).digest()
            rights = parsed.get(digest, Rights(self.anonymous, {}))
            rights.models.update({name: max(level, rights.on(name)) for name in models})
            parsed[digest] = rights if models else rights._replace(level=max(level, rights.level))
        if not parsed:
            raise SetupError("The API keys are set, but list no key.")
        return parsed


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise SetupError(f"OPLT_API_KEYS_FILE cannot be read: {cause}.") from None


def _items(text: str) -> list[str]:
    return re.sub(r"(?m)(^|\s)#.*", "", text).replace(",", " ").split()


def _check_whole(text: str, earlier: str) -> None:
    if not text.strip():
        raise SetupError(
            "OPLT_API_KEYS_FILE is empty. To revoke all its keys, leave a # comment in it."
        )
    last, known = text.replace(",", " ").split(" ")[-1].split("\n")[-1], _items(earlier)
    if last and last not in known and any(item.startswith(last) for item in known):
        raise SetupError("OPLT_API_KEYS_FILE ends in the middle of a key.")


def _parse_item(number: int, item: str) -> tuple[str, int, list[str]]:
    """The models come before the key, so that no line which is cut short gives more rights."""
    rights, _, key = item.partition(":")
    scope, is_limited, listed = rights.partition("@")
    models = listed.split("+") if is_limited else []
    is_key = len(key) >= _SHORTEST_KEY and key.isascii()
    if scope not in LEVELS or not is_key or not all(map(is_model_name, models)):
        raise SetupError(
            f"API key number {number} must have the form SCOPE:KEY or SCOPE@MODEL+MODEL:KEY, with "
            f"read, write or admin, and a key of at least {_SHORTEST_KEY} ASCII characters "
            "(try: openssl rand -hex 16)."
        )
    return key, LEVELS[scope], models
