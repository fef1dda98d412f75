"""The types of kernels' arguments, as annotations.

From them a kernel is compiled before its first call. An array that has no name here is written
`Annotated[Array, dtype]`, or `Annotated[Array, dtype, dimensions]`.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any
"""An element of a structured array. In a kernel, a reference with the fields as attributes."""

Bools = Annotated[Array, np.bool_]
Int32s = Annotated[Array, np.int32]
Int64s = Annotated[Array, np.int64]
UInt8s = Annotated[Array, np.uint8]
UInt32s = Annotated[Array, np.uint32]
Float32s = Annotated[Array, np.float32]
Float64s = Annotated[Array, np.float64]
BoolMatrix = Annotated[Array, np.bool_, 2]
Int64Matrix = Annotated[Array, np.int64, 2]
Float32Matrix = Annotated[Array, np.float32, 2]
Float64Matrix = Annotated[Array, np.float64, 2]
Text = Annotated[Array, str]
"""Code points. They are read-only, which to Numba is another type."""
