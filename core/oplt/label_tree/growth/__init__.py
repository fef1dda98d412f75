"""Growth policies: where a tree puts the labels that it has not seen.

Each is one module here, which gives its class as `POLICY`.
"""

from importlib import import_module

from oplt.label_tree.growth.policy import GrowthPolicy
from oplt.settings import GROWTH_POLICIES

POLICIES: dict[str, type[GrowthPolicy]] = {
    name: import_module(f"{__name__}.{name}").POLICY for name in GROWTH_POLICIES
}
