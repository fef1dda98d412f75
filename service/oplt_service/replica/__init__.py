"""A replica: this process's copy of each model, kept as a fold over the model's log."""

from oplt_service.replica.changes import check_alike as check_alike
from oplt_service.replica.faults import Fault as Fault
from oplt_service.replica.fold import Outcome as Outcome
from oplt_service.replica.follower import Follower as Follower
from oplt_service.replica.lineage import Attempt as Attempt
from oplt_service.replica.lineage import Exclusion as Exclusion
from oplt_service.replica.recovery import recover as recover
from oplt_service.replica.recovery import skip as skip
from oplt_service.replica.replica import Replica as Replica
from oplt_service.replica.state import SKIPPED_KEPT as SKIPPED_KEPT
from oplt_service.replica.state import Skipped as Skipped
from oplt_service.replica.state import State as State
