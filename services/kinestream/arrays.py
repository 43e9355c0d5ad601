"""Names for array types. Docstrings give the shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Packed = NDArray[np.uint8]
ImageArray = NDArray[np.uint8]  # (height, width, 3) in RGB, or (height, width) in gray
Float32Array = NDArray[np.float32]
BitWords = NDArray[np.uint64]  # bits, 64 at a time
