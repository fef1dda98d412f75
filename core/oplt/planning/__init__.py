"""Planners: a tree made from past examples, which the one engine then trains and goes on growing.

Importing this loads neither NumPy nor Numba.
"""

from oplt.planning.catalogue import PLANNERS, check_options
from oplt.planning.hierarchy import complexity_ratio

__all__ = ["PLANNERS", "check_options", "complexity_ratio"]
