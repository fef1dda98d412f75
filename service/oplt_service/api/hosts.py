"""Guards what needs no key against other sites' pages, which a browser runs inside the network.

Such a page can send a request here, or point its own domain at this address and read the reply.
"""

import ipaddress
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from oplt_service.api.problems import HttpError
from oplt_service.config import Config

# Nobody can register these, nor a name without a dot. Docker and Kubernetes name services so.
_PRIVATE = ".local", ".internal", ".svc", ".home.arpa"
_OTHER_HOST = (
    "Without a key, this service answers only under an IP address or a local name. "
    "List the name in this request's Host header in OPLT_ALLOWED_HOSTS."
)
_OTHER_ORIGIN = (
    "A web page of another origin may not call this service without a key. "
    "If the page is yours, list its origin in OPLT_ALLOWED_ORIGINS."
)


class HostGuard:
    def __init__(self, config: Config) -> None:
        self._origins = {origin.encode() for origin in config.allowed_origins}
        of_origins = (_name_in(origin.partition("//")[2]) for origin in config.allowed_origins)
        named = {*config.allowed_hosts, *of_origins, config.host.lower()}
        self._takes_any, self._patterns = "*" in named, named - {"*"} | {"localhost", "*.localhost"}
        self._answers = lru_cache(64)(self._answers_under)

    def refusal(self, method: str, headers: dict[bytes, bytes]) -> HttpError | None:
        """Why a request without a key is refused, if it is."""
        host = headers.get(b"host", b"")
        if not self._answers(host):
            return HttpError(403, "host_not_allowed", _OTHER_HOST)
        if b"origin" not in headers or method in ("GET", "HEAD"):
            return None
        origin = headers[b"origin"].lower()
        is_own_page = origin.partition(b"//")[2] == host.lower() != b""
        if origin in self._origins or (is_own_page and self._is_ours(_name_in(host))):
            return None
        return HttpError(403, "forbidden", _OTHER_ORIGIN)

    def _answers_under(self, host: bytes) -> bool:
        name = _name_in(host)
        return self._takes_any or "." not in name or name.endswith(_PRIVATE) or self._is_ours(name)

    def _is_ours(self, name: str) -> bool:
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return any(fnmatchcase(name, pattern) for pattern in self._patterns)
        return True


def _name_in(host: str | bytes) -> str:
    """
    >>> [_name_in(host) for host in (b"Oplt.example.org.:80", b"[::1]:8000", b"[a.b", b"")]
    ['oplt.example.org', '::1', '[a.b', '']
    """
    text = host if isinstance(host, str) else host.decode("latin-1")
    try:
        return (urlsplit(f"//{text}").hostname or text).removesuffix(".")
    except ValueError:
        return text
