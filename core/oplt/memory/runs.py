"""Noticing a run of examples with one label, as in a sorted file."""

import math

from oplt.compiled.arrays import Record
from oplt.compiled.jit import inline

# A label's examples; one more than the serial number of the last; and how many in a row came just
# before that one.
RUN_FIELDS = ("examples", "last", "run")


@inline
def count_example(label: Record, serial: int) -> float:
    """Count an example of a label. Returns how unlikely its present run is by chance, in nats."""
    label.run = label.run + 1 if label.last == serial else 0
    label.examples, label.last = label.examples + 1, serial + 1
    return label.run * math.log((serial + 2) / label.examples)  # type: ignore[no-any-return]
