"""Names for array types. Docstrings give the shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Packed = NDArray[np.uint8]
Pixels = NDArray[np.uint8]  # (height, width, 3) in RGB, or (height, width) in gray
Singles = NDArray[np.float32]
Words = NDArray[np.uint64]  # bits, 64 at a time
