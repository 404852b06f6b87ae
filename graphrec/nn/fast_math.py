"""Float32 approximations of exp and log that vectorize, which calls to libm do not."""

import numpy as np

from graphrec.nn.dtypes import f32
from graphrec.runtime.jit import leaf_kernel

# `fast_exp` clamps its argument to this range, which keeps weighted sums finite and positive.
MIN_EXPONENT, MAX_EXPONENT = f32(-16), f32(12)


@leaf_kernel
def fast_log(value: f32) -> f32:
    """Return ln(`value`) within 0.001, from the exponent bits and a cubic in the mantissa.

    `value` must not be negative. Zero gives about -88 instead of -inf.
    """
    bits = f32(value).view(np.int32)
    mantissa = f32(bits & 0x7FFFFF) * f32(2.0**-23)
    cubic = mantissa * (f32(0.98620) + mantissa * (f32(-0.40465) + mantissa * f32(0.11160)))
    return f32(f32((bits >> 23) - 127) * f32(0.693147) + cubic)


@leaf_kernel
def fast_exp(value: f32) -> f32:
    """Return exp(`value`) within 0.01%, after clamping it to [MIN_EXPONENT, MAX_EXPONENT].

    The integer part of `value / ln 2` becomes the exponent bits, and a cubic approximates 2 to
    the power of the fraction. Zero gives exactly 1.
    """
    power = min(max(value, MIN_EXPONENT), MAX_EXPONENT) * f32(1.442695)
    exponent = np.floor(power)
    fraction = power - exponent
    cubic = fraction * (f32(0.695117) + fraction * (f32(0.227645) + fraction * f32(0.077067)))
    scale = np.int32((np.int32(exponent) + 127) << 23).view(np.float32)
    return f32(scale * (f32(1) + cubic))
