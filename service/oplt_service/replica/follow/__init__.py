"""Brings a model's entries to the fold: from the log, the archive or a snapshot, or stops."""

from oplt_service.replica.follow.faults import Fault as Fault
from oplt_service.replica.follow.follower import Follower as Follower
from oplt_service.replica.follow.history import HoleError as HoleError
from oplt_service.replica.follow.recovery import recover as recover
from oplt_service.replica.follow.recovery import skip as skip
