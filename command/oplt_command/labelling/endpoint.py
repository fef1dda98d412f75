"""One call to an OpenAI-compatible endpoint, and what each way of failing means."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx
import openai
import orjson

from oplt import InputError, OpltError

_BUSY = (408, 409, 429, 502, 503, 504, 529)
# No record is the cause of these, and no wait helps.
_ADVICE = {
    401: "set OPLT_LLM_KEY to a key that it accepts",
    402: "check your account there",
    404: "check --llm, and --endpoint, which usually ends in /v1",
    405: "check --endpoint, which usually ends in /v1",
}
# With pauses that double from a second, eight tries take two minutes. A time-out may be paid for.
BUSY_TRIES, PAID_TRIES = 8, 2


class CallError(Exception):
    """A call failed, perhaps for its record's sake. The question is worth so many `tries`."""

    def __init__(self, cause: str, tries: int, pause: float = 0) -> None:
        super().__init__(cause)
        self.tries, self.pause = tries, pause


class RateLimitError(CallError):
    """No record is to blame for it."""


class Reply(NamedTuple):
    content: str | None
    """None for a refusal."""
    tokens_in: int
    tokens_out: int


class Endpoint:
    """It may be shared between threads."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        if not (key.isascii() and key.isprintable()):
            raise InputError("OPLT_LLM_KEY", "must be printable ASCII")
        # The library would send the headers and ids that these hold to any endpoint.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
        # A proxy would reach its own loopback, and a redirect would take the texts elsewhere.
        is_local = httpx.URL(url).host in ("127.0.0.1", "::1", "localhost")
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local)
        # The library's own retries would escape the budget. It insists on some key.
        self._client = openai.OpenAI(
            base_url=url, api_key=key or "none", timeout=timeout, max_retries=0, http_client=http
        )
        self.url, self._key, self._is_reached = url, key, False

    def close(self) -> None:
        self._client.close()

    def call(self, body: Mapping[str, Any]) -> Reply:
        """Raises `CallError`, or an `OpltError` if no other call would do better."""
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=body["model"], messages=body["messages"], extra_body=body
            )
        except openai.APITimeoutError:
            raise CallError("no reply came within --timeout", PAID_TRIES) from None
        except openai.APIConnectionError as error:
            cause = f"the connection failed: {self._quoted(error.__cause__)}"
            is_refused = type(error.__cause__).__name__ == "ConnectError"
            if is_refused and not self._is_reached:
                raise self.stopped(cause, "check --endpoint") from None
            raise CallError(cause, BUSY_TRIES if is_refused else PAID_TRIES) from None
        except openai.APIStatusError as error:
            self._is_reached = True
            raise self._meaning(error) from None
        self._is_reached = True
        return _read(response.content)

    def stopped(self, cause: object, advice: str) -> OpltError:
        return OpltError(f"{self.url}: {cause}; {advice}", code="endpoint_failed")

    def _meaning(self, error: openai.APIStatusError) -> Exception:
        status, body = error.status_code, error.body
        said = body.get("message", error.response.reason_phrase) if isinstance(body, dict) else body
        # Some servers quote a part of a wrong key.
        cause = f"HTTP {status}" + (f", {self._quoted(said)}" if said and status != 401 else "")
        if 300 <= status < 400:
            return self.stopped(cause, "redirects are not followed, so give the final address")
        if advice := _ADVICE.get(402 if error.code == "insufficient_quota" else status):
            return self.stopped(cause, advice)
        if status in _BUSY:
            asked = error.response.headers.get("retry-after", "")
            kind = RateLimitError if status == 429 else CallError
            return kind(cause, BUSY_TRIES, float(asked) if asked.isdecimal() else 0)
        return CallError(cause, PAID_TRIES if status >= 500 else 1)

    def _quoted(self, said: object) -> str:
        text = str(said).replace(self._key, "[key]") if self._key else str(said)
        return " ".join(text.split())[:300].rstrip(".")


def _read(content: bytes) -> Reply:
    """The library checks no reply against its types."""
    try:
        data = orjson.loads(content)
        choice, usage = data["choices"][0], data.get("usage") or {}
        tokens = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
        if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
            return Reply(None, *tokens)
        return Reply(str(choice["message"].get("content") or ""), *tokens)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CallError("the reply is no chat completion", PAID_TRIES) from None
