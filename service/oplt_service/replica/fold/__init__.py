"""What events do to a state. Nothing here reads the log, the store or the configuration."""

from oplt_service.replica.fold.changes import NO_MODEL as NO_MODEL
from oplt_service.replica.fold.changes import check_alike as check_alike
from oplt_service.replica.fold.changes import check_no_rebuild as check_no_rebuild
from oplt_service.replica.fold.changes import edit_labels as edit_labels
from oplt_service.replica.fold.fold import Fold as Fold
from oplt_service.replica.fold.fold import Outcome as Outcome
from oplt_service.replica.fold.fold import Queued as Queued
from oplt_service.replica.fold.handover import OPEN_GATES as OPEN_GATES
from oplt_service.replica.fold.handover import CatchUp as CatchUp
from oplt_service.replica.fold.handover import hand_over as hand_over
