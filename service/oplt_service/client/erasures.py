"""Erasing examples from all that a service stores."""

from collections.abc import Iterable
from typing import Any

from oplt_service.client.calls import READING_SECONDS, _Calls, query


class _Erasures(_Calls):
    def erase(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        accept_incomplete: bool = False,
    ) -> dict[str, Any]:
        """Start to erase examples for good, and to make the model that never saw them.

        They are left out if they are sent again, until `admit` is called.

        Args:
            ids: One record, or several.
            source: All that came from this source, or from these.
            accept_incomplete: Go ahead even if the model must forget what its history lacks.

        Returns:
            The status, as from `erasure_status`.

        >>> receipt = client.learn_many(["Ann's order"], ["orders"], source="shop", wait=True)
        >>> position = client.erase(source="shop")["position"]
        >>> import time
        >>> while (status := client.erasure_status(position))["state"] == "running":
        ...     time.sleep(0.1)
        >>> status["state"], status["counts"]["examples"]
        ('done', 1)
        """
        body = {"ids": _listed(ids), "source": _listed(source)}
        body |= {"accept_incomplete": accept_incomplete}
        return self._call("POST", "/erase", body, timeout=READING_SECONDS)

    def preview_erasure(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        accept_incomplete: bool = False,
    ) -> dict[str, Any]:
        """Count what an erasure would find, without starting it.

        Args:
            ids: As for `erase`.
            source: Likewise.
            accept_incomplete: Likewise.

        Returns:
            The `counts`, the names that are `unmatched` and those that were `erased_before`, any
            `problems` ahead, and what the model `would_forget` with `accept_incomplete`.

        >>> client.preview_erasure(ids=["typo"])["unmatched"]["ids"]
        ['typo']
        """
        body = {"ids": _listed(ids), "source": _listed(source)}
        body |= {"accept_incomplete": accept_incomplete}
        return self._call("POST", "/erase/preview", body, timeout=READING_SECONDS)

    def admit(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        all: bool = False,
    ) -> dict[str, Any]:
        """Let erased records be taught again. Nothing comes back until it is sent.

        Args:
            ids: One record, or several.
            source: The records that were erased by this source's name, or by these.
            all: Every record that was ever erased.

        Returns:
            How many records were `admitted`, and the names that are `unmatched`.

        Raises:
            ServiceError: `erasure_running`.

        >>> client.admit("never erased")["admitted"]
        0
        """
        body = {"ids": _listed(ids), "source": _listed(source), "all": all}
        return self._call("POST", "/erase/admit", body)

    def erasure_status(self, position: str | None = None) -> dict[str, Any]:
        """How an erasure is doing.

        Args:
            position: That of its request. By default it is the latest.

        Returns:
            Its `state`, what is `left` to do, its `counts`, and any `problems` and `notes`.
            `unmatched` has the indexes of the request's ids and sources that matched nothing.

        >>> client.erasure_status()["state"]
        'none'
        """
        return self._call("GET", "/erase" + query(position=position))


def _listed(names: str | int | Iterable[str | int]) -> Any:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
