"""What the pipeline asks of every part of a model that has learned something."""

from collections.abc import Mapping
from typing import Any, ClassVar

from oplt.compiled.arrays import Array
from oplt.data.edits import LabelChanges
from oplt.settings import Settings


class Stage:
    """The defaults are those of a stage that holds nothing."""

    version: ClassVar[int] = 1
    """Of its header and arrays. Raise it when they change, and convert in `storage.upgrade`."""

    bytes_per_label: ClassVar[int] = 0
    """What it keeps of every label. That is not counted in `bytes`."""

    @property
    def bytes(self) -> int:
        """The memory in use that counts toward `max_memory`."""
        return 0

    @property
    def reserved_bytes(self) -> int:
        """The memory that the trees must leave it. It changes only between two runs."""
        return self.bytes

    @property
    def fullness(self) -> float:
        """How much of its budget is in use, if it drops what it has learned to stay within that."""
        return 0.0

    def holdings(self) -> Mapping[str, int]:
        """How many it has of each thing that a lower `max_memory` could drop."""
        return {}

    def resize(self, settings: Settings) -> None:
        """Follow a change of the live settings, such as a lower `max_memory`."""

    def follow(self, changes: LabelChanges) -> None:
        """Follow an edit of the labels."""

    def maintain(self, n_labels: int) -> None:
        """Grow, or catch up with the labels that have come. It is called at fixed ages."""

    # The model file

    def header(self) -> Any:
        """All but its arrays, as JSON."""
        return None

    def restore(self, header: Any) -> None:
        """Take over a header, and give the arrays their sizes. The stage was empty."""

    def arrays(self) -> Mapping[str, Array]:
        """Views by name, which are written out or filled."""
        return {}

    def finish_loading(self) -> None:
        """Work out what is derived from the filled arrays."""

    def check(self) -> None:
        """Raise `ModelFileError` unless the filled arrays are safe for the kernels."""
