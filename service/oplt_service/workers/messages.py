"""What the learner tells a worker. The worker answers each with a `Use`."""

from typing import NamedTuple

from oplt_service.events import Counts, Limits, Position
from oplt_service.replica.state.journal import Lessons


class Published(NamedTuple):
    """The descriptor of the model's file follows."""

    name: str
    position: Position
    limits: Limits
    has_caught_up: bool


class Taught(NamedTuple):
    """The worker is to learn what the learner has, since the last message about this model."""

    name: str
    lessons: Lessons


class Withdrawn(NamedTuple):
    """The model was deleted or unloaded."""

    name: str


class Heartbeat(NamedTuple):
    is_ready: bool


class Use(NamedTuple):
    """Since the worker's last answer: the models that it used, and the scores that it served."""

    names: list[str]
    served: dict[str, Counts]
