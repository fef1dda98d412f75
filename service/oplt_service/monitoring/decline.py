"""Noticing a slow decline, which the scores follow, so that no test of a collapse is tripped.

The readings of P@1 are smoothed, and set against their highest since the last alarm. They are for
all traffic, so a change in which answers get feedback does not move them.
"""

import math
from dataclasses import dataclass
from typing import Any

from oplt.data.example import PERSON

# A smaller fall is found sooner, but chance and changes of habit make falls of about half this.
_FALL = 0.12
# In samples: the smoothing's time constant, and how many a figure needs before it counts.
_MEMORY, _WARM_UP = 200, 500


@dataclass
class Decline:
    samples: int = 0
    """The model's, at the last reading."""
    fresh: int = 0
    """Those since the figure was last out of date."""
    has_served: bool = False
    level: float | None = None
    peak: float = 0.0
    labelled_by: str = PERSON

    def read(self, estimate: dict[str, Any], stride: int, sample_every: int) -> bool:
        """Take in a reading, `stride` examples after the last. True if it is far below the peak."""
        p_at_1, basis = estimate["p@1"], estimate["basis"]
        samples, is_served = basis["examples"], basis["knows_traffic"]
        if basis["labelled_by"] != self.labelled_by:  # Agreement with a machine is another figure.
            self.labelled_by, self.samples = basis["labelled_by"], samples
            self.fresh, self.level = 0, None
        # After a rebuild or an upgrade, the two counts may be those of two models.
        new, self.samples = min(stride, abs(samples - self.samples)), samples
        self.fresh += new
        # Most of a file that is sorted by label gives no samples, and its start flatters.
        if not new and stride >= 2 * sample_every:
            self.fresh, self.level = 0, None
        if p_at_1 is None or self.fresh < _WARM_UP:
            return False
        # The first traffic may be harder than the first load, though the model is no worse.
        if self.level is None or is_served > self.has_served:
            self.level = self.peak = p_at_1
        self.has_served |= is_served
        # Rounded, as platforms differ in an exponential's last bit.
        self.level = round(p_at_1 + (self.level - p_at_1) * math.exp(-new / _MEMORY), 6)
        self.peak = max(self.peak, self.level)
        return bool(self.peak - self.level > _FALL)

    def lower(self, fall: float) -> None:
        """Allow for a fall of the readings that is no decline. A decline so far still counts."""
        if self.level is not None:
            self.level, self.peak = round(self.level - fall, 6), round(self.peak - fall, 6)

    def forget_peak(self) -> None:
        self.level = None
