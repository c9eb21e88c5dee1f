"""cuBLASLt, the only interface that has fp8. CuPy has no binding for it, so the calls go through ctypes."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib  # type: ignore[import-not-found,unused-ignore]
from cupy.cuda import cublas

from seatrial.workloads._kernel.case import Step
from seatrial.workloads.gemm import GemmOptions

_WORKSPACE = 2**25
"""What NVIDIA advises for Hopper, and more than earlier cards need."""

# From library_types.h, cublas_api.h and cublasLt.h.
_F32, _F64, _F16, _I8, _I32, _BF16, _E4M3 = 0, 1, 2, 3, 10, 14, 28
_IN_F32, _IN_F32_PEDANTIC, _IN_F64, _IN_I32, _IN_TF32 = 68, 69, 70, 72, 77
_TRANSA, _TRANSPOSED = 3, 1
_TYPES = {
    "fp64": (_F64, _IN_F64, _F64),
    "fp32": (_F32, _IN_F32_PEDANTIC, _F32),  # which is never replaced by TF32 or by emulation
    "tf32": (_F32, _IN_TF32, _F32),
    "fp16": (_F16, _IN_F32, _F16),
    "bf16": (_BF16, _IN_F32, _F32),
    "fp8": (_E4M3, _IN_F32, _F16),
    "int8": (_I8, _IN_I32, _I32),
}
"""Of the factors, the arithmetic and the result."""


def bind(options: GemmOptions, a: Any, b: Any, product: Any) -> Step:
    library = ctypes.CDLL(load_nvidia_dynamic_lib("cublasLt").abs_path)

    def call(name: str, *arguments: object) -> None:
        if status := library[f"cublasLt{name}"](*arguments):
            raise cublas.CUBLASError(status)

    def create(kind: str, *arguments: object) -> c_void_p:
        call(f"{kind}Create", byref(made := c_void_p()), *arguments)
        return made

    factor, arithmetic, result = _TYPES[options.precision]
    scalar, scalar_type = (_F32, np.float32) if result == _F16 else (result, product.dtype)
    handle, operation = create(""), create("MatmulDesc", arithmetic, scalar)
    call("MatmulDescSetAttribute", operation, _TRANSA, byref(c_int(_TRANSPOSED)), c_size_t(4))
    of_a, of_b, results = (
        create("MatrixLayout", kind, *map(c_int64, (each.shape[1], len(each), each.shape[1])))
        for kind, each in ((factor, a), (factor, b), (result, product))
    )
    one, zero, workspace = np.ones(1, scalar_type), np.zeros(1, scalar_type), cupy.empty(_WORKSPACE, "u1")

    def step() -> None:
        left, right, out, spare = (c_void_p(each.data.ptr) for each in (b, a, product, workspace))  # it goes by columns
        operands = (one.ctypes, left, of_b, right, of_a, zero.ctypes, out, results, out, results)
        stream = c_void_p(cupy.cuda.get_current_stream().ptr)
        call("Matmul", handle, operation, *operands, None, spare, c_size_t(_WORKSPACE), stream)

    step()  # the library sets itself up, which a graph cannot record
    return step
