"""Growth policies: where a tree puts the labels that it has not seen.

Each is one module here, which gives its class as `POLICY`.

On `exact` storage, a grown tree holds the very weights that it would have had if it had been given
from the start. Partial feedback, rejections, merges, eviction and rehearsal are outside that
guarantee.
"""

from importlib import import_module

from oplt.label_tree.growth.policy import GrowthPolicy
from oplt.settings import GROWTH_POLICIES

POLICIES: dict[str, type[GrowthPolicy]] = {
    name: import_module(f"{__name__}.{name}").POLICY for name in GROWTH_POLICIES
}
