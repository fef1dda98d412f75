"""What the learner tells a worker. The worker answers each with the models it has lately used."""

from typing import NamedTuple

from oplt_service.events import Limits, Position


class Published(NamedTuple):
    """The descriptor of the model's file follows."""

    name: str
    position: Position
    limits: Limits
    has_caught_up: bool


class Withdrawn(NamedTuple):
    """The model was deleted or unloaded."""

    name: str


class Heartbeat(NamedTuple):
    is_ready: bool
