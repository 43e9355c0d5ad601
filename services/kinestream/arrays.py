"""Names for NumPy array types. The docstring of each function gives the shapes of its arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Packed = NDArray[np.uint8]  # Compact data, such as a volley with eight neurons to a byte.
ImageArray = NDArray[np.uint8]  # (height, width, 3) in RGB, or (height, width) in gray.
Float32Array = NDArray[np.float32]
BitWords = NDArray[np.uint64]  # Bits, packed 64 to a word.
