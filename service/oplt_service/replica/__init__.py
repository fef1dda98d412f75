"""A replica: this process's copy of each model, kept as a fold over the model's log."""

from oplt_service.replica.faults import Fault
from oplt_service.replica.fold import Outcome
from oplt_service.replica.follower import Follower
from oplt_service.replica.replica import Replica
from oplt_service.replica.state import Skipped, State

__all__ = ["Fault", "Follower", "Outcome", "Replica", "Skipped", "State"]
