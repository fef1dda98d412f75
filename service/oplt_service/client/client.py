"""`Client`: a method for each route. Each job's methods are in a module of their own."""

from typing import Self

from oplt_service.client.connection import Connection
from oplt_service.client.erasures import _Erasures
from oplt_service.client.history import _History
from oplt_service.client.labels import _Labels
from oplt_service.client.learning import _Learning
from oplt_service.client.models import _Models
from oplt_service.client.operations import _Operations
from oplt_service.client.predictions import _Predictions
from oplt_service.client.queue import _Queue
from oplt_service.client.rebuilds import _Rebuilds
from oplt_service.client.vocabulary import _Vocabulary


class Client(
    _Learning,
    _Predictions,
    _Queue,
    _Vocabulary,
    _Labels,
    _Models,
    _History,
    _Rebuilds,
    _Erasures,
    _Operations,
):
    """One model of a running service. It may be shared between threads.

    A request that finds the service busy or restarting is retried. Any method that makes a request
    raises `ServiceError` if it fails; the codes particular to a method are named there. In the
    examples, `client` has learned "Rye starter" as bread and "Sponge with icing" as cake.

    It retries after 429, 502, 503, 504 or a broken connection, doubles its pause up to five
    seconds, and obeys `Retry-After`. Feedback always carries an idempotency key, so a lost reply
    teaches nothing twice. Calls that are not safe to repeat are retried only where they cannot have
    taken effect. An address that has never answered fails at once.

    Args:
        url: The service's address.
        model: The model's name.
        key: The API key, if the service asks for one.
        request_timeout: The seconds that one request may take.
        patience: The seconds for which a request is retried.

    Raises:
        InputError: An argument is invalid.

    >>> with Client(client.url, model="default") as other:
    ...     other.predict("rye").labels[0].label
    'bread'
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        model: str = "default",
        key: str | None = None,
        request_timeout: float = 330,
        patience: float = 60,
    ) -> None:
        super().__init__(Connection(url, model, key, request_timeout, patience))
        self.url, self.model = self._connection.url, model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, as the end of a `with` block does.

        >>> client.close()
        """
        self._connection.http.close()
