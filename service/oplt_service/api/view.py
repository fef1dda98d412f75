"""What a route sees if workers run it too: `workers/forwarding.py` lists those routes.

Whatever needs more than a view says so by raising `NeedsLearnerError`.
"""

from typing import Protocol

from fastapi import Request

from oplt.data.served import ServedScores
from oplt.model import Model
from oplt_service.api.lookup import catch_up, find_model
from oplt_service.config import Config
from oplt_service.errors import NeedsLearnerError
from oplt_service.events import Limits, Position
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel


class ModelView(Protocol):
    """As much of a `ServedModel` as a prediction needs."""

    @property
    def model(self) -> Model: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def position(self) -> Position: ...

    @property
    def traffic(self) -> ServedScores: ...


class WorkerView(Protocol):
    """What a worker has in place of a `Replica`."""

    config: Config
    is_ready: bool

    def find(self, name: str) -> ModelView | None:
        """The model, if the learner has published it."""


def view_of(request: Request) -> Replica | WorkerView:
    view: Replica | WorkerView = request.app.state.replica
    return view


async def find_view(request: Request, name: str) -> ModelView:
    """A model that exists, or 404."""
    if isinstance(view := view_of(request), Replica):
        return await find_model(view, name)
    if (model := view.find(name)) is None:
        raise NeedsLearnerError("Only the learner can load a model, or tell that there is none.")
    return model


async def catch_up_view(view: ModelView, after: str | None, timeout: float) -> None:
    """Honour a request's `after`."""
    if isinstance(view, ServedModel):
        await catch_up(view, after, timeout)
    elif after is not None and Position.parse(after, "after") > view.position:
        raise NeedsLearnerError("Only the learner can wait for a position.")
