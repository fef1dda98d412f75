"""A replica: this process's copy of each model, kept as a fold over the model's log.

replica.py   appends an event to the log, which pairing.py has opened
follow/      reads it back, on every replica
fold/        applies it
state/       holds the result
keep/        snapshots that, archives the event, and trims the log
rebuild/     learns the archive again
"""

from oplt_service.replica.fold import Outcome as Outcome
from oplt_service.replica.fold import check_alike as check_alike
from oplt_service.replica.follow import Fault as Fault
from oplt_service.replica.follow import Follower as Follower
from oplt_service.replica.follow import recover as recover
from oplt_service.replica.follow import skip as skip
from oplt_service.replica.replica import Replica as Replica
from oplt_service.replica.state import SKIPPED_KEPT as SKIPPED_KEPT
from oplt_service.replica.state import Attempt as Attempt
from oplt_service.replica.state import Exclusion as Exclusion
from oplt_service.replica.state import Skipped as Skipped
from oplt_service.replica.state import State as State
