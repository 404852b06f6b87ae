"""The single-precision types in which the networks compute."""

import numpy as np
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]
f32 = np.float32
