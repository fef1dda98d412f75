"""What a replica has made of a model's log so far, and its form as a snapshot."""

from oplt_service.replica.state.lineage import Attempt as Attempt
from oplt_service.replica.state.lineage import Exclusion as Exclusion
from oplt_service.replica.state.lineage import ImportedFile as ImportedFile
from oplt_service.replica.state.lineage import Lineage as Lineage
from oplt_service.replica.state.snapshot import read_model as read_model
from oplt_service.replica.state.snapshot import read_snapshot as read_snapshot
from oplt_service.replica.state.snapshot import write_snapshot as write_snapshot
from oplt_service.replica.state.state import Skipped as Skipped
from oplt_service.replica.state.state import State as State
