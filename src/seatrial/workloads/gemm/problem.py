"""C = A Bᵀ, the one layout that every precision takes. The factors are random, as the power drawn depends on them.

Zeros fill each row up to a multiple of 16. Without them cuBLAS is several times slower, or refuses.
"""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Blank, Case, close_to_tile, random, tiled
from seatrial.workloads.gemm import GemmOptions, Precision

_PERIODS, _ALIGNMENT = (127, 131), 16
_RESULTS = {"fp64": np.float64, "fp16": np.float16, "fp8": np.float16, "int8": np.int32}
_LIMITS = {"fp64": 1e-13, "fp32": 2e-5, "tf32": 2e-4, "fp16": 7e-4, "bf16": 2e-4, "fp8": 1e-2, "int8": 1e-12}
"""At n = 4096. Tensor cores cut their sums short instead of rounding them, so the error grows with n."""


def _stored(values: Array, precision: Precision) -> tuple[Array, Array]:
    """The values as the device holds them, and what those are worth."""
    bits = values.astype(np.float32).view(np.uint32)
    if precision == "bf16":
        return (bits >> 16).astype(np.uint16), (bits & 0xFFFF0000).view(np.float32)
    if precision == "fp8":  # e4m3, without its subnormal numbers
        kept = np.maximum(np.abs(values), 2**-6).astype(np.float32).view(np.uint32) >> 20
        code = (bits >> 31 << 7 | kept - (120 << 3)).astype(np.uint8)
        return code, np.copysign((kept << 20).view(np.float32), values)
    stored = {
        "fp64": values,
        "fp32": bits.view(np.float32),
        "tf32": (bits & 0xFFFFE000).view(np.float32),
        "fp16": values.astype(np.float16),
        "int8": np.clip(32 * values, -127, 127).astype(np.int8),
    }[precision]
    return stored, stored


def pose(options: GemmOptions) -> Case:
    n, precision = resolved(options.n), options.precision
    (a, a_worth), (b, b_worth) = (_stored(random(rows).standard_normal((rows, n)), precision) for rows in _PERIODS)
    expected = (a_worth.astype(np.float64) @ b_worth.astype(np.float64).T).take(np.arange(n), 1, mode="wrap")
    a, b, expected = (np.pad(each, ((0, 0), (0, -n % _ALIGNMENT))) for each in (a, b, expected))
    width, limit = a.shape[1], _LIMITS[precision] * max(n / 4096, 1)
    a, b = tiled(a, n), tiled(b, width)
    b[n:] = 0
    result = Blank((n, width), _RESULTS.get(precision, np.float32))
    return Case([a, b], [result], lambda product: close_to_tile(product, expected, limit))
